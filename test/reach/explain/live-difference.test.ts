import { expect, test } from "vitest";
import { explanationText } from "../../../src/cli/explain-text.ts";
import { explain } from "../../../src/reach/explain/explanation.ts";
import { liveDifference } from "../../../src/reach/explain/live-difference.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { stackModel } from "../../../src/stack/config/stack-model.ts";

const stackWith = (namespaces: object) => stackModel("nsjoin/dev", { namespaces: { ...namespaces } });
const db = { lifetime: "long-lived", gates: { default: { ports: ["80"] } } };
const pr = { lifetime: "short-lived", joins: [{ to: "db" }] };

function difference(liveNamespaces: object) {
  const live = stackSnapshot([stackWith(liveNamespaces)]);
  const applied = stackSnapshot([stackWith({ db, pr })], live);
  return liveDifference(live, applied, explain(applied, "pr", "db"));
}

test("a cluster that matches its stack gives the same answer", () => {
  expect(difference({ db, pr })).toBeUndefined();
});

test.each([
  [{ db, pr: { ...pr, joins: [] } }, "denied", "pr lacks the label db.gate.nsjoin/default=outbound."],
  [{ db: { ...db, gates: {} }, pr }, "denied", "The policy db/gate-default does not exist yet."],
  [{ db: { ...db, gates: { default: {} } }, pr }, "allowed", "The policy db/gate-default differs from the stack's."],
  [{ db }, "absent", "The namespace pr does not exist yet."],
])("a live answer that differs comes with its reason (%#)", (live, outcome, reason) => {
  expect(difference(live)).toMatchObject({ outcome, reasons: [reason] });
});

test("a namespace that the login may not read is not taken for one that does not exist", () => {
  const live = snapshotOf({ external: ["db"] });
  const applied = stackSnapshot([stackWith({ db, pr })], live);
  const explanation = explain(applied, "pr", "db");
  expect(
    explanationText({ ...explanation, laidOver: "cluster", live: liveDifference(live, applied, explanation) }),
  ).toContain(
    "pr -> db: unknown now\n\nAfter pulumi up: allowed on TCP/80\n  This login may not read the live policies of db.",
  );
});

test("during an outage the answer leads with the denial, explains it, and says what to run", () => {
  const live = stackSnapshot([stackWith({ db, pr: { ...pr, joins: [] } })]);
  const applied = stackSnapshot([stackWith({ db, pr })], live);
  const explanation = explain(applied, "pr", "db");
  const now = liveDifference(live, applied, explanation);
  const text = explanationText({ ...explanation, laidOver: "cluster", live: now, stacks: ["dev"] });
  expect(text.split("\n").slice(0, 5)).toEqual([
    "pr -> db: denied now",
    "",
    "After pulumi up: allowed on TCP/80",
    "  pr lacks the label db.gate.nsjoin/default=outbound.",
    "To get there, run: pulumi up --stack dev",
  ]);
  expect(text).toContain("Ingress to db: denied");
});

test("a label called constructor is lacking like any other", () => {
  const ingress = [{ from: [{ namespaceSelector: { matchLabels: { constructor: "x" } } }] }];
  const a = { lifetime: "short-lived", policies: { in: { podSelector: {}, ingress } } };
  const live = stackSnapshot([stackWith({ a, b: { lifetime: "short-lived" } })]);
  const applied = stackSnapshot([stackWith({ a, b: { lifetime: "short-lived", labels: { constructor: "x" } } })], live);
  expect(liveDifference(live, applied, explain(applied, "b", "a"))?.reasons).toEqual([
    "b lacks the label constructor=x.",
  ]);
});
