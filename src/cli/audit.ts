import { Failure } from "../failure.ts";
import { auditReport } from "../migration/audit/report.ts";
import { sarifLog } from "../migration/audit/sarif.ts";
import { caveats } from "../reach/caveats.ts";
import type { Snapshot } from "../reach/snapshot.ts";
import { auditFindings, type LiveFacts, listsNamespaces } from "../rules/audit/audit.ts";
import { AUDIT_RULES } from "../rules/catalogue.ts";
import { isWaived } from "../rules/waivers.ts";
import { loadSource } from "../sources/load.ts";
import type { LoadedStack } from "../stack/config/load.ts";
import type { Finding } from "../stack/model/finding.ts";
import { didYouMean, quote } from "../wording.ts";
import { printCaveats } from "./caveats.ts";
import { EXIT_FINDINGS, print } from "./command.ts";
import { namespaceGlobs } from "./namespace-globs.ts";
import type { SourceOptions } from "./source-options.ts";

export interface AuditOptions extends SourceOptions {
  readonly format?: "text" | "json" | "sarif";
  readonly namespace?: string[];
  readonly rule?: string[];
  readonly all?: boolean;
  readonly longLived?: string[];
}

export async function audit(options: AuditOptions): Promise<void> {
  const { format = options.json ? "json" : "text", rule: rules } = options;
  if (options.json && format !== "json") throw new Failure(`Give either --json or --format ${format}, not both.`);
  const known = AUDIT_RULES.toSorted();
  for (const rule of rules?.filter((rule) => !known.includes(rule)) ?? []) {
    throw new Failure(`There is no rule ${quote(rule)}.${didYouMean(rule, known)} The rules: ${known.join(", ")}.`);
  }

  const source = await loadSource(options);
  const snapshot = source.observed ?? source.snapshot;
  // A namespace that is declared and missing has findings too.
  const inScope = namespaceGlobs("--namespace", options.namespace, source.snapshot.namespaces.keys());
  const input = {
    snapshot,
    observed: source.observed !== undefined,
    stacks: source.applied,
    now: Date.now(),
    isLongLived: namespaceGlobs("--long-lived", options.longLived, snapshot.namespaces.keys()),
    live: options.cluster ? await askCluster(options.context ?? source.stacks[0]?.context, snapshot) : undefined,
  };
  const findings = auditFindings(input).filter(
    ({ namespace, rule }) => (namespace === "" || (inScope?.(namespace) ?? true)) && (rules?.includes(rule) ?? true),
  );

  const result = format === "sarif" ? sarifLog(findings, placeFinder(source.stacks)) : { findings };
  print({ ...options, json: format !== "text" }, result, () => auditReport(findings, options.all ?? false));
  if (!listsNamespaces(input)) {
    console.error("note: This source does not list a cluster's namespaces, so nothing is reported as stale or gone.");
  }
  printCaveats(caveats(snapshot, "namespaces", inScope).filter(({ kind }) => kind !== "named-port"));
  if (!findings.every(isWaived)) process.exitCode = EXIT_FINDINGS;
}

async function askCluster(context: string | undefined, snapshot: Snapshot): Promise<LiveFacts> {
  const [{ Client }, { liveFacts }] = await Promise.all([
    import("../sources/cluster/client.ts"),
    import("../migration/audit/live.ts"),
  ]);
  return liveFacts(new Client(context), snapshot);
}

function placeFinder(stacks: readonly LoadedStack[]) {
  const homes = new Map(stacks.flatMap(({ stack, locate }) => stack.namespaces.map(({ name }) => [name, locate])));
  return ({ namespace, name }: Finding) =>
    homes.get(namespace)?.(["namespaces", namespace, ...(name === namespace ? [] : ["policies", name])]);
}
