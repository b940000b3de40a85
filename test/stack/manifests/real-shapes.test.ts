import { expect, test } from "vitest";
import type { NetworkPolicy } from "../../../src/kube/objects.ts";
import { sameBounds } from "../../../src/kube/resource-limits.ts";
import { stackModel } from "../../../src/stack/config/stack-model.ts";
import { resourceLimits, stackManifests } from "../../../src/stack/manifests/stack.ts";
import { advertisedConsent, consentFault } from "../../../src/stack/model/consent.ts";
import { load, problemsOf } from "../config/project.ts";

const systemPeers = [
  { namespace: "kube-system" },
  { name: "scraper", namespace: "monitoring", pods: { app: "prometheus" }, ports: [9090], optIn: true },
];
const configOf = (shop: object, keys: object = {}) => ({
  systemPeers,
  external: ["pay"],
  namespaces: { shop: { lifetime: "long-lived", ...shop } },
  ...keys,
});
const manifestsOf = (shop: object, keys?: object) => stackManifests(load(configOf(shop, keys)).stack);
const specsOf = (shop: object, keys?: object) =>
  Object.fromEntries(
    manifestsOf(shop, keys)
      .filter((object): object is NetworkPolicy => object.kind === "NetworkPolicy")
      .map(({ metadata, spec }) => [metadata.name.replace(/-[0-9a-f]{10}$/, "-HASH"), spec]),
  );
const HAS_MARK = { matchExpressions: [{ key: "nsjoin/target", operator: "Exists" }] };
const named = (name: string) => ({ matchLabels: { "kubernetes.io/metadata.name": name } });
const tcp = (port: number | string) => ({ protocol: "TCP", port });

test("an opt-in peer reaches only the namespaces that admit it, on the pods and ports that they choose", () => {
  expect(JSON.stringify(specsOf({}))).not.toContain("monitoring");
  const from = [{ namespaceSelector: named("monitoring"), podSelector: { matchLabels: { app: "prometheus" } } }];
  expect(specsOf({ admit: ["scraper", { peer: "scraper", pods: { app: "api" }, ports: ["metrics"] }] })).toMatchObject({
    "admit-scraper": { podSelector: {}, ingress: [{ from, ports: [tcp(9090)] }] },
    "admit-scraper-HASH": {
      podSelector: { matchLabels: { app: "api" } },
      ingress: [{ from, ports: [tcp("metrics")] }],
    },
  });
});

test("a gate takes a whole selector, and picks the joiner's pods in the same peer as its label", () => {
  const pods = { matchExpressions: [{ key: "role", operator: "In", values: ["db", "replica"] }] };
  const { podSelector, ingress } = specsOf({ gates: { db: { pods, from: { client: true } } } })["gate-db"] ?? {};
  expect(podSelector).toEqual(pods);
  expect(ingress?.[0]?.from).toEqual([
    { namespaceSelector: expect.anything(), podSelector: { matchLabels: { client: "true" } } },
  ]);
});

test("a join's ports are the joiner's own, unless the join is outbound", () => {
  const joining = (direction: string) =>
    specsOf({ lifetime: "short-lived", egress: "restricted", joins: [{ to: "pay/db", direction, ports: [8080] }] });
  expect(joining("both")["allow-from-pay.db"]?.ingress?.[0]?.ports).toEqual([tcp(8080)]);
  expect(joining("both")["allow-to-pay.db"]?.egress).toEqual([
    { to: [{ namespaceSelector: { ...named("pay"), ...HAS_MARK } }] },
  ]);
  expect(joining("outbound")["allow-to-pay.db"]?.egress?.[0]?.ports).toEqual([tcp(8080)]);
});

test("a join's targetPods narrows the way out, and not the way in", () => {
  const joins = [{ to: "pay", direction: "both", targetPods: { role: "db" } }];
  const specs = specsOf({ lifetime: "short-lived", egress: "restricted", joins });
  const pay = { namespaceSelector: { ...named("pay"), ...HAS_MARK } };
  expect(specs["allow-to-pay"]?.egress).toEqual([{ to: [{ ...pay, podSelector: { matchLabels: { role: "db" } } }] }]);
  expect(specs["allow-from-pay"]?.ingress).toEqual([{ from: [pay] }]);
});

test("an exposure admits anyone, or blocks with their exceptions", () => {
  const cidrs = ["10.0.0.0/8", "192.168.0.0/16"];
  const specs = specsOf({
    expose: { hook: { anyone: true, ports: [9443] }, web: { cidrs, except: ["10.1.0.0/16"], ports: [443] } },
  });
  expect(specs["expose-hook"]?.ingress).toEqual([{ ports: [tcp(9443)] }]);
  expect(specs["expose-web"]?.ingress?.[0]?.from).toEqual([
    { ipBlock: { cidr: "10.0.0.0/8", except: ["10.1.0.0/16"] } },
    { ipBlock: { cidr: "192.168.0.0/16" } },
  ]);
});

test("a namespace that is closed inside says so, and has no policy for its own pods", () => {
  expect(specsOf({ inside: "closed" })).not.toHaveProperty("allow-from-same-namespace");
  expect(manifestsOf({ inside: "closed" })[0]?.metadata.annotations).toMatchObject({ "nsjoin/inside": "closed" });
});

test("egress opens DNS servers on port 53 only, the API server on its port, and a destination for its pods", () => {
  const egress = { apiServer: true, to: [{ cidrs: ["0.0.0.0/0"], ports: [443], pods: { app: "api" } }] };
  const keys = { dns: { cidrs: ["169.254.20.10/32"] }, apiServer: { cidrs: ["192.0.2.1/32"], ports: [6443] } };
  const specs = specsOf({ egress }, keys);
  expect(specs["restrict-egress"]?.egress?.slice(2)).toEqual([
    { to: [{ ipBlock: { cidr: "169.254.20.10/32" } }], ports: [{ protocol: "UDP", port: 53 }, tcp(53)] },
    { to: [{ ipBlock: { cidr: "192.0.2.1/32" } }], ports: [tcp(6443)] },
  ]);
  expect(specs["egress-api-HASH"]).toEqual({
    podSelector: { matchLabels: { app: "api" } },
    policyTypes: ["Egress"],
    egress: [{ to: [{ ipBlock: { cidr: "0.0.0.0/0" } }], ports: [tcp(443)] }],
  });
  expect(specsOf({ egress: { apiServer: true } })["restrict-egress"]?.egress).toHaveLength(2);
});

test("limits have the API server's defaults, and compare equal however a quantity is spelt", () => {
  const limitsOf = (shop: object) => load(configOf(shop)).stack.namespaces.flatMap(resourceLimits);
  expect(limitsOf({ limits: { max: { cpu: 2 }, min: { memory: "1Mi" } } })[0]?.spec).toEqual({
    limits: [
      {
        type: "Container",
        max: { cpu: "2" },
        min: { memory: "1Mi" },
        default: { cpu: "2" },
        defaultRequest: { cpu: "2", memory: "1Mi" },
      },
    ],
  });
  const quota = (cpu: string, memory: string) => limitsOf({ quota: { cpu, memory } })[0] as never;
  expect(sameBounds(quota("0.5", "1.5Gi"), quota("500m", "1536Mi"))).toBe(true);
  expect(sameBounds(quota("0.5", "1G"), quota("500m", "1Gi"))).toBe(false);
});

test("a join ends with its expires, and records it on the joiner until then", () => {
  const { config } = load(configOf({ joins: [{ to: "pay", expires: "2027-03-31", reason: "Year end" }] }));
  const metadataOn = (day: string) => stackManifests(stackModel("a/b", config, Date.parse(day)))[0]?.metadata;
  expect(metadataOn("2027-03-31T23:00Z")).toMatchObject({
    labels: { "pay.gate.nsjoin/default": "outbound" },
    annotations: { "pay.join.nsjoin/default": '{"expires":"2027-03-31","reason":"Year end"}' },
  });
  expect(JSON.stringify(metadataOn("2027-04-01"))).not.toContain("pay.");
});

test("a gate's consent is advertised on its target, and leaves the gate's policy as it is", () => {
  const gates = { db: { allow: ["billing", "oncall-*"], deny: ["oncall-x*"] } };
  expect(specsOf({ gates })["gate-db"]).toEqual(specsOf({ gates: { db: {} } })["gate-db"]);
  const consent = advertisedConsent(manifestsOf({ gates })[0]?.metadata.annotations, "db");
  const mayJoin = (name: string) => !consentFault(name, "shop/db", consent);
  expect(["billing", "oncall-1", "oncall-x1", "blog"].filter(mayJoin)).toEqual(["billing", "oncall-1"]);
  expect(advertisedConsent({ "nsjoin/consent": "{" }, "db")).toEqual({ allow: [] });
});

test("a join that its gate does not allow is refused", () => {
  const namespaces = {
    pay: { lifetime: "long-lived", gates: { db: { allow: ["billing"] } } },
    blog: { lifetime: "long-lived", joins: ["pay/db"] },
  };
  expect(problemsOf({ namespaces })).toMatchObject([
    { path: "namespaces.blog.joins[0]", message: expect.stringContaining("allows only billing") },
  ]);
});

test.each([
  [{ admit: ["scrapper"] }, "admit[0]", 'Did you mean "scraper"?'],
  [{ admit: ["kube-system"] }, "admit[0]", "reaches every namespace already"],
  [{ admit: ["scraper"], policies: { "admit-scraper": { podSelector: {} } } }, "policies.admit-scraper", "of its own"],
  [{ gates: { g: { pods: { matchLabels: {} } } } }, "gates.g.pods", "This map is empty"],
  [{ gates: { g: { pods: { app: "a b" } } } }, "gates.g.pods.app", "not a valid label value"],
  [
    { gates: { g: { from: { matchExpressions: [{ key: "a", operator: "In" }] } } } },
    "gates.g.from.matchExpressions[0]",
    "need values",
  ],
  [{ expose: { web: { ports: [80] } } }, "expose.web.cidrs", "anyone: true"],
  [{ expose: { web: { ports: [80], cidrs: ["10.0.0.0/8"], except: ["11.0.0.0/16"] } } }, "expose.web.except", "inside"],
  [{ joins: [{ to: "pay/db", gate: "db" }] }, "joins[0].gate", "names the gate already"],
  [{ joins: [{ to: "pay", ports: [80] }] }, "joins[0].ports", "has no effect"],
  [{ joins: [{ to: "pay", targetPods: { a: "b" } }] }, "joins[0].targetPods", "while egress is open"],
  [
    {
      lifetime: "short-lived",
      egress: "restricted",
      joins: [{ to: "pay", direction: "inbound", targetPods: { a: "b" } }],
    },
    "joins[0].targetPods",
    "on an inbound join",
  ],
  [{ quota: { pod: 5 } }, "quota.pod", 'Did you mean "pods"?'],
  [{ quota: { memory: "1GB" } }, "quota.memory", "not a quantity"],
  [{ quota: { pods: 1.5 } }, "quota.pods", "whole number"],
  [{ limits: { defaultRequest: { cpu: 2 }, default: { cpu: "500m" } } }, "limits.defaultRequest.cpu", "is above"],
  [
    { labels: { "pod-security.kubernetes.io/enfroce": "baseline" } },
    'labels["pod-security.kubernetes.io/enfroce"]',
    '"enforce"?',
  ],
  [{ reopen: true }, "reopen", "without isolate: false"],
])("%j is refused at %s", (shop, path, message) => {
  expect(problemsOf(configOf(shop))).toMatchObject([
    { path: `namespaces.shop.${path}`, message: expect.stringContaining(message) },
  ]);
});
