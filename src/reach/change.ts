import { isDeepStrictEqual } from "node:util";
import type { PolicyType, Requirement } from "../kube/objects.ts";
import { satisfies } from "../kube/selector.ts";
import { outsideConnections } from "./connections/address-rules.ts";
import { type AllowedConnections, portsOf, throughBoth, without } from "./connections/allowed-connections.ts";
import type { PortSet } from "./connections/ports.ts";
import { Evaluator } from "./evaluator/evaluator.ts";
import { ANYONE_OUTSIDE } from "./evaluator/outside.ts";
import { NETWORK_POLICY_TIER } from "./snapshot/ordered-policy.ts";
import { impliedNamespace, type Snapshot } from "./snapshot/snapshot.ts";

export interface PairChange {
  /** A namespace, or `(outside)` for addresses outside the cluster. The two ends may be one namespace. */
  readonly from: string;
  readonly to: string;
  /** The ports on which some pods gain access, or may gain it. */
  readonly gained: PortSet;
  readonly lost: PortSet;
  /** The connections behind `gained`. */
  readonly opened: readonly AllowedConnections[];
}

/**
 * How access differs, for pods with any labels, between two snapshots that differ only in their NetworkPolicies and
 * namespaces. Advice is checked with this: no change is a proof that access is the same.
 */
export function accessChanges(before: Snapshot, after: Snapshot): PairChange[] {
  const policiesIn = ({ policies }: Snapshot) => Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const [oldPolicies, newPolicies] = [policiesIn(before), policiesIn(after)];
  const touched = touchedNamespaces(before, after);
  const [earlier, later] = [new Evaluator(before), new Evaluator(after)];
  const betweenPods = pairsWith(touched, [earlier, later]).flatMap(([from, to]) =>
    change(from, to, routes(earlier, from, to), routes(later, from, to)),
  );
  const withOutside = [...touched].flatMap((name) =>
    (["Ingress", "Egress"] as const).flatMap((type) => {
      const [from, to] = type === "Ingress" ? [ANYONE_OUTSIDE.name, name] : [name, ANYONE_OUTSIDE.name];
      const allowed = (snapshot: Snapshot, policies: typeof oldPolicies) => [
        outsideConnections(policies.get(name) ?? [], type, isolatedByOtherApis(snapshot, name, type)),
      ];
      return change(from, to, allowed(before, oldPolicies), allowed(after, newPolicies));
    }),
  );
  return [...betweenPods, ...withOutside];
}

/** The pods that Cilium or Calico surely isolates already, so that a first NetworkPolicy takes nothing from them. */
function isolatedByOtherApis({ otherPolicies, namespaces }: Snapshot, name: string, type: PolicyType): Requirement[][] {
  const { labels } = namespaces.get(name) ?? impliedNamespace(name);
  return otherPolicies
    .filter(({ tier, isolates }) => tier.name === NETWORK_POLICY_TIER.name && isolates.includes(type))
    .flatMap(({ subjects }) => subjects)
    .filter((it) => !it.doubt && !it.patterns?.length && it.namespaces.every((each) => satisfies(labels, each)))
    .map(({ pods }) => [...pods]);
}

function pairsWith(touched: ReadonlySet<string>, evaluators: readonly Evaluator[]): [string, string][] {
  const isTouched = (name: string) => touched.has(name);
  const open = evaluators.flatMap((it) => [...it.reach({ from: isTouched }), ...it.reach({ to: isTouched })]);
  const pairs = [...open, ...[...touched].map((name) => ({ from: name, to: name }))];
  return [...new Map(pairs.map(({ from, to }): [string, [string, string]] => [`${from} ${to}`, [from, to]])).values()];
}

/** Two lists, which are compared separately: the connections that surely pass, and those that may pass. */
function routes(evaluator: Evaluator, from: string, to: string): AllowedConnections[][] {
  const { namespaces } = evaluator.snapshot;
  const sides = namespaces.has(from) && namespaces.has(to) ? evaluator.sides(from, to) : [];
  return (["certain", "possible"] as const).map((bound) =>
    sides.flatMap(({ egress, ingress }) => throughBoth(egress[bound], ingress[bound])),
  );
}

function change(from: string, to: string, before: AllowedConnections[][], after: AllowedConnections[][]): PairChange[] {
  if (isDeepStrictEqual(before, after)) return [];
  const opened = after.flatMap((sets, sort) => without(sets, before[sort] ?? []));
  const closed = before.flatMap((sets, sort) => without(sets, after[sort] ?? []));
  return opened.length + closed.length > 0
    ? [{ from, to, gained: portsOf(opened), lost: portsOf(closed), opened }]
    : [];
}

/** The namespaces whose labels or policies are not the very same in both. */
export function touchedNamespaces(before: Snapshot, after: Snapshot): Set<string> {
  const contents = ({ namespaces, policies }: Snapshot) => {
    const grouped = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
    return (name: string) => [namespaces.get(name)?.labels, grouped.get(name)?.map(({ spec }) => spec)];
  };
  const [earlier, later] = [contents(before), contents(after)];
  const names = new Set([...before.namespaces.keys(), ...after.namespaces.keys()]);
  return new Set([...names].filter((name) => !isDeepStrictEqual(earlier(name), later(name))));
}
