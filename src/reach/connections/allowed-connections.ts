import ipaddr from "ipaddr.js";
import type { Peer, PolicyType, Requirement } from "../../kube/objects.ts";
import type { Opening, OpenPorts } from "../evaluator/openings.ts";
import { exampleLabels, type PodCondition } from "./pod-condition.ts";
import { intersect, NO_PORTS, type PortSet, portSet, subtract, wholeProtocol } from "./ports.ts";

/**
 * A set of connections: on `ports`, those whose facts meet the condition. The facts of a connection are held as one
 * set of labels, so that one search can choose both pods at once.
 */
export interface AllowedConnections extends PodCondition {
  readonly ports: PortSet;
}

export const EVERY_POD: PodCondition = { all: [], none: [] };

/**
 * What a fact is about. `from` and `to` are the two pods, `port` is a name that the destination gives the port, `peer`
 * is the far end's namespace, `address` is the far end's address, and `doubt` is something that nsjoin cannot read.
 */
export type FactSubject = "from" | "to" | "port" | "peer" | "address" | "doubt";

/** The subjects of the policy's own pod and of the far end's pod. */
export function podSubjects(type: PolicyType) {
  return type === "Ingress" ? ({ own: "to", far: "from" } as const) : ({ own: "from", far: "to" } as const);
}

export function about(subject: FactSubject, requirements: readonly Requirement[]): Requirement[] {
  return requirements.map((requirement) => ({ ...requirement, key: `${subject} ${requirement.key}` }));
}

/** The reverse of `about`. */
export function concerning(subject: FactSubject, requirements: readonly Requirement[]): Requirement[] {
  return requirements
    .filter(({ key }) => key.startsWith(`${subject} `))
    .map((requirement) => ({ ...requirement, key: requirement.key.slice(subject.length + 1) }));
}

export function connectionsAllowedBy(opening: Opening, type: PolicyType): AllowedConnections[] {
  const { own, far } = podSubjects(type);
  const all = [...about(own, opening.own.all), ...about(far, opening.peer.pods)];
  return onPorts({ all, none: opening.own.none.map((selector) => about(own, selector)) }, opening);
}

/** The connections that meet a condition on these ports. Any pod could give a name to any port of its protocol. */
export function onPorts({ all, none }: PodCondition, { ports, namedPorts }: OpenPorts): AllowedConnections[] {
  const named = namedPorts.map(({ name, protocol }) => ({
    all: [...all, ...about("port", [{ key: name, operator: "Exists" }])],
    none,
    ports: [wholeProtocol(protocol)],
  }));
  return ports.length > 0 ? [{ all, none, ports }, ...named] : named;
}

/** An address block as facts, one for each bit of its prefix, so that blocks are compared just as selectors are. */
export function addressCondition({ cidr, except = [] }: NonNullable<Peer["ipBlock"]>): PodCondition {
  return { all: prefixFacts(cidr), none: except.map(prefixFacts) };
}

function prefixFacts(cidr: string): Requirement[] {
  const [address, length] = ipaddr.parseCIDR(cidr);
  const bits = address.toByteArray().flatMap((byte) => [...byte.toString(2).padStart(8, "0")]);
  const set = [address.kind() === "ipv6", ...bits.slice(0, length).map((bit) => bit === "1")];
  return about(
    "address",
    set.map((isSet, place) => ({ key: String(place), operator: isSet ? "Exists" : "DoesNotExist" })),
  );
}

/** The connections that are in both sets. There may be none. */
export function common(a: AllowedConnections, b: AllowedConnections): AllowedConnections {
  return { all: [...a.all, ...b.all], none: [...a.none, ...b.none], ports: intersect(a.ports, b.ports) };
}

/** The connections that both sides allow. */
export function throughBoth(
  egress: readonly AllowedConnections[],
  ingress: readonly AllowedConnections[],
): AllowedConnections[] {
  return egress.flatMap((out) => ingress.map((into) => common(out, into))).filter(isPassable);
}

/** Whether the set holds any connection at all. */
export function isPassable(connections: AllowedConnections): boolean {
  return connections.ports.length > 0 && exampleLabels(connections) !== undefined;
}

export function portsOf(sets: readonly { readonly ports: PortSet }[]): PortSet {
  return sets.length === 1 ? (sets[0]?.ports ?? NO_PORTS) : portSet(sets.flatMap(({ ports }) => ports));
}

/**
 * The one test of whether some policies cover others: the ports on which some connection is in one of `wanted`, and
 * one of the `sides` does not allow it. No port means that every side covers all of `wanted`.
 */
export function stoppedPorts(
  wanted: readonly AllowedConnections[],
  sides: readonly (readonly AllowedConnections[])[],
): PortSet {
  return portsOf(sides.flatMap((side) => without(wanted, side)));
}

/** The connections of `sets` that are in none of `removed`. */
export function without<Set extends AllowedConnections>(
  sets: readonly Set[],
  removed: readonly AllowedConnections[],
): Set[] {
  const { simple = [], excepting = [] } = Object.groupBy(removed, ({ none }) =>
    none.length > 0 ? "excepting" : "simple",
  );
  // Taking out a simple set only adds a selector to `none`, so one search at the end serves for all of them.
  const left = sets.flatMap((set) => withoutSimple(set, simple)).filter(isPassable);
  return excepting.reduce((rest, each) => rest.flatMap((set) => withoutOne(set, each)), left);
}

/** Cuts the ports so that each removed set covers all of a piece or none of it. */
function withoutSimple<Set extends AllowedConnections>(set: Set, removed: readonly AllowedConnections[]): Set[] {
  let pieces = [{ ports: set.ports, none: [...set.none] }];
  for (const { all, ports } of removed) {
    pieces = pieces.flatMap((piece) => {
      const shared = intersect(piece.ports, ports);
      if (shared.length === 0) return [piece];
      const rest = subtract(piece.ports, ports);
      const untouched = rest.length > 0 ? [{ ports: rest, none: [...piece.none] }] : [];
      if (all.length === 0) return untouched;
      piece.none.push(all);
      return [...untouched, { ports: shared, none: piece.none }];
    });
  }
  return pieces.map((piece) => ({ ...set, ...piece }));
}

/** A connection escapes a set by its port, by failing its `all`, or by matching one selector of its `none`. */
function withoutOne<Set extends AllowedConnections>(set: Set, removed: AllowedConnections): Set[] {
  if (!isPassable(common(set, removed))) return [set];
  const excepted = removed.none.map((selector, index) => ({
    ...set,
    ...common(set, { ...removed, all: [...removed.all, ...selector], none: removed.none.slice(0, index) }),
  }));
  return [...withoutSimple(set, [removed]), ...excepted].filter(isPassable);
}
