import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { printable, someOf } from "../../wording.ts";
import type { Report } from "./report.ts";
import type { Table } from "./tables.ts";

/** GitHub refuses a comment of over 65,536 characters. The difference is left for what a workflow adds. */
const MAX_COMMENT_BYTES = 60_000;
const MAX_CELL_LENGTH = 400;
const MAX_ERROR_LINES = 20;

export interface Heading {
  readonly stacks: readonly string[];
  /** A git ref, or a kubeconfig context. */
  readonly against: string;
}

/** A pull-request comment. If it would be too long, every table is cut to the same number of rows and says so. */
export function markdown({ lead, summary, tables }: Report, heading: Heading, caveats: readonly Caveat[]): string {
  const comment = (maxRows: number) =>
    [
      title(heading),
      ...(lead ? [`**${lead.headline}**`, ...lead.tables.map((each) => table(each, maxRows))] : []),
      ...(lead?.notes ?? []).map((note) => `> ${code(note)}`),
      `**${summary}**`,
      ...caveats.map(({ message, subjects }) => `> ${message}: ${code(someOf(subjects, 5))}`),
      ...tables.map((each) => table(each, maxRows)),
    ].join("\n\n");
  // No row takes under ten bytes.
  let [fits, tooMany] = [0, MAX_COMMENT_BYTES / 10];
  while (tooMany - fits > 1) {
    const middle = Math.floor((fits + tooMany) / 2);
    if (Buffer.byteLength(comment(middle)) < MAX_COMMENT_BYTES) fits = middle;
    else tooMany = middle;
  }
  return comment(fits);
}

/** The comment for a change that cannot be reviewed, so that an earlier comment is not left to stand for it. */
export function failureMarkdown(heading: Heading, message: string): string {
  const lines = message.split("\n").filter((line) => line.trim());
  return [
    title(heading),
    "**This change could not be reviewed, so nothing is known of what it opens or deletes.**",
    lines
      .slice(0, MAX_ERROR_LINES)
      .map((line) => `> ${code(line.trim())}`)
      .join("<br>\n"),
  ].join("\n\n");
}

function title({ stacks, against }: Heading): string {
  return `### nsjoin: ${code(stacks.join(", "))} against ${code(against)}`;
}

function table({ title, header, rows, count = rows.length }: Table, maxRows: number): string {
  const line = (cells: readonly string[]) => `| ${cells.join(" | ")} |`;
  const left = rows.length - maxRows;
  return [
    `#### ${title} (${count})\n`,
    line(header),
    line(header.map(() => "---")),
    ...rows.slice(0, maxRows).map((row) => line(row.map((cell) => cell && code(cell)))),
    ...(left > 0
      ? [`\n**${left} more are not shown.** Run \`nsjoin diff\` without \`--format\` to see them all.`]
      : []),
  ].join("\n");
}

/** In a code span GitHub makes no markup, link or mention. What could end the span or the cell is spelt as an escape. */
function code(text: string): string {
  const cut = text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH).toWellFormed()}…` : text;
  return `\`${printable(cut).replace(/[`|\n]/g, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`)}\``;
}
