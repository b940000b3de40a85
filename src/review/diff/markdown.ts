import type { Caveat } from "../../reach/snapshot.ts";
import { printable, someOf } from "../../wording.ts";
import type { Report, Table } from "./report.ts";

/** GitHub refuses a comment of over 65,536 characters. The difference is left for what a workflow adds. */
const MAX_COMMENT_BYTES = 60_000;
const MAX_CELL_LENGTH = 400;

export interface Comparison {
  readonly stacks: readonly string[];
  /** A git ref, or a kubeconfig context. */
  readonly against: string;
}

/** A pull-request comment. If it would be too long, every table is cut to the same number of rows and says so. */
export function markdown(
  { summary, tables }: Report,
  { stacks, against }: Comparison,
  caveats: readonly Caveat[],
): string {
  const comment = (maxRows: number) =>
    [
      `### nsjoin: ${code(stacks.join(", "))} against ${code(against)}`,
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

function table({ title, header, rows }: Table, maxRows: number): string {
  const line = (cells: readonly string[]) => `| ${cells.join(" | ")} |`;
  const left = rows.length - maxRows;
  return [
    `#### ${title} (${rows.length})\n`,
    line(header),
    line(header.map(() => "---")),
    ...rows.slice(0, maxRows).map((row) => line(row.map(code))),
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
