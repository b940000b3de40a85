import type { Labels, NamespaceObject, NetworkPolicy, Peer, PolicyPort, PolicySpec } from "../../src/kube/objects.ts";
import { namespaceNamed } from "../../src/kube/selector.ts";
import { formatPorts, type PortSet } from "../../src/reach/connections/ports.ts";
import type { Connection } from "../../src/reach/evaluator/evaluator.ts";
import { type Snapshot, snapshotOf, type Workload } from "../../src/reach/snapshot/snapshot.ts";
import { Inventory } from "../../src/sources/inventory.ts";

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
  return [...connections].map(
    ({ from, to, ports, unknown }) =>
      `${from} > ${to}: ${formatPorts(ports)}${unknown ? `, unknown ${formatPorts(unknown.ports)}` : ""}`,
  );
}

/** The snapshot that these objects give when they are read from a file. */
export function readObjects(...objects: unknown[]): Snapshot {
  const inventory = new Inventory({ workloads: true });
  for (const object of objects) inventory.add(object, "in.yaml");
  return snapshotOf(inventory.parts());
}

/** `id` is `namespace/name`, or a name alone. */
export function manifest(apiVersion: string, kind: string, id: string, spec: unknown, labels?: Labels) {
  const [name, namespace] = id.split("/").reverse();
  return { apiVersion, kind, metadata: { name, namespace, labels }, spec };
}

export function pod(id: string, labels: Labels = {}, spec: object = {}, podIP?: string) {
  return { ...manifest("v1", "Pod", id, spec, labels), status: { podIP } };
}

export function adminPolicy(name: string, priority: number, spec: object) {
  const whole = { priority, subject: { namespaces: {} }, ...spec };
  return manifest("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy", name, whole);
}

export function ciliumPolicy(id: string, spec: object) {
  const kind = id.includes("/") ? "CiliumNetworkPolicy" : "CiliumClusterwideNetworkPolicy";
  return manifest("cilium.io/v2", kind, id, { endpointSelector: {}, ...spec });
}

export function calicoPolicy(id: string, spec: object) {
  return manifest("projectcalico.org/v3", id.includes("/") ? "NetworkPolicy" : "GlobalNetworkPolicy", id, spec);
}
