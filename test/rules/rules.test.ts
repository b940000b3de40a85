import { expect, test } from "vitest";
import type { NamespaceObject, NetworkPolicy, Peer, PolicyPort, PolicySpec } from "../../src/kube/objects.ts";
import { egressKeepsDns } from "../../src/rules/egress-keeps-dns.ts";
import { noForgeableSelector } from "../../src/rules/forgeable-selector.ts";
import { namespaceHasDefaultPolicies } from "../../src/rules/namespace-rules.ts";
import { noAllowFromInLongLived } from "../../src/rules/no-allow-from.ts";
import { expectationFindings, stackFindings } from "../../src/rules/stack-findings.ts";
import { defaultSpecs } from "../../src/stack/manifests/default-policies.ts";
import { longLived, namespaceObject, policyObject, shortLived, target } from "../e2e/harness/objects.ts";
import { load } from "../stack/config/project.ts";

const SHOP = namespaceObject("shop") as NamespaceObject;
const policy = (spec: PolicySpec, name = "p") => policyObject("shop", name, spec) as NetworkPolicy;
const from = (peer: Peer, ports?: PolicyPort[]): PolicySpec => ({ ingress: [{ from: [peer], ports }] });
const where = (key: string, operator: "In" | "NotIn" | "Exists", ...values: string[]): Peer => ({
  namespaceSelector: { matchExpressions: [{ key, operator, values }] },
});
const range = (port: number, endPort: number): PolicyPort => ({ port, endPort });
const NAME = "kubernetes.io/metadata.name";
const GATE = "shop.gate.nsjoin/db";
const ANYWHERE = { ipBlock: { cidr: "0.0.0.0/0" } };

test.each<[string, number, PolicySpec]>([
  ["no ingress", 0, {}],
  ["its own pods", 0, from({ podSelector: { matchLabels: { app: "a" } } })],
  ["itself by name", 0, from(where(NAME, "In", "shop"))],
  ["a system peer", 0, from(where(NAME, "In", "kube-system"))],
  ["its gate's label", 0, from(where(GATE, "In", "outbound", "both"))],
  ["an address block on a port", 0, from(ANYWHERE, [{ port: 443 }])],
  ["OpenShift's default peers", 0, defaultSpecs("openshift")["allow-from-global-namespace"] ?? { ingress: [{}] }],
  ["everyone", 1, { ingress: [{}] }],
  ["everyone by an empty list", 1, { ingress: [{ from: [] }] }],
  ["anyone on listed ports", 0, { ingress: [{ ports: [{ port: 80 }, { port: "metrics" }] }] }],
  ["anyone on the unprivileged ports", 0, { ingress: [{ ports: [range(1024, 65535)] }] }],
  ["anyone on 1 to 65535", 1, { ingress: [{ ports: [range(1, 65535)] }] }],
  ["anyone on all ports but one", 1, { ingress: [{ ports: [range(2, 65535)] }] }],
  ["an address block on two halves of every port", 1, from(ANYWHERE, [range(1, 30000), range(30001, 65535)])],
  [
    "anyone on every port, in two rules",
    2,
    { ingress: [{ ports: [range(1, 30000)] }, { ports: [range(30001, 65535)] }] },
  ],
  ["everyone, dormant", 1, { policyTypes: ["Egress"], ingress: [{}] }],
  ["every namespace", 1, from({ namespaceSelector: {}, podSelector: { matchLabels: { app: "a" } } })],
  ["a system peer and a stranger", 1, from(where(NAME, "In", "kube-system", "pr-1"))],
  ["all but one", 1, from(where(NAME, "NotIn", "pr-1"))],
  ["another's gate label", 1, from(where("vault.gate.nsjoin/db", "In", "both"))],
  ["any value of its gate's label", 1, from(where(GATE, "Exists"))],
  ["its gate's inbound joiners", 1, from(where(GATE, "In", "inbound"))],
  ["a gate and a stranger", 1, { ingress: [{ from: [where(GATE, "In", "both"), where("team", "In", "a")] }] }],
  ["an address block on every port", 1, from(ANYWHERE)],
  ["an address block on every TCP port", 1, from(ANYWHERE, [{ protocol: "TCP" }])],
])("admitting %s is %i faults in a long-lived namespace, and none in a short-lived one", (_, faults, spec) => {
  const check = (lifetime: "long-lived" | "short-lived") =>
    noAllowFromInLongLived.check(policy(spec, "gate-db"), { lifetime: () => lifetime, systemPeers: ["kube-system"] });
  expect([check("long-lived").length, check("short-lived").length]).toEqual([faults, 0]);
});

test("the refusal shows the gate and join that give the same access", () => {
  const spec = {
    podSelector: { matchLabels: { role: "db" } },
    ...from(where("name", "In", "pr-1"), [{ port: 53, protocol: "UDP" }]),
  };
  expect(noAllowFromInLongLived.check(policy(spec), { lifetime: () => "long-lived", systemPeers: [] })[0]).toContain(
    "  shop:\n    gates: { db-53-udp-a091b5cac7: { pods: { role: db }, ports: [53/UDP] } }\n  pr-1:\n    joins: [{ to: shop/db-53-udp-a091b5cac7, direction: outbound }]",
  );
});

test("a name label is forgeable in either direction, unless the true name is required too", () => {
  const pinned = { namespaceSelector: { matchLabels: { name: "a", [NAME]: "a" } } };
  const specs = [
    from(where("name", "In", "a")),
    { egress: [{ to: [where("name", "In", "a")] }] },
    from(pinned),
    from({ podSelector: { matchLabels: { name: "a" } } }),
  ];
  expect(specs.map((spec) => noForgeableSelector.check(policy(spec)).length)).toEqual([1, 1, 0, 0]);
});

test("a missing or altered default policy is found, and one that only spells out defaults is not", () => {
  const policies = [policy({ ingress: [] }, "default-deny"), policy({ ingress: [{}] }, "allow-from-same-namespace")];
  expect(namespaceHasDefaultPolicies.check(SHOP, policies).map(({ message }) => message.split(".")[0])).toEqual([
    '"shop" has an altered allow-from-same-namespace',
    '"shop" lacks the policy allow-from-global-namespace',
  ]);
});

const APP = { matchLabels: { app: "a" } };
const out = (egress: PolicySpec["egress"], podSelector = {}): PolicySpec => ({
  podSelector,
  policyTypes: ["Egress"],
  egress,
});
const toDns = (protocol: "TCP" | "UDP") => [
  { to: [where(NAME, "In", "kube-system")], ports: [{ port: 53, protocol }] },
];

test.each<[string, number, PolicySpec[]]>([
  ["only another namespace", 1, [out([{ to: [where(NAME, "In", "payments")] }])]],
  ["DNS over TCP alone", 1, [out(toDns("TCP"))]],
  ["DNS", 0, [out(toDns("UDP"))]],
  ["DNS by a wider policy", 0, [out(toDns("TCP"), APP), out(toDns("UDP"))]],
  ["DNS by a narrower policy", 1, [out(toDns("TCP")), out(toDns("UDP"), APP)]],
  ["nothing, for chosen pods", 0, [out([], APP)]],
])("egress to %s gives %i warnings", (_, warnings, specs) => {
  expect(
    egressKeepsDns.check(
      SHOP,
      specs.map((spec) => policy(spec)),
    ),
  ).toHaveLength(warnings);
});

const summary = (config: object, today = "2027-01-01") =>
  stackFindings(load(config).stack, Date.parse(today)).map(
    ({ severity, rule, namespace }) => `${severity} ${rule} ${namespace}`,
  );

test("a join that its target would not let through is warned of", () => {
  const namespaces = {
    t: longLived({ egress: "restricted", gates: { default: { deny: ["a"] } } }),
    a: shortLived({ joins: ["t"] }),
    b: shortLived({ joins: [{ to: "t", direction: "both" }] }),
    c: shortLived({ joins: ["t"] }),
  };
  expect(summary({ namespaces })).toEqual(["warning join-takes-effect a", "warning join-takes-effect b"]);
});

test("a Tower join into a long-lived namespace needs a waiver, which warns for two weeks and then lapses", () => {
  const config = {
    tower: { url: "https://tower.example.com", joinTemplate: "join" },
    namespaces: { t: longLived(), a: shortLived({ joins: [{ to: "t", direction: "both", strategy: "tower" }] }) },
  };
  const waived = (name: string) => ({
    ...config,
    waivers: [{ rule: "no-allow-*", namespace: "t", name, reason: "moving", expires: "2027-01-31" }],
  });
  const [error, warning] = ["error", "warning"].map((severity) => `${severity} no-allow-from-in-long-lived t`);
  expect(summary(config)).toEqual([error]);
  expect(summary(waived("allow-from-b"))).toEqual([error]);
  expect(summary(waived("allow-from-*"), "2027-01-17T23:59:00Z")).toEqual([warning]);
  expect(summary(waived("allow-from-*"), "2027-01-18")).toEqual([warning, "warning waiver-expiry t"]);
  expect(summary(waived("allow-from-*"), "2027-01-31T23:59:59Z")).toEqual([warning, "warning waiver-expiry t"]);
  expect(summary(waived("allow-from-*"), "2027-02-01")).toEqual([error, "error waiver-expiry t"]);
});

test("expectations see Tower's policies too", () => {
  const { stack } = load({
    tower: { url: "https://tower.example.com", joinTemplate: "join" },
    namespaces: { t: target(), a: shortLived({ joins: [{ to: "t", strategy: "tower" }] }) },
    expect: [{ from: "a", to: "t", reach: "never" }],
  });
  expect(expectationFindings(stack)).toMatchObject([{ severity: "error", at: ["expect", 0] }]);
});

const PEERS = [{ name: "scraper", namespace: "monitoring", pods: { app: "prometheus" }, optIn: true }];

test("the rules accept everything that a stack's own keys can declare", () => {
  const shop = longLived({
    inside: "closed",
    admit: [{ peer: "scraper", pods: { app: "api" }, ports: ["metrics"] }],
    gates: { db: { from: { client: "true" }, ports: ["postgres"] } },
    expose: {
      hook: { anyone: true, ports: [9443] },
      web: { cidrs: ["0.0.0.0/0"], except: ["10.0.0.0/8"], ports: [443] },
    },
    egress: { to: [{ cidrs: ["0.0.0.0/0"], ports: [443], pods: { app: "api" } }] },
  });
  expect(summary({ systemPeers: PEERS, dns: { cidrs: ["169.254.20.10/32"] }, namespaces: { shop } })).toEqual([]);
});

test("a policy gains nothing from being named like that of an opt-in peer", () => {
  const shop = longLived({
    policies: { "admit-scraper": { podSelector: {}, ingress: [{ from: [where(NAME, "In", "pr-1")] }] } },
  });
  expect(summary({ systemPeers: PEERS, namespaces: { shop } })).toEqual(["error no-allow-from-in-long-lived shop"]);
});

test("every port is refused when two exposures share it out", () => {
  const expose = { low: { anyone: true, ports: ["1-30000"] }, high: { anyone: true, ports: ["30001-65535"] } };
  expect(summary({ namespaces: { shop: longLived({ expose }) } })).toHaveLength(2);
});

test("a denied name that the stack does not know is warned of, with the name that was meant", () => {
  const namespaces = { t: longLived({ gates: { db: { deny: ["biling", "pr-*", "billing"] } } }), billing: longLived() };
  expect(stackFindings(load({ namespaces }).stack, 0)).toMatchObject([
    { rule: "deny-names-nobody", severity: "warning", message: expect.stringContaining('Did you mean "billing"?') },
  ]);
});

test("a finding about a Tower join names its own line, also after a join that has lapsed", () => {
  const tower = { url: "https://tower.example.com", joinTemplate: "Join" };
  const joins = [
    { to: "u", expires: "2020-01-31" },
    { to: "t", strategy: "tower", direction: "outbound" },
  ];
  const { stack } = load({ tower, namespaces: { t: target(), u: target(), pr: shortLived({ joins }) } });
  expect(stackFindings(stack, Date.now()).map(({ rule, at }) => `${rule} ${at?.join(".")}`)).toEqual([
    "lapsed-join namespaces.pr.joins.0",
    "no-allow-from-in-long-lived namespaces.pr.joins.1",
  ]);
});

test("a lapsed join and an expired namespace are warned of, each at its own key", () => {
  const joins = [{ to: "t", expires: "2020-01-31" }, "u"];
  const { stack } = load({ namespaces: { t: target(), u: target(), a: shortLived({ joins, expires: "2020-03-01" }) } });
  const at = (today: string) =>
    stackFindings(stack, Date.parse(today)).map(({ rule, at }) => `${rule} ${at?.join(".")}`);
  expect(at("2020-02-01")).toEqual(["lapsed-join namespaces.a.joins.0"]);
  expect(at("2020-03-02")).toEqual(["lapsed-join namespaces.a.joins.0", "expired namespaces.a.expires"]);
});

test.each([
  [false, "warning"],
  [true, "error"],
])("with enforceJoins: %s, a join that its project does not list has the severity %s", (enforceJoins, severity) => {
  const projects = { web: { role: "deploy", subjects: [{ kind: "Group", name: "web" }], joins: ["t"], enforceJoins } };
  const namespaces = { t: target(), u: target(), a: longLived({ project: "web", joins: ["t", "u"] }) };
  expect(summary({ projects, namespaces })).toEqual([`${severity} join-outside-project a`]);
});
