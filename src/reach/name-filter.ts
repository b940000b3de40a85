import picomatch from "picomatch";

/**
 * Matches `namespace` or `namespace/workload` with any of the globs. A glob without a slash is tried on the
 * namespace, so `pr-*` takes in every workload of every preview.
 */
export function nameFilter(globs: readonly string[]): (name: string) => boolean {
  const matchers = globs.map((glob) => ({ whole: glob.includes("/"), matches: picomatch(glob, { dot: true }) }));
  return (name) => matchers.some(({ whole, matches }) => matches(whole ? name : (name.split("/")[0] ?? name)));
}
