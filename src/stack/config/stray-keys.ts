import { didYouMean, quote } from "../../wording.ts";
import type { Entries } from "./entries.ts";
import { type PlacedProblem, placedProblem } from "./problem.ts";
import type { PulumiProject } from "./project.ts";
import { stackSchema, writtenNamespace } from "./schema.ts";
import { PREFIX } from "./secrets.ts";
import { isMap } from "./shapes.ts";
import type { YamlFile } from "./yaml-file.ts";

/** Finds the mistakes that Pulumi would pass over in silence, each of which would take namespaces out of the stack. */

const STACK_FILE_KEYS = ["config", "environment", "secretsprovider", "encryptionsalt", "encryptedkey"];

export function strayKeyProblems(file: YamlFile): PlacedProblem[] {
  const strayKeys = Object.keys(isMap(file.value) ? file.value : {}).filter((key) => !STACK_FILE_KEYS.includes(key));
  return [
    ...problemsBetweenKeys(file),
    ...strayKeys.map((key) => {
      const hint = key.includes(":") ? " Indent it under config." : didYouMean(key, STACK_FILE_KEYS);
      return placedProblem(file.locate([key]), {
        path: [key],
        message: `A stack file has no key ${quote(key)}.${hint}`,
      });
    }),
  ];
}

/** What is wrong in a file outside the value of any one config key, such as a `<<` that was to bring several keys. */
export function problemsBetweenKeys({ problems }: YamlFile): PlacedProblem[] {
  return problems
    .filter(({ path }) => path.length === 1 || path.join() === "config,<<")
    .map(({ place, ...problem }) => placedProblem(place, problem));
}

/** Keys that were meant for nsjoin, and that Pulumi files under another prefix. */
export function* misplacedKeys(entries: Entries, project: PulumiProject): Generator<PlacedProblem> {
  for (const [key, { value, locate }] of entries) {
    const message = !key.startsWith(PREFIX) && misplacement(key, value, project);
    if (message) yield { ...locate([]), path: key, message };
  }
}

function misplacement(key: string, value: unknown, project: PulumiProject): string | undefined {
  // Pulumi files a key without a colon, such as `nsjoin.include`, under the Pulumi project's name.
  const [prefix = "", name = ""] = key.replace(/^[^:]*:nsjoin[^a-z]+/i, PREFIX).split(":");
  const isNearOurs = prefix === "nsjoin" || didYouMean(prefix, ["nsjoin"]) !== "";
  if (prefix !== project.name && !isNearOurs) return undefined;
  const meant = Object.keys(stackSchema.shape).find((known) => known.toLowerCase() === name.toLowerCase());
  // A project's own key may well be called `resources` or `dns`.
  if (meant && (isNearOurs || !MAY_BE_THE_PROJECTS.includes(meant))) {
    return `Unknown key ${quote(key)}. Did you mean "${PREFIX}${meant}"?`;
  }
  if (!isMap(value)) return undefined;
  if (name.toLowerCase() === "nsjoin") {
    return `Pulumi does not nest keys under a prefix. Write each key whole, as in "${PREFIX}namespaces".`;
  }
  if (isNamespace(value)) return `${quote(name)} looks like a namespace. Indent it under "${PREFIX}namespaces".`;
  if (Object.values(value).some(isNamespace))
    return `These look like namespaces. Put them under "${PREFIX}namespaces".`;
  return undefined;
}

const MAY_BE_THE_PROJECTS = ["resources", "dns", "apiServer"];

function isNamespace(value: unknown): boolean {
  if (!isMap(value)) return false;
  if (/^(long|short)-lived$/i.test(String(value.lifetime))) return true;
  return ("profile" in value || "overlay" in value) && Object.keys(value).every((key) => key in writtenNamespace.shape);
}
