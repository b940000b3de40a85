import { Failure } from "../failure.ts";
import { markdown } from "../review/diff/markdown.ts";
import { type Report, report, reviewJson } from "../review/diff/report.ts";
import { isEmpty, type Review, reviewAgainstBase, reviewAgainstCluster } from "../review/diff/review.ts";
import { readRevision } from "../review/diff/revisions.ts";
import { loadSource } from "../sources/load.ts";
import { projectAtRef } from "../sources/project-at-ref.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { columns, printable } from "../wording.ts";
import { printCaveats } from "./caveats.ts";
import { type CommonOptions, EXIT_FINDINGS, print } from "./command.ts";

export interface DiffOptions extends CommonOptions {
  readonly stack: string[];
  readonly base?: string;
  readonly cluster?: boolean;
  readonly context?: string;
  readonly format: "text" | "markdown";
  readonly exitCode?: boolean;
}

export async function diff(options: DiffOptions): Promise<void> {
  const stacks = [...new Set(options.stack)];
  const { review, against } =
    options.base === undefined ? await withCluster(options) : withBase(options.cwd, options.base, stacks);
  const asMarkdown = options.format === "markdown";
  print(options, reviewJson(review), () =>
    asMarkdown ? markdown(report(review), { stacks, against }, review.caveats) : plainText(report(review)),
  );
  if (!asMarkdown) printCaveats(review.caveats);
  if (options.exitCode && !isEmpty(review)) process.exitCode = EXIT_FINDINGS;
}

function withBase(folder: string, ref: string, stacks: string[]): { review: Review; against: string } {
  const [base, current] = [projectAtRef(folder, ref), projectOnDisk(folder)];
  const revisions = stacks.map((name) => readRevision(base, current, name));
  const review = reviewAgainstBase(revisions);
  const caveats = [...revisions.flatMap(({ caveats }) => caveats), ...review.caveats];
  return { review: { ...review, caveats }, against: ref };
}

async function withCluster(options: DiffOptions): Promise<{ review: Review; against: string }> {
  const { observed, stacks } = options.cluster ? await loadSource(options) : { stacks: [] };
  if (!observed) throw new Failure("Say what to compare with: --base REF or --cluster.");
  const models = stacks.map(({ stack }) => stack);
  return {
    review: reviewAgainstCluster(observed, models),
    against: `cluster ${options.context ?? stacks[0]?.context}`,
  };
}

function plainText({ summary, tables }: Report): string {
  const sections = tables.map(
    ({ title, header, rows }) => `${title}:\n${columns([header.map((word) => word.toUpperCase()), ...rows])}`,
  );
  return printable([...sections, summary].join("\n\n"));
}
