import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { ALL_PORTS } from "../../../src/reach/connections/ports.ts";
import { ADMIN_TIER, type OrderedPolicy, type OrderedRule } from "../../../src/reach/snapshot/ordered-policy.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { reviewAgainstBase } from "../../../src/review/diff/against-base.ts";
import { reviewAgainstCluster } from "../../../src/review/diff/against-cluster.ts";
import { foldPairs } from "../../../src/review/diff/format/fold.ts";
import { reviewJson } from "../../../src/review/diff/format/json.ts";
import type { Review } from "../../../src/review/diff/review.ts";
import { loadStack } from "../../../src/stack/config/load.ts";
import { namespace } from "../../reach/makers.ts";
import { json, shown, sizes } from "./shown.ts";
import { inMemory, loaded, long, short, stackFile } from "./stacks.ts";

const kinds = ({ access }: Review) => access.map(({ kind, from, to }) => `${kind} ${from} > ${to}`);

describe("causes", () => {
  /** Line 4 has `pay`, line 7 its gate, and line 13 the first join of `web`. */
  const written = (ports: number[], joins: unknown[], more: object = {}) => {
    const namespaces = { pay: long({ gates: { db: { ports } } }), web: long({ joins }) };
    return loadStack(inMemory({ "Pulumi.dev.yaml": stringify(JSON.parse(stackFile(namespaces, more))) }), "dev");
  };
  const causes = (before: ReturnType<typeof written>, after: typeof before) =>
    reviewJson(reviewAgainstBase([{ before, after }])).access.find(({ from }) => from === "web")?.causes;

  test("a row names the join that comes or goes, or else the gate that changes, with its line", () => {
    const [alone, joined] = [written([1], []), written([1], ["pay/db"])];
    expect(causes(alone, joined)).toEqual([{ what: "join pay/db", where: "Pulumi.dev.yaml:13" }]);
    expect(causes(joined, alone)).toEqual([{ what: "join pay/db", where: "was Pulumi.dev.yaml:13" }]);
    expect(causes(joined, written([2], ["pay/db"]))).toEqual([{ what: "gate pay/db", where: "Pulumi.dev.yaml:7" }]);
  });

  test("a join that stays as it was is not blamed when its gate turns it away", () => {
    const denying = (deny: string[]) =>
      loaded({ pay: long({ gates: { db: { deny } } }), web: long({ joins: ["pay/db"] }) });
    const gate = [{ what: "gate pay/db", where: "Pulumi.dev.yaml:1" }];
    expect([causes(denying([]), denying(["web"])), causes(denying(["web"]), denying([]))]).toEqual([gate, gate]);
  });

  test("when one join replaces another, each row names its own", () => {
    const joining = (gate: string) =>
      loaded({ pay: long({ gates: { a: { ports: [1] }, b: { ports: [2] } } }), web: long({ joins: [`pay/${gate}`] }) });
    const { access } = reviewAgainstBase([{ before: joining("a"), after: joining("b") }]);
    expect(access.map(({ kind, causes }) => `${kind} ${causes.map(({ what }) => what)}`)).toEqual([
      "opened join pay/b",
      "closed join pay/a",
    ]);
  });

  test("a namespace that no stack declares is reached because it has no policy", () => {
    const { access } = reviewAgainstCluster(snapshotOf({ namespaces: [namespace("open")] }), [loaded({ web: long() })]);
    expect(access).toMatchObject([{ from: "web", to: "open", causes: [{ what: "no ingress policy" }] }]);
  });

  test("a join that has lapsed closes, and its row says so", () => {
    expect(causes(written([1], ["pay/db"]), written([1], [{ to: "pay/db", expires: "2020-01-01" }]))).toEqual([
      { what: "join pay/db, which expired at 2020-01-01", where: "Pulumi.dev.yaml:13" },
    ]);
  });

  test("a row is marked by a never on its ports, even by one that the same change removes", () => {
    const never = (port: number) => ({ expect: [{ from: "w*", to: "pay", reach: "never", ports: [port] }] });
    const breaks = (before: object, after: object) =>
      json(reviewAgainstBase([{ before: written([1], [], before), after: written([1], ["pay/db"], after) }])).access[0]
        ?.breaks;
    expect(breaks({}, never(1))).toEqual(["w* never reaches pay on TCP/1 (Pulumi.dev.yaml:15)"]);
    expect(breaks(never(1), {})).toEqual(["w* never reaches pay on TCP/1 (removed by this change)"]);
    expect(breaks({}, never(2))).toEqual([]);
  });
});

describe("folding", () => {
  test("isolating five namespaces among many takes two rows", () => {
    const names = Array.from({ length: 27 }, (_, i) => `ns-${i}`);
    const adopted = Object.fromEntries(names.slice(0, 5).map((name) => [name, long({ adopt: true })]));
    const review = reviewAgainstCluster(snapshotOf({ namespaces: names.map((name) => namespace(name)) }), [
      loaded(adopted),
    ]);
    expect(sizes(review)).toEqual([
      ["Closed or narrowed", 2],
      ["Namespaces", 1],
    ]);
    expect(shown(review).summary).toBe("Access: 135 closed. Namespaces: 5 adopted.");
  });

  test("isolating hundreds of namespaces takes a row for each destination, and still counts and marks each pair", () => {
    const names = Array.from({ length: 120 }, (_, i) => `ns-${i}`);
    const stack = (keys: object) =>
      loaded(Object.fromEntries(names.map((name) => [name, long({ adopt: true, ...keys })])), {
        expect: [{ from: "ns-7", to: "ns-8", reach: "never" }],
      });
    const review = reviewAgainstBase([{ before: stack({}), after: stack({ isolate: false, reopen: true }) }]);
    expect(review.access.length).toBeLessThan(4 * names.length);
    const { summary, rows } = shown(review);
    expect(summary).toContain(`${120 * 119 + 120} opened`);
    expect(rows["Broken expectations"]).toContainEqual(expect.stringMatching(/^ns-7 can now reach ns-8 on/));
    const { access } = reviewJson(review);
    expect(new Set(access.map(({ from, to }) => `${from} ${to}`)).size).toBe(120 * 119 + 120);
    expect(access.filter(({ breaks }) => breaks.length > 0).map(({ from }) => from)).toEqual(["(anywhere)", "ns-7"]);
  });

  test("folded rows stand for exactly the pairs that there were", () => {
    const name = fc.constantFrom("a", "b", "c", "d");
    const pairs = fc.uniqueArray(
      fc.record({ from: name, to: name }).filter(({ from, to }) => from !== to),
      { selector: ({ from, to }) => from + to, size: "max", maxLength: 12 },
    );
    fc.assert(
      fc.property(pairs, (rows) => {
        const meant = foldPairs(rows, () => "").flatMap(({ from, to }) =>
          from.flatMap((a) => to.filter((b) => a !== b).map((b) => a + b)),
        );
        expect(meant.sort()).toEqual(rows.map(({ from, to }) => from + to).sort());
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe("what up refuses", () => {
  const withPay = (keys: object) => loaded({ pay: long({ adopt: true, ...keys }), web: long() });
  const reviews = (after: ReturnType<typeof withPay>) => [
    reviewAgainstBase([{ before: withPay({}), after }]),
    reviewAgainstCluster(stackSnapshot([withPay({}).stack]), [after]),
  ];

  test("undoing isolation opens nothing without reopen, and is refused", () => {
    for (const review of reviews(withPay({ isolate: false }))) {
      expect(review.access).toEqual([]);
      expect(json(review).refusals).toEqual([
        { where: "Pulumi.dev.yaml:1", message: expect.stringContaining("reopen: true") },
      ]);
      expect(shown(review).summary).toMatch(/^pulumi up refuses this/);
    }
  });

  test("with reopen it opens, and is not refused", () => {
    for (const review of reviews(withPay({ isolate: false, reopen: true }))) {
      expect([kinds(review), review.refusals]).toEqual([["opened (anywhere) > pay", "opened web > pay"], []]);
    }
  });

  test("a broken rule and a broken expectation are refusals", () => {
    const policies = {
      raw: {
        podSelector: {},
        ingress: [{ from: [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "web" } } }] }],
      },
    };
    const after = loaded(
      { pay: long({ adopt: true, policies }), web: long() },
      { expect: [{ from: "web", to: "pay", reach: "never" }] },
    );
    for (const { refusals } of reviews(after)) {
      expect(refusals.map(({ message }) => message.split(":")[0])).toEqual([
        "no-allow-from-in-long-lived",
        "expectation",
      ]);
    }
  });

  test("closing a gate that another stack has joined is refused, unless that stack leaves in the same change", () => {
    const target = (gates: object) => loaded({ pay: long({ gates }) });
    const joiner = (joins: string[]) =>
      loadStack(inMemory({ "Pulumi.pr.yaml": stackFile({ pr: short({ joins }) }, { external: ["pay"] }) }), "pr");
    const closing = { before: target({ default: {} }), after: target({}) };
    const refused = (joins: string[]) =>
      reviewAgainstBase([closing, { before: joiner(["pay"]), after: joiner(joins) }]).refusals;
    expect(refused(["pay"]).map(({ message }) => message)).toContainEqual(expect.stringContaining("closeGates"));
    expect(refused([])).toEqual([]);
  });

  test("a join is held to the gate of a stack that is not under review, and a Tower join to each of its gates", () => {
    const beside = [loaded({ pay: long({ gates: { default: {}, db: { allow: ["billing"] } } }) }).stack];
    const tower = { url: "https://tower.example.invalid", joinTemplate: "join" };
    const waivers = [{ rule: "*", namespace: "pay", reason: "Moving", expires: "2999-01-01" }];
    const joiner = (joins: unknown[]) =>
      loadStack(
        inMemory({ "Pulumi.pr.yaml": stackFile({ pr: short({ joins }) }, { external: ["pay"], tower, waivers }) }),
        "pr",
      );
    const refused = (join: unknown) =>
      reviewAgainstBase([{ before: joiner([]), after: joiner([join]) }], () => beside).refusals.map(
        ({ message }) => message,
      );
    const withoutConsent = [expect.stringContaining("pay/db allows only billing")];
    expect(["pay", "pay/db", { to: "pay", strategy: "tower" }].map(refused)).toEqual([
      [],
      withoutConsent,
      withoutConsent,
    ]);
  });

  describe("of a policy that breaks a rule", () => {
    const web = { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "web" } } };
    const admitting = (ports: number[], expires?: string) =>
      loaded(
        {
          pay: long({
            policies: { raw: { podSelector: {}, ingress: [{ from: [web], ports: ports.map((port) => ({ port })) }] } },
          }),
          web: long(),
        },
        { waivers: expires ? [{ rule: "no-allow-*", namespace: "pay", reason: "Moving", expires }] : [] },
      );
    const refusalsOn = (applied: ReturnType<typeof admitting>, after: typeof applied) =>
      reviewAgainstCluster(stackSnapshot([applied.stack]), [after]).refusals.map(({ message }) => message);

    test("the loss of its waiver is a refusal, although no object changes", () => {
      expect(refusalsOn(admitting([80], "2999-01-01"), admitting([80]))).toEqual([
        expect.stringMatching(/^no-allow-from-in-long-lived: .*\.$/),
      ]);
    });

    test("a lapsed waiver refuses only a change to the policy", () => {
      const applied = admitting([80], "2020-01-01");
      expect([applied, admitting([81], "2020-01-01")].map((after) => refusalsOn(applied, after).length)).toEqual([
        0, 1,
      ]);
    });
  });

  test("a warning is listed by the change that brings it, and by no later one", () => {
    const denying = (deny: string[], labels = {}) =>
      loaded({ pay: long({ labels, gates: { db: { deny } } }), billing: long() });
    expect(json(reviewAgainstBase([{ before: denying([]), after: denying(["biling"]) }])).warnings).toEqual([
      { where: "Pulumi.dev.yaml:1", message: expect.stringContaining('Did you mean "billing"?') },
    ]);
    expect(
      reviewAgainstBase([{ before: denying(["biling"]), after: denying(["biling"], { a: "b" }) }]).warnings,
    ).toEqual([]);
  });

  test("config that is too large for Pulumi is refused, as check says", () => {
    const after = loaded({ pay: long({ annotations: { note: "x".repeat(140_000) } }) });
    expect(reviewAgainstBase([{ before: loaded({ pay: long() }), after }]).refusals).toMatchObject([
      { message: expect.stringMatching(/^config-size/) },
    ]);
  });

  test("a guard whose key is simply deleted is refused, as up refuses it", () => {
    const review = reviewAgainstBase([{ before: loaded({}, { guard: true }), after: loaded({}) }]);
    expect(shown(review).rows).toEqual({
      "Refused by pulumi up": [expect.stringContaining("would remove the cluster's guard")],
      Namespaces: [expect.stringContaining("nsjoin-system, where the sweep runs, is deleted")],
      "Safeguards given up": [expect.stringContaining("guard is no longer set to on")],
    });
  });

  test("a stack that ejects deletes nothing and closes nothing, then or when its file goes", () => {
    const before = loaded({ pay: long({ gates: { default: {} } }), pr: short({ joins: ["pay"] }) });
    const after = loaded({}, { eject: true });
    for (const review of [
      reviewAgainstBase([{ before, after }]),
      reviewAgainstCluster(stackSnapshot([before.stack]), [after]),
    ]) {
      expect([review.access, review.namespaces]).toEqual([[], []]);
      expect(shown(review).rows["Safeguards given up"]).toEqual([expect.stringContaining("eject")]);
    }
    expect(reviewAgainstBase([{ before: loaded({ pr: short() }, { eject: true }) }]).namespaces).toEqual([]);
  });

  test("what only the cluster can tell is not refused offline", () => {
    const after = loaded({ old: long({ adopt: true, isolate: false, joins: ["pay"] }) }, { external: ["pay"] });
    expect(reviewAgainstBase([{ before: loaded({}), after }]).refusals).toEqual([]);
  });
});

test("a webhook that isolation would shut out is warned of, unless the stack exposes its port", () => {
  const cluster = snapshotOf({
    namespaces: [namespace("hooks")],
    services: [
      {
        namespace: "hooks",
        name: "hook",
        type: "ClusterIP",
        selector: { app: "hook" },
        addresses: [],
        ports: [{ protocol: "TCP", port: 443, targetPort: 9443 }],
      },
    ],
    backends: [
      {
        caller: "apiServer",
        declaredBy: "ValidatingWebhookConfiguration check",
        namespace: "hooks",
        service: "hook",
        port: 443,
      },
    ],
  });
  const shutOut = (keys: object) =>
    reviewAgainstCluster(cluster, [loaded({ hooks: long({ adopt: true, ...keys }) })]).shutOut;
  expect(shutOut({})).toEqual([{ namespace: "hooks", message: expect.stringContaining("TCP/9443") }]);
  expect(shutOut({ expose: { hook: { ports: [9443], anyone: true } } })).toEqual([]);
});

describe("under a cluster-wide policy", () => {
  const named = (name: string) => ({
    namespaces: [{ key: "kubernetes.io/metadata.name", operator: "In" as const, values: [name] }],
    pods: [],
  });
  const admin = (rule: Partial<OrderedRule>): OrderedPolicy => ({
    kind: "AdminNetworkPolicy",
    name: "fence",
    tier: ADMIN_TIER,
    order: 1,
    subjects: [named("pay")],
    isolates: [],
    rules: {
      Egress: [],
      Ingress: [
        {
          place: "ingress[0]",
          action: "deny",
          peers: [{ pods: named("web") }],
          ports: ALL_PORTS,
          namedPorts: [],
          ...rule,
        },
      ],
    },
  });
  const stack = (joins: string[], ports = [80, 443]) =>
    loaded({ pay: long({ gates: { default: { ports } } }), web: long({ joins }) });
  const under = (policy: OrderedPolicy, before: ReturnType<typeof stack>, after: typeof before) =>
    reviewAgainstCluster({ ...stackSnapshot([before.stack]), otherPolicies: [policy] }, [after]);

  test("a join opens only what the admin tier does not deny", () => {
    expect(kinds(under(admin({}), stack([]), stack(["pay"])))).toEqual([]);
    const onePort = admin({ ports: [{ protocol: "TCP", first: 80, last: 80 }] });
    expect(under(onePort, stack([]), stack(["pay"])).access).toMatchObject([{ kind: "opened", after: ["TCP/443"] }]);
  });

  test("the end of a join closes nothing that the admin tier allows", () => {
    expect(kinds(under(admin({ action: "allow" }), stack(["pay"]), stack([])))).toEqual([]);
  });

  test("a wider gate opens nothing to other stacks' joiners if every namespace is denied", () => {
    const everyone = admin({ peers: [{ pods: { namespaces: [], pods: [] } }] });
    expect(kinds(under(everyone, stack([], [80]), stack([])))).toEqual([]);
    expect(kinds(under(admin({}), stack([], [80]), stack([])))).toEqual(["opened (joiners of pay/default) > pay"]);
  });

  test("a rule that is not understood makes the row unknown, and is named", () => {
    const review = under(admin({ doubt: "selects service accounts" }), stack([]), stack(["pay"]));
    expect(review.access).toMatchObject([
      { kind: "unknown", from: "web", doubts: ["AdminNetworkPolicy fence ingress[0] selects service accounts"] },
    ]);
    expect(shown(review).summary).toContain("1 unknown");
  });
});
