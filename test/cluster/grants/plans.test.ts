import { describe, expect, test } from "vitest";
import { parseEndTime, parseGate, parseJoiner, parseReason } from "../../../src/cli/grant.ts";
import { bindingStacks } from "../../../src/cluster/grants/grant.ts";
import { annotated } from "../../../src/cluster/grants/joiner.ts";
import { planGrant } from "../../../src/cluster/grants/plan-grant.ts";
import { planLift, planRevocation } from "../../../src/cluster/grants/revoke.ts";
import { planSweep } from "../../../src/cluster/sweep/lapsed-joins.ts";
import { appliedStack } from "../../../src/reach/applied-stack.ts";
import { neversOf } from "../../../src/reach/nevers.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { reviewAgainstCluster } from "../../../src/review/diff/against-cluster.ts";
import { isEmpty } from "../../../src/review/diff/review.ts";
import { lifecycleFindings } from "../../../src/rules/audit/lifecycle-findings.ts";
import type { Contents } from "../../../src/stack/lifecycle/drift.ts";
import { joinedGates, withGrantsAndRevocations } from "../../../src/stack/lifecycle/granted-contents.ts";
import { type Grant, instant, type Revocation } from "../../../src/stack/lifecycle/grants.ts";
import { allPolicies, namespaceManifests } from "../../../src/stack/manifests/stack.ts";
import type { Stack } from "../../../src/stack/model/stack.ts";
import { inMemory, loaded, long, short, stackFile } from "../../review/diff/stacks.ts";

const HOUR = 3_600_000;
const NOW = Date.parse("2990-01-01T00:00:00Z");
const GATES = {
  web: { ports: [80] },
  db: { ports: [5432], allow: ["billing"] },
  admin: { ports: [22] },
  batch: { deny: ["billing"] },
  vault: { allow: ["oncall-*"] },
};
const written = (billing: object = {}, gates: object = GATES) =>
  loaded(
    {
      pay: long({ gates }),
      billing: short({ egress: "restricted", joins: [{ to: "pay/web", direction: "both" }], ...billing }),
    },
    { expect: [{ from: "*", to: "pay", reach: "never", ports: [22] }] },
  );
const dev = written();

function contents(name: string, stack: Stack = dev.stack): Contents {
  const [manifests] = stack.namespaces.filter((it) => it.name === name).map((it) => namespaceManifests(it, stack));
  if (!manifests) throw new Error(`The stack has no namespace ${name}.`);
  return { namespace: manifests.namespace, policies: allPolicies(manifests) };
}

const [pay, billing] = [contents("pay"), contents("billing")];
const clusterWith = (joiner: Contents) =>
  snapshotOf({ namespaces: [pay.namespace, joiner.namespace], policies: [...pay.policies, ...joiner.policies] });
const joinsOf = (joiner: Contents) => [
  ...joinedGates(joiner).map(({ gate }) => gate),
  ...joiner.policies.map(({ metadata }) => metadata.name).filter((name) => name.includes("-pay")),
];
const DECLARED = ["web", "allow-from-pay.web", "allow-to-pay.web"];

const record = { joiner: "billing", by: "on-call", at: instant(NOW), reason: "Incident" };

function grant(gate: string, joiner = billing, more: Partial<Grant> = {}, isHidden = false) {
  const gatePolicy = isHidden ? "hidden" : pay.policies.find(({ metadata }) => metadata.name === `gate-${gate}`);
  const asked = { ...record, target: "pay", gate, until: instant(NOW + HOUR), ...more };
  return planGrant(joiner, { namespace: pay.namespace, gatePolicy }, asked, neversOf(dev.stack, dev.locate));
}

const revoke = (joiner: Contents, more: Partial<Revocation> = {}) =>
  planRevocation(joiner, { ...record, ...more }, NOW);

/** What `up` would leave in the joiner at some time. */
const afterUp = (joiner: Contents, now = NOW, stack = dev.stack) =>
  contents("billing", appliedStack(stack, clusterWith(joiner), now).stack);

describe("a grant", () => {
  const granted = grant("db").wanted;

  test("adds the label and the way out of restricted egress, and opens the gate's ports", () => {
    expect(joinsOf(granted)).toEqual(["web", "db", "allow-from-pay.web", "allow-to-pay.web", "allow-to-pay.db"]);
    expect(grant("db").ports).toEqual([{ protocol: "TCP", first: 5432, last: 5432 }]);
  });

  test("is kept by up and by a repair until it ends, and is then removed", () => {
    const withoutRecord = annotated(granted, {}, ["pay.grant.nsjoin/db"]);
    expect(afterUp(granted)).toEqual(withoutRecord);
    expect(withGrantsAndRevocations(billing, granted, NOW)).toEqual(withoutRecord);
    expect(afterUp(granted, NOW + HOUR)).toEqual(billing);
    expect(withGrantsAndRevocations(billing, granted, NOW + HOUR)).toEqual(billing);
  });

  test("is listed by diff as no change while it lasts, and as lost afterwards", () => {
    const review = (now: number) => reviewAgainstCluster(clusterWith(granted), [dev], undefined, now);
    expect([isEmpty(review(NOW)), review(NOW).grants]).toMatchObject([true, [{ gate: "db", by: "on-call" }]]);
    expect(review(NOW + HOUR).access).toMatchObject([{ kind: "narrowed", causes: [{ what: "join pay/db" }] }]);
  });

  test("is a finding of audit, and so is its lapse", () => {
    const rules = (now: number) => lifecycleFindings(clusterWith(granted), now).map(({ rule }) => rule);
    expect([rules(NOW), rules(NOW + HOUR)]).toEqual([["granted"], ["lapsed-join"]]);
  });

  test("that is only a record, without the label, gives nothing", () => {
    const annotations = granted.namespace.metadata.annotations ?? {};
    expect(afterUp(annotated(billing, annotations, []))).toEqual(billing);
  });

  test("ends when its target no longer allows the joiner", () => {
    expect(afterUp(granted, NOW, written({}, { ...GATES, db: { allow: [] } }).stack)).toEqual(billing);
  });

  test("can be renewed", () => {
    const renewed = grant("db", granted, { until: instant(NOW + 2 * HOUR) }).wanted;
    expect(joinsOf(planSweep(renewed, NOW + HOUR).wanted)).toEqual(joinsOf(granted));
  });

  test.for<[string, () => unknown, RegExp]>([
    ["a gate that is not there", () => grant("postgres"), /has no gate "postgres"/],
    ["a joiner that the gate does not allow", () => grant("vault"), /allows only oncall-\*/],
    ["a joiner that the gate denies by name", () => grant("batch"), /denies "billing"/],
    ["a port that a never forbids", () => grant("admin"), /"\* never reaches pay on TCP\/22" \(Pulumi.dev.yaml:1\)/],
    ["a hidden gate that a never may forbid", () => grant("db", billing, {}, true), /taken to open every port/],
    ["a join that is declared", () => grant("web"), /already \(both\)/],
    ["a joiner that is revoked", () => grant("db", revoke(billing).wanted), /Lift that first/],
    [
      "a joiner whose own policy keeps it in",
      () =>
        grant(
          "db",
          contents(
            "billing",
            written({ egress: "open", policies: { out: { podSelector: {}, policyTypes: ["Egress"] } } }).stack,
          ),
        ),
      /would open nothing/,
    ],
  ])("is refused for %s", ([, attempt, cause]) => {
    expect(attempt).toThrow(cause);
  });

  test("is bound by the stacks of its context and by its namespaces' owners, and needs at least one", () => {
    const other = stackFile({}).replace('"test"', '"other"');
    const files = inMemory({ "Pulumi.dev.yaml": stackFile({}), "Pulumi.owner.yaml": other, "Pulumi.far.yaml": other });
    expect(bindingStacks(files, "test", ["nsjoin/owner"]).map(({ name }) => name)).toEqual(["dev", "owner"]);
    expect(() => bindingStacks(files, "third", [])).toThrow("--skip-expectations");
  });
});

describe("a revocation", () => {
  const granted = grant("db").wanted;

  test("of one join ends both of its directions, and names the joins to that target that stay", () => {
    const { wanted, warnings } = revoke(granted, { target: "pay", gate: "web" });
    expect([joinsOf(wanted), warnings]).toEqual([["db", "allow-to-pay.db"], ["billing still joins pay/db"]]);
    expect(joinsOf(afterUp(wanted))).toEqual(["db", "allow-to-pay.db"]);
  });

  test("of every join ends grants too, and neither up nor a repair restores any until it is lifted", () => {
    const { wanted } = revoke(granted);
    expect([wanted, afterUp(wanted), withGrantsAndRevocations(billing, wanted, NOW)].map(joinsOf)).toEqual([
      [],
      [],
      [],
    ]);
    expect(isEmpty(reviewAgainstCluster(clusterWith(wanted), [dev], undefined, NOW))).toBe(true);
    expect(joinsOf(afterUp(planLift(wanted, {}, NOW).wanted))).toEqual(DECLARED);
  });

  test("with an end runs out, and never shortens an earlier one", () => {
    const until = instant(NOW + HOUR);
    expect(joinsOf(afterUp(revoke(billing, { until }).wanted, NOW + HOUR))).toEqual(DECLARED);
    expect(joinsOf(afterUp(revoke(revoke(billing).wanted, { until }).wanted, NOW + HOUR))).toEqual([]);
  });

  test("whose record cannot be read still holds", () => {
    expect(joinsOf(afterUp(annotated(billing, { "nsjoin/revoked": "yes" }, [])))).toEqual([]);
  });

  test("warns that a global namespace still reaches others", () => {
    const global = contents("billing", loaded({ billing: long({ global: true }) }).stack);
    expect(revoke(global).warnings).toEqual([expect.stringContaining("system-network-namespace")]);
  });

  test("of a misspelt gate is refused, as is lifting one that is not there", () => {
    expect(() => revoke(billing, { target: "pay", gate: "wbe" })).toThrow('Did you mean "pay/web"');
    expect(() => planLift(revoke(billing).wanted, { target: "pay", gate: "web" }, NOW)).toThrow("naming no gate");
  });
});

describe("the sweep", () => {
  test("ends a lapsed grant and leaves nothing of it", () => {
    const granted = grant("db").wanted;
    expect(planSweep(granted, NOW).ended).toEqual([]);
    expect(planSweep(granted, NOW + HOUR).wanted).toEqual(billing);
  });

  test("ends a lapsed join with its policies", () => {
    const expiring = contents(
      "billing",
      written({ joins: [{ to: "pay/web", direction: "both", expires: "2990-01-01" }] }).stack,
    );
    expect(joinsOf(planSweep(expiring, NOW + 23 * HOUR).wanted)).toEqual(DECLARED);
    expect(joinsOf(planSweep(expiring, NOW + 24 * HOUR).wanted)).toEqual([]);
  });

  test("spares a join that the stack has declared since it was granted", () => {
    const declared = annotated(grant("db").wanted, {}, ["pay.join.nsjoin/db"]);
    expect(planSweep(declared, NOW + HOUR).ended).toEqual([]);
  });
});

test.for<[() => unknown, RegExp]>([
  [() => parseJoiner("../pay"), /The joiner: .*not a valid name/],
  [() => parseGate("pay/db/x"), /The gate: .*payments\/postgres/],
  [() => parseReason("  "), /--reason/],
  [() => parseEndTime("2 hours", NOW, 30), /--for: /],
  [() => parseEndTime("31d", NOW, 30), /over the limit of 30 days/],
])("a bad argument is refused before any request: %#", ([attempt, cause]) => {
  expect(attempt).toThrow(cause);
});
