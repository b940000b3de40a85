import type { PolicyType } from "../../kube/objects.ts";
import { connectionsAllowedBy } from "../../reach/connections/allowed-connections.ts";
import type { SideAccess } from "../../reach/evaluator/decisions.ts";
import { Evaluator } from "../../reach/evaluator/evaluator.ts";
import type { Endpoint } from "../../reach/evaluator/population.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { type AccessChange, type Difference, OWN_PODS, type PolicyUse } from "./access-change.ts";
import { alikeSources } from "./alike-sources.ts";
import { tieredDifferences } from "./tiered-access.ts";

/** With fewer touched namespaces, judging each of their pairs is quicker than grouping the sources. */
const MIN_TOUCHED_TO_GROUP = 10;

/**
 * How access changes between namespaces that a snapshot holds. Only a pair with a `touched` end can change. Sources
 * share a row only if their `traits` are equal.
 */
export function changesBetween(
  before: Snapshot,
  after: Snapshot,
  touched: ReadonlySet<string>,
  traits: (source: string) => unknown = () => undefined,
): AccessChange[] {
  const [earlier, later] = [new Evaluator(before), new Evaluator(after)];
  const pairs = new Map<string, { from: string; to: string }>();
  const isTouched = (name: string) => touched.has(name);
  const groups =
    touched.size < MIN_TOUCHED_TO_GROUP
      ? undefined
      : alikeSources([earlier, later], (name) => [isTouched(name), traits(name)]);
  // A group's first namespace is judged in place of the whole group. Where it is the destination, the second is.
  const speakers = (name: string) => {
    const [first, second] = groups?.get(name) ?? [name];
    return { first, second };
  };
  const speaks = (name: string) => Object.values(speakers(name)).includes(name);
  const filters = [
    { from: (name: string) => speaks(name) && isTouched(name) },
    { from: (name: string) => speaks(name) && !isTouched(name), to: isTouched },
  ];
  for (const evaluator of [earlier, later]) {
    for (const filter of filters) {
      for (const { from, to } of evaluator.reach(filter)) {
        if ([from, to].includes(speakers(from).first ?? from)) pairs.set(`${from} ${to}`, { from, to });
      }
    }
  }
  for (const name of touched) {
    if (before.namespaces.has(name) && after.namespaces.has(name))
      pairs.set(`${name} ${name}`, { from: name, to: name });
  }
  // Thousands of joiners of one gate change in the same way.
  const known = new Map<string, Difference[]>();
  return [...pairs.values()].flatMap(({ from, to }) => {
    const [was, is] = [sides(earlier, from, to), sides(later, from, to)];
    const key = JSON.stringify([was.map(signature), is.map(signature)]);
    const found = known.get(key) ?? tieredDifferences(was, is);
    known.set(key, found);
    if (found.length === 0) return [];
    const policies = { before: policiesUsed(earlier, from, to), after: policiesUsed(later, from, to) };
    const sources = groups?.get(from);
    const source = from === to ? { from: OWN_PODS } : { from, ...(sources && sources.size > 1 && { sources }) };
    return found.map((difference) => ({ ...source, to, policies, ...difference }));
  });
}

/** Each end of a pair, with the direction that its own policies judge. Empty if the snapshot lacks either end. */
function ends(evaluator: Evaluator, from: string, to: string): [PolicyType, own: Endpoint, peer: Endpoint][] {
  const find = (name: string) => (evaluator.snapshot.namespaces.has(name) ? evaluator.endpoints(name)[0] : undefined);
  const [source, destination] = [find(from), find(to)];
  if (!source || !destination) return [];
  return [
    ["Egress", source, destination],
    ["Ingress", destination, source],
  ];
}

function sides(evaluator: Evaluator, from: string, to: string): SideAccess[] {
  return ends(evaluator, from, to).map(([type, own, peer]) => {
    if (evaluator.snapshot.otherPolicies.length > 0) return evaluator.allowed(type, own, peer);
    // With NetworkPolicies alone the openings say the same, and take a fraction of the time.
    const allowed = evaluator.openings(type, own, peer).flatMap((opening) => connectionsAllowedBy(opening, type));
    return { certain: allowed, possible: allowed, decisions: [] };
  });
}

function signature({ certain, possible, decisions }: SideAccess): unknown {
  return certain === possible ? certain : [certain, possible, decisions.flatMap(({ doubts }) => doubts)];
}

function policiesUsed(evaluator: Evaluator, from: string, to: string): PolicyUse[] {
  return ends(evaluator, from, to).flatMap(([type, own, peer]) =>
    evaluator
      .openings(type, own, peer)
      .map(({ rule }) => ({ namespace: own.name, type, policy: rule?.policy.metadata.name })),
  );
}
