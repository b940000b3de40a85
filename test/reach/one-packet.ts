import type { LabelSelector, Labels, NetworkPolicy, Peer, PolicyPort, Protocol } from "../../src/kube/objects.ts";

/** A second judge, written straight from the NetworkPolicy API. It shares no code with the evaluator. */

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

export function passes(policies: readonly NetworkPolicy[], packet: Packet): boolean {
  return sideAllows(policies, "Egress", packet) && sideAllows(policies, "Ingress", packet);
}

export function sideAllows(policies: readonly NetworkPolicy[], type: "Ingress" | "Egress", packet: Packet): boolean {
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
  return !isolated;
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
