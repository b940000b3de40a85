import type {
  Labels,
  NetworkPolicy,
  Peer,
  PolicyPort,
  PolicySpec,
  PolicyType,
  Protocol,
  Requirement,
} from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import type { PortRange } from "../../stack/model/ports.ts";
import { exampleLabels, type PodCondition } from "../connections/pod-condition.ts";
import {
  ALL_PORTS,
  intersect,
  MAX_PORT,
  NO_PORTS,
  type PortSet,
  portSet,
  subtract,
  union,
  wholeProtocol,
} from "../connections/ports.ts";
import type { Workload } from "../snapshot/workload.ts";
import type { Endpoint, Selection } from "./population.ts";

/** One way through one side of a connection: `own` pods may talk with `peer` on these ports. */
export interface Opening {
  readonly own: PodCondition;
  readonly peer: Selection;
  readonly ports: PortSet;
  readonly namedPorts: readonly { readonly name: string; readonly protocol: Protocol }[];
  /** The rule that makes it. Absent for the opening of the pods that no policy selects. */
  readonly rule?: RuleReference;
}

export type OpenPorts = Pick<Opening, "ports" | "namedPorts">;

export interface RuleReference {
  readonly policy: NetworkPolicy;
  /** The place in the policy's `ingress` or `egress` list, from 0. */
  readonly index: number;
}

export const EVERY_PORT: OpenPorts = { ports: ALL_PORTS, namedPorts: [] };
export const EVERYONE: Selection = { namespaces: [], pods: [] };

export function isolates(policy: NetworkPolicy, type: PolicyType): boolean {
  return policyTypes(policy.spec).includes(type);
}

/** The rules that are in force for one direction. An empty `peers` or `ports` means all of them. */
export function rulesOf(policy: NetworkPolicy, type: PolicyType): { peers: Peer[]; ports: PolicyPort[] }[] {
  if (!isolates(policy, type)) return [];
  const { ingress = [], egress = [] } = policy.spec;
  return type === "Ingress"
    ? ingress.map(({ from = [], ports = [] }) => ({ peers: from, ports }))
    : egress.map(({ to = [], ports = [] }) => ({ peers: to, ports }));
}

/** The rules that are in force, in both directions. */
export function rulesInForce(policy: NetworkPolicy) {
  return policyTypes(policy.spec).flatMap((type) => rulesOf(policy, type));
}

export function peersOf(policy: NetworkPolicy): Peer[] {
  return rulesInForce(policy).flatMap(({ peers }) => peers);
}

/** Every peer in a spec, even those of a direction that `policyTypes` leaves out. */
export function writtenPeers({ ingress, egress }: PolicySpec): Peer[] {
  return [...(ingress ?? []).flatMap(({ from }) => from ?? []), ...(egress ?? []).flatMap(({ to }) => to ?? [])];
}

/** A policy with other peers in each rule that lists any. */
export function withPeers(policy: NetworkPolicy, change: (peers: Peer[]) => Peer[]): NetworkPolicy {
  const ingress = policy.spec.ingress?.map((rule) => (rule.from?.length ? { ...rule, from: change(rule.from) } : rule));
  const egress = policy.spec.egress?.map((rule) => (rule.to?.length ? { ...rule, to: change(rule.to) } : rule));
  return { ...policy, spec: { ...policy.spec, ingress, egress } };
}

/** The labels by which a peer selects namespaces. */
export function namespaceKeys({ namespaceSelector }: Peer): string[] {
  return requirements(namespaceSelector).map(({ key }) => key);
}

export function hasAddressBlocks(policy: NetworkPolicy, type: PolicyType): boolean {
  return rulesOf(policy, type).some(({ peers }) => peers.some(({ ipBlock }) => ipBlock));
}

/** A policy's openings to pods. Address blocks make none: whether they cover pods is up to the network plugin. */
export function policyOpenings(policy: NetworkPolicy, type: PolicyType): Opening[] {
  const own = { all: requirements(policy.spec.podSelector), none: [] };
  return rulesOf(policy, type).flatMap(({ peers, ports }, index) => {
    const selections = peers.filter(({ ipBlock }) => !ipBlock).map((peer) => selectionOf(peer, policy));
    const shared = { own, ...rulePorts(ports), rule: { policy, index } };
    return (peers.length === 0 ? [EVERYONE] : selections).map((peer) => ({ peer, ...shared }));
  });
}

/** The opening of the pods that none of these selectors takes in. */
export function unisolatedOpening(selectors: readonly (readonly Requirement[])[]): Opening {
  return { own: { all: [], none: selectors }, peer: EVERYONE, ports: ALL_PORTS, namedPorts: [] };
}

/** An opening's ports at a destination. Where that is any pod at all, it could give a name to any port. */
export function portsAt({ ports, namedPorts }: OpenPorts, destination: Workload | undefined): PortSet {
  if (namedPorts.length === 0) return ports;
  const resolved = namedPorts.flatMap(({ name, protocol }) =>
    destination
      ? destination.namedPorts
          .filter((declared) => declared.name === name && declared.protocol === protocol)
          .map(({ port }) => ({ protocol, first: port, last: port }))
      : [wholeProtocol(protocol)],
  );
  return union(ports, portSet(resolved));
}

export function rulePorts(ports: readonly PolicyPort[]): OpenPorts {
  if (ports.length === 0) return EVERY_PORT;
  const ranges: PortRange[] = [];
  const namedPorts = [];
  for (const { protocol = "TCP", port, endPort } of ports) {
    if (typeof port === "string") namedPorts.push({ name: port, protocol });
    else ranges.push({ protocol, first: port ?? 1, last: endPort ?? port ?? MAX_PORT });
  }
  return { ports: portSet(ranges), namedPorts };
}

/** The pods that a policy's subject, or a peer of pods, takes in. */
export function selectionOf(
  { namespaceSelector, podSelector }: Peer,
  { metadata }: { metadata: { namespace: string } },
): Selection {
  return {
    namespaces: namespaceSelector ? requirements(namespaceSelector) : inNamespace(metadata.namespace),
    pods: requirements(podSelector),
  };
}

export function inNamespace(name: string): Requirement[] {
  return [{ key: NAME_LABEL, operator: "In", values: [name] }];
}

/** The ports on which some connection can use an opening of each side. */
export function portsThrough(egress: readonly Opening[], ingress: readonly Opening[], destination: Endpoint): PortSet {
  let ports = NO_PORTS;
  for (const out of egress) {
    for (const into of ingress) {
      if (ports === ALL_PORTS) return ports;
      ports = union(ports, through(out, into, destination, ports));
    }
  }
  return ports;
}

/** The ports on which one connection can use both openings, leaving out a result that adds nothing to `known`. */
export function through(
  egress: Opening,
  ingress: Opening,
  destination: Endpoint | undefined,
  known = NO_PORTS,
): PortSet {
  const ports = sharedPorts(egress, ingress, destination);
  // Pods that exist were matched with the selectors when the openings were looked up.
  if (destination?.pod) return ports;
  const adds = subtract(ports, known).length > 0;
  return adds && podMeeting(egress, ingress) && podMeeting(ingress, egress) ? ports : NO_PORTS;
}

export function sharedPorts(egress: Opening, ingress: Opening, destination: Endpoint | undefined): PortSet {
  return intersect(portsAt(egress, destination?.pod), portsAt(ingress, destination?.pod));
}

/** The labels of a pod that `own` opens and that the other side's opening takes as its peer. */
function podMeeting({ own }: Opening, other: Opening): Labels | undefined {
  return exampleLabels({ all: [...own.all, ...other.peer.pods], none: own.none });
}
