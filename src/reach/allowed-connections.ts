import type { PolicyType, Requirement } from "../kube/objects.ts";
import type { Opening } from "./openings.ts";
import { intersect, NO_PORTS, type PortSet, subtract, union, wholeProtocol } from "./ports.ts";
import { type PodCondition, witness } from "./witness.ts";

/**
 * Connections that are let through: on `ports`, those whose facts meet the condition. The facts of a connection are
 * held as one set of labels, so that one search can choose both pods at once.
 */
export interface AllowedConnections extends PodCondition {
  readonly ports: PortSet;
}

/** What a fact is about. `port` is a name that the destination gives the port; `peer` is the far end's place. */
export type Subject = "from" | "to" | "port" | "peer";

export function about(subject: Subject, requirements: readonly Requirement[]): Requirement[] {
  return requirements.map((requirement) => ({ ...requirement, key: `${subject} ${requirement.key}` }));
}

/** The reverse of `about`. */
export function concerning(subject: Subject, requirements: readonly Requirement[]): Requirement[] {
  return requirements
    .filter(({ key }) => key.startsWith(`${subject} `))
    .map((requirement) => ({ ...requirement, key: requirement.key.slice(subject.length + 1) }));
}

export function connectionsAllowedBy(
  { own, peer, ports, namedPorts }: Opening,
  type: PolicyType,
): AllowedConnections[] {
  const [near, far] = type === "Ingress" ? (["to", "from"] as const) : (["from", "to"] as const);
  const all = [...about(near, own.all), ...about(far, peer.pods)];
  const none = own.none.map((selector) => about(near, selector));
  const named = namedPorts.map(({ name, protocol }) => ({
    all: [...all, ...about("port", [{ key: name, operator: "Exists" }])],
    none,
    ports: [wholeProtocol(protocol)],
  }));
  return ports.length > 0 ? [{ all, none, ports }, ...named] : named;
}

/** The ways through both sides that some connection can take. */
export function throughBoth(
  egress: readonly AllowedConnections[],
  ingress: readonly AllowedConnections[],
): AllowedConnections[] {
  return egress
    .flatMap((out) =>
      ingress.map((into) => ({
        all: [...out.all, ...into.all],
        none: [...out.none, ...into.none],
        ports: intersect(out.ports, into.ports),
      })),
    )
    .filter(isPassable);
}

export function isPassable(passage: AllowedConnections): boolean {
  return passage.ports.length > 0 && witness(passage) !== undefined;
}

/** The ports on which some connection can take one of `routes`, and is stopped by one of `sides`. */
export function stoppedPorts(
  routes: readonly AllowedConnections[],
  sides: readonly (readonly AllowedConnections[])[],
): PortSet {
  return routes
    .flatMap((route) =>
      sides.flatMap((side) => pieces(route.ports, side).filter((ports) => isStopped(route, ports, side))),
    )
    .reduce(union, NO_PORTS);
}

/** Cuts `ports` so that each passage covers all of a piece or none of it. */
function pieces(ports: PortSet, side: readonly AllowedConnections[]): PortSet[] {
  return side.reduce(
    (parts, passage) =>
      parts
        .flatMap((part) => [subtract(part, passage.ports), intersect(part, passage.ports)])
        .filter((part) => part.length > 0),
    [ports],
  );
}

function isStopped(route: AllowedConnections, piece: PortSet, side: readonly AllowedConnections[]): boolean {
  const covering = side.filter(({ ports }) => intersect(ports, piece).length > 0);
  // A connection misses a passage by failing its `all`, or by matching one selector of its `none`.
  const misses = ({ all, none }: PodCondition, [next, ...rest]: AllowedConnections[]): boolean =>
    next
      ? misses({ all, none: [...none, next.all] }, rest) ||
        next.none.some((selector) => misses({ all: [...all, ...selector], none }, rest))
      : witness({ all, none }) !== undefined;
  const plain = covering.filter(({ none }) => none.length === 0).map(({ all }) => all);
  return misses(
    { all: route.all, none: [...route.none, ...plain] },
    covering.filter(({ none }) => none.length > 0),
  );
}
