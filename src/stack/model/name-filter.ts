import picomatch from "picomatch";
import { Failure } from "../../failure.ts";

const MAX_RANGE = 10_000;

/** By default picomatch reads [!1] as "! or 1", and {1..20} as [1-20]. */
export const GLOB_OPTIONS = { dot: true, posix: true, expandRange };

/**
 * Matches `namespace` or `namespace/workload` with any of the globs. A glob without a slash is tried on the
 * namespace, so `pr-*` takes in every workload of every preview.
 */
export function nameFilter(globs: readonly string[]): (name: string) => boolean {
  const plain = new Set(globs.filter((glob) => /^[a-z0-9-]+$/.test(glob)));
  const matchers = globs
    .filter((glob) => !plain.has(glob))
    .map((glob) => ({ whole: glob.includes("/"), matches: picomatch(glob, GLOB_OPTIONS) }));
  return (name) => {
    const [namespace = name] = name.split("/");
    return plain.has(namespace) || matchers.some(({ whole, matches }) => matches(whole ? name : namespace));
  };
}

/** Whether some of a glob's punctuation is not syntax, as in `a,b` or `{a}`. No namespace's name holds any. */
export function hasStrayPunctuation(glob: string): boolean {
  const inner = glob.replace(/^!|\[[^[\]]+\]|\{[^{}]*(,|\.\.)[^{}]*\}/, "x");
  return inner === glob ? /[{}[\],.!]/.test(glob) : hasStrayPunctuation(inner);
}

/** As a shell expands it, so `{08..10}` keeps its zeros. */
function expandRange(...parts: unknown[]): string {
  const ends = parts.filter((part) => typeof part === "string");
  if (ends.length === 2 && ends.every((end) => /^[a-z]$/.test(end))) return `[${ends.toSorted().join("-")}]`;
  const [first = 0, last = 0] = ends.map(Number).sort((a, b) => a - b);
  if (ends.length !== 2 || !ends.every((end) => /^\d{1,15}$/.test(end)) || last - first >= MAX_RANGE) {
    throw new Failure(`{${ends.join("..")}} is not a range of letters, or of at most ${MAX_RANGE} numbers.`);
  }
  const width = ends.some((end) => /^0\d/.test(end)) ? Math.max(...ends.map(({ length }) => length)) : 0;
  const numbers = Array.from({ length: last - first + 1 }, (_, i) => String(first + i).padStart(width, "0"));
  return `(?:${numbers.join("|")})`;
}
