import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import type { IngressRule, LabelSelector, Peer, PolicyPort, PolicySpec } from "../../src/kube/objects.ts";
import { newlyBroken } from "../../src/reach/advice/proof.ts";
import { accessChanges } from "../../src/reach/change.ts";
import { neversOf } from "../../src/reach/nevers.ts";
import { stackSnapshot } from "../../src/reach/snapshot/stack-snapshot.ts";
import { auditFindings } from "../../src/rules/audit/audit.ts";
import { noAllowFromInLongLived } from "../../src/rules/no-allow-from.ts";
import { stackFindings } from "../../src/rules/stack-findings.ts";
import { parseConfig } from "../../src/stack/config/parse.ts";
import { stackModel } from "../../src/stack/config/stack-model.ts";
import type { Stack } from "../../src/stack/model/stack.ts";
import { allowFrom, namespace, peer, policy } from "../reach/makers.ts";
import { clusterOf } from "./audit/old-style.ts";

const selector = fc.constantFrom<LabelSelector>(
  {},
  { matchLabels: { app: "web" } },
  { matchLabels: { public: "on", version: "1.10" } },
  { matchLabels: { app: "api" }, matchExpressions: [{ key: "canary", operator: "DoesNotExist" }] },
  { matchExpressions: [{ key: "app", operator: "NotIn", values: ["db", "true"] }] },
);
const NAME = "kubernetes.io/metadata.name";
const namespaces = fc.constantFrom<LabelSelector>(
  ...["one", "two", "caged"].map((name) => ({ matchLabels: { [NAME]: name } })),
  { matchExpressions: [{ key: NAME, operator: "In", values: ["one", "two"] }] },
  { matchLabels: { team: "blue" } },
);
const anyPeer: fc.Arbitrary<Peer> = fc.record(
  { namespaceSelector: namespaces, podSelector: selector },
  { requiredKeys: ["namespaceSelector"] },
);
const PORTS: PolicyPort[] = [{ port: 80 }, { port: "metrics" }, { port: 8000, endPort: 8010 }, { protocol: "UDP" }];
const anyRule: fc.Arbitrary<IngressRule> = fc.record(
  { from: fc.array(anyPeer, { minLength: 1, maxLength: 3 }), ports: fc.subarray(PORTS, { minLength: 1 }) },
  { requiredKeys: ["from"] },
);
const anyCase = fc.record({
  podSelector: selector,
  ingress: fc.array(anyRule, { minLength: 1, maxLength: 2 }),
  direction: fc.constantFrom("outbound", "both"),
  never: fc.subarray([{ from: "caged", to: "shop", reach: "never" }]),
});
type Case = typeof anyCase extends fc.Arbitrary<infer Value> ? Value : never;

/** The stack of a case, with the raw policy or with the config that the `advice` prints in its place. */
function stackOf({ podSelector, ingress, direction, never }: Case, advice?: string[]): Stack {
  const entries: Record<string, { gates?: object; joins?: { to: string }[]; [key: string]: unknown }> = {
    shop: { lifetime: "long-lived", ...(!advice && { policies: { old: { podSelector, ingress } } }) },
    one: { lifetime: "long-lived", labels: { team: "blue" } },
    two: { lifetime: "short-lived", labels: { team: "blue" } },
    caged: { lifetime: "short-lived", egress: "restricted" },
  };
  for (const message of advice ?? []) {
    const added: typeof entries = parse(message.slice(message.indexOf("\n")), { version: "1.1" });
    for (const [name, { gates, joins = [] }] of Object.entries(added)) {
      const entry = entries[name] ?? {};
      const distinct = new Map([...(entry.joins ?? []), ...joins].map((join) => [join.to, join]));
      entries[name] = { ...entry, gates: { ...entry.gates, ...gates }, joins: [...distinct.values()] };
    }
  }
  const config = { defaults: { direction }, namespaces: entries, expect: never };
  return stackModel("nsjoin/dev", parseConfig(config, () => ({ file: "test" })).config);
}

const ADVISERS: Record<string, (stack: Stack) => string[]> = {
  check: (stack) => messagesOf(stackFindings(stack, 0)),
  audit: (stack) =>
    messagesOf(auditFindings({ snapshot: stackSnapshot([stack]), observed: true, stacks: [stack], now: 0 })),
  "the pack": (stack) =>
    noAllowFromInLongLived.check(
      policy("shop/old", stack.namespaces.find(({ name }) => name === "shop")?.policies.old ?? {}),
      {
        lifetime: () => "long-lived",
        systemPeers: [],
        expect: stack.expect,
      },
    ),
};

function messagesOf(findings: { rule: string; message: string }[]): string[] {
  return findings.filter(({ rule }) => rule === noAllowFromInLongLived.name).map(({ message }) => message);
}

test.each(Object.entries(ADVISERS))(
  "the config that %s prints passes check, changes only the access that it says, and breaks no never",
  (_, advise) => {
    let printed = 0;
    const property = fc.property(anyCase, (drawn) => {
      const before = stackOf(drawn);
      const advice = advise(before);
      expect(advice).toHaveLength(drawn.ingress.length);
      if (!advice.every((message) => message.includes("\n"))) return;
      printed++;
      const after = stackOf(drawn, advice);
      const [was, is] = [stackSnapshot([before]), stackSnapshot([after])];
      expect(stackFindings(after, 0)).toEqual([]);
      expect(newlyBroken(accessChanges(was, is), neversOf(after))).toEqual([]);
      const saysEgress = advice.some((message) => /also lets .* out to "shop"/.test(message));
      const unsaid = accessChanges(was, is).filter(
        ({ from, lost }) => !(from === "caged" && saysEgress && !lost.length),
      );
      expect(unsaid).toEqual([]);
    });
    fc.assert(property, { numRuns: 60 });
    expect(printed).toBeGreaterThan(5);
  },
);

const adviceFor = (spec: PolicySpec) =>
  noAllowFromInLongLived.check(policy("shop/old", spec), { lifetime: () => "long-lived", systemPeers: [] });

test.each<[string, PolicySpec]>([
  ["an address block on every port", { ingress: [{ from: [{ ipBlock: { cidr: "192.0.2.0/24" } }] }] }],
  ["every namespace", { ingress: [{ from: [{ namespaceSelector: {} }] }] }],
  ["a rule that is switched off", { policyTypes: ["Egress"], ingress: [{ from: [peer("one")] }] }],
  ["a namespace of the platform", { ingress: [{ from: [peer("kube-public")] }] }],
  ["a label that a gate cannot have", { ingress: [{ from: [peer("one", { app: "a b" })] }] }],
])("no config is printed for %s", (_, spec) => {
  expect(adviceFor(spec)).toEqual([expect.not.stringContaining("\n")]);
});

test("a namespace that many others admit is advised to become a system peer, and not to join them all", () => {
  const tenants = Array.from({ length: 20 }, (_, i) => [namespace(`t${i}`), allowFrom(`t${i}/edge`, [peer("edge")])]);
  const found = auditFindings({
    snapshot: clusterOf(namespace("edge"), ...tenants),
    observed: true,
    stacks: [],
    now: 0,
  });
  expect(messagesOf(found)[0]).toMatch(/systemPeers with optIn: true, and admit it here\.$/);
});

test("the advice to select by name says whose access that would change", () => {
  const byLabel = (name: string) => allowFrom(`shop/from-${name}`, [{ namespaceSelector: { matchLabels: { name } } }]);
  const snapshot = clusterOf(
    [namespace("shop"), namespace("crm", { name: "crm" }), namespace("edge-1", { name: "edge" })],
    [byLabel("crm"), byLabel("edge")],
  );
  const found = auditFindings({ snapshot, observed: true, stacks: [], now: 0 });
  expect(found.filter(({ rule }) => rule === "no-forgeable-selector").map(({ message }) => message)).toEqual([
    expect.stringMatching(/metadata\.name\.$/),
    expect.stringContaining('that changes the access of "edge-1".'),
  ]);
});

test("policies that give the same access are advised one gate, and those that differ never share a name", () => {
  const admitting = (name: string, matchLabels: Record<string, string>) =>
    policy(`shop/from-${name}`, { podSelector: { matchLabels }, ingress: [{ from: [peer(name)] }] });
  const snapshot = clusterOf(
    ["shop", "one", "three", "two"].map((name) => namespace(name)),
    [admitting("one", { app: "db" }), admitting("three", { app: "db" }), admitting("two", { role: "db" })],
  );
  const messages = messagesOf(auditFindings({ snapshot, observed: true, stacks: [], now: 0 }));
  const names = messages.map((message) => /to: shop\/([\w-]+)/.exec(message)?.[1]);
  expect(names).toEqual(["db", "db", expect.stringMatching(/^db-[0-9a-f]{10}$/)]);
});
