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
  return `${amount.toPrecision(3)} s`;
}

export function times(ratio: number): string {
  return `${ratio.toFixed(1)} times`;
}

export function megabytes(bytes: number): string {
  return `${Math.round(bytes / 1e6)} MB`;
}

/** A ratio with a ceiling. */
export function atMost(name: string, ratio: number, limit: number): Figure {
  return { name, value: `${ratio.toFixed(2)} times`, target: { text: `at most ${limit}`, met: ratio <= limit } };
}
