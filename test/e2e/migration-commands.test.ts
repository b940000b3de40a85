import pMap from "p-map";
import { expect, test } from "vitest";
import { readCluster } from "../../src/cluster/read/snapshot.ts";
import { Failure } from "../../src/failure.ts";
import { NAMESPACES, namespacedName, namespacePath, policiesPath, policyPath } from "../../src/kube/paths.ts";
import { type PruneClient, Pruning } from "../../src/migration/prune/execute.ts";
import { planPrune } from "../../src/migration/prune/plan.ts";
import { snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { allowFrom, namespace } from "../reach/makers.ts";
import { deadPolicies, oldNamespace, towerJoin, towerPolicy, withMetadata } from "../rules/audit/old-style.ts";
import { DEFAULTS, secretObject } from "./harness/objects.ts";
import { eventually, useWorld } from "./harness/world.ts";

const world = useWorld();

/** Plans now, and leaves it to the test to change the cluster before the run. */
async function planned(home: string, client: PruneClient = world.client): Promise<Pruning> {
  const snapshot = snapshotOf(await readCluster(world.client, {}));
  return new Pruning(
    client,
    snapshot,
    planPrune(snapshot, ({ metadata }) => metadata.namespace === home),
  );
}

function onDelete(act: PruneClient["delete"]): PruneClient {
  const { client } = world;
  return { get: client.get.bind(client), list: client.list.bind(client), delete: act };
}

const skipped = (pruning: Pruning) =>
  pruning.skipped.map(({ policy, why }) => `${policy.metadata.namespace}/${policy.metadata.name} ${why}`).sort();

test("prune plans without deleting, deletes with --yes, and its backup restores what it deleted", async () => {
  const labelled = withMetadata(towerPolicy("shop", "010"), { labels: { ticket: "1e3" } });
  await world.create(...oldNamespace("shop"), ...oldNamespace("pr-1"), ...towerJoin("shop", "pr-1"));
  await world.create(...deadPolicies("shop", 2), labelled, ...deadPolicies("pr-1", 1));
  const contents = async () =>
    (await world.policies("shop")).map(({ metadata: { name, labels }, spec }) => ({ name, labels, spec }));
  const [before, versions] = [await contents(), await world.versions("shop")];

  const plan = await world.nsjoin("prune", "--cluster");
  expect(plan.stdout).toContain("Deleting 4 policies changes nothing for any existing namespace.");
  expect((await world.nsjoin("prune", "--cluster", "--yes", "--older-than", "1d")).stdout).toBe("Nothing to delete.\n");
  const unsaved = await world.nsjoin("prune", "--cluster", "--yes", "--backup", "Pulumi.yaml");
  expect([unsaved.status, unsaved.output]).toEqual([2, expect.stringContaining("nothing was deleted. It exists")]);
  expect(await world.versions("shop")).toEqual(versions);

  const run = await world.nsjoin("prune", "--cluster", "--yes", "--json", "--namespace", "sh*");
  const { deleted, backup } = JSON.parse(run.stdout);
  expect([run.status, deleted]).toEqual([0, 3]);
  expect(run.output).toContain("Pruning: 3 of 3");
  expect(await world.policyNames("shop")).toEqual([...DEFAULTS, "allow-from-pr-1"].sort());
  expect(await world.policyNames("pr-1")).toContain("allow-from-gone-0");

  await world.kubectl("apply", "-f", backup);
  expect(await contents()).toEqual(before);
});

test("a policy that was edited or made again, or whose namespace has appeared, is skipped", async () => {
  const home = "racing";
  await world.create(
    ...oldNamespace(home),
    ...["edited", "remade", "reborn", "alias", "dead"].map((x) => towerPolicy(home, x)),
  );
  const pruning = await planned(home);
  const path = (other: string) => policyPath({ namespace: home, name: `allow-from-${other}` });
  await world.client.patch(path("edited"), { spec: { ingress: [{ from: [{ podSelector: {} }] }] } });
  await world.client.delete(path("remade"));
  await world.create(towerPolicy(home, "remade"), namespace("reborn"), namespace("other", { name: "alias" }));

  await pruning.run(() => {});
  expect(skipped(pruning)).toEqual([
    "racing/allow-from-alias A namespace that it names has appeared.",
    "racing/allow-from-edited It has been changed or replaced since it was read.",
    "racing/allow-from-reborn A namespace that it names has appeared.",
    "racing/allow-from-remade It has been changed or replaced since it was read.",
  ]);
  expect(await world.policyNames(home)).toHaveLength(DEFAULTS.length + 4);
});

test("a policy stays if the default deny or the join that made it needless has gone meanwhile", async () => {
  const label = "gated.gate.nsjoin/default";
  const gate = allowFrom("gated/gate-default", [{ namespaceSelector: { matchLabels: { [label]: "outbound" } } }]);
  await world.create(
    ...oldNamespace("gated"),
    ...oldNamespace("leaver", { [label]: "outbound" }),
    gate,
    towerPolicy("gated", "leaver"),
  );
  await world.create(...oldNamespace("bare").slice(0, 2), ...deadPolicies("bare", 1));
  const runs = [await planned("gated"), await planned("bare")];
  await world.client.patch(namespacePath("leaver"), { metadata: { labels: { [label]: null } } });
  await world.client.delete(policyPath({ namespace: "bare", name: "default-deny" }));

  for (const run of runs) await run.run(() => {});
  expect(runs.flatMap(skipped)).toEqual([
    "gated/allow-from-leaver The stack no longer covers it.",
    expect.stringContaining("bare/allow-from-gone-0 It is the last policy"),
  ]);
});

test("a namespace that appears between the recheck and the deletion is reported", async () => {
  await world.create(...oldNamespace("close"), towerPolicy("close", "latecomer"));
  const racing = onDelete(async (...request) => {
    await world.client.create(NAMESPACES, namespace("latecomer"));
    await world.client.delete(...request);
  });
  const pruning = await planned("close", racing);
  await pruning.run(() => {});
  expect((await pruning.overtaken()).map(namespacedName)).toEqual(["close/allow-from-latecomer"]);
});

test("a run that is cut off knows what it deleted, and the next one finishes the job", async () => {
  await world.create(...oldNamespace("big"));
  await pMap(deadPolicies("big", 250), (policy) => world.client.create(policiesPath("big"), policy), {
    concurrency: 16,
  });
  let requests = 0;
  const failing = onDelete((...request) =>
    ++requests > 30 ? Promise.reject(new Failure("cut")) : world.client.delete(...request),
  );
  const first = await planned("big", failing);
  await expect(first.run(() => {})).rejects.toThrow("cut");
  expect([first.deleted.length, (await world.policyNames("big")).length]).toEqual([30, 223]);

  const progress: number[] = [];
  await (await planned("big")).run((done) => progress.push(done));
  expect([progress, await world.policyNames("big")]).toEqual([[200, 220], DEFAULTS]);
});

test("audit names what holds a terminating namespace", async () => {
  await world.create(
    namespace("stuck"),
    withMetadata(secretObject("stuck", "held"), { finalizers: ["example.com/hold"] }),
  );
  await world.kubectl("delete", "namespace", "stuck", "--wait=false");
  await eventually("the controller has reported", async () =>
    Boolean((await world.namespace("stuck"))?.status?.conditions),
  );
  const { status, stdout } = await world.nsjoin("audit", "--cluster", "--json", "--namespace", "stuck");
  expect([status, JSON.parse(stdout).findings]).toMatchObject([
    1,
    [{ rule: "stuck-terminating", message: expect.stringContaining("Secret held (finalizers: example.com/hold)") }],
  ]);
});
