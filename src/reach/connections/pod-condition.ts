import { Failure } from "../../failure.ts";
import type { Labels, Requirement } from "../../kube/objects.ts";

/** The pods that meet every requirement of `all` and match no selector of `none`. */
export interface PodCondition {
  readonly all: readonly Requirement[];
  readonly none: readonly (readonly Requirement[])[];
}

/** The search is as hard as SAT. Real policies need a few steps for each selector; contrived ones could need years. */
const MAX_SEARCH_STEPS = 2_000_000;

/** The values that a label may still take, where undefined is "absent". */
type Choices = readonly (string | undefined)[];

/** Labels that would make a pod meet the condition, or undefined if no pod can. */
export function exampleLabels({ all, none }: PodCondition): Labels | undefined {
  if (all.length === 0 && none.length === 0) return {};
  const choices = tellingValues([...all, ...none.flat()]);
  const passing = (requirement: Requirement, wanted: boolean): Choices =>
    (choices.get(requirement.key) ?? []).filter((value) => holds(requirement, value) === wanted);
  for (const requirement of all) {
    const left = passing(requirement, true);
    if (left.length === 0) return undefined;
    choices.set(requirement.key, left);
  }

  let steps = 0;
  const canFail = (requirement: Requirement) => choices.get(requirement.key)?.some((v) => !holds(requirement, v));
  const firstChoicePasses = (requirement: Requirement) => holds(requirement, choices.get(requirement.key)?.[0]);

  // Each label's first choice is the candidate. Every selector that matches it must be made to fail somewhere.
  function escapeSelectors(): boolean {
    steps += none.length;
    if (steps > MAX_SEARCH_STEPS) {
      throw new Failure(
        `${none.length} pod selectors in one namespace are too entangled to judge for every possible pod. ` +
          "Use --workloads to judge the pods that exist.",
      );
    }
    const [exits] = none
      .filter((selector) => selector.every(firstChoicePasses))
      .map((selector) => selector.filter(canFail))
      .sort((a, b) => a.length - b.length);
    if (!exits) return true;
    return exits.some((requirement) => {
      const before = choices.get(requirement.key) ?? [];
      choices.set(requirement.key, passing(requirement, false));
      if (escapeSelectors()) return true;
      choices.set(requirement.key, before);
      return false;
    });
  }

  if (!escapeSelectors()) return undefined;
  return Object.fromEntries([...choices].flatMap(([key, [value]]) => (value === undefined ? [] : [[key, value]])));
}

const OPPOSITE = { In: "NotIn", NotIn: "In", Exists: "DoesNotExist", DoesNotExist: "Exists" } as const;

/** The requirement that holds exactly where this one does not. */
export function negated(requirement: Requirement): Requirement {
  return { ...requirement, operator: OPPOSITE[requirement.operator] };
}

function holds({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (operator === "Exists" || operator === "DoesNotExist") return (value !== undefined) === (operator === "Exists");
  return (value !== undefined && values.includes(value)) === (operator === "In");
}

/**
 * For each key, the values that the requirements can tell apart: no value, one unlisted value, and each listed value.
 */
function tellingValues(requirements: readonly Requirement[]): Map<string, Choices> {
  const choices = new Map<string, Choices>();
  for (const [key, onKey] of Map.groupBy(requirements, ({ key }) => key)) {
    const listed = new Set(onKey.flatMap(({ values }) => values ?? []));
    let unlisted = "other";
    for (let n = 2; listed.has(unlisted); n++) unlisted = `other-${n}`;
    choices.set(key, [undefined, unlisted, ...listed]);
  }
  return choices;
}
