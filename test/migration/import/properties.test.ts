import * as fc from "fast-check";
import ipaddr from "ipaddr.js";
import { expect, test } from "vitest";
import type { Labels, NetworkPolicy, Peer, PolicyPort, PolicySpec } from "../../../src/kube/objects.ts";
import { namespacedName } from "../../../src/kube/paths.ts";
import { applicationRuleTest } from "../../../src/migration/prune/covered.ts";
import type { Snapshot } from "../../../src/reach/snapshot/snapshot.ts";
import { isManaged } from "../../../src/stack/model/labels.ts";
import { namespace, peer, policy } from "../../reach/makers.ts";
import { sideAllows } from "../../reach/one-packet.ts";
import { podIn, randomCluster, seeded } from "../../reach/random-cluster.ts";
import { byNameLabel, clusterOf } from "../../rules/audit/old-style.ts";
import { imported, labelled, pruned } from "./imported.ts";

const OWN = ["n0", "n1", "n2", "monitoring"];
const ALL = [...OWN, "kube-system"];
const DNS_PODS = { "k8s-app": "kube-dns" };
const PORT_53: PolicyPort[] = [{ port: 53 }, { port: 53, protocol: "UDP" }];

const few = <Item>(item: fc.Arbitrary<Item>) => fc.array(item, { maxLength: 2 });
const name = fc.constantFrom(...ALL, "gone");
const anyPeer = fc.oneof<fc.Arbitrary<Peer>[]>(
  name.map((each) => peer(each)),
  name.map(byNameLabel),
  name.map((each) => peer(each, { app: "x" })),
  fc.constantFrom<Peer>(
    { podSelector: {} },
    { podSelector: { matchLabels: { app: "y" } } },
    labelled({ env: "x" }),
    labelled({ "system-network-namespace": "true" }),
    { ipBlock: { cidr: "10.0.0.0/8" } },
    { ipBlock: { cidr: "0.0.0.0/0", except: ["10.1.0.0/16"] } },
  ),
);
const ports = fc.constantFrom<PolicyPort[]>([], [{ port: 80 }], [{ port: "http" }], PORT_53);

/** Policies as people write them, some under names that nsjoin uses too. */
const usualPolicy = fc
  .record({
    home: fc.constantFrom(...OWN),
    name: fc.constantFrom(
      "a",
      "b",
      "c",
      "default-deny",
      "allow-from-n0",
      "restrict-egress",
      "gate-default",
      "admit-monitoring",
    ),
    podSelector: fc.constantFrom({}, { matchLabels: { app: "x" } }),
    ingress: few(fc.record({ from: few(anyPeer), ports })),
    egress: fc.oneof(fc.constant(undefined), few(fc.record({ to: few(anyPeer), ports }))),
  })
  .map(({ home, name, ...spec }) => policy(`${home}/${name}`, spec));

const OPEN_INSIDE = { ingress: [{ from: [{ podSelector: {} }, labelled({ "system-network-namespace": "true" })] }] };
const base = fc.constantFrom<PolicySpec | undefined>(
  undefined,
  {},
  { policyTypes: ["Ingress", "Egress"] },
  OPEN_INSIDE,
  {
    ...OPEN_INSIDE,
    egress: [{ to: OPEN_INSIDE.ingress[0]?.from }, { to: [peer("kube-system", DNS_PODS)], ports: PORT_53 }],
  },
);

const cluster = fc
  .record({
    random: randomCluster({ namespaces: 3, policies: 2 }),
    usual: fc.array(usualPolicy, { maxLength: 7, size: "max" }),
    bases: fc.tuple(base, base, base, base),
    hasGlobal: fc.constantFrom(false, false, false, true),
  })
  .map(({ random, usual, bases, hasGlobal }) =>
    clusterOf(
      ALL.map((name) => {
        const global = hasGlobal && name === "n2" && { "system-network-namespace": "true" };
        return namespace(name, { name, ...random.namespaces.get(name)?.labels, ...global });
      }),
      bases.flatMap((spec, i) => (spec ? [policy(`${OWN[i]}/base`, spec)] : [])),
      [...new Map(usual.map((each) => [namespacedName(each), each])).values(), ...random.policies],
    ),
  );

const POD_LABELS: Labels[] = [{}, { app: "x" }, { app: "y", tier: "x" }, DNS_PODS];
const PROBES = [
  { protocol: "TCP", port: 80 },
  { protocol: "TCP", port: 82 },
  { protocol: "TCP", port: 53 },
  { protocol: "UDP", port: 53 },
] as const;

/** The policies as they treat one outside address: each block that holds it selects every peer, and nothing else does. */
function asSeenFrom(address: string, policies: readonly NetworkPolicy[]): NetworkPolicy[] {
  const holds = (cidr: string) => ipaddr.parse(address).match(ipaddr.parseCIDR(cidr));
  const convert = (peers?: Peer[]) =>
    peers?.map(({ ipBlock }) =>
      ipBlock && holds(ipBlock.cidr) && !ipBlock.except?.some(holds)
        ? { namespaceSelector: {} }
        : labelled({ no: "one" }),
    );
  return policies.map(({ spec, ...rest }) => ({
    ...rest,
    spec: {
      ...spec,
      ingress: spec.ingress?.map((rule) => ({ ...rule, from: convert(rule.from) })),
      egress: spec.egress?.map((rule) => ({ ...rule, to: convert(rule.to) })),
    },
  }));
}

/** What each side allows, by a judge that shares no code with import's own proof. */
function verdicts(snapshot: Snapshot): string {
  const namedPorts = [{ name: "http", protocol: "TCP" as const, port: 82 }];
  const pods = ALL.flatMap((namespace) =>
    POD_LABELS.map((labels) => podIn(snapshot, { namespace, labels, namedPorts })),
  );
  const judge = (policies: readonly NetworkPolicy[], others: typeof pods) =>
    pods.flatMap((own) => {
      const local = policies.filter(({ metadata }) => metadata.namespace === own.namespace);
      return others.flatMap((other) =>
        PROBES.flatMap((probe) => [
          +sideAllows(local, "Ingress", { from: other, to: own, ...probe }),
          +sideAllows(local, "Egress", { from: own, to: other, ...probe }),
        ]),
      );
    });
  const outside = ["10.1.0.1", "10.2.0.1", "192.0.2.1"].flatMap((address) =>
    judge(asSeenFrom(address, snapshot.policies), pods.slice(0, 1)),
  );
  return [...judge(snapshot.policies, pods), ...outside].join("");
}

test("on random clusters, the import passes check, no verdict changes, and prune leaves only what the report names", () => {
  fc.assert(
    fc.property(cluster, fc.subarray(OWN), (today, shortLived) => {
      const { stack, applied, all } = imported(today, { isLongLived: (name) => !shortLived.includes(name) });
      const [before, end] = [verdicts(today), pruned(applied)];
      for (const stage of [pruned(today), applied, end]) expect(verdicts(stage)).toBe(before);

      const isolated = stack.namespaces.filter(({ isolate }) => isolate).map(({ name }) => name);
      const announced = all
        .filter(({ kind }) => kind === "left-in-place" || kind === "stale")
        .map(({ namespace, name }) => `${namespace}/${name}`);
      const isApplicationRule = applicationRuleTest(end);
      const left = end.policies.filter(
        (each) => !isManaged(each) && !isApplicationRule(each) && isolated.includes(each.metadata.namespace),
      );
      expect(left.map(namespacedName).filter((name) => !announced.includes(name))).toEqual([]);
    }),
    seeded(120),
  );
});
