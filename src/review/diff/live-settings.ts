import type { ObjectMeta } from "../../kube/objects.ts";
import { FIELD_MANAGER } from "../../kube/paths.ts";
import { type ResourceLimit, sameBounds } from "../../kube/resource-limits.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { KeyPath } from "../../stack/config/problem.ts";
import { namespaceManifests } from "../../stack/manifests/stack.ts";
import {
  CONSENT,
  EXPIRES,
  grantsAccess,
  isManaged,
  JOIN_RECORD_DOMAIN,
  PROJECT_LABEL,
  TOWER_LABEL,
  TTL,
} from "../../stack/model/labels.ts";
import { asText } from "./config-values.ts";
import { fileAndLine } from "./places.ts";
import type { SettingChange } from "./settings.ts";

/** The labels and annotations of nsjoin's own that the other tables do not account for, with their config keys. */
const CONFIG_KEYS: Record<string, string> = {
  [PROJECT_LABEL]: "project",
  [CONSENT]: "gates",
  [EXPIRES]: "expires",
  [TTL]: "ttl",
};

/** The labels, annotations, quotas and limits that applying a stack would change in its namespaces. */
export function liveSettingChanges({ stack, locate }: LoadedStack, cluster: Snapshot): SettingChange[] {
  const liveLimits = Map.groupBy(cluster.limits.filter(isManaged), ({ metadata }) => metadata.namespace);
  return stack.namespaces.flatMap((model) => {
    const { name } = model;
    const live = cluster.namespaces.get(name)?.object?.metadata;
    const declared = namespaceManifests(model, stack);
    const change = (key: string, path: KeyPath, before: unknown, after: unknown): SettingChange => ({
      scope: "namespace",
      name,
      key,
      before: before === undefined ? [] : [asText(before)],
      after: after === undefined ? [] : [asText(after)],
      where: fileAndLine(locate(["namespaces", name, ...path])),
    });
    const metadata = (["labels", "annotations"] as const).flatMap((field) => {
      const [was = {}, is = {}] = [live?.[field], declared.namespace.metadata[field]];
      const applied = appliedKeys(live, field);
      return Object.keys({ ...is, ...was }).flatMap((key) => {
        const configKey = key.includes(JOIN_RECORD_DOMAIN)
          ? "joins"
          : Object.hasOwn(CONFIG_KEYS, key) && CONFIG_KEYS[key];
        const path = configKey
          ? [configKey]
          : (Object.hasOwn(model[field], key) || applied.includes(key)) && [field, key];
        return path && was[key] !== is[key] ? change(`${field}.${key}`, path, was[key], is[key]) : [];
      });
    });
    const limits = (["ResourceQuota", "LimitRange"] as const).flatMap((kind) => {
      const ofKind = (objects: readonly ResourceLimit[] = []) => objects.find((object) => object.kind === kind);
      const [was, is] = [ofKind(liveLimits.get(name)), ofKind(declared.limits)];
      if (cluster.forbidden.includes(kind) || (was && is ? sameBounds(was, is) : was === is)) return [];
      const key = kind === "ResourceQuota" ? "quota" : "limits";
      return change(key, [key], was?.spec, is?.spec);
    });
    return [...metadata, ...limits];
  });
}

/** The cluster without the labels that an earlier version of a stack declared, which may have let policies select. */
export function withoutRemovedLabels(cluster: Snapshot, stacks: readonly LoadedStack[]): Snapshot {
  const namespaces = new Map(cluster.namespaces);
  for (const { name } of stacks.flatMap(({ stack }) => stack.namespaces)) {
    const live = namespaces.get(name);
    if (!live?.object) continue;
    const applied = appliedKeys(live.object.metadata, "labels");
    const labels = Object.fromEntries(Object.entries(live.labels).filter(([key]) => !applied.includes(key)));
    namespaces.set(name, {
      ...live,
      labels,
      object: { ...live.object, metadata: { ...live.object.metadata, labels } },
    });
  }
  return { ...cluster, namespaces };
}

/** The keys that a stack's `labels` or `annotations` last gave a namespace, as the API server has recorded them. */
function appliedKeys(live: ObjectMeta | undefined, field: "labels" | "annotations"): string[] {
  const isBookkeeping = (key: string) =>
    /(^|\.)(nsjoin|pulumi\.com)\//.test(key) || grantsAccess(key) || key === TOWER_LABEL;
  return (live?.managedFields ?? [])
    .filter(({ manager, operation }) => manager === FIELD_MANAGER && operation === "Apply")
    .flatMap(({ fieldsV1 }) => Object.keys(fieldsV1?.["f:metadata"]?.[`f:${field}`] ?? {}))
    .flatMap((key) => (key.startsWith("f:") ? key.slice(2) : []))
    .filter((key) => !isBookkeeping(key));
}
