import type { NamespaceObject } from "../../kube/objects.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { surroundingsOf } from "../../reach/snapshot/surroundings.ts";
import { endsOnRelease, isRevocable } from "../../stack/lifecycle/drift.ts";
import { fateOnLeaving, leavingNamespaces } from "../../stack/lifecycle/leaving.ts";
import { ownerOf, ownershipFault } from "../../stack/lifecycle/ownership.ts";
import { namespaceObject } from "../../stack/manifests/stack.ts";
import { HAND_TO, LIFETIME_LABEL, RECLAIM } from "../../stack/model/labels.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import type { NamespaceChange } from "./review.ts";

/** What becomes of the namespaces of one stack. One that leaves goes by the settings that it had in `before`. */
export function changesSinceBase(before: Stack, after: Stack): NamespaceChange[] {
  const earlier = new Map(before.namespaces.map((namespace) => [namespace.name, namespace]));
  const staying = new Set(after.namespaces.map(({ name }) => name));
  return [
    ...before.namespaces.filter(({ name }) => !staying.has(name)).map((it) => leaving(namespaceObject(it, before))),
    ...after.namespaces.flatMap((namespace): NamespaceChange[] => {
      const was = earlier.get(namespace.name);
      return was ? lifecycleChanges(namespace, was) : [arrival(namespace, namespace.adopt ? "adopted" : "created")];
    }),
  ];
}

/** What applying the stack would do to the namespaces of a cluster. */
export function changesToCluster(cluster: Snapshot, stack: Stack): NamespaceChange[] {
  return [
    ...leavingNamespaces(stack, cluster).map(leaving),
    ...stack.namespaces.flatMap((namespace): NamespaceChange[] => {
      const live = cluster.namespaces.get(namespace.name)?.object;
      if (!live) return [arrival(namespace, "created")];
      const fault = ownershipFault(live, stack.owner, namespace);
      if (fault) return [{ action: "refused", name: namespace.name, detail: fault }];
      if (ownerOf(live) !== stack.owner) return [arrival(namespace, "adopted")];
      return lifecycleChanges(namespace, liveSettings(live));
    }),
  ];
}

function leaving(object: NamespaceObject): NamespaceChange {
  const { action, detail } = fateOnLeaving(object);
  return { action, name: object.metadata.name, detail };
}

function liveSettings({ metadata: { labels, annotations } }: NamespaceObject) {
  return { lifetime: labels?.[LIFETIME_LABEL], reclaim: annotations?.[RECLAIM], handTo: annotations?.[HAND_TO] };
}

function arrival({ name, lifetime, reclaim, handTo }: Namespace, action: "created" | "adopted"): NamespaceChange {
  return { action, name, detail: `${lifetime}, reclaim: ${reclaim}${handTo ? `, handTo: ${handTo}` : ""}` };
}

/** The settings that decide what a later change may do to the namespace. */
export const LIFECYCLE_KEYS = ["lifetime", "reclaim", "handTo"] as const;

function lifecycleChanges(namespace: Namespace, earlier: Partial<ReturnType<typeof liveSettings>>): NamespaceChange[] {
  const detail = LIFECYCLE_KEYS.filter((key) => earlier[key] !== namespace[key])
    .map((key) => `${key} from ${earlier[key] ?? "none"} to ${namespace[key] ?? "none"}`)
    .join(", ");
  return detail ? [{ action: "changed", name: namespace.name, detail }] : [];
}

/** What is left of the namespaces that `keep` takes in, once those that leave have been deleted or released. */
export function snapshotAfterRemovals(
  snapshot: Snapshot,
  changes: readonly NamespaceChange[],
  keep: (name: string) => boolean,
): Snapshot {
  const named = (wanted: NamespaceChange["action"]) =>
    new Set(changes.filter(({ action }) => action === wanted).map(({ name }) => name));
  const [deleted, released] = [named("deleted"), named("released")];
  const stays = (name: string) => keep(name) && !deleted.has(name);
  const staying = ({ namespace }: { namespace: string }) => stays(namespace);
  return snapshotOf({
    ...surroundingsOf(snapshot),
    workloads: snapshot.workloads.filter(staying),
    services: snapshot.services.filter(staying),
    backends: snapshot.backends.filter(staying),
    limits: snapshot.limits.filter(({ metadata }) => staying(metadata)),
    namespaces: [...snapshot.namespaces.values()].flatMap(({ name, object }) => {
      if (!object || !stays(name)) return [];
      if (!released.has(name)) return [object];
      const labels = Object.entries(object.metadata.labels ?? {}).filter(([key]) => !isRevocable(key, name));
      return [{ ...object, metadata: { ...object.metadata, labels: Object.fromEntries(labels) } }];
    }),
    policies: snapshot.policies.filter(
      (policy) =>
        stays(policy.metadata.namespace) && !(released.has(policy.metadata.namespace) && endsOnRelease(policy)),
    ),
  });
}
