import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { accessChanges, type PairChange } from "../../../src/reach/change.ts";
import { connectionsInWords } from "../../../src/reach/connections/connection-words.ts";
import type { PortSet } from "../../../src/reach/connections/ports.ts";
import { explain } from "../../../src/reach/explain/explanation.ts";
import type { ConfigOffer } from "../../../src/reach/explain/offers.ts";
import { mergedInto } from "../../../src/reach/explain/remedy.ts";
import { withStacksApiServer } from "../../../src/reach/snapshot/api-server-egress.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { expectationFindings, stackFindings } from "../../../src/rules/stack-findings.ts";
import { parseConfig } from "../../../src/stack/config/parse.ts";
import { stackModel } from "../../../src/stack/config/stack-model.ts";
import { adminPolicy, ciliumPolicy, pod, readObjects, tcp } from "../makers.ts";
import { seeded } from "../random-cluster.ts";

const PODS = ["a", "b"].flatMap((home) => ["web", "db"].map((app) => pod(`${home}/${app}`, { app })));

function applied(raw: object, objects: unknown[] = []) {
  const { config } = parseConfig({ ...raw }, () => ({ file: "" }));
  const stack = stackModel("nsjoin/dev", config);
  const snapshot = withStacksApiServer(stackSnapshot([stack], readObjects(...PODS, ...objects)), [stack]);
  const ask = (from: string, to: string, ports?: PortSet) =>
    explain(snapshot, from, to, ports, { expectations: stack.expect, configs: [config] });
  return { config, stack, snapshot, ask };
}

const pair = (a: object, b: object, rest: object = {}) => ({
  namespaces: { a: { lifetime: "short-lived", ...a }, b: { lifetime: "long-lived", ...b } },
  ...rest,
});

describe("an offer keeps selectors", () => {
  test("a new gate admits only the pods that were asked about", () => {
    expect(applied(pair({}, {})).ask("a/web", "b/db", tcp(5432)).remedy).toMatchObject({
      namespaces: { b: { gates: { "db-5432": { pods: { app: "db" }, ports: ["5432"], from: { app: "web" } } } } },
    });
  });

  test("an inbound join opens only the pods and ports that were asked about", () => {
    expect(applied(pair({}, { gates: { default: {} } })).ask("b", "a/web", tcp(8080)).remedy).toMatchObject({
      namespaces: { a: { joins: [{ to: "b", direction: "inbound", pods: { app: "web" }, ports: ["8080"] }] } },
    });
  });

  test("a narrow join is not replaced by one that drops its ports", () => {
    const { remedy } = applied(
      pair({ joins: [{ to: "b", direction: "inbound", ports: [80] }] }, { gates: { default: {} } }),
    ).ask("b", "a", tcp(81));
    expect(remedy).toMatchObject({ namespaces: { a: { joins: [{ gate: "callbacks", ports: ["81"] }] } } });
  });
});

test.each<[string, object, unknown[], string]>([
  [
    "the gate does not allow the joiner",
    pair({}, { gates: { db: { allow: ["billing"] } } }),
    [],
    "allows only billing",
  ],
  [
    "the join has lapsed",
    pair({ joins: [{ to: "b/db", expires: "2020-01-01" }] }, { gates: { db: {} } }),
    [],
    "lapsed at 2020-01-01",
  ],
  [
    "a never forbids it",
    pair({}, { gates: { db: {} } }, { expect: [{ from: "a", to: "b", reach: "never" }] }),
    [],
    'break the expectation "a never reaches b"',
  ],
  [
    "a never forbids it, whatever the gate's owners would say",
    pair({}, { gates: { db: { allow: ["billing"] } } }, { expect: [{ from: "a", to: "b", reach: "never" }] }),
    [],
    'break the expectation "a never reaches b"',
  ],
  ["no stack declares the client", { namespaces: { b: { lifetime: "long-lived" } } }, [], "no stack declares a"],
  [
    "a higher tier denies it",
    pair({}, { gates: { db: {} } }),
    [adminPolicy("wall", 1, { ingress: [{ name: "no", action: "Deny", from: [{ namespaces: {} }] }] })],
    'AdminNetworkPolicy wall ingress[0] "no" comes before any join',
  ],
  [
    "Cilium denies it",
    pair({}, { gates: { db: {} } }),
    [ciliumPolicy("b/p", { ingressDeny: [{ fromEntities: ["cluster"] }] })],
    "b/p ingressDeny[0] comes before",
  ],
])("nothing is offered where %s", (_, config, objects, reason) => {
  expect(applied(config, objects).ask("a", "b", tcp(80)).remedy).toEqual({
    kind: "withheld",
    reason: expect.stringContaining(reason),
  });
});

test("a gate that would break a never is passed over for a narrow one, and so is one that refuses the joiner", () => {
  const never = { expect: [{ from: "a", to: "b", reach: "never", ports: [22] }] };
  const gateFor = (config: object) => applied(config).ask("a", "b", tcp(80)).remedy;
  expect(gateFor(pair({}, { gates: { default: {} } }, never))).toMatchObject({
    namespaces: { a: { joins: [{ gate: "port-80" }] } },
  });
  expect(gateFor(pair({}, { gates: { admin: { allow: [] }, web: {} } }))).toMatchObject({
    namespaces: { a: { joins: [{ gate: "web" }] } },
  });
});

test("a stack's namespace is offered expose, egress and policies as config", () => {
  const { ask } = applied(pair({ egress: "restricted" }, { inside: "closed" }));
  const offered = (from: string, to: string) => (ask(from, to, tcp(443)).remedy as { namespaces?: unknown }).namespaces;
  const web = { pods: { app: "web" }, ports: ["443"] };
  expect(offered("203.0.113.9", "b/web")).toEqual({
    b: { expose: { "web-443": { ...web, cidrs: ["203.0.113.9/32"] } } },
  });
  expect(offered("api-server", "b/web")).toEqual({ b: { expose: { "web-443": { ...web, anyone: true } } } });
  expect(offered("a/web", "203.0.113.9")).toEqual({ a: { egress: { to: [{ ...web, cidrs: ["203.0.113.9/32"] }] } } });
  expect(offered("a/web", "api-server")).toEqual({ a: { egress: { apiServer: true } } });
  expect(offered("b/web", "b/db")).toMatchObject({ b: { policies: { "ingress-from-b-web": {} } } });
});

test("egress.apiServer counts before its addresses are known, except where Cilium may not match them", () => {
  const config = pair({ egress: { apiServer: true } }, {});
  expect(applied(config).ask("a", "api-server").outcome).toBe("allowed");
  expect(applied(config, [ciliumPolicy("b/p", {})]).ask("a", "api-server").outcome).toBe("unknown");
});

test("config that is offered passes check, allows the traffic, opens just what it says and breaks no never", async () => {
  const maybe = <Value>(...values: Value[]) => fc.constantFrom(undefined, ...values);
  const narrowing = { pods: maybe({ app: "db" }), ports: maybe([80], [81]) };
  const gate = fc.record({
    ...narrowing,
    from: maybe({ app: "web" }),
    allow: maybe(["a"], ["x"]),
    reachJoiners: maybe(true),
  });
  const egress = maybe("restricted");
  const config = fc.record({
    namespaces: fc.record({
      a: fc.record({
        lifetime: fc.constantFrom("short-lived", "short-lived", "long-lived"),
        egress,
        joins: maybe<unknown>(
          ["b"],
          [{ to: "b", direction: "inbound", ports: [81] }],
          [{ to: "b", direction: "both", pods: { app: "db" } }],
        ),
      }),
      b: fc.record({
        lifetime: fc.constant("long-lived"),
        egress,
        inside: maybe("closed"),
        gates: fc.record({ default: gate, other: gate }),
      }),
    }),
    expect: maybe([{ from: "a", to: "b", reach: "never", ports: [22] }], [{ from: "b", to: "a", reach: "never" }]),
  });
  const end = fc.constantFrom("a", "b", "a/web", "b/db", "b/web", "203.0.113.9");
  const errors = ({ stack }: ReturnType<typeof applied>) =>
    [...stackFindings(stack, 0), ...expectationFindings(stack)].filter(({ severity }) => severity === "error");
  let offers = 0;
  const property = fc.property(config, end, end, maybe(tcp(80)), (raw, from, to, ports) => {
    const { a, b } = raw.namespaces;
    const isValid = !a.joins || (a.lifetime === "short-lived" && b.gates.default.allow?.[0] !== "x");
    if (!isValid || from === to) return;
    const before = applied(JSON.parse(JSON.stringify(raw)));
    const { remedy } = before.ask(from, to, ports);
    if (remedy?.kind !== "config" || errors(before).length > 0) return;
    offers++;
    const after = applied(mergedInto(before.config, remedy));
    expect(after.ask(from, to, ports).outcome).toBe("allowed");
    expect(errors(after)).toEqual([]);
    const inWords = ({ from, to, gained, lost, opened }: PairChange) => ({
      from,
      to,
      gained,
      lost,
      ways: connectionsInWords(opened),
    });
    expect(accessChanges(before.snapshot, after.snapshot).map(inWords)).toEqual(remedy.opens.map(inWords));
  });
  await fc.assert(property, seeded(250));
  expect(offers).toBeGreaterThan(30);
});

test("an offer of egress keeps what the stack's default opens", () => {
  const before = applied(pair({}, {}, { defaults: { egress: { cidrs: ["192.0.2.0/24"] } } }));
  const { remedy } = before.ask("a", "203.0.113.9", tcp(443));
  const after = applied(mergedInto(before.config, remedy as ConfigOffer));
  expect(["192.0.2.1", "203.0.113.9"].map((to) => after.ask("a", to, tcp(443)).outcome)).toEqual([
    "allowed",
    "allowed",
  ]);
});

test("a gate that is added for an inbound join opens nothing of use to those who join it outbound", () => {
  expect(applied(pair({}, { egress: "restricted" })).ask("b", "a", tcp(80)).remedy).toHaveProperty(
    "namespaces.b.gates",
    {
      callbacks: { ports: ["9"], reachJoiners: true },
    },
  );
});
