import * as fc from "fast-check";
import { expect, test } from "vitest";
import { intersect, NO_PORTS, subtract } from "../../src/reach/connections/ports.ts";
import { type Access, Evaluator } from "../../src/reach/evaluator/evaluator.ts";
import { checkExpectations } from "../../src/reach/expectations.ts";
import { explain } from "../../src/reach/explain/explanation.ts";
import { removalEffects } from "../../src/reach/removal.ts";
import type { OrderedRule } from "../../src/reach/snapshot/ordered-policy.ts";
import type { Snapshot } from "../../src/reach/snapshot/snapshot.ts";
import { lines, manifest, readObjects, tcp } from "./makers.ts";
import { type ClusterPolicy, type ClusterRule, type Packet, passes, sideAllows } from "./one-packet.ts";
import {
  EVERY_NAMING,
  everyPacket,
  PROBES,
  podIn,
  probesIn,
  randomCluster,
  randomClusterPolicies,
  seeded,
} from "./random-cluster.ts";

/** Every other Admin policy is written as an AdminNetworkPolicy, and the rest as ClusterNetworkPolicies. */
function manifestOf({ tier, priority, subject, Ingress, Egress }: ClusterPolicy, index: number) {
  const isOld = tier === "Admin" && index % 2 === 0;
  const rule =
    (field: string) =>
    ({ action, peers, ports }: ClusterRule) => ({
      action: isOld && action === "Accept" ? "Allow" : action,
      [field]: peers,
      [isOld ? "ports" : "protocols"]: ports?.map((port) => {
        if ("name" in port) return isOld ? { namedPort: port.name } : { destinationNamedPort: port.name };
        return isOld ? { portRange: port } : { [port.protocol.toLowerCase()]: { destinationPort: { range: port } } };
      }),
    });
  const spec = { tier, priority, subject, ingress: Ingress.map(rule("from")), egress: Egress.map(rule("to")) };
  return manifest(
    "policy.networking.k8s.io/v1alpha2",
    isOld ? "AdminNetworkPolicy" : "ClusterNetworkPolicy",
    `c${index}`,
    spec,
  );
}

function tiered(size: Parameters<typeof randomCluster>[0], most: number, ties = false) {
  return fc.tuple(randomCluster(size), randomClusterPolicies(most, ties)).map(([plain, clusterWide]) => {
    const { otherPolicies, unjudged } = readObjects(...clusterWide.map(manifestOf));
    expect(unjudged).toEqual([]);
    return { snapshot: { ...plain, otherPolicies }, clusterWide };
  });
}

const pairsOf = (names: string[]) => names.flatMap((from) => names.map((to) => [from, to] as const));

function podPackets(snapshot: Snapshot, from: string, to: string, probe: (typeof PROBES)[number]): Packet[] {
  const podsOf = (id: string) =>
    snapshot.workloads.filter((it) => `${it.namespace}/${it.name}` === id).map((pod) => podIn(snapshot, pod));
  return podsOf(from).flatMap((from) => podsOf(to).map((to) => ({ from, to, ...probe })));
}

function anyPackets(snapshot: Snapshot, from: string, to: string, probe: (typeof PROBES)[number]): Packet[] {
  return EVERY_NAMING.flatMap((names) => everyPacket(snapshot, from, to, probe, names));
}

test.each([
  ["workloads", { namespaces: 3, policies: 5, pods: 8 }, podPackets, 100],
  ["namespaces", { namespaces: 2, policies: 4 }, anyPackets, 40],
] as const)(
  "under tiers, %s connect on exactly the ports where a packet passes",
  async (level, size, packets, runs) => {
    const property = fc.property(tiered(size, 4), ({ snapshot, clusterWide }) => {
      const evaluator = new Evaluator(snapshot, level);
      const reach = new Map([...evaluator.reach()].map(({ from, to, ports }) => [`${from} ${to}`, ports]));
      for (const [from, to] of pairsOf(evaluator.names)) {
        const open = PROBES.filter((probe) =>
          packets(snapshot, from, to, probe).some((it) => passes(snapshot.policies, it, clusterWide)),
        );
        const { ports, unknown } = evaluator.verdict(from, to);
        expect({ verdict: probesIn(ports), unknown, reach: probesIn(reach.get(`${from} ${to}`) ?? NO_PORTS) }).toEqual({
          verdict: open,
          unknown: [],
          reach: from === to ? [] : open,
        });
      }
    });
    await fc.assert(property, seeded(runs));
  },
);

test("with equal priorities, a port is unknown exactly where their order matters, and the rules are named", async () => {
  let unknowns = 0;
  const property = fc.property(
    tiered({ namespaces: 2, policies: 2, pods: 4 }, 2, true),
    ({ snapshot, clusterWide }) => {
      const lone = { ...snapshot, workloads: snapshot.workloads.map((pod, index) => ({ ...pod, name: `w${index}` })) };
      const evaluator = new Evaluator(lone, "workloads");
      for (const [from, to] of pairsOf(evaluator.names)) {
        const { egress, ingress, unknown, doubts } = evaluator.verdict(from, to);
        for (const [type, side] of [
          ["Egress", egress],
          ["Ingress", ingress],
        ] as const) {
          const outcomes = (probe: (typeof PROBES)[number]) =>
            [clusterWide, clusterWide.toReversed()].flatMap((order) =>
              podPackets(lone, from, to, probe).map((it) => sideAllows(lone.policies, type, it, order)),
            );
          expect(probesIn(side.ports)).toEqual(PROBES.filter((probe) => !outcomes(probe).includes(false)));
          expect(probesIn(side.unknown)).toEqual(PROBES.filter((probe) => new Set(outcomes(probe)).size > 1));
        }
        expect(doubts.length > 0).toBe(unknown.length > 0);
        unknowns += doubts.length;
      }
    },
  );
  await fc.assert(property, seeded(200));
  expect(unknowns).toBeGreaterThan(0);
});

test("whether or not a rule that is not understood applies, the truth lies between the sure ports and the unknown ones", async () => {
  const cases = tiered({ namespaces: 2, policies: 3 }, 3);
  const property = fc.property(cases, fc.nat(), ({ snapshot }, choice) => {
    const withRules = (change: (rule: OrderedRule) => OrderedRule[]): Snapshot => ({
      ...snapshot,
      otherPolicies: snapshot.otherPolicies.map((policy, place) => {
        const edit = (rules: readonly OrderedRule[]) =>
          rules.flatMap((rule, index) => ((choice >> (place * 3 + index)) & 1 ? change(rule) : [rule]));
        return { ...policy, rules: { Ingress: edit(policy.rules.Ingress), Egress: edit(policy.rules.Egress) } };
      }),
    });
    const { ports, unknown } = new Evaluator(withRules((rule) => [{ ...rule, doubt: "is strange" }])).access(
      "n0",
      "n1",
    );
    for (const kept of ["allow", "deny", "pass", "none", "all"]) {
      const truth = new Evaluator(withRules((rule) => ([rule.action, "all"].includes(kept) ? [rule] : []))).ports(
        "n0",
        "n1",
      );
      expect([subtract(ports, truth), subtract(subtract(truth, ports), unknown)]).toEqual([[], []]);
    }
  });
  await fc.assert(property, seeded(100));
});

test.each(["namespaces", "workloads"] as const)("under tiers, the index of many %s misses no pair", async (level) => {
  const size = { namespaces: level === "namespaces" ? 12 : 4, policies: 12, pods: 20 };
  const property = fc.property(tiered(size, 3, true), ({ snapshot }) => {
    const evaluator = new Evaluator(snapshot, level);
    const oneByOne = pairsOf(evaluator.names)
      .map(([from, to]) => ({ from, to, ...evaluator.access(from, to) }))
      .filter(({ from, to, ports, unknown }) => from !== to && ports.length + unknown.length > 0)
      .map(({ unknown, doubts, ...rest }) => ({
        ...rest,
        unknown: unknown.length > 0 ? { ports: unknown, doubts } : undefined,
      }));
    expect(lines(evaluator.reach())).toEqual(lines(oneByOne));
  });
  await fc.assert(property, seeded(15));
});

test("under tiers, an expectation is broken or unknown for exactly the pairs that are so one by one", async () => {
  const property = fc.property(tiered({ namespaces: 4, policies: 4 }, 3, true), ({ snapshot }) => {
    const evaluator = new Evaluator(snapshot);
    const pairs = pairsOf(evaluator.names).filter(([from, to]) => from !== to);
    const states = pairs.map(([from, to]) => evaluator.access(from, to, tcp(80)));
    for (const reach of ["never", "always"] as const) {
      const messages = checkExpectations(snapshot, [{ from: "*", to: "*", reach, ports: tcp(80) }]).map(
        ({ message }) => message,
      );
      const named = (pattern: RegExp) =>
        messages.flatMap((message) => pattern.exec(message)?.slice(1).join() ?? []).sort();
      const where = (test: (state: Access) => boolean) =>
        pairs.filter((_, index) => test(states[index] as Access)).map(String);
      expect(named(/whether (\w+) reaches (\w+)/)).toEqual(where(({ unknown }) => unknown.length > 0));
      expect(named(/broken: (\w+) (?:reaches|cannot reach) (\w+)/)).toEqual(
        where(({ ports, unknown }) => unknown.length === 0 && ports.length > 0 === (reach === "never")),
      );
    }
  });
  await fc.assert(property, seeded(60));
});

const PORT_80 = { protocol: "TCP", port: 80 } as const;

test("under tiers, a removal without effects changes no packet", async () => {
  let harmless = 0;
  const property = fc.property(tiered({ namespaces: 2, policies: 12 }, 2), ({ snapshot, clusterWide }) => {
    const [removed, ...kept] = snapshot.policies;
    if (!removed || removalEffects(snapshot, [removed]).length > 0) return;
    harmless++;
    const packets = pairsOf(["n0", "n1"]).flatMap(([from, to]) => anyPackets(snapshot, from, to, PORT_80));
    expect(
      packets.filter((it) => passes(snapshot.policies, it, clusterWide) !== passes(kept, it, clusterWide)),
    ).toEqual([]);
  });
  await fc.assert(property, seeded(80));
  expect(harmless).toBeGreaterThan(5);
});

test("under tiers, an offer works, closes nothing, and opens only the pair and ports that it names", async () => {
  let offered = 0;
  const property = fc.property(tiered({ namespaces: 2, policies: 10 }, 2), ({ snapshot, clusterWide }) => {
    const { remedy } = explain(snapshot, "n0", "n1", tcp(80));
    if (remedy?.kind !== "policies") return;
    offered++;
    const policies = [...snapshot.policies, ...remedy.policies];
    expect(anyPackets(snapshot, "n0", "n1", PORT_80).some((it) => passes(policies, it, clusterWide))).toBe(true);
    for (const [from, to] of pairsOf(["n0", "n1"])) {
      for (const probe of [PORT_80, { ...PORT_80, port: 81 }]) {
        const isNamed = remedy.opens.some(
          (it) => it.from === from && it.to === to && intersect(it.gained, tcp(probe.port)).length > 0,
        );
        const changed = anyPackets(snapshot, from, to, probe).filter(
          (it) => passes(snapshot.policies, it, clusterWide) !== passes(policies, it, clusterWide),
        );
        expect([changed.length > 0, changed.every((it) => passes(policies, it, clusterWide))]).toEqual([isNamed, true]);
      }
    }
  });
  await fc.assert(property, seeded(100));
  expect(offered).toBeGreaterThan(3);
});
