import { Failure } from "../../failure.ts";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { isRevocable } from "../../stack/lifecycle/drift.ts";
import { isRecordKey } from "../../stack/lifecycle/grants.ts";
import { stackManifests } from "../../stack/manifests/stack.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import { isManaged } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { NO_GATE, type Snapshot, snapshotOf } from "./snapshot.ts";
import { surroundingsOf } from "./surroundings.ts";

/**
 * The network as these stacks would leave it, alone or laid over a `base` such as the live cluster.
 *
 * In a stack's namespaces, its labels and policies replace those that nsjoin manages. What others put there stays,
 * since it still opens what it opens. Namespaces that the stacks do not declare are left as they are.
 */
export function stackSnapshot(stacks: readonly Stack[], base: Snapshot = snapshotOf({})): Snapshot {
  const owners = ownersByNamespace(stacks);
  const manifests = stacks.flatMap(stackManifests);
  const byTower = stacks.flatMap(stackTowerRules).filter(({ into }) => owners.has(into) || base.namespaces.has(into));
  const policies = [...manifests.filter((object) => object.kind === "NetworkPolicy"), ...byTower.map(towerPolicy)];
  const declared = new Set(policies.map(namespacedName));
  const replaced = (policy: NetworkPolicy) =>
    declared.has(namespacedName(policy)) || (owners.has(policy.metadata.namespace) && isManaged(policy));
  const limits = manifests.filter((object) => object.kind === "ResourceQuota" || object.kind === "LimitRange");
  return snapshotOf({
    ...surroundingsOf(base),
    namespaces: [
      ...[...base.namespaces.values()].flatMap(({ name, object }) => (object && !owners.has(name) ? [object] : [])),
      ...manifests
        .filter((object) => object.kind === "Namespace")
        .map((object) => overlaid(object, base.namespaces.get(object.metadata.name)?.object)),
    ],
    policies: [...base.policies.filter((policy) => !replaced(policy)), ...policies],
    limits: [...base.limits.filter((limit) => !(owners.has(limit.metadata.namespace) && isManaged(limit))), ...limits],
    inhabited: [...base.namespaces.keys()],
    external: [...base.external, ...stacks.flatMap(({ external }) => external)],
    externalJoins: stacks
      .flatMap(({ namespaces }) => namespaces)
      .flatMap(({ name, joins }) =>
        joins.map(({ to, gate, direction, strategy }) => ({
          joiner: name,
          target: to,
          gate: strategy === "tower" ? NO_GATE : gate,
          direction,
        })),
      ),
  });
}

function ownersByNamespace(stacks: readonly Stack[]): Map<string, string> {
  const owners = new Map<string, string>();
  for (const { owner, namespaces } of stacks) {
    for (const { name } of namespaces) {
      const other = owners.get(name);
      if (other) throw new Failure(`The namespace "${name}" is in both ${other} and ${owner}. Name only one of them.`);
      owners.set(name, owner);
    }
  }
  return owners;
}

function overlaid(declared: NamespaceObject, live: NamespaceObject | undefined): NamespaceObject {
  if (!live) return declared;
  const kept = Object.entries(live.metadata.labels ?? {}).filter(([key]) => !isRevocable(key, live.metadata.name));
  const labels = { ...Object.fromEntries(kept), ...declared.metadata.labels };
  const records = Object.entries(live.metadata.annotations ?? {}).filter(([key]) => isRecordKey(key));
  const annotations = { ...Object.fromEntries(records), ...declared.metadata.annotations };
  return { ...live, metadata: { ...live.metadata, ...declared.metadata, labels, annotations } };
}
