import { expect, test } from "vitest";
import type { NetworkPolicy } from "../../../src/kube/objects.ts";
import { planPrune } from "../../../src/migration/prune/plan.ts";
import { policyName } from "../../../src/reach/caveats.ts";
import type { Snapshot } from "../../../src/reach/snapshot.ts";
import { allowFrom, allowTo, namespace, peer } from "../../reach/makers.ts";
import {
  byNameLabel,
  clusterOf,
  deadPolicies,
  oldNamespace,
  towerPolicy,
  withMetadata,
} from "../../rules/audit/old-style.ts";

const JOINED = { "a.gate.nsjoin/default": "outbound" };
const joiners = { namespaceSelector: { matchLabels: JOINED } };

function plan(cluster: Snapshot, wanted = (_: NetworkPolicy) => true) {
  const { deletions, kept } = planPrune(cluster, wanted);
  return {
    deleted: deletions.map(({ policy, reason }) => `${policyName(policy)} ${reason}`),
    kept: kept.map(({ policy, why }) => `${policyName(policy)} ${why}`),
  };
}

test("stale policies go, and live joins, half-dead policies and missed namespaces stay", () => {
  const cluster = clusterOf(
    [...oldNamespace("a"), ...oldNamespace("b"), namespace("c", { "networking/name": "c" })],
    [
      towerPolicy("a", "gone"),
      towerPolicy("a", "b"),
      towerPolicy("a", "c"),
      allowFrom("a/half", [peer("b"), peer("gone")]),
    ],
  );
  expect(plan(cluster)).toEqual({ deleted: ["a/allow-from-gone stale"], kept: [] });
});

test("where stale policies are all that isolates the pods, one of them stays", () => {
  const { deleted, kept } = plan(clusterOf(namespace("a"), deadPolicies("a", 3)));
  expect(deleted).toEqual(["a/allow-from-gone-1 stale", "a/allow-from-gone-2 stale"]);
  expect(kept).toEqual([
    "a/allow-from-gone-0 It is the last policy to restrict its pods' ingress. Without it they would be open to everyone.",
  ]);
});

test("the policy that stays is the one for all pods, and those for some of them go", () => {
  const narrow = allowFrom("a/db", [peer("gone")], undefined, { app: "db" });
  const { deleted, kept } = plan(clusterOf(namespace("a"), narrow, towerPolicy("a", "gone")));
  expect([deleted, kept]).toEqual([["a/db stale"], [expect.stringContaining("a/allow-from-gone It is the last")]]);
});

test("a default deny of ingress does not make the last egress policy safe to delete", () => {
  const { deleted, kept } = plan(clusterOf(oldNamespace("a"), allowTo("a/out", [peer("gone")])));
  expect([deleted, kept]).toEqual([[], [expect.stringContaining("last policy to restrict its pods' egress")]]);
});

test.each([
  ["all of it", allowFrom("a/gate-default", [joiners]), JOINED, ["a/allow-from-b covered"]],
  ["some ports", allowFrom("a/gate-default", [joiners], [{ port: 80 }]), JOINED, []],
  ["some pods", allowFrom("a/gate-default", [joiners], undefined, { app: "web" }), JOINED, []],
  ["nothing, as the namespace has not joined", allowFrom("a/gate-default", [joiners]), {}, []],
  [
    "nothing, though the namespace is global",
    allowFrom("a/gate-default", [joiners]),
    { "system-network-namespace": "true" },
    [],
  ],
])("an old-style policy goes only if a gate covers it wholly: the gate covers %s", (_, gate, labels, deleted) => {
  const cluster = clusterOf(oldNamespace("a"), oldNamespace("b", labels), gate, towerPolicy("a", "b"));
  expect(plan(cluster)).toEqual({ deleted, kept: [] });
});

test("two old-style policies do not cover each other", () => {
  const cluster = clusterOf(
    oldNamespace("a"),
    oldNamespace("b"),
    towerPolicy("a", "b"),
    allowFrom("a/twin", [byNameLabel("b")]),
  );
  expect(plan(cluster).deleted).toEqual([]);
});

test.each([
  [{ ownerReferences: [{ apiVersion: "x/v1", kind: "Tenant", name: "oil", uid: "1" }] }, "Tenant oil"],
  [{ labels: { "app.kubernetes.io/managed-by": "Helm" } }, "Helm"],
  [{ labels: { "app.kubernetes.io/managed-by": "nsjoin" } }, "nsjoin"],
  [{ labels: { "app.kubernetes.io/managed-by": "ansible-operator" } }, "ansible-operator"],
  [{ labels: { "app.kubernetes.io/managed-by": "watchtower" } }, "watchtower"],
  [{ labels: { "cattle.io/creator": "norman" } }, "Rancher"],
  [{ annotations: { "argocd.argoproj.io/tracking-id": "x" } }, "Argo CD"],
])("a stale policy with %j is left to its owner", (metadata, owner) => {
  const cluster = clusterOf(oldNamespace("a"), withMetadata(towerPolicy("a", "gone"), metadata));
  expect(plan(cluster)).toEqual({ deleted: [], kept: [`a/allow-from-gone It belongs to ${owner}.`] });
});

test.each(["Ansible", "ansible-tower", "AnsibleTower", "awx", "kubectl"])("%s does not keep what it wrote", (tool) => {
  const made = withMetadata(towerPolicy("a", "gone"), { labels: { "app.kubernetes.io/managed-by": tool } });
  expect(plan(clusterOf(oldNamespace("a"), made)).deleted).toEqual(["a/allow-from-gone stale"]);
});

test("a policy outside the filter is not deleted, and still counts as isolating", () => {
  const cluster = clusterOf(namespace("a"), deadPolicies("a", 2));
  expect(plan(cluster, ({ metadata }) => metadata.name.endsWith("0"))).toEqual({
    deleted: ["a/allow-from-gone-0 stale"],
    kept: [],
  });
});
