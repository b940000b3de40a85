import { GATE_DOMAIN, MANAGED, MANAGED_BY_LABEL, PART } from "../../stack/model/labels.ts";
import { SWEEP_NAMESPACE } from "../../stack/model/names.ts";
import { type AdmissionRules, EVERY_WRITE, NAMESPACE_RESOURCES } from "../guard/admission.ts";
import { callerIsOneOf, literal, METADATA_VARIABLES, valueIn } from "../guard/cel.ts";
import { LABEL_OF_RECORD } from "../guard/records.ts";

export const SWEEP_ACCOUNT = { kind: "ServiceAccount", namespace: SWEEP_NAMESPACE, name: "nsjoin-sweep" } as const;

const isKept = (field: string) => `object.metadata.?${field}.orValue([]) == oldObject.metadata.?${field}.orValue([])`;

/**
 * RBAC lets the sweep patch any namespace and delete any policy, and this leaves it only the taking away of joins.
 * Admission has no clock, so it cannot ask that a join has lapsed, and the sweep may never remove a revocation.
 */
export function sweepConfinement(): AdmissionRules {
  return {
    name: SWEEP_ACCOUNT.name,
    watches: [
      { group: "", resources: NAMESPACE_RESOURCES, operations: EVERY_WRITE },
      { group: "networking.k8s.io", resources: ["networkpolicies"], operations: EVERY_WRITE },
    ],
    when: callerIsOneOf([SWEEP_ACCOUNT]),
    variables: {
      ...METADATA_VARIABLES,
      // An owner reference would have the garbage collector delete the namespace. A record says when its join ends, so
      // the join would last for ever if the record went before the label.
      endsJoins: `request.kind.kind == "Namespace" && request.operation == "UPDATE"
        && ${isKept("ownerReferences")} && ${isKept("finalizers")}
        && size(variables.setLabels + variables.setAnnotations) == 0
        && variables.lostLabels.all(k, k.contains(${literal(GATE_DOMAIN)}))
        && variables.lostAnnotations.all(k, ${LABEL_OF_RECORD} != k && !(${LABEL_OF_RECORD} in variables.labels))`,
      deletesJoinPolicy: `request.kind.kind == "NetworkPolicy" && request.operation == "DELETE"
        && ${valueIn("variables.oldLabels", MANAGED_BY_LABEL)} == ${literal(MANAGED[MANAGED_BY_LABEL])}
        && ${valueIn("variables.oldAnnotations", PART)} == "join"`,
    },
    validations: [
      {
        allow: "variables.endsJoins || variables.deletesJoinPolicy",
        message: literal("The sweep may only take a join away: its label, its records and its policies."),
      },
    ],
  };
}
