import { Failure } from "../failure.ts";
import type { CutTraffic } from "../reach/traffic/cut.ts";
import { reviewAgainstBase } from "../review/diff/against-base.ts";
import { failureMarkdown, markdown } from "../review/diff/markdown.ts";
import { templateRevisions } from "../review/diff/preview-templates.ts";
import { cutTrafficSection } from "../review/diff/recorded-connections.ts";
import { type Report, report, reviewJson } from "../review/diff/report.ts";
import { isEmpty, type Review } from "../review/diff/review.ts";
import { readRevision } from "../review/diff/revisions.ts";
import type { Table } from "../review/diff/tables.ts";
import { projectAtRef } from "../sources/project-at-ref.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { readPreview } from "../sources/pulumi-preview.ts";
import { type LoadedStack, loadStack } from "../stack/config/load.ts";
import { ProjectStacks } from "../stack/config/project-stacks.ts";
import { stackModel } from "../stack/config/stack-model.ts";
import { printable } from "../wording.ts";
import { printCaveats } from "./caveats.ts";
import { type CommonOptions, EXIT_FINDINGS, print } from "./command.ts";
import { tableText } from "./table-text.ts";

export interface DiffOptions extends CommonOptions {
  readonly stack?: string[];
  readonly base?: string;
  readonly preview?: string;
  readonly cluster?: boolean;
  readonly context?: string;
  readonly flows?: string[];
  readonly files?: string[];
  readonly format: "text" | "markdown";
  readonly fold: boolean;
  readonly exitCode?: boolean;
}

interface Reviewed {
  readonly review: Review;
  readonly stacks: readonly string[];
  readonly against: string;
}

export async function diff(options: DiffOptions): Promise<void> {
  const asMarkdown = options.format === "markdown";
  const { review, flows, ...heading } = await reviewedWithFlows(options).catch((error) => {
    const heading = { stacks: options.stack ?? ["the program"], against: options.base ?? "what is applied" };
    if (asMarkdown && error instanceof Failure) print(options, {}, () => failureMarkdown(heading, error.message));
    throw error;
  });
  print(options, options.json && { flows, ...reviewJson(review) }, () => {
    const tables = { ...report(review, options), lead: flows && cutTrafficSection(flows) };
    return asMarkdown ? markdown(tables, heading, review.caveats) : plainText(tables);
  });
  if (!asMarkdown) printCaveats(review.caveats);
  // Closing a namespace is a change that should pass, so with flows only a cut connection fails.
  if (options.exitCode && (flows ? flows.cut.length > 0 : !isEmpty(review))) process.exitCode = EXIT_FINDINGS;
}

async function reviewedWithFlows(options: DiffOptions): Promise<Reviewed & { flows?: CutTraffic }> {
  const { cwd, flows, files, cluster } = options;
  if (files && !flows) throw new Failure("--files only names the pods behind the addresses of --flows. Add --flows.");
  const found = await reviewed(options);
  if (!flows) return found;
  const [{ loadFlows }, { readFlows }, { cutTraffic }] = await Promise.all([
    import("../sources/flows/load.ts"),
    import("../sources/flows/read.ts"),
    import("../reach/traffic/cut.ts"),
  ]);
  const recording = cluster
    ? await readFlows(flows, found.review.before)
    : (await loadFlows({ cwd, flows, files })).recording;
  return { ...found, flows: cutTraffic(recording, [found.review]) };
}

async function reviewed(options: DiffOptions): Promise<Reviewed> {
  const { cwd, base, preview, cluster } = options;
  if (preview !== undefined) {
    const { name, context, before, after } = readPreview(preview, options);
    if (!cluster) return { review: reviewAgainstBase([{ before, after }]), stacks: [name], against: "its last update" };
    const emptied = before && { ...before, config: {}, stack: stackModel(before.stack.owner, {}) };
    return withCluster([after ?? emptied ?? []].flat(), context || undefined);
  }
  const stacks = [...new Set(options.stack)];
  if (stacks.length === 0) throw new Failure("Say what to review: --stack NAME or, for a program, --preview FILE.");
  const current = projectOnDisk(cwd);
  if (cluster)
    return withCluster(
      stacks.map((name) => loadStack(current, name)),
      options.context,
    );
  if (base === undefined) throw new Failure("Say what to compare with: --base REF or --cluster.");
  const earlier = projectAtRef(cwd, base);
  const revisions = [
    ...stacks.map((name) => readRevision(earlier, current, name)),
    ...templateRevisions(earlier, current),
  ];
  const others = new ProjectStacks(current);
  return { review: reviewAgainstBase(revisions, (stack) => others.beside(stack)), stacks, against: base };
}

async function withCluster(stacks: LoadedStack[], chosen: string | undefined): Promise<Reviewed> {
  const [{ reviewLiveCluster }, { tenancyPreflight }] = await Promise.all([
    import("../review/diff/read-cluster.ts"),
    import("../pulumi/checks/tenancy-preflight.ts"),
  ]);
  const { review, context } = await reviewLiveCluster(stacks, chosen, tenancyPreflight);
  return { review, stacks: stacks.map(({ name }) => name), against: `cluster ${context}` };
}

function plainText({ lead, summary, tables }: Report): string {
  const section = (table: Table) => `${table.title}:\n${tableText(table)}`;
  const top = lead ? [lead.headline, ...lead.tables.map(section), lead.notes.join("\n")] : [];
  return printable([...top, ...tables.map(section), summary].join("\n\n"));
}
