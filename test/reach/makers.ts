import type { Labels, NamespaceObject, NetworkPolicy, Peer, PolicyPort, PolicySpec } from "../../src/kube/objects.ts";
import { namespaceNamed } from "../../src/kube/selector.ts";
import type { Connection } from "../../src/reach/evaluator.ts";
import { formatPorts, type PortSet } from "../../src/reach/ports.ts";
import type { Workload } from "../../src/reach/snapshot.ts";

export function namespace(name: string, labels: Labels = {}): NamespaceObject {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
}

/** `id` is `namespace/name`. */
export function policy(id: string, spec: PolicySpec): NetworkPolicy {
  const [namespace = "", name = ""] = id.split("/");
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { namespace, name }, spec };
}

export function allowFrom(id: string, from: Peer[], ports?: PolicyPort[], pods: Labels = {}): NetworkPolicy {
  return policy(id, { podSelector: { matchLabels: pods }, ingress: [{ from, ports }] });
}

export function allowTo(id: string, to: Peer[], ports?: PolicyPort[], pods: Labels = {}): NetworkPolicy {
  return policy(id, { podSelector: { matchLabels: pods }, policyTypes: ["Egress"], egress: [{ to, ports }] });
}

export function peer(namespace: string, pods?: Labels): Peer {
  return { namespaceSelector: namespaceNamed(namespace), ...(pods && { podSelector: { matchLabels: pods } }) };
}

export function workload(id: string, labels: Labels = {}, rest: Partial<Workload> = {}): Workload {
  const [namespace = "", name = ""] = id.split("/");
  return { namespace, name, kind: "Deployment", labels, namedPorts: [], hostNetwork: false, ...rest };
}

export function tcp(first: number, last = first): PortSet {
  return [{ protocol: "TCP", first, last }];
}

export function lines(connections: Iterable<Connection>): string[] {
  return [...connections].map(({ from, to, ports }) => `${from} > ${to}: ${formatPorts(ports)}`);
}
