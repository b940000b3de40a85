/** One part of the benchmark, which `npm run bench -- NAME` runs alone. */
export interface Section {
  readonly name: string;
  readonly description: string;
  /** `scratch` is an empty folder, which is removed afterwards. */
  run(scratch: string): Figure[] | Promise<Figure[]>;
}

export interface Figure {
  readonly name: string;
  readonly value: string;
  /** A missed target makes the benchmark exit with 1. */
  readonly target?: { readonly text: string; readonly met: boolean };
}

export function seconds(amount: number): string {
  return `${amount < 100 ? amount.toPrecision(3) : number(Math.round(amount))} s`;
}

export function times(ratio: number): string {
  return `${ratio.toFixed(1)} times`;
}

export function megabytes(bytes: number): string {
  return `${number(Math.round(bytes / 1e6))} MB`;
}

/** A ratio with a ceiling. */
export function atMost(name: string, ratio: number, limit: number): Figure {
  return { name, value: `${ratio.toFixed(2)} times`, target: { text: `at most ${limit}`, met: ratio <= limit } };
}

/** A ratio with a floor. */
export function atLeast(name: string, ratio: number, limit: number): Figure {
  return { name, value: times(ratio), target: { text: `at least ${limit}`, met: ratio >= limit } };
}

export function memoryUnder(name: string, bytes: number, limit: number): Figure {
  return { name, value: megabytes(bytes), target: { text: `under ${megabytes(limit)}`, met: bytes < limit } };
}

/** With `--smoke` the sections only show that they work, on small inputs and with one run of each job. */
export const IS_SMOKE_TEST = process.argv.includes("--smoke");

/** A command or a wait that takes longer than this fails its section, so that a hang cannot hold up the others. */
export const TIME_LIMIT_MS = 10 * 60_000;

/** The size of an input. */
export function sized(count: number): number {
  return IS_SMOKE_TEST ? Math.ceil(count / 200) : count;
}

export function number(amount: number): string {
  return amount.toLocaleString("en");
}
