import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath } from "../../kube/paths.ts";
import { RBAC_VERSION, type Subject } from "../../kube/rbac.ts";
import { type Client, hasStatus, NOT_SERVED } from "../../sources/cluster/client.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { MANAGED, MANAGED_BY_LABEL, OWNER, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { ADMISSION_GROUP } from "../../tenancy/guard/admission.ts";
import { clusterManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { fileAndLine } from "./places.ts";
import type { SettingChange } from "./settings.ts";

/** The kinds of object in which the guard and the projects take effect. */
const KINDS = [
  ...["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"].map((kind) => ({
    apiVersion: `${ADMISSION_GROUP}/v1`,
    kind,
  })),
  ...["ClusterRole", "ClusterRoleBinding", "RoleBinding"].map((kind) => ({ apiVersion: RBAC_VERSION, kind })),
];

/** The objects of every stack's guard and projects. Undefined if the caller may not list them. */
export async function readTenancy(client: Client): Promise<KubeObject[] | undefined> {
  const labelSelector = `${MANAGED_BY_LABEL}=${MANAGED[MANAGED_BY_LABEL]}`;
  const list = (kind: (typeof KINDS)[number]) =>
    client
      .list(collectionPath(kind), { labelSelector })
      .catch((error) => (hasStatus(error, 404, NOT_SERVED) ? [] : Promise.reject(error)));
  try {
    return (await Promise.all(KINDS.map(list))).flat();
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return undefined;
  }
}

/** The objects of a stack's guard and projects that applying the stack would create, change or delete. */
export function tenancyChanges({ name, stack, locate }: LoadedStack, cluster: readonly KubeObject[]): SettingChange[] {
  const byId = (objects: readonly KubeObject[]) =>
    new Map(objects.map((it) => [[it.kind, it.metadata.namespace, it.metadata.name].join(" "), it]));
  const declared = byId(clusterManifests(stack).filter((object) => KINDS.some(({ kind }) => kind === object.kind)));
  const live = byId(cluster.filter(({ metadata }) => metadata.annotations?.[OWNER] === stack.owner));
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
      where: fileAndLine(locate(project ? ["projects", project] : ["guard"])),
    };
  });
}

function subjectsOf(object: KubeObject & { subjects?: readonly Subject[] }): string[] | undefined {
  return object.subjects?.map(
    (subject) => `${subject.kind} ${"namespace" in subject ? `${subject.namespace}/` : ""}${subject.name}`,
  );
}

/** The API server adds defaults to an object, and leaves out what is empty. It never changes the length of a list. */
function contains(live: unknown, declared: unknown): boolean {
  if (!(declared instanceof Object)) return declared === undefined || declared === (live ?? "");
  if (Array.isArray(declared) && declared.length !== (Array.isArray(live) ? live.length : 0)) return false;
  return Object.entries(declared).every(([key, value]) => contains(Reflect.get(Object(live), key), value));
}
