import { isPassable, throughBoth } from "../../reach/connections/allowed-connections.ts";
import type { SideAccess } from "../../reach/evaluator/decisions.ts";
import type { RuleName } from "../../reach/evaluator/tiers.ts";
import { distinctDoubts, doubtInWords } from "../../reach/snapshot/ordered-policy.ts";
import { type Access, type AccessBounds, type Difference, differences, exactly } from "./access-change.ts";

/** Compares what one side, or both, allow under every tier. No sides at all means that an end does not exist. */
export function tieredDifferences(before: readonly SideAccess[], after: readonly SideAccess[]): Difference[] {
  const doubts = () =>
    distinctDoubts([...before, ...after].flatMap(({ decisions }) => decisions.flatMap(({ doubts }) => doubts)));
  return differences(bounds(before), bounds(after)).map((difference) =>
    difference.kind === "unknown" ? { ...difference, doubts: doubts().map(doubtInWords) } : difference,
  );
}

/** Whether a policy of another API than NetworkPolicy decides, or passes on, any of the side's connections. */
export function involvesOtherPolicies({ decisions }: SideAccess): boolean {
  return decisions.some(({ rule, passedBy }) => passedBy.length > 0 || (rule && !isNetworkPolicy(rule)));
}

/** Calico has a kind of the same name, whose rules are not `plain`. Either kind's denial has no place. */
function isNetworkPolicy({ kind, plain, place }: RuleName): boolean {
  return plain !== undefined || (kind === "NetworkPolicy" && place === undefined);
}

function bounds(sides: readonly SideAccess[]): AccessBounds {
  const access = (bound: keyof AccessBounds): Access => {
    const [first = [], ...others] = sides.map((side) => side[bound]);
    return {
      sides: [first, ...others],
      routes: others.reduce((through, side) => throughBoth(through, side), first.filter(isPassable)),
    };
  };
  const isExact = sides.every(({ certain, possible }) => certain === possible);
  return isExact ? exactly(access("certain")) : { certain: access("certain"), possible: access("possible") };
}
