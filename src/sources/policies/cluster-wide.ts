import { z } from "zod";
import type { Protocol } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { MAX_PORT, PROTOCOLS } from "../../reach/connections/ports.ts";
import { EVERY_PORT, type OpenPorts } from "../../reach/evaluator/openings.ts";
import {
  ADMIN_TIER,
  BASELINE_TIER,
  type OrderedPolicy,
  type OrderedRule,
  type RulePeer,
} from "../../reach/snapshot/ordered-policy.ts";
import { listOrNone, portNumber, protocol, selectorSchema, textSchema, unsetOr } from "../schemas.ts";
import {
  ANY_END,
  BY_DOMAIN,
  inBothDirections,
  mergedPorts,
  type PolicyIdentity,
  podsIn,
  strayField,
  withinBlocks,
  writtenBlocks,
} from "./rule-parts.ts";

/** The first drafts of the API put other fields here. Dropped as unknown, they would leave a selector of everything. */
const namespaces = z
  .looseObject({})
  .refine(
    (value) => !["namespaceSelector", "sameLabels", "notSameLabels"].some((key) => key in value),
    "This is an early draft of the API. Write a label selector",
  )
  .pipe(selectorSchema);
const pods = z.strictObject({ namespaceSelector: unsetOr(selectorSchema), podSelector: unsetOr(selectorSchema) });

const peerSchema = z.looseObject({
  namespaces: unsetOr(namespaces),
  pods: unsetOr(pods),
  nodes: unsetOr(selectorSchema),
  networks: unsetOr(writtenBlocks),
  domainNames: unsetOr(z.array(textSchema)),
});

const range = z.object({ start: portNumber, end: portNumber });
const portSchema = z.union([
  z.object({ portNumber: z.object({ protocol: unsetOr(protocol), port: portNumber }) }),
  z.object({ portRange: range.extend({ protocol: unsetOr(protocol) }) }),
  z.object({ namedPort: textSchema }),
]);
const destination = unsetOr(
  z.strictObject({ destinationPort: unsetOr(z.strictObject({ number: unsetOr(portNumber), range: unsetOr(range) })) }),
);
const protocolSchema = z.strictObject({
  tcp: destination,
  udp: destination,
  sctp: destination,
  destinationNamedPort: unsetOr(textSchema),
});

const ACTIONS = { Allow: "allow", Accept: "allow", Deny: "deny", Pass: "pass" } as const;
const ruleSchema = z.looseObject({
  name: unsetOr(textSchema),
  action: z.enum(["Allow", "Accept", "Deny", "Pass"]),
  from: listOrNone(peerSchema),
  to: listOrNone(peerSchema),
  ports: listOrNone(portSchema),
  protocols: listOrNone(protocolSchema),
});

const baselineSpec = z.object({
  subject: z.union([z.object({ namespaces }), z.object({ pods })], "Needs either namespaces or pods"),
  ingress: listOrNone(ruleSchema),
  egress: listOrNone(ruleSchema),
});
const priority = z.int().min(0);
const SCHEMAS = {
  // There is only one such policy, and it has no priority.
  BaselineAdminNetworkPolicy: baselineSpec.transform((spec) => ({
    ...spec,
    tier: "Baseline",
    priority: Number.MAX_VALUE,
  })),
  AdminNetworkPolicy: baselineSpec.extend({ priority }).transform((spec) => ({ ...spec, tier: "Admin" })),
  ClusterNetworkPolicy: baselineSpec.extend({ priority, tier: z.enum(["Admin", "Baseline"]) }),
};

export function isClusterWideKind(kind: string): kind is keyof typeof SCHEMAS {
  return Object.hasOwn(SCHEMAS, kind);
}

/** Reads the policies of policy.networking.k8s.io. They isolate nothing: what no rule matches goes on to the next tier. */
export function clusterWidePolicy(
  kind: keyof typeof SCHEMAS,
  { name }: PolicyIdentity,
  object: unknown,
): OrderedPolicy {
  const { spec } = z.object({ spec: SCHEMAS[kind] }).parse(object);
  const { subject } = spec;
  return {
    kind,
    name,
    tier: spec.tier === "Admin" ? ADMIN_TIER : BASELINE_TIER,
    order: spec.priority,
    subjects: [
      "pods" in subject ? podsIn(subject.pods.namespaceSelector, subject.pods.podSelector) : podsIn(subject.namespaces),
    ],
    isolates: [],
    rules: inBothDirections((field) => spec[field].map((rule, index) => ruleOf(rule, field, index))),
  };
}

function ruleOf(rule: z.infer<typeof ruleSchema>, field: "ingress" | "egress", index: number): OrderedRule {
  const place = `${field}[${index}]${rule.name ? ` ${JSON.stringify(rule.name)}` : ""}`;
  const action = ACTIONS[rule.action];
  const peers = (field === "ingress" ? rule.from : rule.to).map(peersOf);
  // The specification has a rule with an empty peer fail closed.
  if (peers.some(({ length }) => length === 0)) {
    return { place, action: "deny", peers: action === "allow" ? [] : [ANY_END], ...EVERY_PORT };
  }
  const ports = [...rule.ports.map(portsOf), ...rule.protocols.flatMap(protocolPorts)];
  const doubt = strayField(rule, ruleSchema);
  return { place, action, peers: peers.flat(), ...(ports.length > 0 ? mergedPorts(ports) : EVERY_PORT), doubt };
}

function peersOf(peer: z.infer<typeof peerSchema>): RulePeer[] {
  const { namespaces, pods, nodes, networks, domainNames } = peer;
  const doubt = strayField(peer, peerSchema);
  const found: (RulePeer | undefined)[] = [
    namespaces && { pods: podsIn(namespaces) },
    pods && { pods: podsIn(pods.namespaceSelector, pods.podSelector) },
    nodes && { outside: ["node"], nodeLabels: requirements(nodes) },
    // Unlike a NetworkPolicy's ipBlock, these are specified to match pods' addresses too.
    ...withinBlocks(ANY_END, networks ?? []),
    domainNames && BY_DOMAIN,
    doubt ? { ...ANY_END, doubt } : undefined,
  ];
  return found.filter((each) => each !== undefined);
}

function portsOf(port: z.infer<typeof portSchema>): OpenPorts {
  if ("namedPort" in port) return named(port.namedPort);
  if ("portNumber" in port) return numbered(port.portNumber.protocol, port.portNumber.port, port.portNumber.port);
  return numbered(port.portRange.protocol, port.portRange.start, port.portRange.end);
}

function protocolPorts({ tcp, udp, sctp, destinationNamedPort }: z.infer<typeof protocolSchema>): OpenPorts[] {
  const given = { TCP: tcp, UDP: udp, SCTP: sctp };
  const byNumber = PROTOCOLS.filter((protocol) => given[protocol]).map((protocol) => {
    const { number, range } = given[protocol]?.destinationPort ?? {};
    return numbered(protocol, number ?? range?.start ?? 1, number ?? range?.end ?? MAX_PORT);
  });
  return destinationNamedPort ? [...byNumber, named(destinationNamedPort)] : byNumber;
}

function numbered(protocol: Protocol | undefined, first: number, last: number): OpenPorts {
  return { ports: first <= last ? [{ protocol: protocol ?? "TCP", first, last }] : [], namedPorts: [] };
}

/** The pod that declares the name gives the protocol as well as the number. */
function named(name: string): OpenPorts {
  return { ports: [], namedPorts: PROTOCOLS.map((protocol) => ({ name, protocol })) };
}
