import { readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { relative, resolve, sep } from "node:path";
import type { Source } from "../../cluster/read/source.ts";
import { isPolicyKind } from "../../kube/kinds.ts";
import { remembered } from "../../remembered.ts";
import { findingPath } from "../../rules/placed-finding.ts";
import { checkoutOf } from "../../sources/repository/checkout.ts";
import { subjectOf } from "../../sources/repository/collector.ts";
import { STANDARD_INPUT } from "../../sources/repository/text.ts";
import type { Place } from "../../stack/config/problem.ts";
import type { Finding } from "../../stack/model/finding.ts";

/** Parsing with positions is slow, so a finding in a larger file points to the file's first line. */
const MOST_BYTES_FOR_LINES = 2 ** 20;

/** Finds where a finding's object is written, in a stack or in the manifests, relative to the repository's root. */
export function placeFinder(
  { stacks, origins }: Source,
  project: string,
): (finding: Pick<Finding, "namespace" | "name">) => Place | undefined {
  const root = checkoutOf(".") ?? process.cwd();
  const paths = new Map<string, string>();
  const fromRoot = (file: string) => remembered(paths, file, () => relative(root, resolve(file)).replaceAll(sep, "/"));
  const homes = new Map(stacks.flatMap(({ stack, locate }) => stack.namespaces.map(({ name }) => [name, locate])));
  const linesByFile = new Map<string, Map<string, number>>();

  return ({ namespace, name }) => {
    const declared = homes.get(namespace)?.(findingPath({ namespace, name }));
    if (declared) return { ...declared, file: fromRoot(resolve(project, declared.file)) };
    const subject = [`${namespace}/${name}`, namespace].find((it) => origins?.has(it)) ?? "";
    const file = origins?.get(subject);
    if (file === undefined || file === STANDARD_INPUT || fromRoot(file).startsWith("../")) return undefined;
    const lines = remembered(linesByFile, file, () => objectLines(file));
    // Flux and Argo CD give a namespace to a policy whose file names none.
    return { file: fromRoot(file), line: lines.get(subject) ?? lines.get(`default/${name}`) };
  };
}

/** The line on which each Namespace and policy of a file starts. */
function objectLines(file: string): Map<string, number> {
  const lines = new Map<string, number>();
  const stats = statSync(file);
  if (!stats.isFile() || stats.size > MOST_BYTES_FOR_LINES) return lines;
  // A dump of a cluster is too large to get here, and need not wait for the library to load.
  const { LineCounter, parseAllDocuments, visit }: typeof import("yaml") = createRequire(import.meta.url)("yaml");
  const lineCounter = new LineCounter();
  for (const document of parseAllDocuments(readFileSync(file, "utf8"), { lineCounter })) {
    visit(document, {
      Map(_, node) {
        const kind = node.get("kind");
        if (kind !== "Namespace" && !isPolicyKind(String(kind))) return undefined;
        const [name, namespace] = ["name", "namespace"].map((key) => node.getIn(["metadata", key]));
        lines.set(subjectOf({ kind, metadata: { name, namespace } }), lineCounter.linePos(node.range?.[0] ?? 0).line);
        return visit.SKIP;
      },
    });
  }
  return lines;
}
