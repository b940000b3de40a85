import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { Source } from "../cluster/read/source.ts";
import { Failure } from "../failure.ts";
import { placeFinder } from "../migration/audit/places.ts";
import { sourceCaveats } from "../reach/caveats.ts";
import { remembered } from "../remembered.ts";
import { bundlePage } from "../review/report/bundle.ts";
import type { LineFinder } from "../review/report/causes.ts";
import type { Line, ReportedEnvironment } from "../review/report/contents.ts";
import { environmentOf } from "../review/report/environment.ts";
import { reportHtml } from "../review/report/html.ts";
import { auditFindings } from "../rules/audit/audit.ts";
import { lineLinks } from "../sources/line-links.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStackSettings } from "../stack/config/load.ts";
import type { Place } from "../stack/config/problem.ts";
import { counted, quote, someOf } from "../wording.ts";
import { auditInput, sourcesToAudit } from "./audit.ts";
import { printCaveats, type SourceOptions } from "./command.ts";

interface ReportOptions extends SourceOptions {
  readonly out: string;
}

export async function report(options: ReportOptions): Promise<void> {
  const { out, flows } = options;
  // A slip such as `--out stacks/Pulumi.dev.yaml` must not cost the user a file.
  if (!/\.html?$/i.test(out)) throw new Failure(`--out ${quote(out)} must end in .html.`);
  const clusters = stacksByCluster(options);
  if (flows && clusters.length > 1) {
    throw new Failure("--flows are of one cluster, and these stacks name several contexts. Make a report for each.");
  }
  const madeAt = Date.now();
  const environments: ReportedEnvironment[] = [];
  for (const stack of clusters) {
    const sources = await sourcesToAudit({ ...options, stack }, stack.length > 0);
    for (const source of sources) environments.push(await judged(source, options, madeAt));
  }
  const html = reportHtml({ madeAt, environments }, await bundlePage());
  try {
    mkdirSync(dirname(out), { recursive: true });
    writeFileSync(out, html);
  } catch (error) {
    throw new Failure(`The report cannot be written to ${out}: ${(error as Error).message}`);
  }
  const sizes = environments.map(({ name, namespaces }) => `${name} (${counted(namespaces.size, "namespace")})`);
  console.log(`Wrote ${out}: ${sizes.join(", ")}.`);
}

/** Stacks of one context are one environment. `--files` and `--context` each name one cluster for all of the stacks. */
function stacksByCluster({ stack = [], files, context, cwd }: ReportOptions): string[][] {
  if (stack.length < 2 || files || context !== undefined) return [stack];
  return [...Map.groupBy(stack, (name) => loadStackSettings(projectOnDisk(cwd), name).context).values()];
}

async function judged(source: Source, options: ReportOptions, now: number): Promise<ReportedEnvironment> {
  const { observed, stacks } = source;
  const { files, context = stacks[0]?.context } = options;
  const input = await auditInput(source, options, now);
  const findings = auditFindings(input);
  printCaveats(sourceCaveats(source.snapshot));

  // A whole path would tell the report's readers about the machine that made it.
  const fileNames = files?.map((path) => (path === "-" ? "standard input" : basename(resolve(path))));
  const read = fileNames
    ? `the manifests in ${someOf(fileNames, 5)}`
    : `the cluster ${context ?? "of the current context"}`;
  const names = stacks.map(({ name }) => name);
  const declared = `the ${names.length > 1 ? "stacks" : "stack"} ${someOf(names, 5)}`;
  const description = !observed
    ? `This is what ${declared} would make. No cluster was read.`
    : names.length === 0
      ? `This is read from ${read}.`
      : `This is the access after pulumi up of ${declared} over ${read}. The findings are of the state before that.`;
  const name = names[0] ?? source.cluster ?? fileNames?.[0] ?? context ?? "cluster";
  const lines = linesOf(source, options.cwd);
  return environmentOf({ name, description, source, findings, recording: input.recording, lines, now });
}

function linesOf(source: Source, project: string): LineFinder {
  const [link, place] = [lineLinks(project), placeFinder({ ...source, stacks: [] }, project)];
  const known = new Map<string, Line>();
  const lineAt = ({ file, line }: Place, url?: string): Line => {
    const text = line === undefined ? file : `${file}:${line}`;
    return remembered(known, text, () => ({ text, ...(url && { url }) }));
  };
  return {
    inStack: (written) => lineAt(written, link(written)),
    inFiles(namespace, name) {
      const isThere = source.origins?.has(name === undefined ? namespace : `${namespace}/${name}`);
      const written = isThere ? place({ namespace, name: name ?? namespace }) : undefined;
      return written && lineAt(written);
    },
  };
}
