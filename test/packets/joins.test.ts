import { beforeAll, expect, test } from "vitest";
import { longLived, namespaceObject, policyObject, shortLived } from "../e2e/harness/objects.ts";
import type { TestStack } from "../e2e/harness/stack.ts";
import type { Port } from "./harness/agent.ts";
import { type Sweep, useNetwork } from "./harness/network.ts";
import { predictedSweep } from "./harness/prediction.ts";

const ALL: Port[] = ["TCP/53", "UDP/53", "TCP/80", "TCP/7999", "TCP/8000", "TCP/8010", "TCP/8011", "UDP/8000"];
const GATE_PORTS: Port[] = ["UDP/53", "TCP/8000", "TCP/8010"];

const NAMESPACES = {
  edge: longLived({ global: true, expose: { web: { ports: [80], cidrs: ["192.0.2.0/25"] } } }),
  payments: longLived({
    gates: {
      default: {},
      db: { pods: { role: "db" }, ports: ["8000-8010", "53/UDP"], deny: ["evicted"] },
    },
  }),
  vault: longLived({
    egress: { cidrs: ["192.0.2.0/25"] },
    gates: { default: { pods: { role: "hook" }, ports: [80], reachJoiners: true } },
    joins: [{ to: "payments", gate: "db", pods: { role: "hook" } }],
  }),
  outbound: shortLived({ joins: ["payments"] }),
  inbound: shortLived({
    joins: [
      { to: "payments", direction: "inbound", pods: { role: "web" } },
      { to: "vault", direction: "inbound" },
    ],
  }),
  both: shortLived({ joins: [{ to: "payments", direction: "both" }] }),
  reader: shortLived({ joins: [{ to: "payments", gate: "db" }] }),
  evicted: shortLived(),
};

const network = useNetwork(ALL);
const { world } = network;
const open = (from: string, to: string) => network.openPorts(from, to);
let stack: TestStack;
let unenforced: Sweep;

beforeAll(async () => {
  stack = (await world.stack("dev")).write({ namespaces: NAMESPACES });
  await stack.up();
  await world.kubectl("label", "namespace", "evicted", "payments.gate.nsjoin/db=outbound");
  await network.addPods({
    "kube-system/dns": { "k8s-app": "kube-dns" },
    "edge/proxy": {},
    "payments/api": { role: "api" },
    "payments/db": { role: "db" },
    "vault/hook": { role: "hook" },
    "vault/store": {},
    "outbound/app": {},
    "inbound/web": { role: "web" },
    "inbound/worker": {},
    "both/app": {},
    "reader/app": {},
    "evicted/app": {},
  });
  await network.addOutsider("partner", "192.0.2.10");
  await network.addOutsider("stranger", "192.0.2.200");
  unenforced = await network.sweep([...network.pods, "partner", "stranger"]);
  await network.enforce();
});

test("without an enforcer every probe gets through, so a refusal is a policy's doing", () => {
  expect(Object.values(unenforced)).toEqual(Array(14 * 13 * ALL.length).fill(true));
});

test("every probe between every pair of pods matches reach", async () => {
  const sweep = await network.sweep();
  expect(Object.keys(sweep)).toHaveLength(12 * 11 * ALL.length);
  expect(sweep).toEqual(await predictedSweep(network, "--cluster"));
});

test("each direction opens its own way and no other", async () => {
  const ways = async (joiner: string) => [await open(joiner, "payments/api"), await open("payments/api", joiner)];
  expect(await ways("outbound/app")).toEqual([ALL, []]);
  expect(await ways("inbound/web")).toEqual([[], ALL]);
  expect(await ways("inbound/worker")).toEqual([[], []]);
  expect(await ways("both/app")).toEqual([ALL, ALL]);
});

test("joiners of one target do not reach each other", async () => {
  expect(await open("outbound/app", "both/app")).toEqual([]);
});

test("a gate admits exactly its pods and ports, to both ends of a range", async () => {
  expect(await open("reader/app", "payments/db")).toEqual(GATE_PORTS);
  expect(await open("reader/app", "payments/api")).toEqual([]);
});

test("a gate refuses a namespace that it denies, although that carries its label", async () => {
  expect(await open("evicted/app", "payments/db")).toEqual([]);
});

test("a global namespace reaches every pod, and is not opened in return", async () => {
  expect(Object.values(await network.sweep(["edge/proxy"], network.pods))).toEqual(Array(11 * ALL.length).fill(true));
  expect(await open("outbound/app", "edge/proxy")).toEqual([]);
});

test("restricted egress leaves a pod its namespace, DNS, its joins and the listed addresses", async () => {
  expect(await open("vault/store", "vault/hook")).toEqual(ALL);
  expect(await open("vault/store", "kube-system/dns")).toEqual(["TCP/53", "UDP/53"]);
  expect(await open("vault/hook", "payments/db")).toEqual(GATE_PORTS);
  expect(await open("vault/store", "payments/db")).toEqual([]);
  expect(await open("vault/store", "partner")).toEqual(ALL);
  expect(await open("vault/store", "stranger")).toEqual([]);
});

test("reachJoiners lets only the gate's pods out to inbound joiners", async () => {
  expect(await open("vault/hook", "inbound/worker")).toEqual(ALL);
  expect(await open("vault/store", "inbound/worker")).toEqual([]);
});

test("expose admits its addresses on its ports", async () => {
  expect(await open("partner", "edge/proxy")).toEqual(["TCP/80"]);
  expect(await open("stranger", "edge/proxy")).toEqual([]);
});

test("a watch reports the probe that goes against what it expects, and no other", async () => {
  const expected = { "outbound/app > payments/api TCP/80": true, "payments/api > outbound/app TCP/80": true };
  const { sweeps, surprises } = await network.watch(expected).stop();
  expect(surprises).toEqual({ "payments/api > outbound/app TCP/80": sweeps });
});

test("ending a join refuses new connections, as predicted, and disturbs no other while it is applied", async () => {
  const before = await network.sweep();
  stack.write({ namespaces: { ...NAMESPACES, both: shortLived() } });
  const predicted = await predictedSweep(network, "--cluster", "--stack", "dev");
  const unchanged = Object.entries(before).filter(([name, isOpen]) => predicted[name] === isOpen);
  expect(unchanged).toHaveLength(Object.keys(before).length - 4 * ALL.length);

  const watch = network.watch(Object.fromEntries(unchanged));
  await stack.up();
  await network.settle();
  expect((await watch.stop()).surprises).toEqual({});

  expect(await open("both/app", "payments/api")).toEqual([]);
  expect(await open("payments/api", "both/app")).toEqual([]);
  expect(await network.sweep()).toEqual(predicted);
});

test("a namespace that takes a dead joiner's name gets nothing, where the old way lets it in", async () => {
  const from = [{ namespaceSelector: { matchLabels: { name: "outbound" } } }];
  await world.kubectl("label", "namespace", "outbound", "name=outbound");
  await world.create(
    namespaceObject("legacy"),
    policyObject("legacy", "default-deny", { podSelector: {} }),
    policyObject("legacy", "allow-from-outbound", { podSelector: {}, ingress: [{ from }] }),
  );
  await network.addPods({ "legacy/api": {} });
  await network.settle();
  expect(await open("outbound/app", "payments/api")).toEqual(ALL);
  expect(await open("outbound/app", "legacy/api")).toEqual(ALL);
  expect(await open("reader/app", "legacy/api")).toEqual([]);

  await network.deleteNamespace("outbound");
  await world.create(namespaceObject("outbound", { labels: { name: "outbound" } }));
  await network.addPods({ "outbound/newcomer": {} });
  await network.settle();

  expect(await open("outbound/newcomer", "payments/api")).toEqual([]);
  expect(await open("outbound/newcomer", "legacy/api")).toEqual(ALL);
  expect(await network.sweep()).toEqual(await predictedSweep(network, "--cluster"));
});
