import { MANAGED, MANAGED_BY_LABEL, PART } from "../../stack/model/labels.ts";
import { GATE_PREFIX, RESERVED_POLICY_NAMES } from "../../stack/model/names.ts";
import type { Guard } from "../../stack/model/projects.ts";
import { type AdmissionRules, EVERY_WRITE, HAS_LIFETIME, LIMIT_WRITES, POLICY_WRITES } from "./admission.ts";
import { literal, METADATA_VARIABLES, touches, valueIn } from "./cel.ts";
import { IS_PERMITTED_JOIN_POLICY } from "./egress.ts";
import { isAdminOrExempt, mayManage, NEEDS_MANAGE } from "./rights.ts";

/** An owner reference would have the garbage collector delete the object. A finalizer, or a lost mark, would keep it. */
const IS_HARMLESS = `object != null && object.spec == oldObject.spec
  && object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
  && object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([]))
  && !${touches("Labels", [MANAGED_BY_LABEL])} && !${touches("Annotations", [PART])}`;

/** Default policies and gates are edited and deleted only by their stack's pipeline. They go by name, as Helm relabels them. */
export function keptPolicyRules(guard: Guard): AdmissionRules {
  // The request has no name when a whole collection is deleted.
  const name = "oldObject.metadata.name";
  return {
    name: "nsjoin-guard-policies",
    watches: [{ ...POLICY_WRITES, operations: ["UPDATE", "DELETE"] }],
    namespaceSelector: HAS_LIFETIME,
    when: `(${name} in ${literal(RESERVED_POLICY_NAMES)} || ${name}.startsWith(${literal(GATE_PREFIX)})) && !${isAdminOrExempt(guard)}`,
    variables: {
      ...METADATA_VARIABLES,
      isHarmless: IS_HARMLESS,
    },
    validations: [
      {
        allow: `variables.isHarmless || ${mayManage("request.namespace")}`,
        message: `"This edits or deletes " + ${name} + ${literal(`, a default policy or gate. ${NEEDS_MANAGE}`)}`,
      },
    ],
  };
}

/** The same holds for every policy, quota and limit range that bears nsjoin's label, and for giving one that label. */
export function managedObjectRules(guard: Guard): AdmissionRules {
  return {
    name: "nsjoin-guard-managed",
    watches: [{ ...POLICY_WRITES, operations: EVERY_WRITE }, LIMIT_WRITES],
    namespaceSelector: HAS_LIFETIME,
    objectSelector: { matchLabels: MANAGED },
    when: `!${isAdminOrExempt(guard)}`,
    variables: {
      ...METADATA_VARIABLES,
      isHarmless: `oldObject != null && ${IS_HARMLESS}`,
      // Ending a join only takes access away, as removing its label does.
      endsJoin: `object == null && ${valueIn("variables.oldAnnotations", PART)} == "join"`,
      makesJoin: IS_PERMITTED_JOIN_POLICY,
    },
    validations: [
      {
        allow: `variables.isHarmless || variables.endsJoin || variables.makesJoin || ${mayManage("request.namespace")}`,
        message: `"The " + request.kind.kind + " " + (object == null ? oldObject : object).metadata.name
          + ${literal(` is one that nsjoin manages, so change it in its stack. ${NEEDS_MANAGE}`)}`,
      },
    ],
  };
}
