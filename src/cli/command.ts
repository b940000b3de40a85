import type { Caveat } from "../reach/snapshot/snapshot.ts";
import { printable, someOf } from "../wording.ts";

/** The options that every command takes. */
export interface CommonOptions {
  readonly json?: boolean;
  readonly cwd: string;
}

export const EXIT_FINDINGS = 1;
export const EXIT_FAILURE = 2;

/** Prints a command's result to standard output: `result` with --json, and otherwise what `text` makes. */
export function print(options: CommonOptions, result: unknown, text: () => string): void {
  const output = options.json ? JSON.stringify(result, null, 2) : text().trimEnd();
  if (output) process.stdout.write(`${output}\n`);
}

/** Tells standard error something that is worth knowing beside the result. */
export function printNote(text: string): void {
  console.error(printable(`note: ${text}`));
}

const MOST_SUBJECTS = 5;

/** Tells standard error what the answer does not cover. */
export function printCaveats(caveats: readonly Caveat[]): void {
  for (const { kind, message, subjects } of caveats) {
    const texts = subjects.map((subject) => subject.replaceAll("\n", "\\n"));
    const more = texts.length > MOST_SUBJECTS ? [`and ${texts.length - MOST_SUBJECTS} more`] : [];
    // Sentences and long paths need a line each.
    const line = someOf(texts, MOST_SUBJECTS);
    const lines = kind === "not-judged" || line.length > 200 ? [...texts.slice(0, MOST_SUBJECTS), ...more] : [line];
    printNote([`${message}.`, ...lines].join("\n      "));
  }
}

/** The options of a command that works on one cluster, which either of them can name. */
export interface ClusterOptions extends CommonOptions {
  readonly stack?: string;
  readonly context?: string;
}

/** What `loadSource` and `readFlows` take, as the command line gives it. */
export interface SourceOptions extends CommonOptions {
  readonly stack?: string[];
  readonly files?: string[];
  readonly exclude?: string[];
  readonly flows?: string[];
  readonly cluster?: boolean;
  readonly context?: string;
}
