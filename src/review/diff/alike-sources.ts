import type { NetworkPolicy } from "../../kube/objects.ts";
import { equivalentNamespaces } from "../../reach/evaluator/equivalent-namespaces.ts";
import type { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { isolates } from "../../reach/evaluator/openings.ts";
import type { AccessChange, PolicyUse } from "./access-change.ts";

/**
 * Isolating a thousand namespaces closes a million pairs. To keep that cheap, namespaces that no policy can tell apart
 * as sources are judged once, and one row stands for them all.
 */

/** For each namespace, the group of those that reach the same destinations through policies of the same names. */
export function alikeSources(
  evaluators: readonly Evaluator[],
  otherTraits: (name: string) => unknown,
): Map<string, ReadonlySet<string>> {
  const traitsAtEachTime = evaluators.map((evaluator) => {
    const { names, snapshot } = evaluator;
    const groups = equivalentNamespaces(evaluator, names, "Egress", names);
    const groupOf = new Map(groups.flatMap((group, index) => group.map((name) => [name, index])));
    const egress = Map.groupBy(
      snapshot.policies.filter((policy) => isolates(policy, "Egress")),
      ({ metadata }) => metadata.namespace,
    );
    const rulesOf = ({ metadata, spec }: NetworkPolicy) => [metadata.name, spec.podSelector, spec.egress];
    return (name: string) => [groupOf.get(name), egress.get(name)?.map(rulesOf)];
  });
  const names = [...new Set(evaluators.flatMap(({ names }) => names))].sort();
  const groups = Map.groupBy(names, (name) =>
    JSON.stringify([otherTraits(name), ...traitsAtEachTime.map((traits) => traits(name))]),
  );
  const sets = [...groups.values()].map((group) => new Set(group));
  return new Map(sets.flatMap((group) => [...group].map((name) => [name, group])));
}

/** A row for each of the sources that a row stands for. */
export function rowForEachSource({ sources, ...change }: AccessChange): AccessChange[] {
  if (!sources) return [change];
  return [...sources]
    .filter((from) => from !== change.to)
    .map((from) => {
      const moved = (uses: readonly PolicyUse[]) =>
        uses.map((use) => (use.type === "Egress" ? { ...use, namespace: from } : use));
      return {
        ...change,
        from,
        policies: { before: moved(change.policies.before), after: moved(change.policies.after) },
      };
    });
}

/** How many pairs the rows stand for. */
export function pairCount(changes: readonly AccessChange[]): number {
  return changes.reduce((count, { sources, to }) => count + (sources ? sources.size - Number(sources.has(to)) : 1), 0);
}
