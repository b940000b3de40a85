import { enforcementProblems } from "./enforcement-references.ts";
import { hubProblems } from "./hub-refusals.ts";
import { ConfigError, type KeyPath, type Place, type PlacedProblem, placed } from "./problem.ts";
import { referenceProblems } from "./references.ts";
import { type StackConfig, stackSchema } from "./schema.ts";
import { problems } from "./shapes.ts";
import { projectProblems } from "./tenant-references.ts";

/** Says where the user wrote a key. */
export type Locate = (path: KeyPath) => Place;

/** Checks a stack's config, and throws everything that is wrong with it at once, with the caller's `earlier` finds. */
export function parseConfig(
  raw: Record<string, unknown>,
  locate: Locate,
  earlier: readonly PlacedProblem[] = [],
): StackConfig {
  const { data, error } = stackSchema.safeParse(raw, { reportInput: true });
  const acrossKeys = [referenceProblems, projectProblems, enforcementProblems, hubProblems].flatMap((check) => [
    ...check(raw),
  ]);
  const found = [...problems(error?.issues ?? []), ...acrossKeys].map((problem) =>
    placed(locate(problem.path), problem),
  );
  if (!data || found.length + earlier.length > 0) throw new ConfigError([...earlier, ...found]);
  return data;
}
