import type { LabelSelector, Labels, NetworkPolicy, Peer, PolicyPort, Protocol } from "../../src/kube/objects.ts";

/** A second judge, written straight from the NetworkPolicy and ClusterNetworkPolicy APIs. It shares no code with the evaluator. */

export interface Pod {
  readonly namespace: string;
  readonly namespaceLabels: Labels;
  readonly labels: Labels;
  readonly namedPorts: readonly { name: string; protocol: Protocol; port: number }[];
}

export interface Packet {
  readonly from: Pod;
  readonly to: Pod;
  readonly protocol: Protocol;
  readonly port: number;
}

export interface ClusterPods {
  readonly namespaces?: LabelSelector;
  readonly pods?: { readonly namespaceSelector: LabelSelector; readonly podSelector: LabelSelector };
  /** Only the blocks that hold every pod's address or none. */
  readonly networks?: readonly ("0.0.0.0/0" | "203.0.113.0/24")[];
}

export interface ClusterRule {
  readonly action: "Accept" | "Deny" | "Pass";
  readonly peers: readonly ClusterPods[];
  readonly ports?: readonly ({ name: string } | { protocol: Protocol; start: number; end: number })[];
}

/** A cluster-wide policy, in a form that can be written in either version of the API. */
export interface ClusterPolicy {
  readonly tier: "Admin" | "Baseline";
  readonly priority: number;
  readonly subject: ClusterPods;
  readonly Ingress: readonly ClusterRule[];
  readonly Egress: readonly ClusterRule[];
}

type Direction = "Ingress" | "Egress";

/** Cluster-wide policies of equal priority apply in the order of the list. */
export function passes(
  policies: readonly NetworkPolicy[],
  packet: Packet,
  clusterWide: readonly ClusterPolicy[] = [],
): boolean {
  return sideAllows(policies, "Egress", packet, clusterWide) && sideAllows(policies, "Ingress", packet, clusterWide);
}

export function sideAllows(
  policies: readonly NetworkPolicy[],
  type: Direction,
  packet: Packet,
  clusterWide: readonly ClusterPolicy[] = [],
): boolean {
  return (
    tierSays(clusterWide, "Admin", type, packet) ??
    networkPoliciesSay(policies, type, packet) ??
    tierSays(clusterWide, "Baseline", type, packet) ??
    true
  );
}

function tierSays(
  all: readonly ClusterPolicy[],
  tier: ClusterPolicy["tier"],
  type: Direction,
  packet: Packet,
): boolean | undefined {
  const [own, other] = type === "Ingress" ? [packet.to, packet.from] : [packet.from, packet.to];
  for (const policy of all.filter((each) => each.tier === tier).sort((a, b) => a.priority - b.priority)) {
    if (!holds(policy.subject, own)) continue;
    for (const { action, peers, ports } of policy[type]) {
      const portMatches = ports?.some((port) =>
        isPort(
          "name" in port
            ? { protocol: packet.protocol, port: port.name }
            : { protocol: port.protocol, port: port.start, endPort: port.end },
          packet,
        ),
      );
      if (portMatches !== false && peers.some((peer) => holds(peer, other)))
        return action === "Pass" ? undefined : action === "Accept";
    }
  }
  return undefined;
}

function holds({ namespaces, pods, networks }: ClusterPods, pod: Pod): boolean {
  if (networks) return networks.includes("0.0.0.0/0");
  return selects(namespaces ?? pods?.namespaceSelector, pod.namespaceLabels) && selects(pods?.podSelector, pod.labels);
}

function networkPoliciesSay(policies: readonly NetworkPolicy[], type: Direction, packet: Packet): boolean | undefined {
  const [own, other] = type === "Ingress" ? [packet.to, packet.from] : [packet.from, packet.to];
  let isolated = false;
  for (const { metadata, spec } of policies) {
    if (metadata.namespace !== own.namespace || !selects(spec.podSelector, own.labels)) continue;
    const byDefault = type === "Ingress" || Boolean(spec.egress?.length);
    if (!(spec.policyTypes?.length ? spec.policyTypes.includes(type) : byDefault)) continue;
    isolated = true;
    const rules: { from?: Peer[]; to?: Peer[]; ports?: PolicyPort[] }[] =
      (type === "Ingress" ? spec.ingress : spec.egress) ?? [];
    for (const { from, to, ports } of rules) {
      const peers = from ?? to;
      const peerMatches = !peers?.length || peers.some((peer) => isPeer(peer, own.namespace, other));
      if (peerMatches && (!ports?.length || ports.some((port) => isPort(port, packet)))) return true;
    }
  }
  return isolated ? false : undefined;
}

function isPeer({ ipBlock, namespaceSelector, podSelector }: Peer, home: string, pod: Pod): boolean {
  if (ipBlock) return false;
  const inNamespace = namespaceSelector ? selects(namespaceSelector, pod.namespaceLabels) : pod.namespace === home;
  return inNamespace && selects(podSelector, pod.labels);
}

function isPort({ protocol = "TCP", port, endPort }: PolicyPort, packet: Packet): boolean {
  if (protocol !== packet.protocol) return false;
  if (port === undefined) return true;
  if (typeof port === "number") return port <= packet.port && packet.port <= (endPort ?? port);
  return packet.to.namedPorts.some((it) => it.name === port && it.protocol === protocol && it.port === packet.port);
}

function selects(selector: LabelSelector | undefined, labels: Labels): boolean {
  for (const key in selector?.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  for (const { key, operator, values } of selector?.matchExpressions ?? []) {
    const found = operator.endsWith("In") ? values?.some((value) => value === labels[key]) : key in labels;
    if (found !== (operator === "In" || operator === "Exists")) return false;
  }
  return true;
}
