import { expect, test } from "vitest";
import { claimTerms } from "../../../../src/pulumi/provider/claiming/claim-terms.ts";
import {
  afterFailure,
  loadHeld,
  onLeaving,
  saveHeld,
  withUnrecorded,
} from "../../../../src/pulumi/provider/compact/held-namespaces.ts";
import { declared, edited, SETTINGS } from "../declared.ts";

const [kept, deleted] = [declared(), declared({ reclaim: "delete" })];

test("the state gives back each namespace's declaration, UID and claim", () => {
  const held = new Map([["app", { declared: kept, uid: "u1", claim: "c1" }]]);
  expect(loadHeld(saveHeld(held)).held).toEqual(held);
});

test("a namespace that a killed update made is found by its claim, and no other namespace is", () => {
  const live = (name: string, claim: string, owner = "shop/dev") =>
    edited(declared({ lifetime: "short-lived" }, name).namespace, {
      uid: name,
      annotations: { "nsjoin/claim": claim, "nsjoin/owner": owner },
    });
  const cluster = [live("made", "c1"), live("lost", "c0"), live("theirs", "c1", "shop/prod")];
  const found = [...withUnrecorded(new Map(), cluster, "c1", "shop/dev").values()];
  expect(found.map(({ uid, declared }) => [uid, claimTerms(declared, SETTINGS).reclaim])).toEqual([["made", "delete"]]);
});

test("after a change of reclaim has failed, either way, the namespace is recorded as retained", () => {
  const recorded = [afterFailure(kept, deleted), afterFailure(deleted, kept), afterFailure(deleted, deleted)];
  expect(recorded.map((it) => claimTerms(it, SETTINGS).reclaim)).toEqual(["retain", "retain", "delete"]);
});

test("after a failed change that drops an exposure and a gate, a release restores neither", () => {
  const exposed = declared({ expose: { web: { cidrs: ["10.0.0.0/8"], ports: [80] } }, gates: { db: {} } });
  expect(claimTerms(afterFailure(exposed, kept), SETTINGS).onRelease).toEqual({
    keep: claimTerms(kept, SETTINGS).onRelease.keep,
    end: ["gate-db"],
  });
});

test("a namespace that is annotated to be kept is previewed as one that is retained", () => {
  const annotated = edited(deleted.namespace, { annotations: { "nsjoin/reclaim": "retain" } });
  const previewed = [annotated, deleted.namespace].map((live) => onLeaving(deleted, live));
  expect(previewed.map((it) => claimTerms(it, SETTINGS).reclaim)).toEqual(["retain", "delete"]);
});
