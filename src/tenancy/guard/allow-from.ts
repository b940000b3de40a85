import { NAME_LABEL } from "../../kube/selector.ts";
import { MAX_PORT, PROTOCOLS } from "../../reach/connections/ports.ts";
import { MOST_LISTED_PORTS } from "../../rules/listed-ports.ts";
import { noAllowFromInLongLived } from "../../rules/no-allow-from.ts";
import { ADMITTED } from "../../stack/manifests/gates-and-joins.ts";
import { expiryMs } from "../../stack/model/expiry.ts";
import { GATE_DOMAIN, GLOBAL_LABEL, LIFETIME_LABEL, TRUSTED_LABELS } from "../../stack/model/labels.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import type { Guard } from "../../stack/model/projects.ts";
import type { Waiver } from "../../stack/model/stack.ts";
import { type AdmissionRules, POLICY_WRITES } from "./admission.ts";
import { allOf, anyOf, isAlreadyAllowed, literal, matchesGlob, rulesBeforeUpdate } from "./cel.ts";
import { isAdminOrExempt, isExempt, mayManage, NEEDS_MANAGE } from "./rights.ts";

/** More ports than this are for the namespace's own stack to expose. */
const MOST_PORTS_WITHOUT_MANAGE = 100;

/** The rule no-allow-from-in-long-lived, in CEL, with the waivers of that rule. A test runs the same policies through both. */
export function allowFromRules(
  guard: Guard,
  systemPeers: readonly string[],
  waivers: readonly Waiver[],
): AdmissionRules {
  const rule = noAllowFromInLongLived.name;
  const advice =
    "Declare a gate and let the other namespace join it, and list the ports of what is exposed. " +
    `No right allows this: only guard.exempt does, systemPeers or, for a new policy, a waiver of ${rule}, ` +
    "each in the guard's stack.";
  return {
    name: "nsjoin-guard-allow-from",
    watches: [POLICY_WRITES],
    namespaceSelector: { matchLabels: { [LIFETIME_LABEL]: "long-lived" } },
    when: `!${isExempt(guard)}`,
    variables: {
      trusted: `[request.namespace] + ${literal(systemPeers)}`,
      rules: "object.spec.?ingress.orValue([])",
      earlierRules: rulesBeforeUpdate("ingress"),
      exposing: `variables.rules.filter(rule, ${ADMITS_ADDRESSES})`,
      noProtocolIsOpen: NO_PROTOCOL_IS_OPEN,
      exposesLittle: `variables.exposing.all(rule, ${isAlreadyAllowed("from")})
        || variables.exposing.all(rule, has(rule.from) && ${LISTS_PORTS})
          && ${portCount("true")} <= ${MOST_PORTS_WITHOUT_MANAGE}`,
      isDefault: IS_GLOBAL_DEFAULT,
      isWaived: `oldObject == null && ${anyOf(waivers.map(covers))}`,
    },
    validations: [
      {
        allow: `variables.isDefault || variables.isWaived || variables.rules.all(rule, ${IS_FINE_RULE} || ${isAlreadyAllowed("from")})`,
        message: `${literal(`${rule}: `)} + request.namespace
          + ${literal(` is long-lived, so it admits others only through gates. ${advice}`)}`,
      },
      {
        allow: `variables.exposing.size() == 0 || variables.isWaived
          || ${isAdminOrExempt(guard)} || ${mayManage("request.namespace")} || variables.exposesLittle`,
        message: literal(
          `This admits anyone, or an address block on more than ${MOST_PORTS_WITHOUT_MANAGE} ports. ` +
            `Declare it under expose in the namespace's stack. ${NEEDS_MANAGE}`,
        ),
      },
    ],
  };
}

/** The server stamps a new object with its own time, which is the only clock that admission has. */
function covers({ namespace, name = "*", expires }: Waiver): string {
  const end = new Date(Math.min(expiryMs(expires), Date.parse("9999-12-31T23:59:59Z"))).toISOString();
  return allOf([
    matchesGlob("request.namespace", namespace),
    matchesGlob("object.metadata.name", name),
    // As in applyWaivers, only its exact name waives a default policy.
    `!(object.metadata.name in ${literal(DEFAULT_POLICY_NAMES.filter((spared) => spared !== name))})`,
    `timestamp(object.metadata.creationTimestamp) < timestamp(${literal(end)})`,
  ]);
}

const NAME = literal(NAME_LABEL);
const LABELS = "peer.namespaceSelector.?matchLabels.orValue({})";
const EXPRESSIONS = "peer.namespaceSelector.?matchExpressions.orValue([])";

const isTrustedOrExcluded = (
  name: string,
) => `(${name} in variables.trusted || ${EXPRESSIONS}.exists(e, e.key == ${NAME}
  && (e.operator == "In" ? !(${name} in e.values) : e.operator == "NotIn" ? ${name} in e.values : e.operator == "DoesNotExist")))`;

const IS_TRUSTED_PEER = `(${NAME} in ${LABELS} ? ${isTrustedOrExcluded(`${LABELS}[${NAME}]`)}
  : ${EXPRESSIONS}.exists(r, r.key == ${NAME} && r.operator == "In" && r.values.all(v, ${isTrustedOrExcluded("v")})))`;

const OWN_GATE = `request.namespace + ${literal(GATE_DOMAIN)}`;

const IS_GATE_PEER = anyOf([
  `${LABELS}.exists(k, k.startsWith(${OWN_GATE}) && ${LABELS}[k] in ${literal(ADMITTED)})`,
  `${EXPRESSIONS}.exists(r, r.key.startsWith(${OWN_GATE}) && r.operator == "In" && r.values.all(v, v in ${literal(ADMITTED)}))`,
]);

const ADMITS_ADDRESSES = "(rule.?from.orValue([]).size() == 0 || rule.from.exists(peer, has(peer.ipBlock)))";
const LISTS_PORTS = "(rule.?ports.orValue([]).size() > 0 && rule.ports.all(p, has(p.port)))";

const IS_FINE_RULE = allOf([
  `rule.?from.orValue([]).all(peer, !has(peer.namespaceSelector) || ${IS_TRUSTED_PEER} || ${IS_GATE_PEER})`,
  `(!${ADMITS_ADDRESSES}
    || ${LISTS_PORTS} && (!rule.ports.exists(p, has(p.endPort)) || variables.noProtocolIsOpen))`,
]);

/** Whether the one rule's peers are exactly the bearers of these labels, one peer for each. */
function admitsExactly(labels: Record<string, string>): string {
  const selects = ([key, value]: [string, string]) => `variables.rules[0].from.exists(peer,
    has(peer.namespaceSelector) && !has(peer.podSelector) && ${LABELS}.size() + ${EXPRESSIONS}.size() == 1
    && (${literal(key)} in ${LABELS} && ${LABELS}[${literal(key)}] == ${literal(value)}
      || ${EXPRESSIONS}.exists(r, r.key == ${literal(key)} && r.operator == "In" && r.values == ${literal([value])})))`;
  const entries = Object.entries(labels);
  return allOf([`variables.rules[0].?from.orValue([]).size() == ${entries.length}`, ...entries.map(selects)]);
}

/** The other two default policies pass as any policy would. */
const IS_GLOBAL_DEFAULT = allOf([
  "variables.rules.size() == 1 && variables.rules[0].?ports.orValue([]).size() == 0",
  'object.spec.policyTypes == ["Ingress"] && object.spec.?egress.orValue([]).size() == 0',
  "object.spec.?podSelector.?matchLabels.orValue({}).size() == 0",
  "object.spec.?podSelector.?matchExpressions.orValue([]).size() == 0",
  anyOf([admitsExactly({ [GLOBAL_LABEL]: "true" }), admitsExactly(TRUSTED_LABELS)]),
]);

/** The rest is the CEL form of rules/listed-ports.ts. The variable `exposing` holds a policy's rules that admit addresses. */

const FIRST = "int(p.port)";
const LAST = "int(p.?endPort.orValue(p.port))";

/** Reduces `value` over the numbered ports `p` that meet `condition`. `start` is the result if there are none. */
function reduce(method: "sum" | "min" | "max", start: number, value: string, condition: string): string {
  const ports = `rule.?ports.orValue([]).filter(p, has(p.port) && type(p.port) == int && ${condition})`;
  const over = (list: string) => `(${list} + [${start}]).${method}()`;
  return over(`variables.exposing.map(rule, ${over(`${ports}.map(p, ${value})`)})`);
}

function portCount(condition: string): string {
  return reduce("sum", 0, `${LAST} - ${FIRST} + 1`, condition);
}

const OF_PROTOCOL = "p.protocol == protocol";

/** CEL cannot merge ranges that overlap, so it takes the lesser of two upper bounds: their sum, and their span. */
const NO_PROTOCOL_IS_OPEN = `${literal(PROTOCOLS)}.all(protocol,
  ${portCount(OF_PROTOCOL)} <= ${MOST_LISTED_PORTS}
  || ${reduce("max", 0, LAST, OF_PROTOCOL)} - ${reduce("min", MAX_PORT, FIRST, OF_PROTOCOL)} < ${MOST_LISTED_PORTS})`;
