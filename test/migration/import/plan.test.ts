import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { NetworkPolicy } from "../../../src/kube/objects.ts";
import { EMPTY_PROJECT, withFiles } from "../../../src/migration/import/destination.ts";
import { planImport } from "../../../src/migration/import/plan.ts";
import { stackFiles } from "../../../src/migration/import/stack-files.ts";
import { planPrune } from "../../../src/migration/prune/plan.ts";
import type { Snapshot } from "../../../src/reach/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/stack-snapshot.ts";
import { stackFindings } from "../../../src/rules/stack-findings.ts";
import { loadStack } from "../../../src/stack/config/load.ts";
import { isError } from "../../../src/stack/model/finding.ts";
import { allowFrom, allowTo, namespace, peer, policy } from "../../reach/makers.ts";
import { sideAllows } from "../../reach/one-packet.ts";
import { podIn, randomCluster, seeded } from "../../reach/random-cluster.ts";
import {
  byNameLabel,
  clusterOf,
  oldNamespace,
  towerJoin,
  towerPolicy,
  withMetadata,
} from "../../rules/audit/old-style.ts";

const NOW = Date.parse("2027-01-01T00:00:00Z");

/** Imports a cluster, reads the files back, and insists that they pass the rules. */
function imported(today: Snapshot, isLongLived?: (name: string) => boolean) {
  const plan = planImport(today, { now: NOW, isLongLived });
  const texts = stackFiles(plan, { path: "Pulumi.x.yaml", includeFolder: "x", context: "c", contextIsGuess: false });
  const { stack, config } = loadStack(withFiles(EMPTY_PROJECT, texts), "x");
  expect(stackFindings(stack, NOW).filter(isError)).toEqual([]);
  const notes = (wanted: string) =>
    plan.notes
      .filter(({ kind }) => kind === wanted)
      .map(({ namespace, name, message }) => `${namespace}/${name} ${message}`);
  return { texts, stack, config, namespaces: config.namespaces ?? {}, notes, differences: plan.differences(stack) };
}

const old = (...names: string[]) => names.flatMap((name) => oldNamespace(name));

test("Tower joins become gates and joins, and every guess is marked", () => {
  const today = clusterOf(
    oldNamespace("edge", { "system-network-namespace": "true" }),
    old("payments", "search", "pr-1"),
    [...towerJoin("payments", "pr-1"), ...towerJoin("payments", "search"), towerPolicy("payments", "gone")],
    allowFrom("search/db", [byNameLabel("pr-1")], [{ port: 5432 }], { role: "db" }),
  );
  const { texts, differences, notes } = imported(today);
  expect(texts.get("Pulumi.x.yaml")).toBe(`config:
  kubernetes:context: c
  nsjoin:platform: kubernetes
  nsjoin:defaults: { direction: outbound, strategy: native, egress: open }
  nsjoin:namespaces:
    edge:
      lifetime: long-lived # GUESS: long-lived, since it is global.
      adopt: true
      global: true
      labels: { name: edge }
    payments:
      lifetime: long-lived # GUESS: long-lived, since nothing says that it is short-lived.
      adopt: true
      labels: { name: payments }
      gates: { default: {} }
      joins: [ search ]
    pr-1:
      lifetime: short-lived # GUESS: short-lived, since it is named like a preview.
      adopt: true
      labels: { name: pr-1 }
      joins: [ { to: payments, direction: both }, { to: search, gate: db-5432 } ]
    search:
      lifetime: long-lived # GUESS: long-lived, since nothing says that it is short-lived.
      adopt: true
      labels: { name: search }
      gates: { default: {}, db-5432: { pods: { role: db }, ports: [ 5432 ] } }
      joins: [ payments ]
`);
  expect(differences).toEqual([]);
  expect(notes("stale")).toEqual(["payments/allow-from-gone Every namespace that it names is gone."]);
});

test("a lifetime that a glob or nsjoin's label states is no guess", () => {
  const today = clusterOf(old("pr-1", "b"), oldNamespace("c", { "nsjoin/lifetime": "long-lived" }));
  const { namespaces, notes } = imported(today, (name) => name === "pr-1");
  expect(Object.values(namespaces).map(({ lifetime }) => lifetime)).toEqual([
    "short-lived",
    "long-lived",
    "long-lived",
  ]);
  expect(notes("guess")).toEqual(["b/b short-lived, since it matches no --long-lived."]);
});

test.each([
  ["is open", [], "would be closed for the first time"],
  ["isolates only some pods", [allowFrom("a/db", [peer("b")], undefined, { role: "db" })], "closed for the first time"],
  ["keeps its own pods apart", [policy("a/deny", {})], "Traffic from a on all ports would be allowed"],
  ["denies egress in default-deny", [policy("a/default-deny", { policyTypes: ["Ingress", "Egress"] })], "overwritten"],
])("a namespace that %s is adopted without policies, and listed", (_, policies, why) => {
  const { namespaces, notes, differences } = imported(clusterOf(namespace("a"), old("b"), policies));
  expect([namespaces.a?.isolate, namespaces.b?.isolate, differences]).toEqual([false, undefined, []]);
  expect(notes("not-isolated")).toEqual([expect.stringContaining(why)]);
});

test("what no gate can say is kept raw, by true names, with a waiver only where a rule objects", () => {
  const scraper = { ...byNameLabel("b"), podSelector: { matchLabels: { app: "scraper" } } };
  const today = clusterOf(old("a", "b", "pr-1"), namespace("kube-system", { name: "kube-system" }), [
    policy("a/scrape", { ingress: [{ from: [scraper] }, { from: [byNameLabel("gone")] }] }),
    towerPolicy("a", "kube-system"),
    allowFrom("pr-1/web", [byNameLabel("a")], [{ port: 80 }]),
  ]);
  const { namespaces, config, notes, differences } = imported(today);
  expect(namespaces.a?.policies?.scrape?.ingress).toEqual([{ from: [peer("b", { app: "scraper" })] }]);
  expect(config.waivers).toMatchObject([
    { rule: "no-allow-from-in-long-lived", namespace: "a", name: "scrape", expires: "2027-04-01" },
  ]);
  expect([notes("raw").length, differences]).toEqual([3, []]);
});

test("a policy that nsjoin would overwrite with a narrower one is copied, and stays until prune finds it covered", () => {
  const both = allowFrom("pr-1/allow-from-a", [byNameLabel("a"), byNameLabel("b")]);
  const today = clusterOf(old("a", "b", "pr-1"), both, towerPolicy("a", "pr-1"));
  const { namespaces, stack, differences } = imported(today);
  expect(namespaces["pr-1"]?.joins).toEqual([{ to: "a" }]);
  expect(differences).toEqual([]);
  const { deletions } = planPrune(stackSnapshot([stack], today), () => true);
  expect(deletions.map(({ policy }) => policy)).toEqual([both, towerPolicy("a", "pr-1")]);
});

test("a forged name label and a missed namespace keep today's access, and are pointed out", () => {
  const today = clusterOf(
    old("a"),
    oldNamespace("b", { name: "other" }),
    oldNamespace("c", { name: "b" }),
    towerPolicy("a", "b"),
  );
  const { namespaces, notes } = imported(today);
  expect([namespaces.b?.joins, namespaces.c?.joins]).toEqual([undefined, [{ to: "a" }]]);
  expect(notes("review")).toEqual([
    'a/allow-from-b "c" keeps the access that it gets by its label name=b.',
    expect.stringContaining('the namespace "b" lacks that label. So it has no access today, and gets none.'),
  ]);
});

test("what belongs to others is left alone, and listed", () => {
  const helm = withMetadata(towerPolicy("a", "b"), { labels: { "app.kubernetes.io/managed-by": "Helm" } });
  const owned = withMetadata(namespace("b", { name: "b" }), { annotations: { "nsjoin/owner": "nsjoin/other" } });
  const { namespaces, notes } = imported(clusterOf(old("a"), [owned, namespace("default"), helm]));
  expect(namespaces).toEqual({ a: { lifetime: "long-lived", adopt: true, labels: { name: "a" } } });
  expect(notes("left-out")).toEqual(['b/b It belongs to "nsjoin/other".', "default/default It is the platform's own."]);
  expect(notes("left-in-place")).toEqual(["a/allow-from-b It belongs to Helm."]);
});

test("a default policy that another controller keeps is pointed out", () => {
  const deny = withMetadata(policy("a/default-deny", {}), { labels: { "generate.kyverno.io/policy-name": "deny" } });
  const rest = old("a").filter(({ metadata }) => metadata.name !== "default-deny");
  expect(imported(clusterOf(rest, deny)).notes("review")).toEqual([
    "a/default-deny It belongs to Kyverno, and nsjoin would write it too. Stop one of them.",
  ]);
});

test.each([
  [{ deletionTimestamp: "2026-12-31T23:59:00Z" }, ", which is being deleted. Prune it afterwards."],
  [
    { annotations: { "nsjoin/owner": "nsjoin/pr-1" } },
    ' of "nsjoin/pr-1". Declare a gate here, join it in that stack, and then prune.',
  ],
])("the policy for a preview with %j stays out of the config, so prune can take it later", (metadata, advice) => {
  const going = withMetadata(namespace("pr-1", { name: "pr-1" }), metadata);
  const { stack, config, notes, differences } = imported(clusterOf(old("a"), going, towerPolicy("a", "pr-1")));
  expect([config.namespaces?.a?.policies, config.waivers ?? [], differences]).toEqual([undefined, [], []]);
  expect(notes("left-in-place")).toEqual([`a/allow-from-pr-1 It admits "pr-1"${advice}`]);
  const later = stackSnapshot([stack], clusterOf(old("a"), towerPolicy("a", "pr-1")));
  expect(planPrune(later, () => true).deletions).toEqual([{ policy: towerPolicy("a", "pr-1"), reason: "stale" }]);
});

test.each([
  [{ "networking/name": "later" }, "networking/name=later"],
  [{ name: "b", approved: "true" }, "name=b"],
])("a peer %j that selects nothing today is not dropped in silence", (matchLabels, label) => {
  const mixed = allowFrom("a/mixed", [{ namespaceSelector: { matchLabels } }, peer("b", { app: "x" })]);
  const { namespaces, notes } = imported(clusterOf(old("a", "b"), mixed));
  expect(namespaces.a?.policies?.mixed?.ingress).toEqual([{ from: [peer("b", { app: "x" })] }]);
  expect(notes("review")).toEqual([`a/mixed Its peer for ${label} selects no namespace today, and is not imported.`]);
});

test("a namespace whose labels the source lacks is left out, and so is a policy that names it", () => {
  const { namespaces, notes } = imported(clusterOf(old("a"), towerJoin("a", "b")));
  expect(Object.keys(namespaces)).toEqual(["a"]);
  expect(notes("left-in-place")).toEqual(['a/allow-from-b It names "b", whose labels the source lacks.']);
});

test("a gate that is opened only for an inbound join is pointed out", () => {
  const { namespaces, notes } = imported(clusterOf(old("a", "pr-1"), towerPolicy("pr-1", "a")));
  expect(namespaces["pr-1"]?.joins).toEqual([{ to: "a", direction: "inbound" }]);
  expect(notes("review")).toEqual([expect.stringContaining("a/a Its gate default admits nobody today")]);
});

test("access that rests on a label which adoption changes is reported as a difference", () => {
  const labels = { "app.kubernetes.io/managed-by": "Helm" };
  const today = clusterOf(
    old("a"),
    oldNamespace("b", labels),
    allowFrom("a/helm", [{ namespaceSelector: { matchLabels: labels } }]),
  );
  expect(imported(today).differences).toEqual([
    { namespace: "a", name: "helm", message: "Traffic from b on all ports would stop." },
  ]);
});

test("names that YAML would take for something else stay text", () => {
  const names = ["010", "0o17", "101", "1e3", "2027-01-31", "constructor", "no", "null", "on"];
  const today = clusterOf(
    old("a", ...names),
    names.flatMap((name) => towerJoin("a", name)),
  );
  const { stack, texts, differences } = imported(today);
  expect(stack.namespaces.find(({ name }) => name === "a")?.joins.map(({ to }) => to)).toEqual(names);
  for (const name of names.filter((name) => name !== "constructor"))
    expect(texts.get("Pulumi.x.yaml")).toContain(` "${name}":\n`);
  expect(differences).toEqual([]);
});

test("a large cluster is split into included files", () => {
  const previews = Array.from({ length: 500 }, (_, i) => `pr-${i}`);
  const { stack, config, texts } = imported(
    clusterOf(
      old("a", ...previews),
      previews.flatMap((pr) => towerJoin("a", pr)),
    ),
  );
  expect(config.include).toEqual(["x/imported-001.yaml", "x/imported-002.yaml", "x/imported-003.yaml"]);
  expect(stack.namespaces).toHaveLength(501);
  expect(texts.get("Pulumi.x.yaml")).not.toContain("nsjoin:namespaces");
});

const NAMES = ["n0", "n1", "n2"];
const name = fc.constantFrom(...NAMES);
const oldStyle = fc
  .tuple(name, fc.array(fc.constantFrom(...NAMES, "gone"), { minLength: 1, maxLength: 2 }), fc.nat(3), fc.boolean())
  .map(([home, others, limits, isEgress]): NetworkPolicy => {
    const make = isEgress && limits === 3 ? allowTo : allowFrom;
    const [ports, pods] = [limits & 1 ? [{ port: 80 }] : undefined, limits & 2 ? { app: "x" } : undefined];
    return make(`${home}/allow-from-${others[0]}`, others.map(byNameLabel), ports, pods);
  });

/** What each side allows, by a judge that shares no code with import's own proof. */
function verdicts(snapshot: Snapshot): string {
  const pods = NAMES.flatMap((namespace) =>
    [{}, { app: "x" }, { app: "y", tier: "x" }].map((labels) =>
      podIn(snapshot, { namespace, labels: labels as Record<string, string>, namedPorts: [] }),
    ),
  );
  const packets = pods.flatMap((from) =>
    pods.flatMap((to) => [80, 83].map((port) => ({ from, to, port, protocol: "TCP" as const }))),
  );
  return packets
    .map((packet) => (["Ingress", "Egress"] as const).map((side) => +sideAllows(snapshot.policies, side, packet)))
    .join(" ");
}

test("on random clusters, no verdict changes through prune, import, up and prune", async () => {
  const pruned = (snapshot: Snapshot) => {
    const going = new Set(planPrune(snapshot, () => true).deletions.map(({ policy }) => policy));
    return { ...snapshot, policies: snapshot.policies.filter((policy) => !going.has(policy)) };
  };
  const inputs = [
    randomCluster({ namespaces: 3, policies: 2 }),
    fc.array(oldStyle, { maxLength: 6 }),
    fc.subarray(NAMES),
    fc.subarray(NAMES, { minLength: 2 }),
  ] as const;
  await fc.assert(
    fc.property(...inputs, (random, joins, longLived, closed) => {
      const today = clusterOf(
        NAMES.flatMap((name) =>
          oldNamespace(name, random.namespaces.get(name)?.labels).slice(0, closed.includes(name) ? 4 : 1),
        ),
        [...new Map(joins.map((policy) => [JSON.stringify(policy.metadata), policy])).values(), ...random.policies],
      );
      const { stack, differences } = imported(pruned(today), (name) => longLived.includes(name));
      const applied = stackSnapshot([stack], pruned(today));
      expect(differences).toEqual([]);
      for (const stage of [pruned(today), applied, pruned(applied)]) expect(verdicts(stage)).toBe(verdicts(today));
    }),
    seeded(150),
  );
});
