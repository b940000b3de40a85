import { expect, test } from "vitest";
import type { NetworkPolicy } from "../../src/kube/objects.ts";
import { ALL_PORTS } from "../../src/reach/connections/ports.ts";
import { removalEffects } from "../../src/reach/removal.ts";
import { snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { allowFrom, allowTo, calicoPolicy, ciliumPolicy, namespace, peer, policy, readObjects, tcp } from "./makers.ts";

const deny = policy("b/deny", {});

function effects(removed: NetworkPolicy[], kept: NetworkPolicy[]) {
  const namespaces = [namespace("a", { joined: "yes" }), namespace("b")];
  return removalEffects(snapshotOf({ namespaces, policies: [...removed, ...kept] }), removed);
}

test("thousands of dead policies can go while a default-deny stays, and not without it", () => {
  const dead = Array.from({ length: 5000 }, (_, i) => allowFrom(`b/dead-${i}`, [peer(`gone-${i}`)]));
  expect(effects(dead, [deny])).toEqual([]);
  expect(effects(dead, []).filter(({ kind }) => kind === "unisolates")).toHaveLength(5000);
});

test("a default-deny for ingress does not stand in for an egress policy", () => {
  expect(effects([allowTo("b/out", [peer("gone")])], [deny])).toMatchObject([
    { kind: "unisolates", direction: "Egress" },
  ]);
});

test("a gate covers an old policy only for the same pods and ports", () => {
  const joiners = [{ namespaceSelector: { matchLabels: { joined: "yes" } } }];
  const old = allowFrom("b/old", [peer("a")], [{ port: 80, endPort: 90 }]);
  const gate = (first: number, last: number) => allowFrom(`b/gate-${first}`, joiners, [{ port: first, endPort: last }]);
  expect(effects([old], [gate(70, 85), gate(86, 95)])).toEqual([]);
  expect(effects([old], [gate(70, 85)])).toMatchObject([{ kind: "closes", peer: "a", ports: tcp(86, 90) }]);
  expect(effects([old], [deny, allowFrom("b/db", joiners, undefined, { role: "db" })])).toMatchObject([
    { ports: tcp(80, 90) },
  ]);
});

test("two policies that cover each other cannot both go", () => {
  const [one, two] = [allowFrom("b/one", [peer("a")]), allowFrom("b/two", [peer("a")])];
  expect(effects([one], [two, deny])).toEqual([]);
  expect(effects([one, two], [deny])).toMatchObject([{ ports: ALL_PORTS }, { ports: ALL_PORTS }]);
});

test("an address block must stay covered, exceptions included", () => {
  const block = (name: string, cidr: string, ...except: string[]) =>
    allowFrom(`b/${name}`, [{ ipBlock: { cidr, except } }]);
  const old = block("old", "10.1.0.0/16", "10.1.9.0/24");
  expect(effects([old], [block("wide", "10.0.0.0/8", "10.2.0.0/16", "10.1.9.0/25")])).toEqual([]);
  for (const kept of [
    deny,
    block("holed", "10.0.0.0/8", "10.1.2.0/24"),
    block("narrow", "10.1.0.0/17"),
    block("v6", "::/0"),
  ]) {
    expect(effects([old], [kept])).toMatchObject([{ kind: "closes-addresses", cidr: "10.1.0.0/16" }]);
  }
});

test("every namespace is not everyone: a rule without peers also admits the outside", () => {
  expect(effects([allowFrom("b/world", [])], [allowFrom("b/cluster", [{ namespaceSelector: {} }])])).toMatchObject([
    { kind: "closes-addresses", cidr: "any" },
  ]);
});

test("two halves cover their block", () => {
  const blocks = (name: string, ...cidrs: string[]) =>
    allowFrom(
      `b/${name}`,
      cidrs.map((cidr) => ({ ipBlock: { cidr } })),
    );
  expect(effects([blocks("old", "10.0.0.0/8")], [blocks("new", "10.0.0.0/9", "10.128.0.0/9")])).toEqual([]);
});

test("no rule of another API stands in for a policy, and a Calico denial of the same order puts a cover in doubt", () => {
  const [old, twin] = [allowFrom("b/old", [peer("a")]), allowFrom("b/twin", [peer("a")])];
  const beside = (...others: unknown[]) => removalEffects(readObjects(namespace("a"), deny, old, ...others), [old]);
  expect(beside(ciliumPolicy("b/all", { ingress: [{ fromEntities: ["all"] }] }))).toMatchObject([{ kind: "closes" }]);
  const denial = (order: number) => calicoPolicy("b/no", { order, ingress: [{ action: "Deny" }] });
  expect(beside(twin, denial(2000))).toEqual([]);
  expect(beside(twin, denial(1000))).toMatchObject([
    { kind: "closes", doubt: { rule: "Calico NetworkPolicy b/no ingress[0]" } },
  ]);
});
