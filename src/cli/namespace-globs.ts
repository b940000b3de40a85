import { Failure } from "../failure.ts";
import { nameFilter } from "../stack/model/name-filter.ts";
import { didYouMean, quote } from "../wording.ts";

export function matchesNone(glob: string, names: readonly string[]): boolean {
  return glob === "" || !names.some(nameFilter([glob]));
}

/** An option's globs as one test. A glob that matches nothing is refused, since a typo would read as "all is well". */
export function namespaceGlobs(option: string, globs: readonly string[] | undefined, namespaces: Iterable<string>) {
  const names = [...namespaces];
  const idle = globs?.find((glob) => matchesNone(glob, names));
  if (idle === undefined) return globs && nameFilter(globs);
  throw new Failure(`${option} ${quote(idle)} matches none of the source's namespaces.${didYouMean(idle, names)}`);
}
