import type {
  KubeObject,
  Labels,
  NamespaceObject,
  NetworkPolicy,
  ObjectMeta,
  Peer,
} from "../../../src/kube/objects.ts";
import type { ResourceLimit } from "../../../src/kube/resource-limits.ts";
import { type Snapshot, snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { defaultSpecs } from "../../../src/stack/manifests/default-policies.ts";
import { namespace, policy } from "../../reach/makers.ts";

export type Objects = (NamespaceObject | NetworkPolicy)[];

/** A namespace as the first users have them: a `name` label and the three default policies. */
export function oldNamespace(name: string, labels: Labels = {}): Objects {
  return [namespace(name, { name, ...labels }), ...defaults(name)];
}

export function defaults(name: string): NetworkPolicy[] {
  return Object.entries(defaultSpecs("kubernetes")).map(([id, spec]) => policy(`${name}/${id}`, spec));
}

export function byNameLabel(name: string): Peer {
  return { namespaceSelector: { matchLabels: { name } } };
}

/** What one Tower job leaves in `home`. */
export function towerPolicy(home: string, other: string): NetworkPolicy {
  const ingress = [{ from: [byNameLabel(other)] }];
  return policy(`${home}/allow-from-${other}`, { podSelector: {}, policyTypes: ["Ingress"], ingress });
}

export function towerJoin(a: string, b: string): NetworkPolicy[] {
  return [towerPolicy(a, b), towerPolicy(b, a)];
}

export function deadPolicies(home: string, count: number): NetworkPolicy[] {
  return Array.from({ length: count }, (_, i) => towerPolicy(home, `gone-${i}`));
}

export function withMetadata<Kind extends KubeObject>(object: Kind, metadata: Partial<ObjectMeta>): Kind {
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}

type Dumped = Objects[number] | ResourceLimit;

export function clusterOf(...objects: (Dumped | Dumped[])[]): Snapshot {
  const all = objects.flat();
  return snapshotOf({
    namespaces: all.filter((object) => object.kind === "Namespace"),
    policies: all.filter((object) => object.kind === "NetworkPolicy"),
  });
}
