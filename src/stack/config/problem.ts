import { Failure } from "../../failure.ts";
import { quote } from "../../wording.ts";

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

/** Problems whose paths start at one key, with their paths from the top of the config. */
export function* under(key: KeyPath, problems: Iterable<Problem>): Generator<Problem> {
  for (const { path, message } of problems) yield { path: [...key, ...path], message };
}

export function placedProblem(place: Place, { path, message }: Problem): PlacedProblem {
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
