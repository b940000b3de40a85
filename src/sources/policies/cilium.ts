import { z } from "zod";
import type { PolicyType } from "../../kube/objects.ts";
import { MAX_PORT, PROTOCOLS } from "../../reach/connections/ports.ts";
import { EVERY_PORT, type OpenPorts } from "../../reach/evaluator/openings.ts";
import {
  type Action,
  NETWORK_POLICY_ORDER,
  NETWORK_POLICY_TIER,
  type OrderedPolicy,
  type OrderedRule,
} from "../../reach/snapshot/ordered-policy.ts";
import { listOrNone, selectorSchema, text, unsetOr } from "../schemas.ts";
import { ciliumPeers, ciliumSubjects, peerFields } from "./cilium-peers.ts";
import { ANY_END, allOf, inBothDirections, type PolicyIdentity, strayField } from "./rule-parts.ts";

const portSchema = z.object({ port: unsetOr(z.coerce.string()), endPort: unsetOr(z.int()), protocol: unsetOr(text) });
const portRuleSchema = z.looseObject({
  ports: listOrNone(portSchema),
  rules: unsetOr(z.record(z.string(), z.unknown())),
});

/** `fromEndpoints` and `toEndpoints` are read alike, as `Endpoints`. */
const ruleSchema = peerFields
  .extend({
    Ports: listOrNone(portRuleSchema),
    Requires: listOrNone(z.unknown()),
    icmps: listOrNone(z.unknown()),
    authentication: unsetOr(z.object({ mode: text })),
  })
  .loose();
const rules = listOrNone(
  z.preprocess(
    (rule) =>
      Object.fromEntries(
        Object.entries(rule ?? {}).map(([key, value]) => [key.replace(/^(from|to)(?=[A-Z])/, ""), value]),
      ),
    ruleSchema,
  ),
);

const specSchema = z.object({
  endpointSelector: unsetOr(selectorSchema),
  enableDefaultDeny: unsetOr(z.object({ ingress: unsetOr(z.boolean()), egress: unsetOr(z.boolean()) })),
  ingress: rules,
  egress: rules,
  ingressDeny: rules,
  egressDeny: rules,
});
const policySchema = z.object({ spec: unsetOr(specSchema), specs: listOrNone(specSchema) });

/**
 * Reads a CiliumNetworkPolicy or a CiliumClusterwideNetworkPolicy. Its allowances add to those of NetworkPolicies, and
 * its denials come before all of them. So each spec becomes two policies of the NetworkPolicy tier.
 */
export function ciliumPolicies({ kind, name, namespace }: PolicyIdentity, object: unknown): OrderedPolicy[] {
  const { spec, specs } = policySchema.parse(object);
  const placed = [
    ...(spec ? [{ prefix: "", spec }] : []),
    ...specs.map((spec, index) => ({ prefix: `specs[${index}].`, spec })),
  ];
  return placed.flatMap(({ prefix, spec }) => {
    const common = {
      kind,
      name,
      tier: NETWORK_POLICY_TIER,
      subjects: ciliumSubjects(spec.endpointSelector, namespace),
    };
    const read = (field: `${"ingress" | "egress"}${"" | "Deny"}`, action: Action) =>
      spec[field].flatMap((rule, index) => rulesOf(rule, `${prefix}${field}[${index}]`, action, namespace));
    const requiring = (field: "ingress" | "egress") =>
      spec[field].flatMap(({ Requires }, index) =>
        Requires.length > 0 ? [requirement(`${prefix}${field}[${index}]`)] : [],
      );
    const isolated = (type: PolicyType, field: "ingress" | "egress") =>
      spec[field].length + spec[`${field}Deny`].length > 0 && spec.enableDefaultDeny?.[field] !== false ? [type] : [];
    return [
      {
        ...common,
        order: 0,
        isolates: [],
        rules: inBothDirections((field) => [...read(`${field}Deny`, "deny"), ...requiring(field)]),
      },
      {
        ...common,
        order: NETWORK_POLICY_ORDER,
        isolates: [...isolated("Ingress", "ingress"), ...isolated("Egress", "egress")],
        rules: inBothDirections((field) => read(field, "allow")),
      },
    ];
  });
}

/** `fromRequires` and `toRequires` narrow what every other rule allows. */
function requirement(place: string): OrderedRule {
  return { place, action: "deny", peers: [ANY_END], ...EVERY_PORT, doubt: "requires labels of every peer" };
}

function rulesOf(
  rule: z.infer<typeof ruleSchema>,
  place: string,
  action: Action,
  home: string | undefined,
): OrderedRule[] {
  const stray = strayField(rule, ruleSchema);
  const given = peerFields.keyof().options.flatMap((field) => (rule[field] ? [rule[field]] : []));
  const namesPeers = given.some(({ length }) => length > 0);
  const hasPorts = rule.Ports.length > 0;
  // A rule without peers and ports matches nothing, unlike a NetworkPolicy's. One for ICMP alone matches no port.
  if (!stray && !hasPorts && (!namesPeers || rule.icmps.length > 0)) return [];

  const peers = namesPeers && !stray ? ciliumPeers(rule, home) : [ANY_END];
  const doubt =
    stray ??
    (given.length > 0 && !namesPeers
      ? "has an empty list of peers, which Cilium's versions read differently"
      : undefined) ??
    (rule.authentication && rule.authentication.mode !== "disabled" ? "requires mutual authentication" : undefined);
  if (!hasPorts) return [{ place, action, peers, ...EVERY_PORT, doubt }];
  return rule.Ports.map((entry) => ({
    place,
    action,
    peers,
    ...(entry.ports.length > 0 ? allOf(entry.ports.map(portsOf)) : EVERY_PORT),
    doubt:
      doubt ?? strayField(entry, portRuleSchema) ?? (filtersRequests(entry.rules) ? "has layer 7 rules" : undefined),
  }));
}

const everyName = z.array(
  z
    .object({ matchPattern: z.literal("*") })
    .nullable()
    .catch(null),
);

/** The usual DNS rule only lets Cilium watch the answers, and refuses no query. */
function filtersRequests(rules: Record<string, unknown> = {}): boolean {
  return Object.entries(rules).some(([key, value]) => key !== "dns" || !everyName.safeParse(value).data?.some(Boolean));
}

function portsOf({ port = "0", endPort, protocol = "ANY" }: z.infer<typeof portSchema>): OpenPorts {
  const protocols = PROTOCOLS.filter((each) => [each, "ANY", ""].includes(protocol.toUpperCase()));
  if (!/^\d*$/.test(port))
    return { ports: [], namedPorts: protocols.map((protocol) => ({ name: port.toLowerCase(), protocol })) };
  const [first, last] = Number(port) === 0 ? [1, MAX_PORT] : [Number(port), Math.max(Number(port), endPort ?? 0)];
  return { ports: last > MAX_PORT ? [] : protocols.map((protocol) => ({ protocol, first, last })), namedPorts: [] };
}
