import { writtenKeys } from "../../../cluster/claiming/field-managers.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import { RBAC_VERSION, type Subject } from "../../../kube/rbac.ts";
import { type ResourceLimit, sameBounds } from "../../../kube/resource-limits.ts";
import { mayLack } from "../../../reach/snapshot/gaps.ts";
import type { Snapshot } from "../../../reach/snapshot/snapshot.ts";
import type { LoadedStack } from "../../../stack/config/load.ts";
import type { KeyPath } from "../../../stack/config/problem.ts";
import { valueAt } from "../../../stack/config/shapes.ts";
import { namespaceManifests } from "../../../stack/manifests/stack.ts";
import {
  CONSENT,
  CONTACT,
  EXPIRES,
  isManaged,
  JOIN_RECORD_DOMAIN,
  OWNER,
  PROJECT_LABEL,
  TTL,
} from "../../../stack/model/labels.ts";
import { RANCHER_VERSION } from "../../../stack/model/rancher-ids.ts";
import { ADMISSION_GROUP } from "../../../tenancy/guard/admission.ts";
import { clusterManifests } from "../../../tenancy/projects/cluster-manifests.ts";
import { rancherManifests } from "../../../tenancy/rancher/manifests.ts";
import { type CronJob, EVERY, sweepWorkload } from "../../../tenancy/sweep/manifests.ts";
import { type SettingChange, Where } from "../review.ts";
import { asText, isRoutine } from "./config-keys.ts";

/** The labels and annotations of nsjoin's own that the rows of access do not account for, with their config keys. */
const CONFIG_KEYS: Record<string, string> = {
  [PROJECT_LABEL]: "project",
  [CONSENT]: "gates",
  [CONTACT]: "contact",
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
      where: Where.in({ locate }, ["namespaces", name, ...path]),
      minor: !live && isRoutine(path.join("."), [asText(after)]) ? "routine" : undefined,
    });
    const metadata = (["labels", "annotations"] as const).flatMap((field) => {
      const [was = {}, is = {}] = [live?.[field], declared.namespace.metadata[field]];
      const applied = writtenKeys(live, field);
      return Object.keys({ ...is, ...was }).flatMap((key) => {
        const configKey = key.includes(JOIN_RECORD_DOMAIN)
          ? "joins"
          : Object.hasOwn(CONFIG_KEYS, key) && CONFIG_KEYS[key];
        const path = configKey
          ? [configKey]
          : (Object.hasOwn(model[field], key) || applied.includes(key)) && [field, key];
        // The record of a join without a reason or an expiry says only that the join is declared.
        const [before, after] = [valueAt(was, [key]), valueAt(is, [key])].map((it) =>
          configKey === "joins" && it === "{}" ? undefined : it,
        );
        return path && before !== after ? change(`${field}.${key}`, path, before, after) : [];
      });
    });
    const limits = (["ResourceQuota", "LimitRange"] as const).flatMap((kind) => {
      const ofKind = (objects: readonly ResourceLimit[] = []) => objects.find((object) => object.kind === kind);
      const [was, is] = [ofKind(liveLimits.get(name)), ofKind(declared.limits)];
      if (mayLack(cluster, kind) || (was && is ? sameBounds(was, is) : was === is)) return [];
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
    const applied = writtenKeys(live.object.metadata, "labels");
    const labels = Object.fromEntries(Object.entries(live.labels).filter(([key]) => !applied.includes(key)));
    namespaces.set(name, {
      ...live,
      labels,
      object: { ...live.object, metadata: { ...live.object.metadata, labels } },
    });
  }
  return { ...cluster, namespaces };
}

/** `eject: true` is a change for as long as the stack still owns something. */
export function ejection(loaded: LoadedStack, cluster: Snapshot, tenancy: readonly KubeObject[] = []): SettingChange[] {
  const { name, stack } = loaded;
  const objects = [...[...cluster.namespaces.values()].flatMap(({ object }) => object ?? []), ...tenancy];
  if (!stack.eject || !objects.some(({ metadata }) => metadata.annotations?.[OWNER] === stack.owner)) return [];
  return [{ scope: "stack", name, key: "eject", before: [], after: ["true"], where: Where.in(loaded, ["eject"]) }];
}

/** How applying a stack would change the sweep's CronJob, if the cluster has one of that stack. */
export function sweepChanges(loaded: LoadedStack, live: CronJob | undefined): SettingChange[] {
  const { name, stack, config } = loaded;
  if (live?.metadata.annotations?.[OWNER] !== stack.owner) return [];
  const setting = {
    scope: "stack",
    name,
    where: Where.in(loaded, [config.sweep === undefined ? "guard" : "sweep"]),
  } as const;
  const declared = sweepWorkload(stack).find(({ kind }) => kind === "CronJob");
  if (!declared) return config.sweep === false ? [{ ...setting, key: "sweep", before: [], after: ["false"] }] : [];
  const valuesOf = ({ metadata, spec }: CronJob) => ({
    every: String(metadata.annotations?.[EVERY]),
    image: String(spec?.jobTemplate?.spec?.template?.spec?.containers?.[0]?.image),
    suspend: String(spec?.suspend ?? false),
  });
  const [was, is] = [valuesOf(live), valuesOf(declared)];
  return (["every", "image", "suspend"] as const)
    .filter((key) => was[key] !== is[key])
    .map((key) => ({ ...setting, key: `sweep.${key}`, before: [was[key]], after: [is[key]] }));
}

export type Kinds = readonly Omit<KubeObject, "metadata">[];

const kindsOf = (apiVersion: string, ...kinds: string[]): Kinds => kinds.map((kind) => ({ apiVersion, kind }));

/** The kinds of object in which the guard and the projects take effect. */
export const CLUSTER_KINDS = [
  ...kindsOf(`${ADMISSION_GROUP}/v1`, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
  ...kindsOf(RBAC_VERSION, "ClusterRole", "ClusterRoleBinding", "RoleBinding"),
];
export const RANCHER_KINDS = kindsOf(RANCHER_VERSION, "Project", "RoleTemplate", "User", "ProjectRoleTemplateBinding");

/** The objects of a stack's guard and projects that applying the stack would create, change or delete. */
export function tenancyChanges(
  loaded: LoadedStack,
  inCluster: readonly KubeObject[] | undefined,
  inRancher: readonly KubeObject[] | undefined,
): SettingChange[] {
  const isCompared = (object: KubeObject) => CLUSTER_KINDS.some(({ kind }) => kind === object.kind);
  return [
    ...(inCluster ? objectChanges(loaded, inCluster, clusterManifests(loaded.stack).filter(isCompared)) : []),
    ...(inRancher ? objectChanges(loaded, inRancher.map(unplaced), rancherManifests(loaded.stack).map(unplaced)) : []),
  ];
}

/** Rancher's version decides which namespace a project's bindings are in, so the namespace is not compared. */
function unplaced(object: KubeObject): KubeObject {
  return { ...object, metadata: { ...object.metadata, namespace: undefined } };
}

function objectChanges(
  { name, stack, locate }: LoadedStack,
  managed: readonly KubeObject[],
  manifests: readonly KubeObject[],
): SettingChange[] {
  const id = ({ kind, metadata }: KubeObject) =>
    [kind, metadata.namespace ?? metadata.labels?.[PROJECT_LABEL], metadata.name].join(" ");
  const byId = (objects: readonly KubeObject[]) => new Map(objects.map((it) => [id(it), it]));
  const declared = byId(manifests);
  const live = byId(managed.filter(({ metadata }) => metadata.annotations?.[OWNER] === stack.owner));
  return [...new Map([...live, ...declared])].flatMap(([id, { kind, metadata }]) => {
    const [was, is] = [live.get(id), declared.get(id)];
    if (was && is && contains(was, is)) return [];
    const project = metadata.labels?.[PROJECT_LABEL];
    return {
      scope: metadata.namespace ? "namespace" : "stack",
      name: metadata.namespace ?? name,
      key: `${project ? `projects.${project}` : "guard"}: ${kind} ${metadata.name}`,
      before: was ? (subjectsOf(was) ?? ["present"]) : [],
      after: is ? (subjectsOf(is) ?? [was ? "changed" : "present"]) : [],
      where: Where.in({ locate }, project ? ["projects", project] : ["guard"]),
    };
  });
}

function subjectsOf(
  object: KubeObject & { subjects?: readonly Subject[]; groupPrincipalName?: string; userName?: string },
): string[] | undefined {
  if (object.groupPrincipalName) return [`Group ${object.groupPrincipalName}`];
  if (object.userName) return [`User ${object.userName}`];
  return object.subjects?.map(
    (subject) => `${subject.kind} ${"namespace" in subject ? `${subject.namespace}/` : ""}${subject.name}`,
  );
}

/**
 * The API server adds defaults to an object, and leaves out what is empty. It never changes the length of a list.
 */
function contains(live: unknown, declared: unknown): boolean {
  const length = (value: unknown) => (Array.isArray(value) ? value.length : 0);
  if (length(live) !== length(declared)) return false;
  if (!(declared instanceof Object)) return declared === undefined || declared === (live ?? "");
  const keys = Object.keys({ ...Object(live), ...declared }).filter((key) => !SERVERS_LISTS.includes(key));
  return keys.every((key) => contains(Reflect.get(Object(live), key), Reflect.get(declared, key)));
}

const SERVERS_LISTS = ["managedFields", "finalizers", "ownerReferences"];
