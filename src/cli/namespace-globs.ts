import { didYouMean, quote } from "../config/problem.ts";
import { Failure } from "../failure.ts";
import { nameFilter } from "../reach/name-filter.ts";
import type { Snapshot } from "../reach/snapshot.ts";

/** An option's globs as one test. A glob that matches nothing is refused, since a typo would read as "all is well". */
export function namespaceGlobs(option: string, globs: readonly string[] | undefined, { namespaces }: Snapshot) {
  const names = [...namespaces.keys()];
  for (const glob of globs ?? []) {
    if (glob !== "" && names.some(nameFilter([glob]))) continue;
    throw new Failure(`${option} ${quote(glob)} matches none of the source's namespaces.${didYouMean(glob, names)}`);
  }
  return globs && nameFilter(globs);
}
