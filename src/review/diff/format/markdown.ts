import { posix } from "node:path";
import { remembered } from "../../../remembered.ts";
import { printable } from "../../../wording.ts";
import { Where } from "../review.ts";
import type { Outline, OutlineSection, Row } from "./outline.ts";
import { NEXT_LINE, prose, type Sentence, type SentencePart, say, someNames } from "./sentences.ts";

/** GitHub refuses a comment of over 65,536 characters. The difference is left for what a workflow adds. */
const MAX_COMMENT_BYTES = 60_000;
const MAX_TEXT_LENGTH = 600;
const MAX_ERROR_LINES = 20;

/** A word that holds no markup and no mention: letters and digits, with single marks between them. */
const PLAIN_WORD = /^[\p{L}\p{M}\d]+(?:[-/=.'’][\p{L}\p{M}\d]+)*$/u;
/** The plain words that GitHub or GitLab still makes a link of: an address, an issue's key and a commit. */
const LINKED_WORD = /[wW]{3}\.|(?:[gG][hHlL]|[A-Z]\d*)-\d|[\da-fA-F]{7}/;
/** A word's core, between the punctuation of the sentence around it. */
const PUNCTUATED = /^([("]?)(.*?)("?\)?[.,:;?]?)$/s;

export interface Heading {
  readonly stacks: readonly string[];
  /** A git ref, a cluster or another stack. */
  readonly against: string;
}

type Links = (where: Where) => string | undefined;

/** A pull-request comment. If it would be too long, every section is cut to the same number of rows and says so. */
export function markdown(outline: Outline, heading: Heading, links: Links = () => undefined): string {
  const { summary, sections, coverage = [], caveats } = outline;
  const words = (sentence: Sentence) => sentence.map((piece) => written(piece, links)).join("");
  const known = new Map<Row, string>();
  const mark = ({ onlyIn }: Row) => (onlyIn ? `**${words(say`Only in ${someNames(onlyIn, prose)}:`)}** ` : "");
  const line = (row: Row) => remembered(known, row, () => mark(row) + words(row.sentence));
  const list = (rows: readonly Row[], maxRows: number) => [
    ...rows.slice(0, maxRows).map((row) => `- ${line(row)}`),
    ...(rows.length > maxRows
      ? [`- **${rows.length - maxRows} more are not shown.** Run \`nsjoin diff\` without \`--format\` to see them all.`]
      : []),
  ];
  const part = ({ title, rows, isFoldedAway }: OutlineSection, maxRows: number) =>
    (isFoldedAway
      ? [`<details><summary>${words(title)} (${rows.length})</summary>\n`, ...list(rows, maxRows), "\n</details>"]
      : [`#### ${words(title)}`, ...list(rows, maxRows)]
    ).join("\n");
  const comment = (maxRows: number) =>
    [
      title(heading),
      `**${words(summary)}**`,
      ...sections.map((section) => part(section, maxRows)),
      list([...coverage, ...caveats], maxRows)
        .map((note) => `> ${note}`)
        .join("\n"),
    ]
      .join("\n\n")
      .trimEnd();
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
  return `### nsjoin: ${code(stacks.join(", "))} against ${code(against.replace(/^([0-9a-f]{10})[0-9a-f]{30,}$/, "$1"))}`;
}

function written(piece: SentencePart, links: Links): string {
  if (typeof piece === "string") return piece;
  if (piece === NEXT_LINE) return "<br>";
  if (!(piece instanceof Where)) return "name" in piece ? code(piece.name) : harmless(piece.prose);
  const { file, line, isEarlier } = piece;
  const link = links(piece)?.replace(/[()]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
  // With a link, the file's own name is enough.
  const name = link ? posix.basename(file) : file;
  const text = String(new Where({ file: name, line }));
  const place = isPlain(name) ? text : code(text);
  return `${isEarlier ? "was " : ""}${link ? `[${place}](${link})` : place}`;
}

/** Free text with its plain words left as they are, and every other word in a code span. */
function harmless(text: string): string {
  return shortened(text)
    .split(/\s+/)
    .filter(Boolean)
    .map((word, index) => {
      const [, opening = "", core = "", closing = ""] = PUNCTUATED.exec(word) ?? [];
      // At the start of a row, a number and a full stop would begin a list.
      const stays = isPlain(core) && !(index === 0 && /^\d+$/.test(core));
      return core ? opening + (stays ? core : code(core)) + closing : code(word);
    })
    .join(" ");
}

function isPlain(word: string): boolean {
  return word.length <= MAX_TEXT_LENGTH && PLAIN_WORD.test(word) && !LINKED_WORD.test(word);
}

/** In a code span no renderer makes markup, a link or a mention. What could end the span is spelt as an escape. */
function code(text: string): string {
  const escaped = printable(shortened(text)).replace(/[`\n]/g, (it) => `\\u{${it.charCodeAt(0).toString(16)}}`);
  return `\`${escaped || " "}\``;
}

function shortened(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}…` : text;
}
