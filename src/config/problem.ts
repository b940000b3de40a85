import { closest, distance } from "fastest-levenshtein";
import { Failure } from "../failure.ts";

export type KeyPath = readonly (string | number)[];

/** Something wrong at one key of a stack's config. */
export interface Problem {
  readonly path: KeyPath;
  readonly message: string;
}

export interface Place {
  readonly file: string;
  readonly line?: number;
  readonly column?: number;
}

export interface PlacedProblem extends Place {
  readonly path: string;
  readonly message: string;
}

export class ConfigError extends Failure {
  readonly problems: readonly PlacedProblem[];

  constructor(problems: readonly PlacedProblem[]) {
    const inOrder = problems.toSorted((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
    super(inOrder.map(formatProblem).join("\n"));
    this.problems = inOrder;
  }
}

export function placed(place: Place, { path, message }: Problem): PlacedProblem {
  return { ...place, path: formatPath(path), message };
}

export function formatProblem({ file, line, column, path, message }: PlacedProblem): string {
  const place = [file, line, column].filter((part) => part !== undefined).join(":");
  return `${`${place}  ${path}`.trimEnd()}\n${message.replace(/^(?=.)/gm, "  ")}`;
}

function formatPath(path: KeyPath): string {
  return path
    .map((key) => (typeof key === "string" && /^[\w-]+$/.test(key) ? `.${key}` : `[${quote(key)}]`))
    .join("")
    .replace(/^\./, "");
}

/** A user's value for a message: quoted, with control characters escaped, and cut if it is long. */
export function quote(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 100 ? `${text.slice(0, 99)}…` : text;
}

/** ` Did you mean "x"?` if one of `known` is a near miss for `word`, and otherwise nothing. */
export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0 || word.length > 100) return "";
  const wanted = word.toLowerCase();
  const candidates = known.map((candidate) => candidate.toLowerCase());
  const best = closest(wanted, candidates);
  const isNear = distance(wanted, best) <= Math.max(2, word.length / 3);
  return isNear ? ` Did you mean ${quote(known[candidates.indexOf(best)])}?` : "";
}

/** The first of many names, for a message that must stay readable. */
export function someOf(names: readonly string[], limit = 20): string {
  return names.slice(0, limit).join(", ") + (names.length > limit ? ` and ${names.length - limit} more` : "");
}
