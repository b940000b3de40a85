import {
  CLAIM,
  EXPIRES,
  GATES,
  HAND_TO,
  LIFETIME_LABEL,
  OWNER,
  PROJECT_LABEL,
  RELEASED,
  TOWER_LABEL,
  TRUSTED_LABELS,
  TTL,
} from "../../stack/model/labels.ts";
import type { Guard } from "../../stack/model/projects.ts";
import { type AdmissionRules, NAMESPACE_WRITES } from "./admission.ts";
import { announcing, type GuardAnnouncement, IS_QUESTION } from "./announcement.ts";
import { literal, METADATA_VARIABLES, touches } from "./cel.ts";
import { isAdminOrExempt, mayManage, NEEDS_ADMIN, NEEDS_MANAGE } from "./rights.ts";

/** A sweep destroys a stack by its expiry, and other stacks join a target, and keep its gates open, by its list of gates. */
const STACK_MARKS = [OWNER, RELEASED, CLAIM, HAND_TO, EXPIRES, TTL, GATES];

/** A released namespace is still its last owner's, so releasing it and taking it back change no owner. */
const ownerIn = (annotations: string) =>
  `${annotations}[?${literal(OWNER)}].orValue(${annotations}[?${literal(RELEASED)}].orValue(""))`;

export const MARKS_POLICY = "nsjoin-guard-marks";

/** The labels that default policies trust, and the marks that say what a namespace is and whose. */
export function markRules(guard: Guard, announcement: GuardAnnouncement): AdmissionRules {
  return {
    name: MARKS_POLICY,
    watches: [NAMESPACE_WRITES],
    when: `${IS_QUESTION} || !${isAdminOrExempt(guard)}`,
    variables: {
      ...METADATA_VARIABLES,
      trusted: `variables.setLabels.filter(k, k in ${literal(Object.keys(TRUSTED_LABELS))})`,
    },
    validations: [
      // The API server reports the first validation that fails.
      announcing(announcement),
      {
        allow: "variables.trusted.size() == 0",
        message: `"The label " + variables.trusted.join(", ") + ${literal(` opens other namespaces to its bearer. ${NEEDS_ADMIN}`)}`,
      },
      {
        allow: `!(${literal(TOWER_LABEL)} in variables.setLabels) || variables.labels[${literal(TOWER_LABEL)}] == object.metadata.name`,
        message: literal(
          `Tower's policies take the label ${TOWER_LABEL} for a namespace's own name, and this gives it another. ${NEEDS_ADMIN}`,
        ),
      },
      {
        allow: `oldObject != null || !(object.metadata.name in ${literal(announcement.systemPeers)})
          || ${mayManage("object.metadata.name")}`,
        message: literal(`This takes the name of a system peer, which other namespaces admit. ${NEEDS_MANAGE}`),
      },
      {
        allow: `oldObject == null || !${touches("Labels", [LIFETIME_LABEL])}`,
        message: literal(`This changes the ${LIFETIME_LABEL} of an existing namespace. ${NEEDS_ADMIN}`),
      },
      {
        allow: `oldObject == null || ${ownerIn("variables.annotations")} == ${ownerIn("variables.oldAnnotations")}`,
        message: literal(`This changes the ${OWNER} of an existing namespace. ${NEEDS_ADMIN}`),
      },
      {
        allow: `oldObject == null || !(${touches("Annotations", STACK_MARKS)} || ${touches("Labels", [PROJECT_LABEL])})
          || ${mayManage("object.metadata.name")}`,
        message: literal(`This changes one of ${[...STACK_MARKS, PROJECT_LABEL].join(", ")}. ${NEEDS_MANAGE}`),
      },
    ],
  };
}
