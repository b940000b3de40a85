import type { KubeObject } from "./objects.ts";

export const RBAC_GROUP = "rbac.authorization.k8s.io";
export const RBAC_VERSION = `${RBAC_GROUP}/v1`;

/** Subjects that anyone can be. */
export const ANYONE = ["system:authenticated", "system:unauthenticated", "system:anonymous", "system:serviceaccounts"];

export type Subject =
  | { readonly kind: "User" | "Group"; readonly name: string }
  | { readonly kind: "ServiceAccount"; readonly name: string; readonly namespace: string };

export interface RbacRule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  readonly resourceNames?: readonly string[];
}

export interface ClusterRole extends KubeObject {
  readonly kind: "ClusterRole";
  readonly rules?: readonly RbacRule[];
}

export interface RoleBinding extends KubeObject {
  readonly kind: "RoleBinding" | "ClusterRoleBinding";
  readonly roleRef: { readonly apiGroup: string; readonly kind: "ClusterRole"; readonly name: string };
  readonly subjects: readonly (Subject & { readonly apiGroup?: string })[];
}

/** The user or group name under which the API server knows a subject. */
export function authenticatedName(subject: Subject): string {
  return subject.kind === "ServiceAccount"
    ? `system:serviceaccount:${subject.namespace}:${subject.name}`
    : subject.name;
}

/** Text that is equal for two subjects exactly if they are the same. */
export function subjectKey(subject: Subject): string {
  return `${subject.kind === "Group" ? "Group" : "User"} ${authenticatedName(subject)}`;
}
