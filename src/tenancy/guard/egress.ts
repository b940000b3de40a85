import { NAME_LABEL } from "../../kube/selector.ts";
import { RESTRICT_EGRESS } from "../../stack/model/names.ts";
import type { Guard } from "../../stack/model/projects.ts";
import { DEFAULT_GATE, type Namespace } from "../../stack/model/stack.ts";
import { type AdmissionRules, HAS_LIFETIME, type Params, POLICY_WRITES } from "./admission.ts";
import { isAlreadyAllowed, literal, rulesBeforeUpdate } from "./cel.ts";
import { isAdminOrExempt, mayJoin, mayManage, NEEDS_MANAGE } from "./rights.ts";

/** The policy that restricts the egress of the request's namespace. */
export const RESTRICTION: Omit<Params, "ifAbsent"> = {
  kind: { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy" },
  ref: { name: RESTRICT_EGRESS },
};

const PREFIX = "allow-to-";
const NAME_PARTS = `(object.metadata.name.substring(${PREFIX.length}).split(".") + [${literal(DEFAULT_GATE)}])`;
const [TARGET, GATE] = [`${NAME_PARTS}[0]`, `${NAME_PARTS}[1]`];

/** Whether a request creates the way out to a gate that the caller may join, as `nsjoin grant` does. */
export const IS_PERMITTED_JOIN_POLICY = `oldObject == null && request.kind.kind == "NetworkPolicy"
  && object.metadata.name.startsWith(${literal(PREFIX)}) && !has(object.metadata.finalizers)
  && object.spec.policyTypes == ["Egress"] && object.spec.?egress.orValue([]).all(rule,
    rule.?to.orValue([]).size() == 1
    && rule.to[0].?namespaceSelector.?matchLabels[?${literal(NAME_LABEL)}].orValue("") == ${TARGET})
  && ${mayJoin(TARGET, GATE)}`;

const STAYS_INSIDE = "has(rule.to) && rule.to.all(peer, !has(peer.namespaceSelector) && !has(peer.ipBlock))";

/**
 * Policies add up, so any new egress rule opens a namespace whose egress is restricted. The first policy finds such
 * namespaces, of any stack, by their `restrict-egress`. An API server stops noticing new NetworkPolicies once the last
 * binding that reads one has been deleted, until it restarts, so the second lists the stack's own namespaces by name.
 */
export function egressRules(guard: Guard, namespaces: readonly Namespace[]): AdmissionRules[] {
  const rules = {
    watches: [POLICY_WRITES],
    when: `has(object.spec.egress) && !${isAdminOrExempt(guard)}`,
    variables: {
      earlierRules: rulesBeforeUpdate("egress"),
      opensNothing: `object.spec.egress.all(rule, ${STAYS_INSIDE} || ${isAlreadyAllowed("to")})`,
      makesJoin: IS_PERMITTED_JOIN_POLICY,
    },
    validations: [
      {
        allow: `${mayManage("request.namespace")} || variables.opensNothing || variables.makesJoin`,
        message: `"The egress of " + request.namespace
          + ${literal(` is restricted, and this opens it. Declare a join or egress.to in its stack. ${NEEDS_MANAGE}`)}`,
      },
    ],
  };
  const values = namespaces
    .filter(({ egress, isolate }) => isolate && egress.kind === "restricted")
    .map(({ name }) => name);
  const listed: AdmissionRules = {
    ...rules,
    name: "nsjoin-guard-egress-listed",
    namespaceSelector: { matchExpressions: [{ key: NAME_LABEL, operator: "In", values }] },
  };
  return [
    {
      ...rules,
      name: "nsjoin-guard-egress",
      namespaceSelector: HAS_LIFETIME,
      params: { ...RESTRICTION, ifAbsent: "Allow" },
    },
    ...(values.length > 0 ? [listed] : []),
  ];
}
