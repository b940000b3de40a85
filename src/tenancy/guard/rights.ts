import type { RbacRule, Subject } from "../../kube/rbac.ts";
import { RIGHTS_GROUP } from "../../stack/model/names.ts";
import type { Guard } from "../../stack/model/projects.ts";
import { ADMISSION_GROUP } from "./admission.ts";
import { anyOf, callerIsOneOf, literal } from "./cel.ts";

/** The rights that the guard asks RBAC about: each as the rule that grants it, and as the CEL that checks it. */

/** The namespace controller, with and without credentials of its own. */
const NAMESPACE_CONTROLLER: Subject[] = [
  { kind: "ServiceAccount", namespace: "kube-system", name: "namespace-controller" },
  { kind: "User", name: "system:kube-controller-manager" },
];

export function isExempt({ exempt }: Guard): string {
  return callerIsOneOf([...NAMESPACE_CONTROLLER, ...exempt]);
}

/** Whoever may remove the guard counts as an admin, so it can never lock out the pipeline that installs it. */
export function isAdminOrExempt(guard: Guard): string {
  return anyOf([
    callerIsOneOf([...NAMESPACE_CONTROLLER, ...guard.exempt, ...guard.admins]),
    `authorizer.group(${literal(ADMISSION_GROUP)}).resource("validatingadmissionpolicybindings").check("delete").allowed()`,
  ]);
}

export const NEEDS_ADMIN =
  "That needs an admin: one of guard.admins, or whoever may delete validatingadmissionpolicybindings.";

/** What a stack's pipeline needs to keep the policies and marks of its namespaces. */
export const MANAGE_RULE: RbacRule = { apiGroups: [RIGHTS_GROUP], resources: ["namespaces"], verbs: ["manage"] };

export function mayManage(namespace: string): string {
  return `authorizer.group(${literal(RIGHTS_GROUP)}).resource("namespaces").namespace(${namespace}).name(${namespace}).check("manage").allowed()`;
}

export const NEEDS_MANAGE = `That needs the verb manage on namespaces in the API group ${RIGHTS_GROUP}, which its stack's pipeline holds.`;

/** Grants one gate of a target. */
export function joinRule({ to, gate }: { to: string; gate: string }): RbacRule {
  return { apiGroups: [""], resources: [`namespaces/${gate}`], resourceNames: [to], verbs: ["join"] };
}

/** The check names the target as its namespace too, so that the target's owners can consent with a RoleBinding. */
export function mayJoin(target: string, gate: string): string {
  const namespaces = `authorizer.group("").resource("namespaces").namespace(${target}).name(${target})`;
  return anyOf([`${namespaces}.subresource(${gate}).check("join").allowed()`, `${namespaces}.check("join").allowed()`]);
}
