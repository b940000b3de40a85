import { Failure } from "../failure.ts";
import { environmentsAgainstBase, reviewAgainstBase } from "../review/diff/against-base.ts";
import { environmentDifferences } from "../review/diff/against-stack.ts";
import { environmentsJson } from "../review/diff/format/json.ts";
import { failureMarkdown, type Heading, markdown } from "../review/diff/format/markdown.ts";
import { type Outline, type OutlineSection, outline, type Row } from "../review/diff/format/outline.ts";
import { plainWords, say, someNames } from "../review/diff/format/sentences.ts";
import { sideBySide, sideBySideJson } from "../review/diff/format/side-by-side.ts";
import { type Environment, environmentName, isEmpty } from "../review/diff/review.ts";
import { lineLinks } from "../sources/line-links.ts";
import { projectAtRef } from "../sources/project-at-ref.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { readPreview } from "../sources/pulumi-preview.ts";
import { type LoadedStack, loadStack } from "../stack/config/load.ts";
import { stackModel } from "../stack/config/stack-model.ts";
import { printable, quote } from "../wording.ts";
import { EXIT_FINDINGS, print, printNote, type SourceOptions } from "./command.ts";

interface DiffOptions extends SourceOptions {
  readonly base?: string;
  readonly against?: string;
  readonly preview?: string;
  readonly format: "text" | "markdown";
  readonly fold: boolean;
  readonly exitCode?: boolean;
}

/** Only one of the two forms is made, since either can be large. */
interface Result {
  readonly heading: Heading;
  readonly json: () => object;
  readonly outline: () => Outline;
  /** Whether `--exit-code` fails. */
  readonly hasFindings: boolean;
}

export async function diff(options: DiffOptions): Promise<void> {
  const { cwd, base, against, format } = options;
  const result = await (against === undefined ? changes(options) : differences(options, against)).catch((error) => {
    const heading = { stacks: options.stack ?? ["the program"], against: base ?? against ?? "what is applied" };
    if (format === "markdown" && error instanceof Failure)
      print(options, {}, () => failureMarkdown(heading, error.message));
    throw error;
  });
  if (options.exitCode && result.hasFindings) process.exitCode = EXIT_FINDINGS;
  if (options.json) return print(options, result.json(), () => "");
  const shown = result.outline();
  if (format === "markdown") {
    const [now, earlier] = [lineLinks(cwd), base === undefined ? undefined : lineLinks(cwd, base)];
    return print(options, {}, () => markdown(shown, result.heading, (it) => (it.isEarlier ? earlier : now)?.(it)));
  }
  print(options, {}, () => plainText(shown));
  for (const caveat of shown.caveats) printNote(line(caveat));
}

async function differences(options: DiffOptions, against: string): Promise<Result> {
  const [stack, ...more] = new Set(options.stack);
  if (stack === undefined || more.length > 0) throw new Failure("--against compares two stacks. Give one --stack.");
  const found = environmentDifferences(projectOnDisk(options.cwd), stack, against);
  const lists = found.sides.flatMap(({ namespaces, access, externalJoins }) => [namespaces, access, externalJoins]);
  return {
    heading: { stacks: [stack], against },
    json: () => sideBySideJson(found),
    outline: () => sideBySide(found, options),
    hasFindings: [...lists, found.settings].some(({ length }) => length > 0),
  };
}

async function changes(options: DiffOptions): Promise<Result> {
  const { flows, files, base, cluster } = options;
  if (files && !flows) throw new Failure("--files only names the pods behind the addresses of --flows. Add --flows.");
  const found = await reviewed(options);
  const environments = flows ? await withFlows(found, flows, options) : found;
  const clusters = `${environments.length > 1 ? "clusters" : "cluster"} ${environments.map((it) => it.context).join(", ")}`;
  return {
    heading: {
      stacks: environments.flatMap(({ stacks }) => stacks),
      against: cluster ? clusters : (base ?? "its last update"),
    },
    json: () => environmentsJson(environments),
    outline: () => outline(environments, options),
    // Closing a namespace is a change that should pass, so with flows only a cut connection fails.
    hasFindings: environments.some((it) => (flows ? it.flows?.cut.length : !isEmpty(it.review))),
  };
}

async function reviewed(options: DiffOptions): Promise<Environment[]> {
  const { cwd, base, preview, cluster } = options;
  if (preview !== undefined) {
    const { name, context, before, after } = readPreview(preview, options);
    if (!cluster) return [{ stacks: [name], context: context ?? "", review: reviewAgainstBase([{ before, after }]) }];
    const emptied = before && { ...before, config: {}, stack: stackModel(before.stack.owner, {}) };
    return withClusters([after ?? emptied ?? []].flat(), context || undefined);
  }
  const stacks = [...new Set(options.stack)];
  if (stacks.length === 0) throw new Failure("Say what to review: --stack NAME or, for a program, --preview FILE.");
  const current = projectOnDisk(cwd);
  if (base !== undefined) return environmentsAgainstBase(projectAtRef(cwd, base), current, stacks);
  if (!cluster) throw new Failure("Say what to compare with: --base REF, --cluster or --against STACK.");
  return withClusters(
    stacks.map((name) => loadStack(current, name)),
    options.context,
  );
}

async function withClusters(stacks: LoadedStack[], context: string | undefined): Promise<Environment[]> {
  return (await import("../review/diff/against-cluster.ts")).environmentsAgainstClusters(stacks, context);
}

/** A recording is of one cluster, so beside several environments each is written as `STACK=PATH`. */
async function withFlows(
  environments: readonly Environment[],
  written: readonly string[],
  { cwd, files, cluster }: DiffOptions,
): Promise<Environment[]> {
  const recordings = written.map((text) => {
    const [, stack = "", path = ""] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
    const named = environments.find(({ stacks }) => stacks.includes(stack));
    if (named || environments.length === 1) return { of: named ?? environments[0], path: named ? path : text };
    const names = environments.flatMap(({ stacks }) => stacks).join(", ");
    throw new Failure(
      `--flows ${quote(text)} does not say where it was recorded. Write STACK=PATH, with one of ${names}.`,
    );
  });
  const recorded = [...new Set(recordings.map(({ of }) => (of ? environmentName(of) : "")))];
  if (files && recorded.length > 1) {
    throw new Failure(
      `--files has the pods of one cluster, and --flows is of ${recorded.join(" and ")}. Review one at a time.`,
    );
  }
  const [{ loadFlows }, { readFlows }, { cutTraffic }] = await Promise.all([
    import("../cluster/read/flows.ts"),
    import("../sources/flows/read.ts"),
    import("../reach/traffic/cut.ts"),
  ]);
  return Promise.all(
    environments.map(async (environment) => {
      const flows = recordings.filter(({ of }) => of === environment).map(({ path }) => path);
      if (flows.length === 0) return environment;
      const { review } = environment;
      const recording = cluster
        ? await readFlows(flows, review.before)
        : (await loadFlows({ cwd, flows, files })).recording;
      return { ...environment, flows: cutTraffic(recording, [review]) };
    }),
  );
}

function plainText({ summary, sections, coverage = [] }: Outline): string {
  const part = ({ title, rows, isFoldedAway }: OutlineSection) =>
    isFoldedAway
      ? `${plainWords(title)}: ${rows.length}, which --no-fold lists.`
      : [`${plainWords(title)}:`, ...rows.map((row) => `  ${line(row)}`)].join("\n");
  return printable(
    [...sections.map(part), coverage.map(line).join("\n"), plainWords(summary)].filter(Boolean).join("\n\n"),
  );
}

function line({ sentence, onlyIn }: Row): string {
  return plainWords(say`${onlyIn && say`[only in ${someNames(onlyIn)}] `}${sentence}`, "\n    ");
}
