import { didYouMean } from "../../wording.ts";
import type { Locate } from "./parse.ts";
import type { PlacedProblem } from "./problem.ts";
import type { PulumiProject } from "./project.ts";
import { stackSchema } from "./schema.ts";
import { PREFIX, refuseSecrets, TOWER_TOKEN } from "./secrets.ts";
import { type Delivered, nsjoinKeys, readConfig } from "./written-config.ts";

/** What a stack's config gives to a program that declares its namespaces in code. */
export interface ProgramSettings {
  /** By key, without the prefix, and not yet checked. */
  readonly values: Record<string, unknown>;
  readonly locate: Locate;
  readonly problems: readonly PlacedProblem[];
  /** What else is wrong if the program does not call `applyStack`. */
  readonly withoutApplyStack: readonly PlacedProblem[];
}

/** The commands run no code, and take a stack that has these keys for one that `applyStack` applies. So it must be one. */
const FOR_APPLY_STACK = ["namespaces", "include", "hub"].map((key) => PREFIX + key);
const NOT_APPLIED =
  "Only applyStack() acts on this key, and the program declares components without calling it. Remove the key, or call applyStack() before the program's first await.";
const KNOWN = Object.keys(stackSchema.shape);

export function programSettings(project: PulumiProject, name: string, delivered?: Delivered): ProgramSettings {
  const { entries, shared, home } = readConfig(project, name, delivered);
  // In a Pulumi project that is called nsjoin, the program's own keys have the same prefix. A near miss is still a slip.
  const isOurs = (key: string) =>
    project.name !== "nsjoin" || key === TOWER_TOKEN || didYouMean(key.slice(PREFIX.length), KNOWN) !== "";
  const settings = new Map([...entries].filter(([key]) => isOurs(key) && !FOR_APPLY_STACK.includes(key)));
  refuseSecrets(settings, delivered?.secretKeys ?? []);
  const keys = nsjoinKeys(settings, shared, project);
  return {
    values: Object.fromEntries([...keys].map(([key, { value }]) => [key, value])),
    locate: ([key, ...rest]) => keys.get(String(key))?.locate(rest) ?? home,
    problems: [...keys].flatMap(([key, entry]) => entry.problems([key])),
    withoutApplyStack: [...entries]
      .filter(([key]) => FOR_APPLY_STACK.includes(key))
      .map(([key, { locate }]) => ({ ...locate([]), path: key.slice(PREFIX.length), message: NOT_APPLIED })),
  };
}
