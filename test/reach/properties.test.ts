import * as fc from "fast-check";
import { expect, test } from "vitest";
import { intersect, NO_PORTS, subtract } from "../../src/reach/connections/ports.ts";
import { Evaluator } from "../../src/reach/evaluator/evaluator.ts";
import { checkExpectations } from "../../src/reach/expectations.ts";
import { explain } from "../../src/reach/explain/explanation.ts";
import { removalEffects } from "../../src/reach/removal.ts";
import type { Snapshot } from "../../src/reach/snapshot/snapshot.ts";
import { lines, tcp } from "./makers.ts";
import { type Packet, passes, sideAllows } from "./one-packet.ts";
import { everyPacket, PROBES, podIn, probesIn, randomCluster, seeded } from "./random-cluster.ts";

function pairsOf(names: Iterable<string>): [string, string][] {
  const all = [...names];
  return all.flatMap((from) => all.map((to): [string, string] => [from, to]));
}

function expectAgreement(
  evaluator: Evaluator,
  packets: (from: string, to: string, probe: (typeof PROBES)[number]) => Packet[],
) {
  const { policies } = evaluator.snapshot;
  const reach = new Map([...evaluator.reach()].map(({ from, to, ports }) => [`${from} ${to}`, ports]));
  for (const [from, to] of pairsOf(evaluator.names)) {
    const sent = PROBES.map((probe) => packets(from, to, probe));
    const where = (test: (packet: Packet) => boolean) => PROBES.filter((_, i) => sent[i]?.some(test));
    const open = where((packet) => passes(policies, packet));
    const { ports, egress, ingress } = evaluator.verdict(from, to);
    expect({
      reach: probesIn(reach.get(`${from} ${to}`) ?? NO_PORTS),
      verdict: probesIn(ports),
      egress: probesIn(egress.ports),
      ingress: probesIn(ingress.ports),
    }).toEqual({
      reach: from === to ? [] : open,
      verdict: open,
      egress: where((packet) => sideAllows(policies, "Egress", packet)),
      ingress: where((packet) => sideAllows(policies, "Ingress", packet)),
    });
  }
}

test("workloads connect on exactly the ports where a packet between two of their pods passes", async () => {
  const property = fc.property(randomCluster({ namespaces: 3, policies: 10, pods: 14 }), (snapshot) => {
    const podsOf = (id: string) =>
      snapshot.workloads
        .filter(({ namespace, name }) => `${namespace}/${name}` === id)
        .map((pod) => podIn(snapshot, pod));
    expectAgreement(new Evaluator(snapshot, "workloads"), (source, destination, { protocol, port }) =>
      podsOf(source).flatMap((from) => podsOf(destination).map((to) => ({ from, to, protocol, port }))),
    );
  });
  await fc.assert(property, seeded(400));
});

test("namespaces connect on exactly the ports where a packet between any two pods would pass", async () => {
  const property = fc.property(randomCluster({ namespaces: 2, policies: 12 }), (snapshot) => {
    expectAgreement(new Evaluator(snapshot), (from, to, probe) => everyPacket(snapshot, from, to, probe));
  });
  await fc.assert(property, seeded(300));
});

test.each(["namespaces", "workloads"] as const)(
  "the index of many %s misses no pair, filtered or not",
  async (level) => {
    const cluster = randomCluster({ namespaces: level === "namespaces" ? 20 : 6, policies: 70, pods: 50 });
    const property = fc.property(cluster, fc.boolean(), (snapshot, filtered) => {
      const evaluator = new Evaluator(snapshot, level);
      const filter = {
        from: (name: string) => !name.includes("1"),
        to: (name: string) => !name.includes("2"),
        ports: tcp(81),
      };
      const oneByOne = pairsOf(evaluator.names)
        .filter(([from, to]) => from !== to && (!filtered || (filter.from(from) && filter.to(to))))
        .map(([from, to]) => ({ from, to, ports: evaluator.ports(from, to) }))
        .map((pair) => (filtered ? { ...pair, ports: intersect(pair.ports, filter.ports) } : pair))
        .filter(({ ports }) => ports.length > 0);
      expect(lines(evaluator.reach(filtered ? filter : {}))).toEqual(lines(oneByOne));
    });
    await fc.assert(property, seeded(60));
  },
);

test("the example pods of a verdict do connect", async () => {
  const property = fc.property(randomCluster({ namespaces: 2, policies: 12 }), (snapshot) => {
    const { example, ports } = new Evaluator(snapshot).verdict("n0", "n1", tcp(80));
    const probe = { protocol: "TCP", port: 80 } as const;
    const namedPorts = ["http", "dns"].map((name) => ({ name, ...probe }));
    const connects =
      example !== undefined &&
      passes(snapshot.policies, {
        from: podIn(snapshot, { namespace: "n0", labels: example.from, namedPorts }),
        to: podIn(snapshot, { namespace: "n1", labels: example.to, namedPorts }),
        ...probe,
      });
    expect(connects).toBe(ports.length > 0);
  });
  await fc.assert(property, seeded(300));
});

test("an expectation is broken by exactly the pairs that break it one by one", async () => {
  const property = fc.property(randomCluster({ namespaces: 5, policies: 9 }), (snapshot) => {
    const evaluator = new Evaluator(snapshot);
    const pairs = pairsOf(evaluator.names).filter(([from, to]) => from !== to);
    const ports = tcp(80, 81);
    const broken = (reach: "never" | "always") =>
      checkExpectations(snapshot, [{ from: "*", to: "*", reach, ports }])
        .map(({ message }) => /broken: (\w+) (?:reaches|cannot reach) (\w+)/.exec(message)?.slice(1))
        .sort();
    expect(broken("never")).toEqual(pairs.filter((pair) => intersect(ports, evaluator.ports(...pair)).length > 0));
    expect(broken("always")).toEqual(pairs.filter((pair) => subtract(ports, evaluator.ports(...pair)).length > 0));
  });
  await fc.assert(property, seeded(300));
});

function changesAPacket(before: Snapshot, kept: Snapshot["policies"]): boolean {
  const differs = (packet: Packet) =>
    (["Ingress", "Egress"] as const).some(
      (type) => sideAllows(before.policies, type, packet) !== sideAllows(kept, type, packet),
    );
  const nameless = (packet: Packet) => ({ ...packet, to: { ...packet.to, namedPorts: [] } });
  return pairsOf(before.namespaces.keys()).some(([from, to]) =>
    PROBES.some((probe) => everyPacket(before, from, to, probe).some((it) => differs(it) || differs(nameless(it)))),
  );
}

test("a removal without effects changes no packet on either side", async () => {
  let harmless = 0;
  const property = fc.property(randomCluster({ namespaces: 2, policies: 14 }), fc.nat(1), (snapshot, more) => {
    const [removed, kept] = [snapshot.policies.slice(0, 1 + more), snapshot.policies.slice(1 + more)];
    if (removed.length === 0 || removalEffects(snapshot, removed).length > 0) return;
    harmless++;
    expect(changesAPacket(snapshot, kept)).toBe(false);
  });
  await fc.assert(property, seeded(200));
  expect(harmless).toBeGreaterThan(15);
});

test("the policies offered for denied traffic allow it, and close nothing", async () => {
  const property = fc.property(randomCluster({ namespaces: 2, policies: 12 }), (snapshot) => {
    if (new Evaluator(snapshot).verdict("n0", "n1", tcp(80)).ports.length > 0) return;
    const offer = explain(snapshot, "n0", "n1", tcp(80)).remedy;
    const policies = [...snapshot.policies, ...(offer?.kind === "policies" ? offer.policies : [])];
    const probe = { protocol: "TCP", port: 80 } as const;
    expect(everyPacket(snapshot, "n0", "n1", probe).some((packet) => passes(policies, packet))).toBe(true);
    const others = pairsOf(["n0", "n1"]).flatMap(([from, to]) => everyPacket(snapshot, from, to, probe));
    expect(others.filter((packet) => passes(snapshot.policies, packet) && !passes(policies, packet))).toEqual([]);
  });
  await fc.assert(property, seeded(300));
});
