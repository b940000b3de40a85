import { expect, test } from "vitest";
import type { EgressRule, NetworkPolicy, PolicySpec } from "../../../src/kube/objects.ts";
import type { ResourceLimit } from "../../../src/kube/resource-limits.ts";
import type { Snapshot } from "../../../src/reach/snapshot/snapshot.ts";
import { isManaged } from "../../../src/stack/model/labels.ts";
import { allowFrom, allowTo, namespace, peer, policy } from "../../reach/makers.ts";
import { clusterOf, withMetadata } from "../../rules/audit/old-style.ts";
import { housed, imported, labelled, numbered, pruned } from "./imported.ts";

const ADOPTED = { lifetime: "long-lived", adopt: true };
const oldPoliciesLeft = (applied: Snapshot) =>
  pruned(applied).policies.flatMap((policy) => (isManaged(policy) ? [] : policy.metadata.name));

test.each<[string, PolicySpec[]]>([
  ["an empty pod selector", [{ podSelector: { matchLabels: {} }, ingress: [{ from: [{ podSelector: {} }] }] }]],
  ["its own name beside a denial", [{ ingress: [] }, { ingress: [{ from: [peer("a")] }] }]],
  ["a label that only it has", [{ ingress: [{ from: [labelled({ team: "red" })] }] }]],
  [
    "two halves",
    (["Exists", "DoesNotExist"] as const).map((operator) => ({
      podSelector: { matchExpressions: [{ key: "app", operator }] },
      ingress: [{ from: [{ podSelector: {} }] }],
    })),
  ],
])("a namespace that admits its own pods by %s needs only the default policies", (_, specs) => {
  const policies = specs.map((spec, i) => policy(`a/p${i}`, spec));
  const { namespaces, applied } = imported(clusterOf(namespace("a", { team: "red" }), policies));
  expect(namespaces.a).toEqual({ ...ADOPTED, labels: { team: "red" } });
  expect(oldPoliciesLeft(applied)).toEqual([]);
});

test("a label becomes joins for today's bearers, and the report says so once", () => {
  const admitting = ["a", "b"].flatMap((name) => [
    ...housed(name),
    allowFrom(`${name}/in`, [labelled({ role: "edge" })]),
  ]);
  const { namespaces, notes, applied, config } = imported(clusterOf(housed("edge", { role: "edge" }), admitting));
  expect([namespaces.edge?.joins, config.systemPeers]).toEqual([[{ to: "a" }, { to: "b" }], undefined]);
  expect(notes("pinned")).toEqual([
    "/role Pinned to today's 1 bearer, in 2 policies. A later bearer no longer gets in.",
  ]);
  expect(oldPoliciesLeft(applied)).toEqual([]);
});

test("a label that many namespaces both bear and admit is not turned into hundreds of joins", () => {
  const today = numbered("n", 21).flatMap((name) => [
    ...housed(name, { env: "prod" }),
    allowFrom(`${name}/prod`, [labelled({ env: "prod" })]),
  ]);
  const { stack, notes } = imported(clusterOf(today));
  expect([stack.namespaces.flatMap(({ joins }) => joins), notes("raw").length, stack.waivers.length]).toEqual([
    [],
    21,
    1,
  ]);
});

test("what most namespaces admit, and the platform's own namespaces, become opt-in peers", () => {
  const apps = numbered("app", 6).flatMap((name) => [...housed(name), allowFrom(`${name}/in`, [peer("front")])]);
  const agent = allowFrom("app-0/agent", [peer("kube-system", { app: "agent" })], [{ port: "metrics" }], { app: "db" });
  const proxy = allowFrom("vault/proxy", [peer("front", { app: "proxy" })]);
  const { config, namespaces } = imported(clusterOf(housed("front"), housed("vault"), apps, agent, proxy));
  expect(config.systemPeers).toEqual([
    { namespace: "front", optIn: true },
    { name: "front-proxy", namespace: "front", pods: { app: "proxy" }, optIn: true },
    { namespace: "kube-system", pods: { app: "agent" }, optIn: true },
  ]);
  expect(namespaces["app-0"]?.admit).toEqual([
    { peer: "front" },
    { peer: "kube-system", pods: { app: "db" }, ports: ["metrics"] },
  ]);
  expect([namespaces.front?.joins, namespaces.vault?.admit]).toEqual([undefined, [{ peer: "front-proxy" }]]);
});

test("gates take expressions, named ports and the joiner's pods, and an inbound join takes ports", () => {
  const matchExpressions = [{ key: "app", operator: "In" as const, values: ["web", "docs"] }];
  const today = clusterOf(housed("a"), housed("b"), housed("pr-1"), [
    policy("a/front", {
      podSelector: { matchExpressions },
      ingress: [{ from: [peer("b")], ports: [{ port: "http" }] }],
    }),
    allowFrom("a/db", [peer("b", { app: "checkout" })], [{ port: 5432 }], { app: "db" }),
    allowFrom("pr-1/callbacks", [peer("a")], [{ port: 8080 }]),
  ]);
  const { namespaces, notes, applied } = imported(today);
  expect(namespaces.a?.gates).toEqual({
    "db-5432": { pods: { app: "db" }, ports: ["5432"], from: { app: "checkout" } },
    "web-docs-http": { pods: { matchExpressions }, ports: ["http"] },
  });
  expect(namespaces["pr-1"]?.joins).toEqual([{ to: "a", gate: "db-5432", direction: "inbound", ports: ["8080"] }]);
  expect([notes("raw"), oldPoliciesLeft(applied)]).toEqual([[], []]);
});

test("anyone, and address blocks, on listed ports become expose", () => {
  const office = { ipBlock: { cidr: "198.51.100.0/24", except: ["198.51.100.128/25"] } };
  const today = clusterOf(housed("a"), [
    allowFrom("a/hook", [], [{ port: 9443 }], { app: "hook" }),
    allowFrom("a/office", [office, { ipBlock: { cidr: "198.51.0.0/16" } }], [{ port: 443 }]),
  ]);
  const { namespaces, config } = imported(today);
  expect(Object.values(namespaces.a?.expose ?? {})).toEqual([
    { pods: { app: "hook" }, ports: ["9443"], anyone: true },
    { ports: ["443"], cidrs: ["198.51.100.0/24"], except: ["198.51.100.128/25"] },
    { ports: ["443"], cidrs: ["198.51.0.0/16"] },
  ]);
  expect([namespaces.a?.policies, config.waivers]).toEqual([undefined, undefined]);
});

test("in a namespace that is closed inside, only the inside part of a workload's policy is raw", () => {
  const web = { podSelector: { matchLabels: { app: "web" } } };
  const today = clusterOf(namespace("a"), housed("b"), [
    policy("a/deny", {}),
    allowFrom("a/api", [web, peer("b")], undefined, { app: "api" }),
  ]);
  const { namespaces, config, applied } = imported(today);
  expect(namespaces.a).toMatchObject({
    inside: "closed",
    gates: { api: { pods: { app: "api" } } },
    policies: { "api-inside": { ingress: [{ from: [web] }] } },
  });
  expect([config.waivers, oldPoliciesLeft(applied)]).toEqual([undefined, []]);
});

test("a default-deny that also denies egress keeps doing so under another name", () => {
  const { namespaces, notes } = imported(
    clusterOf(namespace("a"), policy("a/default-deny", { policyTypes: ["Ingress", "Egress"] })),
  );
  expect(namespaces.a?.policies).toEqual({ "default-deny-egress": { podSelector: {}, policyTypes: ["Egress"] } });
  expect(notes("overwritten")).toEqual([]);
});

test("a default policy that also admits a joiner is pointed out, since it is overwritten before the join is made", () => {
  const wider = allowFrom("a/allow-from-same-namespace", [{ podSelector: {} }, peer("b")]);
  expect(imported(clusterOf(namespace("a"), housed("b"), wider)).notes("overwritten")).toEqual([
    "a/allow-from-same-namespace Until the joins are in place: Traffic from b on all ports would stop.",
  ]);
});

const PORT_53 = [{ port: 53, protocol: "UDP" as const }, { port: 53 }];
const KUBE_DNS = { to: [peer("kube-system", { "k8s-app": "kube-dns" })], ports: PORT_53 };
const block = (cidr: string) => ({ ipBlock: { cidr } });

function egressOfA(...egress: EgressRule[]): NetworkPolicy {
  return policy("a/out", { policyTypes: ["Egress"], egress: [{ to: [{ podSelector: {} }] }, ...egress] });
}

test("egress to addresses, DNS servers, the API server and a target becomes keys", () => {
  const cluster = clusterOf(housed("a"), housed("b"), [
    allowFrom("b/in", [peer("a")]),
    egressOfA(
      KUBE_DNS,
      { to: [block("169.254.20.10/32")], ports: PORT_53 },
      { to: [block("10.0.0.1/32")], ports: [{ port: 6443 }] },
    ),
    allowTo("a/web", [{ ipBlock: { cidr: "0.0.0.0/0", except: ["10.0.0.0/8"] } }, peer("b")], [{ port: 443 }], {
      app: "web",
    }),
  ]);
  const { namespaces, config, applied } = imported({
    ...cluster,
    apiServer: { addresses: ["10.0.0.1"], ports: [6443] },
  });
  const web = { ports: ["443"], pods: { app: "web" } };
  expect(namespaces.a).toEqual({
    ...ADOPTED,
    egress: { apiServer: true, to: [{ cidrs: ["0.0.0.0/0"], except: ["10.0.0.0/8"], ...web }] },
    joins: [{ to: "b", ...web }],
  });
  expect([config.dns, config.apiServer]).toEqual([
    { cidrs: ["169.254.20.10/32"] },
    { cidrs: ["10.0.0.1/32"], ports: ["6443"] },
  ]);
  expect(oldPoliciesLeft(applied)).toEqual([]);
});

test("egress to particular pods of a target narrows the join to the gate that admits it", () => {
  const flows = [
    { from: "api", to: "db", port: 5432 },
    { from: "worker", to: "cache", port: 6379 },
  ];
  const policies = flows.flatMap(({ from, to, port }) => [
    allowTo(`a/${from}`, [peer("b", { app: to })], [{ port }], { app: from }),
    allowFrom(`b/${to}`, [peer("a", { app: from })], [{ port }], { app: to }),
  ]);
  const { namespaces, applied } = imported(clusterOf(housed("a"), housed("b"), egressOfA(KUBE_DNS), policies));
  expect(namespaces.a).toEqual({
    ...ADOPTED,
    egress: "restricted",
    joins: [
      { to: "b", gate: "cache-6379", pods: { app: "worker" }, ports: ["6379"], targetPods: { app: "cache" } },
      { to: "b", gate: "db-5432", pods: { app: "api" }, ports: ["5432"], targetPods: { app: "db" } },
    ],
  });
  expect(oldPoliciesLeft(applied)).toEqual([]);
});

test("a raw policy gets the shortest spelling, without what Kubernetes assumes", () => {
  const web = { podSelector: { matchLabels: { app: "web" } } };
  const ports = [
    { protocol: "TCP" as const, port: 80 },
    { protocol: "UDP" as const, port: 53 },
  ];
  const { namespaces } = imported(clusterOf(namespace("a"), allowFrom("a/web", [web], ports)));
  expect(namespaces.a?.policies).toEqual({
    web: { podSelector: {}, ingress: [{ from: [web], ports: [{ protocol: "UDP", port: 53 }, { port: 80 }] }] },
  });
});

test.each([
  ["DNS over TCP, though the source lacks kube-system", [egressOfA({ ...KUBE_DNS, ports: PORT_53.slice(0, 1) })]],
  ["a target that admits it", [egressOfA(KUBE_DNS), allowFrom("b/in", [peer("a")])]],
])("egress stays raw where the egress key would open %s", (_, policies) => {
  const { namespaces } = imported(clusterOf(housed("a"), housed("b"), policies));
  expect([namespaces.a?.egress, namespaces.a?.isolate]).toEqual([undefined, undefined]);
  expect(Object.keys(namespaces.a?.policies ?? {})).toEqual(["out"]);
});

test("OpenShift's usual policies, under any names, choose that platform and are pruned", () => {
  const groups = [
    { "policy-group.network.openshift.io/ingress": "" },
    { "network.openshift.io/policy-group": "monitoring" },
    { "policy-group.network.openshift.io/host-network": "" },
  ] as Record<string, string>[];
  const platform = groups.map((labels, i) => namespace(`openshift-${i}`, labels));
  const policies = groups.map((labels, i) => allowFrom(`a/platform-${i}`, [labelled(labels)]));
  const { config, namespaces, applied } = imported(clusterOf(platform, housed("a"), policies));
  expect([config.platform, namespaces, oldPoliciesLeft(applied)]).toEqual(["openshift", { a: ADOPTED }, []]);
});

test("quotas and a limit range become keys, and what the keys cannot say stays in the cluster", () => {
  const object = (kind: string, name: string, spec: object) =>
    ({ apiVersion: "v1", kind, metadata: { namespace: "a", name }, spec }) as ResourceLimit;
  const limits = [
    object("ResourceQuota", "compute", { hard: { cpu: "2", pods: "50" } }),
    object("ResourceQuota", "tighter", { hard: { cpu: "1500m" } }),
    object("ResourceQuota", "jobs", { hard: { pods: "1" }, scopes: ["Terminating"] }),
    withMetadata(object("ResourceQuota", "chart", { hard: { pods: "2" } }), {
      annotations: { "meta.helm.sh/release-name": "x" },
    }),
    object("LimitRange", "defaults", { limits: [{ type: "Container", default: { memory: "1Gi" } }] }),
  ];
  const { namespaces, notes } = imported({ ...clusterOf(housed("a")), limits });
  expect(namespaces.a).toEqual({
    ...ADOPTED,
    quota: { cpu: "1500m", pods: "50" },
    limits: { default: { memory: "1Gi" } },
  });
  expect(notes("left-in-place")).toEqual([
    "a/jobs This ResourceQuota has scopes, and quota counts every pod.",
    "a/chart This ResourceQuota belongs to Helm.",
  ]);
});
