import { LIFETIME_LABEL, MANAGED_BY_LABEL, PART } from "../../stack/model/labels.ts";
import { ALLOW_SYSTEM, DEFAULT_POLICY_NAMES, GATE_PREFIX, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import type { Guard } from "../../stack/model/projects.ts";
import type { AdmissionRules } from "./admission.ts";
import { literal, METADATA_VARIABLES, touches } from "./cel.ts";
import { isAdminOrExempt, mayManage, NEEDS_MANAGE } from "./rights.ts";

const KEPT_NAMES = [...DEFAULT_POLICY_NAMES, ALLOW_SYSTEM, RESTRICT_EGRESS];

/** Default policies and gates are edited and deleted only by their stack's pipeline. */
export function keptPolicyRules(guard: Guard): AdmissionRules {
  // The request has no name when a whole collection is deleted.
  const name = "oldObject.metadata.name";
  return {
    name: "nsjoin-guard-policies",
    watches: [{ group: "networking.k8s.io", resources: ["networkpolicies"], operations: ["UPDATE", "DELETE"] }],
    namespaceSelector: { matchExpressions: [{ key: LIFETIME_LABEL, operator: "Exists" }] },
    when: `(${name} in ${literal(KEPT_NAMES)} || ${name}.startsWith(${literal(GATE_PREFIX)})) && !${isAdminOrExempt(guard)}`,
    variables: {
      ...METADATA_VARIABLES,
      // An owner reference would have the garbage collector delete it. A finalizer, or a lost mark, would keep a gate open.
      isHarmless: `object != null && object.spec == oldObject.spec
        && object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
        && object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([]))
        && !${touches("Labels", [MANAGED_BY_LABEL])} && !${touches("Annotations", [PART])}`,
    },
    validations: [
      {
        allow: `variables.isHarmless || ${mayManage("request.namespace")}`,
        message: `"This edits or deletes " + ${name} + ${literal(`, a default policy or gate. ${NEEDS_MANAGE}`)}`,
      },
    ],
  };
}
