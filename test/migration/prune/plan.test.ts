import { expect, test } from "vitest";
import type { ResourceQuota } from "../../../src/kube/resource-limits.ts";
import { type Prunable, planPrune } from "../../../src/migration/prune/plan.ts";
import type { Snapshot } from "../../../src/reach/snapshot/snapshot.ts";
import { allowFrom, allowTo, namespace, peer, policy } from "../../reach/makers.ts";
import {
  byNameLabel,
  clusterOf,
  deadPolicies,
  defaults,
  oldNamespace,
  towerPolicy,
  withMetadata,
} from "../../rules/audit/old-style.ts";

const JOINED = { "a.gate.nsjoin/default": "outbound" };
const joiners = { namespaceSelector: { matchLabels: JOINED } };

const policyName = ({ metadata }: Prunable) => `${metadata.namespace}/${metadata.name}`;

function plan(cluster: Snapshot, wanted = (_: Prunable) => true) {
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

const managed = <Kind extends Prunable>(object: Kind) =>
  withMetadata(object, { labels: { "app.kubernetes.io/managed-by": "nsjoin" } });
const adopted = [namespace("a"), ...defaults("a").map(managed), managed(allowFrom("a/gate-default", [joiners]))];
const byLabel = (matchLabels: Record<string, string>) => ({ namespaceSelector: { matchLabels } });

test.each([
  ["denies all ingress", policy("a/old", {}), true],
  ["admits its own namespace by name", allowFrom("a/old", [peer("a")]), true],
  [
    "admits global namespaces, of which there are none",
    allowFrom("a/old", [byLabel({ "system-network-namespace": "true" })]),
    true,
  ],
  ["admits a joiner by any label", allowFrom("a/old", [byLabel({ role: "edge" })]), true],
  ["admits every namespace, though today they have all joined", allowFrom("a/old", [{ namespaceSelector: {} }]), false],
  ["waits for a namespace to get a label", allowFrom("a/old", [byLabel({ role: "later" })]), false],
  ["also denies egress", policy("a/old", { policyTypes: ["Ingress", "Egress"] }), false],
])("in a stack's namespace, whether a policy that %s is covered", (_, old, isCovered) => {
  const { deleted } = plan(clusterOf(adopted, namespace("b", { role: "edge", ...JOINED }), old));
  expect(deleted).toEqual(isCovered ? ["a/old covered"] : []);
});

test("another spelling of a default policy stays in a namespace that no stack has adopted", () => {
  expect(plan(clusterOf(oldNamespace("a"), allowFrom("a/own", [peer("a")]))).deleted).toEqual([]);
});

test.each([
  ["the same bound", { hard: { cpu: "2000m" } }, ["a/old covered"]],
  ["a lower bound", { hard: { cpu: "1" } }, []],
  ["a bound on another resource", { hard: { cpu: "2", pods: "5" } }, []],
  ["scopes", { hard: { cpu: "2" }, scopes: ["Terminating"] }, []],
])("an old quota with %s goes only if the stack's quota is as strict", (_, spec, deleted) => {
  const quota = (name: string, spec: ResourceQuota["spec"]): ResourceQuota => ({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { namespace: "a", name },
    spec,
  });
  const limits = [managed(quota("nsjoin-quota", { hard: { cpu: "2" } })), quota("old", spec)];
  expect(plan({ ...clusterOf(adopted), limits }).deleted).toEqual(deleted);
});

const GRANT = '{"by":"oncall","at":"2027-01-01T00:00:00Z","reason":"outage","until":"2999-01-01T00:00:00Z"}';

test.each([
  ["a declared join", { "a.join.nsjoin/default": "{}" }, ["a/allow-from-b covered"]],
  ["a grant", { "a.grant.nsjoin/default": GRANT }, []],
  ["a join with an end", { "a.join.nsjoin/default": '{"expires":"2999-01-01"}' }, []],
  ["a revoked join", { "nsjoin/revoked": GRANT }, []],
])("only a join that lasts covers a permanent policy: %s", (_, annotations, deleted) => {
  const joiner = withMetadata(namespace("b", { name: "b", ...JOINED }), { annotations });
  const cluster = clusterOf(oldNamespace("a"), joiner, allowFrom("a/gate-default", [joiners]), towerPolicy("a", "b"));
  expect(plan(cluster).deleted).toEqual(deleted);
});

test("an application's own policy stays, although a default policy cancels it", () => {
  const own = allowFrom("a/db", [{ podSelector: { matchLabels: { app: "api" } } }], undefined, { app: "db" });
  expect(plan(clusterOf(oldNamespace("a"), allowFrom("a/gate-default", [joiners]), own))).toEqual({
    deleted: [],
    kept: ["a/db It belongs to an application."],
  });
});
