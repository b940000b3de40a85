import { z } from "zod";
import { blockHolds } from "../../reach/connections/address-blocks.ts";
import { MAX_PORT, PROTOCOLS, wholeProtocol } from "../../reach/connections/ports.ts";
import { EVERY_PORT, type OpenPorts } from "../../reach/evaluator/openings.ts";
import type { Action, OrderedRule } from "../../reach/snapshot/ordered-policy.ts";
import { quote } from "../../wording.ts";
import { listOrNone, textSchema, unsetOr } from "../schemas.ts";
import { ciliumPeers, peerFields } from "./cilium-peers.ts";
import { ANY_END, mergedPorts, readBlocks, strayField, unreadable, unreadRule } from "./rule-parts.ts";

/** One rule of a Cilium policy: what it matches, and whether Cilium accepts it. */

const portSchema = z.object({
  port: unsetOr(z.coerce.string()),
  endPort: unsetOr(z.int()),
  protocol: unsetOr(textSchema),
});
const portRuleSchema = z.looseObject({
  ports: listOrNone(portSchema),
  rules: unsetOr(z.record(z.string(), z.unknown())),
});
const ruleSchema = peerFields
  .extend({
    Ports: listOrNone(portRuleSchema),
    Requires: listOrNone(z.unknown()),
    icmps: listOrNone(z.unknown()),
    authentication: unsetOr(z.object({ mode: textSchema })),
  })
  .loose();

type Rule = z.infer<typeof ruleSchema>;
type PortRule = z.infer<typeof portRuleSchema>;

export type RuleField = `${"ingress" | "egress"}${"" | "Deny"}`;

interface CiliumRule {
  readonly rules: OrderedRule[];
  /** Denials that come with the rule. `fromRequires` and `toRequires` narrow what every other rule allows. */
  readonly requirements: OrderedRule[];
  /** Why Cilium rejects the rule, and with it the whole policy. */
  readonly rejection?: string;
}

/** `home` is the policy's namespace, if it has one. */
export function ciliumRule(written: unknown, field: RuleField, place: string, home: string | undefined): CiliumRule {
  const action = field.endsWith("Deny") ? "deny" : "allow";
  // `fromEndpoints` and `toEndpoints` are read alike, as `Endpoints`.
  const entries = Object.entries(written ?? {}).map(([key, value]) => [key.replace(/^(from|to)(?=[A-Z])/, ""), value]);
  const { data: rule, error } = ruleSchema.safeParse(
    typeof written === "string" ? written : Object.fromEntries(entries),
  );
  if (error) return { rules: unreadRule(place, [action], unreadable(error)), requirements: [] };
  const rejection = rejectionOf(rule, field);
  return {
    rules: rulesOf(rule, place, action, home),
    requirements: rule.Requires.length > 0 ? unreadRule(place, ["deny"], "requires labels of every peer") : [],
    rejection: rejection && `${place} ${rejection}`,
  };
}

function peerKinds(rule: Rule): string[] {
  return peerFields.keyof().options.filter((field) => rule[field]?.length);
}

function rulesOf(rule: Rule, place: string, action: Action, home: string | undefined): OrderedRule[] {
  const stray = strayField(rule, ruleSchema);
  const namesPeers = peerKinds(rule).length > 0;
  const hasPorts = rule.Ports.length > 0;
  // A rule without peers and ports matches nothing, unlike a NetworkPolicy's. One for ICMP alone matches no port.
  if (!stray && !hasPorts && (!namesPeers || rule.icmps.length > 0)) return [];
  // One of these lists, written and empty, takes in nobody.
  if ([rule.Endpoints, rule.Entities, rule.CIDR, rule.CIDRSet, rule.Nodes].some((list) => list?.length === 0))
    return [];

  const peers = namesPeers && !stray ? ciliumPeers(rule, home) : [ANY_END];
  const needsProof = rule.authentication && rule.authentication.mode !== "disabled";
  const doubt = stray ?? (needsProof ? "requires mutual authentication" : undefined);
  if (!hasPorts) return [{ place, action, peers, ...EVERY_PORT, doubt }];
  return rule.Ports.flatMap((entry) => {
    const layer7 = filtersRequests(entry.rules) ? "has layer 7 rules" : undefined;
    const ofEntry = doubt ?? strayField(entry, portRuleSchema) ?? layer7;
    // An entry without ports matches nothing.
    const byDoubt = Map.groupBy(entry.ports.map(portsOf), (ports) => ofEntry ?? ports.doubt);
    return [...byDoubt].map(([doubt, ports]) => ({ place, action, peers, ...mergedPorts(ports), doubt }));
  });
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

const PORT_NAME = /^(?=.*[a-z])[a-z0-9-]+$/i;

function portsOf({
  port = "0",
  endPort,
  protocol = "ANY",
}: z.infer<typeof portSchema>): OpenPorts & { doubt?: string } {
  if (!/^\w*$/.test(protocol)) {
    return { ...portsOf({ port, endPort }), doubt: `has ${quote(protocol)} in place of a protocol` };
  }
  const protocols = PROTOCOLS.filter((each) => [each, "ANY", ""].includes(protocol.toUpperCase()));
  if (PORT_NAME.test(port)) {
    return { ports: [], namedPorts: protocols.map((protocol) => ({ name: port.toLowerCase(), protocol })) };
  }
  if (!/^\d*$/.test(port)) {
    return { ports: protocols.map(wholeProtocol), namedPorts: [], doubt: `has ${quote(port)} in place of a port` };
  }
  const [first, last] = Number(port) === 0 ? [1, MAX_PORT] : [Number(port), Math.max(Number(port), endPort ?? 0)];
  return { ports: last > MAX_PORT ? [] : protocols.map((protocol) => ({ protocol, first, last })), namedPorts: [] };
}

const MOST_PORTS = 40;

/** The API server stores all of these, and only Cilium's agent checks them. */
function rejectionOf(rule: Rule, field: RuleField): string | undefined {
  const isIngress = field.startsWith("ingress");
  const kinds = peerKinds(rule).map((kind) => `${isIngress ? "from" : "to"}${kind}`);
  if (kinds.length > 1) return `has both ${kinds[0]} and ${kinds[1]}, and each kind of peer needs a rule of its own`;
  if (rule.icmps.length > 0 && rule.Ports.length > 0) return "has both icmps and toPorts, which need a rule each";
  for (const { cidr = "", except = [] } of rule.CIDRSet ?? []) {
    const [block] = readBlocks([cidr]).cidrs;
    if (block && block !== cidr) return `has the cidr ${cidr}, which lacks its length`;
    const outside = block && readBlocks(except).cidrs.find((hole) => !blockHolds(block, hole));
    if (outside) return `excepts ${outside}, which is outside its cidr ${cidr}`;
  }
  return rule.Ports.map((entry) => portRejection(entry, isIngress)).find(Boolean);
}

function portRejection({ ports, rules = {} }: PortRule, isIngress: boolean): string | undefined {
  const [hasDns, hasHttp] = [rules.dns, rules.http].map((list) => Array.isArray(list) && list.length > 0);
  if (ports.length > MOST_PORTS) return `has more than ${MOST_PORTS} ports in one entry`;
  if (hasDns && isIngress) return "has DNS rules, which are for egress only";
  if (hasDns && hasHttp) return "has both DNS and HTTP rules in one entry";
  if (hasDns && ports.length === 0) return "has DNS rules without a port";
  for (const { port = "", endPort, protocol = "ANY" } of ports) {
    if (endPort && PORT_NAME.test(port)) return "has an endPort beside a port's name";
    if (endPort && endPort < Number(port)) return "has an endPort below its port";
    if (endPort && hasDns && endPort > Number(port)) return "has DNS rules for a range of ports";
    if ((hasDns || hasHttp) && port === "0") return "has layer 7 rules for port 0";
    if (hasHttp && /^(UDP|SCTP|ANY|)$/i.test(protocol)) return "has HTTP rules for a port whose protocol is not TCP";
  }
  return undefined;
}
