import type { RbacRule } from "../../kube/rbac.ts";
import { ISOLATE, MANAGED, MANAGED_BY_LABEL } from "../../stack/model/labels.ts";
import { decideMode } from "../../stack/model/mode.ts";
import { GATE_PREFIX, RESERVED_POLICY_NAMES, RIGHTS_GROUP } from "../../stack/model/names.ts";
import type { Guard, Project } from "../../stack/model/projects.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type AdmissionRules, EVERY_WRITE, POLICY_WRITES } from "../guard/admission.ts";
import { literal, metadataMap, valueIn } from "../guard/cel.ts";
import { isAdminOrExempt, mayManage } from "../guard/rights.ts";
import { READ, rbacRule } from "./roles.ts";

/** Lets `deploy` write policies that connect its namespace's own pods, and no others. */

/** The guard is what keeps nsjoin's own policies from the team, so it must refuse and not merely warn. */
export function writesOwnPolicies({ role }: Project, stack: Stack): boolean {
  return role === "deploy" && stack.guard !== undefined && decideMode(stack).mode === "enforce";
}

/** The role marks its holders, so they are confined exactly where, and for as long as, they hold it. */
export function applicationPolicyRights({ name }: Project): RbacRule[] {
  return [
    rbacRule(POLICY_WRITES.group, ["networkpolicies"], [...READ, "create", "update", "patch", "delete"]),
    rbacRule(RIGHTS_GROUP, ["policies"], ["be-confined"], [name]),
  ];
}

const staysInside = (rules: string, peers: string) => `p.spec.?${rules}.orValue([]).all(rule,
  rule.?${peers}.orValue([]).size() > 0 && rule.${peers}.all(peer, !has(peer.namespaceSelector) && !has(peer.ipBlock)))`;

const SELECTS_SOME_PODS = `p.spec.?podSelector.?matchLabels.orValue({}).size()
  + p.spec.?podSelector.?matchExpressions.orValue([]).size() > 0`;

export function applicationPolicyRules({ name }: Project, guard: Guard): AdmissionRules {
  const here = (group: string, resource: string) =>
    `authorizer.group(${literal(group)}).resource(${literal(resource)}).namespace(request.namespace)`;
  const isOthers = `${isAdminOrExempt(guard)} || ${mayManage("request.namespace")}`;
  return {
    name: `nsjoin-confine-${name}.own-policies`,
    watches: [{ ...POLICY_WRITES, operations: EVERY_WRITE }],
    // `deploy` lacks deletecollection, so whoever has that verb also holds a wider role, such as admin.
    when: `${here(RIGHTS_GROUP, "policies")}.name(${literal(name)}).check("be-confined").allowed()
      && !${here(POLICY_WRITES.group, "networkpolicies")}.check("deletecollection").allowed()`,
    variables: {
      // The guard judges a policy that bears nsjoin's label, before or after.
      policies: `[object, oldObject].filter(p, p != null).filter(p,
        ${valueIn("p.metadata.?labels.orValue({})", MANAGED_BY_LABEL)} != ${literal(MANAGED[MANAGED_BY_LABEL])})`,
      isIsolated: `${valueIn(metadataMap("dyn(namespaceObject)", "annotations"), ISOLATE)} != "false"`,
    },
    validations: [
      {
        allow: `variables.policies.all(p, ${staysInside("ingress", "from")} && ${staysInside("egress", "to")}) || ${isOthers}`,
        message: literal(
          `The project ${name} may write only policies whose every peer is a podSelector of their own namespace. ` +
            "For other peers, declare a gate, a join, expose or egress in the namespace's stack.",
        ),
      },
      {
        // A pod can shed any label, so only a policy for every pod is a limit that the team could not lift anyway.
        allow: `variables.policies.all(p, ${SELECTS_SOME_PODS} || variables.isIsolated && !("Egress" in p.spec.policyTypes)) || ${isOthers}`,
        message: literal(`This policy closes the whole namespace, which is for its stack to decide. Select some pods.`),
      },
      {
        allow: `variables.policies.all(p, !(p.metadata.name in ${literal(RESERVED_POLICY_NAMES)})
          && !p.metadata.name.startsWith(${literal(GATE_PREFIX)})) || ${isOthers}`,
        message: literal("nsjoin keeps this name for a default policy or a gate. Choose another."),
      },
    ],
  };
}
