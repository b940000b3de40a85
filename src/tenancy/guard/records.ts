import { ALL_REVOKED, GRANT_DOMAIN, MAX_GRANT_DAYS, REVOCATION_DOMAIN } from "../../stack/lifecycle/grants.ts";
import { keptKey } from "../../stack/lifecycle/kept-revocations.ts";
import { CONSENT_LABEL, GATE_DOMAIN, JOIN_RECORD_DOMAIN, OWNER, TARGET_LABEL } from "../../stack/model/labels.ts";
import type { Guard } from "../../stack/model/projects.ts";
import { type AdmissionRules, NAMESPACE_WRITES, type Validation } from "./admission.ts";
import { literal, METADATA_VARIABLES } from "./cel.ts";
import { gateOf, isGateLabel, targetOf } from "./joins.ts";
import { isAdminOrExempt, mayJoin, mayLift, mayManage, NEEDS_LIFT, NEEDS_MANAGE } from "./rights.ts";

const NAME = "object.metadata.name";
const CHANGED = "(variables.setAnnotations + variables.lostAnnotations)";

const IS_GRANT = `k.contains(${literal(GRANT_DOMAIN)})`;
const IS_JOIN_RECORD = `(${IS_GRANT} || k.contains(${literal(JOIN_RECORD_DOMAIN)}))`;
const IS_REVOCATION = `(k == ${literal(ALL_REVOKED)} || k.contains(${literal(REVOCATION_DOMAIN)}))`;

/** The join label to which the annotation `k` belongs. */
export const LABEL_OF_RECORD = `k.replace(${literal(GRANT_DOMAIN)}, ${literal(GATE_DOMAIN)})
  .replace(${literal(JOIN_RECORD_DOMAIN)}, ${literal(GATE_DOMAIN)})`;

/** Refuses changing or removing a revocation, and making a join that one covers. It needs METADATA_VARIABLES. */
export function keepsRevocations(exception: string): Validation {
  const isRevoked = `(${literal(ALL_REVOKED)} in variables.annotations
    || k.replace(${literal(GATE_DOMAIN)}, ${literal(REVOCATION_DOMAIN)}) in variables.annotations)`;
  return {
    allow: `!${CHANGED}.exists(k, ${IS_REVOCATION} && k in variables.oldAnnotations)
      && !variables.setLabels.exists(k, ${isGateLabel("k")} && ${isRevoked}) || ${exception}`,
    message: `"This lifts a revocation of " + ${NAME} + ${literal(`, or makes a join that is revoked. ${NEEDS_LIFT}`)}`,
  };
}

/** A record as `recordValue` writes it. The whole shape is checked, since a second `by` would win over the first. */
const RECORD_SHAPE = String.raw`^\{"by":"([^"\\]|\\.)*","at":"[^"\\]*","reason":"([^"\\]|\\.)*"(,"until":"[^"\\]*")?\}$`;
const ESCAPED_CALLER = String.raw`request.userInfo.username.replace("\\", "\\\\").replace("\"", "\\\"")`;

/** A record has its quotes escaped inside its texts, so only its own key matches. One with no such time never ends. */
function timeIn(key: "at" | "until"): string {
  const opening = literal(`,"${key}":"`);
  return `timestamp(record.contains(${opening}) ? record.split(${opening})[1].split("\\"")[0] : "2200-01-01T00:00:00Z")`;
}

/** nsjoin's annotations, on a new namespace too, and the records of joins, grants and revocations. */
export function recordRules(guard: Guard): AdmissionRules {
  const joined = "variables.recordedJoins[0]";
  return {
    name: "nsjoin-guard-records",
    watches: [NAMESPACE_WRITES],
    when: `!${isAdminOrExempt(guard)}`,
    variables: {
      ...METADATA_VARIABLES,
      mayManage: mayManage(NAME),
      // `markRules` refuses a change of owner, and says that it needs more than `manage`.
      marks: `${CHANGED}.filter(k, k.startsWith("nsjoin/") && !${IS_REVOCATION} && (oldObject == null || k != ${literal(OWNER)}))
        + (variables.setLabels + variables.lostLabels).filter(k, k in ${literal([CONSENT_LABEL, TARGET_LABEL])})`,
      // A record says when its join ends, so it may go without any right only if the join's label goes too.
      recordedJoins: `${CHANGED}.filter(k, ${IS_JOIN_RECORD}
        && (k in variables.annotations || ${LABEL_OF_RECORD} in variables.labels)).map(k, ${LABEL_OF_RECORD})`,
      // The copies of a joiner's revocations are a JSON list, to which anyone who may revoke adds at the end.
      lostCopies: `variables.oldAnnotations.filter(k, k.endsWith(${literal(keptKey(""))})
        && !variables.annotations[?k].orValue("").startsWith(
          variables.oldAnnotations[k].substring(0, [variables.oldAnnotations[k].size() - 1, 0].max())))`,
      mayJoin: `variables.recordedJoins.all(k, k == ${joined}) && ${mayJoin(targetOf(joined), gateOf(joined))}`,
    },
    validations: [
      {
        allow: "variables.marks.size() == 0 || variables.mayManage",
        message: `"This sets or removes " + variables.marks.join(", ") + ${literal(`. ${NEEDS_MANAGE}`)}`,
      },
      {
        allow: "variables.recordedJoins.size() == 0 || variables.mayManage || variables.mayJoin",
        message: `"This changes the record of when the join to " + ${targetOf(joined)} + "/" + ${gateOf(joined)}
          + " ends. That needs the verb join on that gate, and one request for each gate."`,
      },
      keepsRevocations(mayLift(NAME)),
      {
        allow: `variables.lostCopies.size() == 0
          || variables.lostCopies.size() == 1 && ${mayLift('variables.lostCopies[0].split(".")[0]')}`,
        message: literal(`This removes the kept copy of a revocation. ${NEEDS_LIFT}`),
      },
      {
        allow: `variables.setAnnotations.filter(k, ${IS_GRANT} || ${IS_REVOCATION}).map(k, variables.annotations[k])
          .all(record, record.matches(${literal(RECORD_SHAPE)})
            && record.startsWith(${literal('{"by":"')} + ${ESCAPED_CALLER} + ${literal('",')}))`,
        message: literal(
          "A grant or revocation must name the caller as its author. Use nsjoin grant or nsjoin revoke.",
        ),
      },
      {
        allow: `variables.setAnnotations.filter(k, ${IS_GRANT}).map(k, variables.annotations[k]).all(record,
          ${timeIn("until")} - ${timeIn("at")} <= duration("${MAX_GRANT_DAYS * 24}h"))`,
        message: literal(`A grant lasts at most ${MAX_GRANT_DAYS} days. For longer, declare a join in the stack.`),
      },
    ],
  };
}
