import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { loadSource, loadSources, type Source } from "../cluster/read/source.ts";
import { Failure } from "../failure.ts";
import { hasNothingToJudge, refuseIfNothingToJudge } from "../migration/audit/coverage.ts";
import { placeFinder } from "../migration/audit/places.ts";
import { sourceCaveats } from "../reach/caveats.ts";
import { bundlePage } from "../review/report/bundle.ts";
import type { LineFinder } from "../review/report/causes.ts";
import type { Line, ReportedEnvironment } from "../review/report/contents.ts";
import { environmentOf } from "../review/report/environment.ts";
import { reportHtml } from "../review/report/html.ts";
import { auditFindings } from "../rules/audit/audit.ts";
import { lineLinks } from "../sources/line-links.ts";
import type { Place } from "../stack/config/problem.ts";
import { counted, quote, someOf } from "../wording.ts";
import { printCaveats } from "./caveats.ts";
import type { SourceOptions } from "./command.ts";

interface ReportOptions extends SourceOptions {
  readonly out: string;
  readonly flows?: string[];
}

export async function report(options: ReportOptions): Promise<void> {
  const { out, flows, files } = options;
  // A slip such as `--out stacks/Pulumi.dev.yaml` must not cost the user a file.
  if (!/\.html?$/i.test(out)) throw new Failure(`--out ${quote(out)} must end in .html.`);
  if (flows?.includes("-") && files?.includes("-")) {
    throw new Failure("Only one of --flows and --files can read standard input.");
  }
  const clusters = await stacksByCluster(options);
  if (flows && clusters.length > 1) {
    throw new Failure("--flows are of one cluster, and these stacks name several contexts. Make a report for each.");
  }
  const madeAt = Date.now();
  const environments: ReportedEnvironment[] = [];
  for (const stack of clusters) {
    const request = { ...options, stack, workloads: "if-allowed", services: true, limits: stack.length > 0 } as const;
    const sources = flows ? [await loadSource(request)] : await loadSources(request);
    if (sources[0] && sources.every(hasNothingToJudge)) refuseIfNothingToJudge(sources[0], files);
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
async function stacksByCluster({ stack = [], files, context, cwd }: ReportOptions): Promise<string[][]> {
  if (stack.length < 2 || files || context !== undefined) return [stack];
  const [{ loadStackSettings }, { projectOnDisk }] = await Promise.all([
    import("../stack/config/load.ts"),
    import("../sources/project-on-disk.ts"),
  ]);
  return [...Map.groupBy(stack, (name) => loadStackSettings(projectOnDisk(cwd), name).context).values()];
}

async function judged(source: Source, options: ReportOptions, now: number): Promise<ReportedEnvironment> {
  const { files, cluster, flows } = options;

  const { observed, stacks } = source;
  const context = options.context ?? stacks[0]?.context;
  const recording = flows && (await (await import("../sources/flows/read.ts")).readFlows(flows, observed));
  const snapshot = observed ?? source.snapshot;
  const findings = auditFindings({
    snapshot,
    observed: observed !== undefined,
    stacks: source.applied,
    now,
    recording,
    live: cluster ? await (await import("./audit.ts")).askCluster(context, snapshot) : undefined,
  });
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
  return environmentOf({ name, description, source, findings, recording, lines: linesOf(source, options.cwd), now });
}

function linesOf(source: Source, project: string): LineFinder {
  const [link, place] = [lineLinks(project), placeFinder({ ...source, stacks: [] }, project)];
  const known = new Map<string, Line>();
  const lineAt = ({ file, line }: Place, url?: string): Line => {
    const text = line === undefined ? file : `${file}:${line}`;
    const found = known.get(text) ?? { text, ...(url && { url }) };
    known.set(text, found);
    return found;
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
