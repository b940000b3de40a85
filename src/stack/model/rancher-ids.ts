import { withHash } from "./names.ts";

export interface Rancher {
  /** The kubeconfig context of the management cluster. */
  readonly context: string;
  readonly clusterId: string;
  readonly url: string;
}

export const RANCHER_GROUP = "management.cattle.io";
export const RANCHER_VERSION = `${RANCHER_GROUP}/v3`;

/** As an annotation, it decides a namespace's project. Rancher copies it to a label, and never takes that away. */
export const PROJECT_ID = "field.cattle.io/projectId";
/** Rancher deletes a namespace that has this annotation together with its project. */
export const CREATOR_ID = "field.cattle.io/creatorId";

/** Short, since Rancher names a namespace after the cluster's id and this one. */
export function rancherProjectId(project: string): string {
  return withHash(`p-${project}`, project, 30);
}

/** The value of a member's annotation. */
export function rancherMembership({ clusterId }: Rancher, project: string): string {
  return `${clusterId}:${rancherProjectId(project)}`;
}

/** Users are global, and each cluster's CI gets its own. The cluster sees this id as the user's name. */
export function rancherUserId({ clusterId }: Rancher, project: string): string {
  return withHash(`u-${project}`, `${clusterId}:${project}`, 30);
}

export function proxyUrl({ url, clusterId }: Rancher): string {
  return `${url.replace(/\/+$/, "")}/k8s/clusters/${clusterId}`;
}
