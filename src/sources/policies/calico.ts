import { z } from "zod";
import type { Labels, PolicyType } from "../../kube/objects.ts";
import { PROTOCOLS, portSet, protocolCalled, subtract, wholeProtocol } from "../../reach/connections/ports.ts";
import { EVERYONE, type OpenPorts } from "../../reach/evaluator/openings.ts";
import { NETWORK_POLICY_TIER, type OrderedPolicy, type OrderedRule } from "../../reach/snapshot/ordered-policy.ts";
import { quote } from "../../wording.ts";
import { cidrSchema, labels, listOrNone, textSchema, unsetOr } from "../schemas.ts";
import { calicoPeers, type Entity, entitySchema, type LabelledAddresses, selectedPods } from "./calico-peers.ts";
import { both, calicoSelector } from "./calico-selector.ts";
import {
  inBothDirections,
  type PolicyIdentity,
  podsOfHome,
  strayField,
  unreadable,
  unreadRule,
  writtenBlocks,
} from "./rule-parts.ts";

const protocolName = unsetOr(z.coerce.string());
const entity = z.preprocess((value) => value ?? {}, entitySchema);
const ruleSchema = z.looseObject({
  action: z.enum(["Allow", "Deny", "Pass", "Log"]),
  protocol: protocolName,
  notProtocol: protocolName,
  ipVersion: unsetOr(z.int()),
  source: entity,
  destination: entity,
  http: z.unknown().optional(),
  icmp: z.unknown().optional(),
  notICMP: z.unknown().optional(),
  metadata: z.unknown().optional(),
});

const specSchema = z.object({
  tier: unsetOr(textSchema),
  order: unsetOr(z.number()),
  selector: unsetOr(textSchema),
  namespaceSelector: unsetOr(textSchema),
  serviceAccountSelector: unsetOr(textSchema),
  types: listOrNone(z.enum(["Ingress", "Egress"])),
  ingress: listOrNone(z.unknown()),
  egress: listOrNone(z.unknown()),
  doNotTrack: unsetOr(z.boolean()),
  preDNAT: unsetOr(z.boolean()),
});
const policySchema = z.object({
  apiVersion: z.string().catch(""),
  metadata: z.object({ name: z.coerce.string() }).catch({ name: "" }),
  spec: specSchema.prefault({}),
});

export const tierSchema = z.object({
  spec: z.object({ order: unsetOr(z.number()), defaultAction: unsetOr(z.enum(["Deny", "Pass"])) }).prefault({}),
});

const labelled = z.object({ labels: unsetOr(labels) });

/** From version 3.28, Calico stores the labels of a set or a host as JSON in an annotation. */
function storedLabels(annotations: Record<string, unknown> = {}): Labels | undefined {
  try {
    return labelled.parse(JSON.parse(String(annotations["projectcalico.org/metadata"] ?? "{}"))).labels;
  } catch {
    return undefined;
  }
}

export const addressSetSchema = z
  .object({
    metadata: labelled.extend({ annotations: unsetOr(z.record(z.string(), z.unknown())) }),
    spec: z.object({ nets: writtenBlocks, expectedIPs: writtenBlocks }).default({ nets: [], expectedIPs: [] }),
  })
  .transform(({ metadata, spec }) => ({
    labels: { ...metadata.labels, ...storedLabels(metadata.annotations) },
    cidrs: [...spec.nets, ...spec.expectedIPs],
  }));

export const poolSchema = z.object({ spec: z.object({ cidr: cidrSchema }) });

/** What a policy can refer to in the rest of the source. */
export interface CalicoContext {
  readonly tiers: ReadonlyMap<string, z.infer<typeof tierSchema>["spec"]>;
  readonly sets: readonly LabelledAddresses[];
}

/** Calico's own API shows Kubernetes' policies again under these prefixes. */
const MIRRORED = /(^|\/)(knp|kanp|kbanp|kcnp)\./;

/** Reads a Calico NetworkPolicy or GlobalNetworkPolicy. Those that apply only to hosts give nothing. */
export function calicoPolicies(
  { kind, name, namespace }: PolicyIdentity,
  object: unknown,
  context: CalicoContext,
): OrderedPolicy[] {
  const { apiVersion, metadata, spec } = policySchema.parse(object);
  if (spec.doNotTrack || spec.preDNAT || MIRRORED.test(name)) return [];
  const tierName = spec.tier || "default";
  const declared = context.tiers.get(tierName);
  const isLost = tierName !== "default" && !declared;
  const doubt = isLost
    ? `is in the tier ${JSON.stringify(tierName)}, which the source lacks`
    : spec.serviceAccountSelector && "selects its pods by service account";
  const subjects = [
    namespace ? [podsOfHome(namespace)] : calicoSelector(spec.namespaceSelector ?? "", "namespace"),
    calicoSelector(spec.selector ?? "", "pod"),
    [{ ...EVERYONE, doubt: doubt || undefined }],
  ].reduce(both);
  const types = typesOf(spec, apiVersion.startsWith("crd."));
  const rulesOf = (field: "ingress" | "egress") =>
    types.includes(field === "ingress" ? "Ingress" : "Egress")
      ? spec[field].flatMap((rule, index) => ruleOf(rule, field, index, namespace, context))
      : [];
  // A tier without an order comes last. One that is not known may come first, where it could overrule every other.
  const order = isLost ? -Number.MAX_VALUE : (declared?.order ?? Number.MAX_VALUE);
  return [
    {
      kind: `Calico ${kind}`,
      name,
      tier: tierName === "default" ? NETWORK_POLICY_TIER : { name: tierName, order },
      order: spec.order ?? Number.MAX_VALUE,
      sortedWith: kind,
      newerSortKey: `${metadata.name}/`,
      subjects,
      isolates: declared?.defaultAction === "Pass" ? [] : types,
      rules: inBothDirections(rulesOf),
    },
  ];
}

/** Calico's own API fills in `types`. Nothing does for a policy that is written as the stored resource. */
function typesOf({ types, ingress, egress }: z.infer<typeof specSchema>, isStored: boolean): PolicyType[] {
  if (types.length > 0) return types;
  if (isStored) return ["Ingress", "Egress"];
  if (egress.length === 0) return ["Ingress"];
  return ingress.length === 0 ? ["Egress"] : ["Ingress", "Egress"];
}

type Rule = z.infer<typeof ruleSchema>;

function ruleOf(
  written: unknown,
  field: "ingress" | "egress",
  index: number,
  home: string | undefined,
  { sets }: CalicoContext,
): OrderedRule[] {
  const place = `${field}[${index}]`;
  const { data: rule, error } = ruleSchema.safeParse(written);
  if (error) return unreadRule(place, ["allow", "deny", "pass"], unreadable(error));
  if (rule.action === "Log") return [];
  const [own, far] = field === "ingress" ? [rule.destination, rule.source] : [rule.source, rule.destination];
  return [
    {
      place,
      action: ({ Allow: "allow", Deny: "deny", Pass: "pass" } as const)[rule.action],
      own: selectedPods(own, home),
      peers: calicoPeers(far, home, sets, rule.ipVersion),
      ...portsOf(rule),
      doubt: doubtAbout(rule, own),
    },
  ];
}

function doubtAbout(rule: Rule, own: Entity): string | undefined {
  const { source, destination, http } = rule;
  if (http) return "has layer 7 rules";
  if (source.ports.length + source.notPorts.length > 0) return "matches source ports";
  if (own.nets.length + own.notNets.length > 0) return "matches the addresses of its own pods";
  const { ports, notPorts } = destination;
  const unread = [rule.protocol ?? "TCP", ...ports, ...notPorts].find((port) => !isReadable(port));
  if (unread !== undefined) return `has ${quote(unread)} in place of a port or protocol`;
  if (notPorts.length > 0 && [...ports, ...notPorts].some((port) => !NUMBERED.test(port)))
    return "has both notPorts and named ports";
  return strayField(rule, ruleSchema) ?? strayField(source, entitySchema) ?? strayField(destination, entitySchema);
}

const NUMBERED = /^(\d+)(?::(\d+))?$/;
const isReadable = (port: string) => /^[\w.:-]+$/.test(port);

function portsOf({ protocol, notProtocol, destination: { ports, notPorts } }: Rule): OpenPorts {
  const isKnown = protocol && isReadable(protocol);
  const protocols = PROTOCOLS.filter(
    (each) => (!isKnown || protocolCalled(protocol) === each) && protocolCalled(notProtocol ?? "") !== each,
  );
  const numbered = (written: string[]) =>
    portSet(
      written.flatMap((port) => {
        const [, first, last = first] = NUMBERED.exec(port) ?? [];
        const range = { first: Math.max(1, Number(first)), last: Number(last) };
        return range.first <= range.last ? protocols.map((protocol) => ({ protocol, ...range })) : [];
      }),
    );
  const names = ports.filter((port) => !NUMBERED.test(port));
  return {
    ports: subtract(
      ports.length > 0 && ports.every(isReadable) ? numbered(ports) : protocols.map(wholeProtocol),
      numbered(notPorts),
    ),
    namedPorts: names.flatMap((name) => protocols.map((protocol) => ({ name, protocol }))),
  };
}
