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

function holds(verb: string, namespace: string): string {
  return `authorizer.group(${literal(RIGHTS_GROUP)}).resource("namespaces").namespace(${namespace}).name(${namespace}).check(${literal(verb)}).allowed()`;
}

export function mayManage(namespace: string): string {
  return holds("manage", namespace);
}

/** Lifting a revocation has a verb of its own, since whoever was cut off may well hold `join` and `manage`. */
export function mayLift(namespace: string): string {
  return holds("lift", namespace);
}

export const NEEDS_LIFT = `That needs an admin, or the verb lift on namespaces in the API group ${RIGHTS_GROUP}.`;

export const NEEDS_MANAGE = `That needs the verb manage on namespaces in the API group ${RIGHTS_GROUP}, which its stack's pipeline holds.`;

/** Grants one gate of a target. */
export function joinRule({ to, gate }: { to: string; gate: string }): RbacRule {
  return { apiGroups: [""], resources: [`namespaces/${gate}`], resourceNames: [to], verbs: ["join"] };
}

/** The gates that rules from `joinRule` grant. */
export function grantedGates(rules: readonly RbacRule[]): { to: string; gate: string }[] {
  return rules.flatMap(({ resources, resourceNames = [] }) =>
    resourceNames.flatMap((to) => resources.map((resource) => ({ to, gate: resource.replace("namespaces/", "") }))),
  );
}

/** The check names the target as its namespace too, so that the target's owners can consent with a RoleBinding. */
export function mayJoin(target: string, gate: string): string {
  const namespaces = `authorizer.group("").resource("namespaces").namespace(${target}).name(${target})`;
  return anyOf([`${namespaces}.subresource(${gate}).check("join").allowed()`, `${namespaces}.check("join").allowed()`]);
}
