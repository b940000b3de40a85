import { isDeepStrictEqual } from "node:util";
import type { NetworkPolicy, PolicyType, Requirement } from "../kube/objects.ts";
import { satisfies } from "../kube/selector.ts";
import { remembered } from "../remembered.ts";
import { outsideConnections } from "./connections/address-rules.ts";
import {
  type AllowedConnections,
  connectionsAllowedBy,
  isPassable,
  portsOf,
  throughBoth,
  without,
} from "./connections/allowed-connections.ts";
import { NO_PORTS, type PortSet, subtract, union } from "./connections/ports.ts";
import type { SideAccess } from "./evaluator/decisions.ts";
import { equivalentNamespaces } from "./evaluator/equivalent-namespaces.ts";
import { Evaluator } from "./evaluator/evaluator.ts";
import { isolates } from "./evaluator/openings.ts";
import { ANYONE_OUTSIDE } from "./evaluator/outside.ts";
import type { Endpoint } from "./evaluator/population.ts";
import { type Doubt, distinctDoubts, NETWORK_POLICY_TIER } from "./snapshot/ordered-policy.ts";
import { impliedNamespace, type Snapshot } from "./snapshot/snapshot.ts";

/** The one comparer of access. `diff` puts its results into words, and advice is proved with them. */

/** With fewer touched namespaces, judging each of their pairs is quicker than grouping the sources. */
const MIN_TOUCHED_TO_GROUP = 10;

type Connections = readonly AllowedConnections[];
type Bound = "certain" | "possible";

/** What passes between two ends at one time. The two bounds are the same object where no rule is in doubt. */
interface Passage extends Record<Bound, { readonly routes: Connections; readonly sides: readonly Connections[] }> {
  readonly doubts: readonly Doubt[];
}

/** How what passes between two ends differs, for pods with any labels. */
export interface Difference {
  readonly before: Passage;
  readonly after: Passage;
  /** The ports on which some pods surely gain access, and surely lose it. */
  readonly gained: PortSet;
  readonly lost: PortSet;
  /** The other ports on which a rule that is not understood decides whether access changes. */
  readonly doubtful: PortSet;
  /** The connections that are gained or may be, and those that are lost or may be. */
  readonly opened: Connections;
  readonly closed: Connections;
}

/** What passes through all of the sides. No sides at all means that an end does not exist. */
export function passageThrough(sides: readonly SideAccess[]): Passage {
  const under = (bound: Bound) => {
    const [first = [], ...others] = sides.map((side) => side[bound]);
    const routes = others.reduce<Connections>((through, side) => throughBoth(through, side), first.filter(isPassable));
    return { routes, sides: [first, ...others] };
  };
  const certain = under("certain");
  return {
    certain,
    possible: sides.every((side) => side.certain === side.possible) ? certain : under("possible"),
    doubts: sides.flatMap(({ decisions }) => decisions.flatMap(({ doubts }) => doubts)),
  };
}

/** The `routes` through one side, whose rules are all understood. The `side` may allow other ends more. */
export function exactPassage(routes: Connections, side = routes): Passage {
  const bound = { routes, sides: [side] };
  return { certain: bound, possible: bound, doubts: [] };
}

/** Undefined if the same connections pass. A gate that keeps its ports and takes in more pods has gained some. */
export function compareAccess(before: Passage, after: Passage): Difference | undefined {
  const onlyIn = (one: Passage[Bound], other: Passage[Bound]) =>
    other.sides.flatMap((side) => without(one.routes, side));
  const isExact = before.certain === before.possible && after.certain === after.possible;
  const bounds: Bound[] = isExact ? ["certain"] : ["certain", "possible"];
  const opened = bounds.flatMap((bound) => onlyIn(after[bound], before[bound]));
  const closed = bounds.flatMap((bound) => onlyIn(before[bound], after[bound]));
  if (opened.length + closed.length === 0) return undefined;
  const gained = portsOf(isExact ? opened : onlyIn(after.certain, before.possible));
  const lost = portsOf(isExact ? closed : onlyIn(before.certain, after.possible));
  const doubtful = isExact ? NO_PORTS : union(subtract(portsOf(opened), gained), subtract(portsOf(closed), lost));
  return { before, after, gained, lost, doubtful, opened, closed };
}

export function doubtsOf({ before, after }: Difference): Doubt[] {
  return distinctDoubts([...before.doubts, ...after.doubts]);
}

interface PairDifference {
  /** The two ends may be one namespace. */
  readonly from: string;
  readonly to: string;
  /** Present if each of these but `to` differs in the same way. `from` is then one of them. */
  readonly sources?: ReadonlySet<string>;
  /** Pairs that differ in the same way share one object. */
  readonly difference: Difference;
}

export interface PairOptions {
  /** What else tells sources apart, beside the policies. */
  readonly traits?: (source: string) => unknown;
  /** The destinations to judge. Default: all. */
  readonly to?: (name: string) => boolean;
}

/**
 * How access differs between the namespaces of two snapshots. Only a pair with a `touched` end can. Isolating a
 * thousand namespaces closes a million pairs, so sources that neither a policy nor `traits` tells apart are judged once.
 */
export function differingPairs(
  evaluators: readonly [earlier: Evaluator, later: Evaluator],
  touched: ReadonlySet<string>,
  { traits = () => undefined, to: isWanted = () => true }: PairOptions = {},
): PairDifference[] {
  const isTouched = (name: string) => touched.has(name);
  const groups =
    touched.size < MIN_TOUCHED_TO_GROUP
      ? undefined
      : alikeSources(evaluators, (name) => [isTouched(name), traits(name)]);
  // A group's first namespace is judged in place of the whole group. Where it is the destination, the second is.
  const speakers = (name: string) => {
    const [first, second] = groups?.get(name) ?? [name];
    return { first, second };
  };
  const speaks = (name: string) => Object.values(speakers(name)).includes(name);
  const filters = [
    { from: (name: string) => speaks(name) && isTouched(name), to: isWanted },
    {
      from: (name: string) => speaks(name) && !isTouched(name),
      to: (name: string) => isTouched(name) && isWanted(name),
    },
  ];
  const pairs = new Map<string, { from: string; to: string }>();
  for (const evaluator of evaluators) {
    for (const filter of filters.filter(({ to }) => evaluator.names.some(to))) {
      for (const { from, to } of evaluator.reach(filter)) {
        if ([from, to].includes(speakers(from).first ?? from)) pairs.set(`${from} ${to}`, { from, to });
      }
    }
  }
  for (const name of touched) if (isWanted(name)) pairs.set(`${name} ${name}`, { from: name, to: name });
  const known = new Map<string, Difference | undefined>();
  return [...pairs.values()].flatMap(({ from, to }) => {
    const [was = [], is = []] = evaluators.map((evaluator) => sides(evaluator, from, to));
    const [earlier, later] = [was, is].map((each) => JSON.stringify(each.map(signature)));
    if (earlier === later) return [];
    const compare = () => compareAccess(passageThrough(was), passageThrough(is));
    const difference = remembered(known, `${earlier} ${later}`, compare);
    const sources = from === to ? undefined : groups?.get(from);
    return difference ? { from, to, difference, ...(sources && sources.size > 1 && { sources }) } : [];
  });
}

/** Each end of a pair, with the direction that its own policies judge. Empty if the snapshot lacks either end. */
export function endsOf(evaluator: Evaluator, from: string, to: string): [PolicyType, own: Endpoint, peer: Endpoint][] {
  const find = (name: string) => (evaluator.snapshot.namespaces.has(name) ? evaluator.endpoints(name)[0] : undefined);
  const [source, destination] = [find(from), find(to)];
  if (!source || !destination) return [];
  return [
    ["Egress", source, destination],
    ["Ingress", destination, source],
  ];
}

function sides(evaluator: Evaluator, from: string, to: string): SideAccess[] {
  return endsOf(evaluator, from, to).map(([type, own, peer]) => {
    if (!evaluator.hasOnlyOpenings) return evaluator.allowed(type, own, peer);
    // With NetworkPolicies alone the openings say the same, and take a fraction of the time.
    const allowed = evaluator.openings(type, own, peer).flatMap((opening) => connectionsAllowedBy(opening, type));
    return { certain: allowed, possible: allowed, decisions: [] };
  });
}

function signature({ certain, possible, decisions }: SideAccess): unknown {
  return certain === possible ? certain : [certain, possible, decisions.flatMap(({ doubts }) => doubts)];
}

/** For each namespace, the group of those that reach the same destinations through policies of the same names. */
function alikeSources(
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
  const touched = touchedNamespaces(before, after);
  const betweenPods = differingPairs([new Evaluator(before), new Evaluator(after)], touched).flatMap(
    ({ from, to, sources, difference }) =>
      (sources ? [...sources].filter((name) => name !== to) : [from]).map((from) => ({ from, to, difference })),
  );
  const [earlier, later] = [outsidePassages(before), outsidePassages(after)];
  const withOutside = [...touched].flatMap((name) =>
    (["Ingress", "Egress"] as const).flatMap((type) => {
      const [from, to] = type === "Ingress" ? [ANYONE_OUTSIDE.name, name] : [name, ANYONE_OUTSIDE.name];
      const difference = compareAccess(earlier(name, type), later(name, type));
      return difference ? { from, to, difference } : [];
    }),
  );
  return [...betweenPods, ...withOutside].map(({ from, to, difference: { opened, closed } }) => ({
    from,
    to,
    gained: portsOf(opened),
    lost: portsOf(closed),
    opened,
  }));
}

function outsidePassages(snapshot: Snapshot): (name: string, type: PolicyType) => Passage {
  const policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
  return (name, type) =>
    exactPassage(outsideConnections(policies.get(name) ?? [], type, isolatedByOtherApis(snapshot, name, type)));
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
