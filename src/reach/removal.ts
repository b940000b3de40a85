import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../kube/objects.ts";
import { requirements } from "../kube/selector.ts";
import { blockHolds } from "./address-blocks.ts";
import { isolates, type Opening, type OpenPorts, policyOpenings, portsAt, rulePorts, rulesOf } from "./openings.ts";
import { type Endpoint, endpoint, Population } from "./population.ts";
import { intersect, NO_PORTS, type PortSet, subtract, union, wholeProtocol } from "./ports.ts";
import { Side } from "./side.ts";
import type { Snapshot } from "./snapshot.ts";
import { witness } from "./witness.ts";

/** A way in which deleting `policy`, along with the others, would change what is allowed. */
export type RemovalEffect = { readonly policy: NetworkPolicy; readonly direction: PolicyType } & (
  | { readonly kind: "unisolates" }
  | { readonly kind: "closes"; readonly peer: string; readonly ports: PortSet }
  | { readonly kind: "closes-addresses"; readonly cidr: string }
);

/**
 * What deleting these policies together would change, with at most one effect for each policy and direction.
 *
 * No effects is a proof: on each side alone, every pod with any labels keeps exactly its access to every namespace of
 * the snapshot and to every address. That is stronger than an unchanged `reach`, which shows neither which pods
 * connect nor what one side allows while the other denies. It errs toward an effect: address blocks and named ports
 * are compared with caution, and a pod that loses its last policy counts even if that policy allowed everything.
 */
export function removalEffects(snapshot: Snapshot, removed: readonly NetworkPolicy[]): RemovalEffect[] {
  const population = new Population([...snapshot.namespaces.values()].map((namespace) => endpoint(namespace)));
  const byNamespace = (policies: readonly NetworkPolicy[]) =>
    Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const [all, going] = [byNamespace(snapshot.policies), byNamespace(removed)];
  return population.endpoints.flatMap((own) => {
    const leaving = going.get(own.name);
    if (!leaving) return [];
    const names = new Set(leaving.map(({ metadata }) => metadata.name));
    const staying = all.get(own.name)?.filter(({ metadata }) => !names.has(metadata.name)) ?? [];
    return (["Ingress", "Egress"] as const).flatMap((direction) => {
      const remainder = new Remainder(own, staying, direction, population);
      return leaving.filter((policy) => isolates(policy, direction)).flatMap((policy) => remainder.lacks(policy) ?? []);
    });
  });
}

/** The policies that would stay on one side of one namespace. */
class Remainder {
  readonly #own: Endpoint;
  readonly #direction: PolicyType;
  readonly #population: Population;
  readonly #side: Side;
  readonly #selectors: Requirement[][];
  readonly #addressRules: (OpenPorts & { pods: Requirement[]; peers: Peer[] })[];

  constructor(own: Endpoint, policies: readonly NetworkPolicy[], direction: PolicyType, population: Population) {
    this.#own = own;
    this.#direction = direction;
    this.#population = population;
    this.#side = new Side(policies, direction, population);
    const selectors = this.#side.isolating(own).map(({ spec }) => requirements(spec.podSelector));
    this.#selectors = [...new Map(selectors.map((selector) => [JSON.stringify(selector), selector])).values()];
    this.#addressRules = policies.flatMap((policy) =>
      rulesOf(policy, direction)
        .filter(({ peers }) => addressBlocks(peers).length > 0)
        .map(({ peers, ports }) => ({ ...rulePorts(ports), pods: requirements(policy.spec.podSelector), peers })),
    );
  }

  lacks(policy: NetworkPolicy): RemovalEffect | undefined {
    const where = { policy, direction: this.#direction };
    const pods = requirements(policy.spec.podSelector);
    if (witness({ all: pods, none: this.#selectors })) return { ...where, kind: "unisolates" };
    for (const opening of policyOpenings(policy, this.#direction)) {
      for (const peer of this.#population.members(opening.peer)) {
        const ports = lostPorts(opening, this.#side.openings(this.#own, peer));
        if (ports.length > 0) return { ...where, kind: "closes", peer: peer.name, ports };
      }
    }
    for (const { peers, ports } of rulesOf(policy, this.#direction)) {
      const lost = addressBlocks(peers).find((block) => {
        const covering = this.#addressRules.filter(
          (rule) => !witness({ all: pods, none: [rule.pods] }) && coversBlock(rule.peers, block),
        );
        return uncovered(rulePorts(ports), covering).length > 0;
      });
      if (lost) return { ...where, kind: "closes-addresses", cidr: lost === ANY_ADDRESS ? "any" : lost.cidr };
    }
    return undefined;
  }
}

/** The ports on which some pair of pods can use `opening` and none of the `others`. */
function lostPorts(opening: Opening, others: Opening[]): PortSet {
  const ruled = others.filter(({ rule }) => rule);
  const escapes = (covering: Opening[]) => witness({ all: bothEnds(opening), none: covering.map(bothEnds) });
  // Within a piece, each of the others covers every port or none.
  let pieces = [opening.ports];
  for (const { ports } of ruled) {
    pieces = pieces
      .flatMap((piece) => [subtract(piece, ports), intersect(piece, ports)])
      .filter((piece) => piece.length > 0);
  }
  const parts: OpenPorts[] = [
    ...pieces.map((ports) => ({ ports, namedPorts: [] })),
    ...opening.namedPorts.map((named) => ({ ports: NO_PORTS, namedPorts: [named] })),
  ];
  return parts
    .filter((part) => escapes(ruled.filter((other) => uncovered(part, [other]).length === 0)))
    .map((part) => portsAt(part, undefined))
    .reduce(union, NO_PORTS);
}

/** The two pods of a connection as one set of labels, so that one search can choose both. */
function bothEnds({ own, peer }: Opening): Requirement[] {
  const under = (end: string) => (requirement: Requirement) => ({ ...requirement, key: `${end} ${requirement.key}` });
  return [...own.all.map(under("own")), ...peer.pods.map(under("peer"))];
}

/** A named port is covered by the same name, or by its whole protocol. */
function uncovered({ ports, namedPorts }: OpenPorts, covering: OpenPorts[]): PortSet {
  const names = covering.flatMap((each) => each.namedPorts);
  const needed = namedPorts
    .filter(({ name, protocol }) => !names.some((other) => other.name === name && other.protocol === protocol))
    .reduce((all, { protocol }) => union(all, [wholeProtocol(protocol)]), ports);
  return covering.reduce((left, each) => subtract(left, each.ports), needed);
}

type Block = NonNullable<Peer["ipBlock"]>;

/** What a rule without peers allows outside the cluster, in either address family. */
const ANY_ADDRESS: Block = { cidr: "" };

function addressBlocks(peers: Peer[]): Block[] {
  return peers.length === 0 ? [ANY_ADDRESS] : peers.flatMap(({ ipBlock }) => ipBlock ?? []);
}

function coversBlock(peers: Peer[], inner: Block): boolean {
  const outside = (hole: string) =>
    !(blockHolds(hole, inner.cidr) || blockHolds(inner.cidr, hole)) ||
    inner.except?.some((own) => blockHolds(own, hole));
  return addressBlocks(peers).some(
    (outer) =>
      outer === ANY_ADDRESS ||
      (inner !== ANY_ADDRESS && blockHolds(outer.cidr, inner.cidr) && (outer.except ?? []).every(outside)),
  );
}
