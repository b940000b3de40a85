import type { Labels, NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import { type Snapshot, type SnapshotParts, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { surroundingsOf } from "../../reach/snapshot/surroundings.ts";
import { remembered } from "../../remembered.ts";
import { MANAGED_BY_LABEL, PART } from "../../stack/model/labels.ts";

/**
 * What the evaluator needs of a snapshot to judge namespaces. Annotations and workloads can hold secrets, and are left
 * out. Equal labels and policies are one object, which the file then holds once.
 */
export interface PackedSnapshot {
  readonly rest: Omit<SnapshotParts, "namespaces" | "policies">;
  /** The labels of each namespace but its name label. They are absent for a namespace that is only implied. */
  readonly namespaces: readonly (readonly [name: string, labels: Labels | undefined, ...policies: NetworkPolicy[]])[];
}

export function packSnapshot(snapshot: Snapshot): PackedSnapshot {
  const seen = new Map<string, unknown>();
  const shared = <Value>(value: Value) => remembered(seen, JSON.stringify(value), () => value) as Value;
  const policiesOf = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
  return {
    rest: {
      ...surroundingsOf(snapshot),
      workloads: [],
      limits: [],
      services: [],
      backends: [],
      ignoredFields: [],
      external: [...snapshot.external],
      externalJoins: snapshot.externalJoins,
    },
    namespaces: [...snapshot.namespaces.values()].map(({ name, labels: { [NAME_LABEL]: _, ...labels }, object }) => [
      name,
      object && shared(labels),
      ...(policiesOf.get(name) ?? []).map((policy) => shared(withoutNamespace(policy))),
    ]),
  };
}

function withoutNamespace({ apiVersion, kind, metadata, spec }: NetworkPolicy): NetworkPolicy {
  const [manager, part] = [metadata.labels?.[MANAGED_BY_LABEL], metadata.annotations?.[PART]];
  const marks = {
    ...(manager && { labels: { [MANAGED_BY_LABEL]: manager } }),
    ...(part && { annotations: { [PART]: part } }),
  };
  return { apiVersion, kind, metadata: { name: metadata.name, namespace: "", ...marks }, spec };
}

export function unpackSnapshot({ rest, namespaces }: PackedSnapshot): Snapshot {
  return snapshotOf({
    ...rest,
    namespaces: namespaces.flatMap(([name, labels]) =>
      labels ? { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } } : [],
    ),
    policies: namespaces.flatMap(([namespace, , ...policies]) =>
      policies.map((policy) => ({ ...policy, metadata: { ...policy.metadata, namespace } })),
    ),
    inhabited: namespaces.map(([name]) => name),
  });
}
