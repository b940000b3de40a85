import { describe, expect, test } from "vitest";
import { podsPath, policiesPath } from "../../src/kube/paths.ts";
import { DEFAULTS, POD_SPEC, podObject, shortLived } from "./harness/objects.ts";
import { eventually, useWorld } from "./harness/world.ts";

const HOLD = { finalizers: ["example.com/hold"] };
const RELEASE = ["--type=merge", '--patch={"metadata":{"finalizers":null}}'];

describe.each([
  ["1.34.3", "compact"],
  ["1.31.4", "separate"],
  ["1.31.4", "compact"],
])("on Kubernetes %s, in the %s form", (version, resources) => {
  const world = useWorld({ version });
  const pods = (namespace: string) => world.client.list(podsPath(namespace));

  test("a lingering pod keeps its policies, a timeout names what blocks, and a rerun finishes in order", async () => {
    expect(await world.client.get("/version")).toMatchObject({ minor: version.split(".")[1] });
    const stack = await world.stack("doomed");
    await stack
      .write({ resources, teardownTimeout: "20s", namespaces: { doomed: shortLived(), jammed: shortLived() } })
      .up();
    const template = { metadata: { labels: { app: "web" } }, spec: POD_SPEC };
    await world.create(
      podObject("doomed", "lingering", HOLD),
      {
        apiVersion: "apps/v1",
        kind: "ReplicaSet",
        metadata: { name: "web", namespace: "doomed" },
        spec: { replicas: 2, selector: { matchLabels: { app: "web" } }, template },
      },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "stuck", namespace: "jammed", ...HOLD } },
    );
    await eventually("the ReplicaSet has its pods", async () => (await pods("doomed")).length === 3);
    const since = String(Math.max(...(await pods("doomed")).map(({ metadata }) => Number(metadata.resourceVersion))));

    const output = await stack.refused("destroy");
    expect(output).toMatch(/"doomed" was not deleted within 20s.*Pod lingering \(finalizers: example.com\/hold\)/);
    expect(output).toMatch(/"jammed" was not deleted within 20s.*ConfigMap stuck \(finalizers: example.com\/hold\)/);
    const policies = await world.policies("doomed");
    expect(policies.map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual(
      DEFAULTS.map((name) => [name, undefined]),
    );
    expect((await pods("doomed")).map(({ metadata }) => [metadata.name, metadata.finalizers])).toEqual([
      ["lingering", HOLD.finalizers],
    ]);

    await world.kubectl("patch", "pod", "lingering", "--namespace=doomed", ...RELEASE);
    await world.kubectl("patch", "configmap", "stuck", "--namespace=jammed", ...RELEASE);
    await stack.destroy();
    expect([await world.namespace("doomed"), await world.namespace("jammed")]).toEqual([undefined, undefined]);

    // One etcd numbers every write, so these versions give the order of events across both kinds.
    const [podEvents, policyEvents] = await Promise.all([
      world.history(podsPath("doomed"), since),
      world.history(policiesPath("doomed"), since),
    ]);
    const deletions = (events: typeof podEvents) =>
      events.filter(({ type }) => type === "DELETED").map(({ object }) => Number(object.metadata.resourceVersion));
    expect(podEvents.filter(({ type }) => type === "ADDED")).toEqual([]);
    expect([deletions(podEvents).length, deletions(policyEvents).length]).toEqual([3, 3]);
    expect(Math.max(...deletions(podEvents))).toBeLessThan(Math.min(...deletions(policyEvents)));
  });

  if (version !== "1.31.4") return;

  test("a namespace whose drain timed out takes pods again once it is declared again", async () => {
    const stack = await world.stack("reprieved");
    await stack.write({ resources, teardownTimeout: "1s", namespaces: { reprieved: shortLived() } }).up();
    await world.create(podObject("reprieved", "lingering", HOLD));
    await stack.refused("destroy");
    await expect(world.create(podObject("reprieved", "new"))).rejects.toThrow("exceeded quota: nsjoin-drain");
    await stack.up();
    await world.create(podObject("reprieved", "new"));
    expect(await world.policyNames("reprieved")).toEqual(DEFAULTS);
  });
});
