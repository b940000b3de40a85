import * as fc from "fast-check";
import type { IngressRule, LabelSelector, Peer, PolicySpec, Requirement } from "../../../src/kube/objects.ts";
import { defaultSpecs } from "../../../src/stack/manifests/default-policies.ts";

/** Policies for the namespace `payments`, on a cluster whose system peers are kube-system and `scraper`. */

const NAME = "kubernetes.io/metadata.name";
const GATE = "payments.gate.nsjoin/default";
const labelled = (matchLabels: Record<string, string>): Peer => ({ namespaceSelector: { matchLabels } });
const where = (...matchExpressions: Requirement[]): Peer => ({ namespaceSelector: { matchExpressions } });
const among = (key: string, ...values: string[]): Requirement => ({ key, operator: "In", values });
const BLOCK = { ipBlock: { cidr: "10.0.0.0/8" } };
const GLOBAL = labelled({ "system-network-namespace": "true" });
const rules = (...ingress: IngressRule[]): PolicySpec => ({ podSelector: {}, policyTypes: ["Ingress"], ingress });
const ranged = (port: number, endPort: number): IngressRule => ({ from: [BLOCK], ports: [{ port, endPort }] });
export const from = (...peers: Peer[]) => rules({ from: peers });
export const named = (name: string) => labelled({ [NAME]: name });
const OPENSHIFT = defaultSpecs("openshift")["allow-from-global-namespace"]?.ingress?.[0]?.from ?? [];

/** What each is, its spec, and whether a long-lived namespace may hold it. */
export const INGRESS_CASES: [string, PolicySpec, boolean][] = [
  ["no rules", { podSelector: {} }, true],
  ["its own pods", from({ podSelector: {} }), true],
  ["the global default", from(GLOBAL), true],
  ["the global default as an expression", from(where(among("system-network-namespace", "true"))), true],
  ["OpenShift's default in another order", from(...OPENSHIFT.toReversed()), true],
  ["part of OpenShift's default", from(...OPENSHIFT.slice(0, 2)), false],
  ["the global default and a stranger", from(GLOBAL, named("pr-1")), false],
  ["the global peer on some pods", { ...from(GLOBAL), podSelector: { matchLabels: { app: "a" } } }, false],
  ["the global peer on one port", rules({ from: [GLOBAL], ports: [{ port: 80 }] }), false],
  ["everyone", rules({}), false],
  ["an empty list of peers", from(), false],
  ["every namespace", from({ namespaceSelector: {} }), false],
  ["a stranger", from(named("pr-1")), false],
  ["Tower's policy", from(labelled({ name: "pr-1" })), false],
  ["a dormant rule", { ...from(named("pr-1")), policyTypes: ["Egress"] }, false],
  ["itself by name", from(named("payments")), true],
  ["system peers", from(where(among(NAME, "kube-system", "scraper"))), true],
  ["a system peer and a stranger", from(where(among(NAME, "scraper", "pr-1"))), false],
  [
    "a stranger that is excluded again",
    from(where(among(NAME, "scraper", "pr-1"), { ...among(NAME, "pr-1"), operator: "NotIn" })),
    true,
  ],
  ["all but one", from(where({ ...among(NAME, "pr-1"), operator: "NotIn" })), false],
  ["a gate", from(where(among(GATE, "outbound", "both"))), true],
  ["a gate by matchLabels", from(labelled({ [GATE]: "both" })), true],
  ["a gate that admits inbound joiners", from(where(among(GATE, "inbound"))), false],
  ["a gate's label with any value", from(where({ key: GATE, operator: "Exists" })), false],
  ["another target's gate", from(labelled({ "xpayments.gate.nsjoin/default": "both" })), false],
  ["a gate and a second, open rule", rules({ from: [labelled({ [GATE]: "both" })] }, {}), false],
  ["an address block on a port", rules({ from: [BLOCK], ports: [{ port: 443 }] }), true],
  ["anyone on a port", rules({ ports: [{ port: 443 }] }), true],
  ["anyone on ports 1 to 65535", rules({ ports: [{ port: 1, endPort: 65535 }] }), false],
  ["an address block on the unprivileged ports, twice", rules(ranged(1024, 65535), ranged(1024, 65535)), true],
  ["an address block on every port, in two halves", rules(ranged(1, 30000), ranged(30001, 65535)), false],
  ["an address block on every port", from(BLOCK), false],
  ["an address block on a whole protocol", rules({ from: [BLOCK], ports: [{ port: 1 }, { protocol: "UDP" }] }), false],
];

const VALUES: Record<string, string[]> = {
  [NAME]: ["payments", "kube-system", "scraper", "pr-1"],
  [GATE]: ["outbound", "both", "inbound"],
  "search.gate.nsjoin/default": ["both"],
  "system-network-namespace": ["true", "false"],
};
const key = fc.constantFrom(NAME, NAME, GATE, ...Object.keys(VALUES));
const valueOfKey = (name: string) => fc.constantFrom(...(VALUES[name] ?? []));
const requirement = key.chain(
  (key): fc.Arbitrary<Requirement> =>
    fc.oneof(
      {
        weight: 4,
        arbitrary: fc.record({
          key: fc.constant(key),
          operator: fc.constantFrom("In" as const, "In" as const, "NotIn" as const),
          values: fc.array(valueOfKey(key), { minLength: 1, maxLength: 2 }),
        }),
      },
      fc.record({ key: fc.constant(key), operator: fc.constantFrom("Exists" as const, "DoesNotExist" as const) }),
    ),
);
const selector: fc.Arbitrary<LabelSelector> = fc.record(
  {
    matchLabels: key.chain((key) => valueOfKey(key).map((value) => ({ [key]: value }))),
    matchExpressions: fc.array(requirement, { maxLength: 3 }),
  },
  { requiredKeys: [] },
);
const pods = fc.constantFrom<LabelSelector>({}, { matchLabels: { app: "a" } });
const peer: fc.Arbitrary<Peer> = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.record({ namespaceSelector: selector, podSelector: pods }, { requiredKeys: ["namespaceSelector"] }),
  },
  fc.constantFrom<Peer>(BLOCK, GLOBAL, { podSelector: {} }),
);
const rule: fc.Arbitrary<IngressRule> = fc.record(
  {
    from: fc.oneof(
      { weight: 8, arbitrary: fc.array(peer, { minLength: 1, maxLength: 2 }) },
      fc.shuffledSubarray(OPENSHIFT),
    ),
    ports: fc.subarray([{ port: 80 }, { port: "http" }, { protocol: "UDP" as const }, { port: 2, endPort: 65535 }]),
  },
  { requiredKeys: ["from"] },
);

export const randomSpec: fc.Arbitrary<PolicySpec> = fc.record(
  {
    podSelector: pods,
    policyTypes: fc.subarray(["Ingress" as const, "Egress" as const]),
    ingress: fc.array(rule, { minLength: 1, maxLength: 2 }),
  },
  { requiredKeys: ["ingress"] },
);
