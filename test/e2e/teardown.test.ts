import { expect, test } from "vitest";
import { namespacePath, podsPath, policiesPath } from "../../src/kube/paths.ts";
import { DEFAULTS, POD_SPEC, podObject, shortLived } from "./harness/objects.ts";
import { eventually, useWorld, type World } from "./harness/world.ts";

const HOLD = { finalizers: ["example.com/hold"] };
const RELEASE = ["--type=merge", '--patch={"metadata":{"finalizers":null}}'];

/** Kubernetes 1.34 deletes pods before policies by itself. On 1.31, nsjoin has to drain the namespace. */
const worlds = { "34": useWorld({ version: "1.34.3" }), "31": useWorld({ version: "1.31.4" }) };

// Most of each case is the wait for a timeout, so the cases run side by side.
test.concurrent.each([
  ["34", "compact"],
  ["31", "separate"],
  ["31", "compact"],
] as const)(
  "on Kubernetes 1.%s in the %s form, a lingering pod keeps its policies, a timeout names what blocks, and a rerun finishes in order",
  async (minor, resources) => {
    const world = worlds[minor];
    expect(await world.client.get("/version")).toMatchObject({ minor });
    const named = (name: string) => `${resources}-${name}`;
    const [doomed, jammed, reprieved] = [named("doomed"), named("jammed"), named("reprieved")];
    const isDrained = minor === "31";
    const staying = isDrained ? { [reprieved]: shortLived() } : {};
    const settings = { resources, teardownTimeout: "20s" };
    const stack = await world.stack(resources, world.newProject(resources));
    await stack.write({ ...settings, namespaces: { [doomed]: shortLived(), [jammed]: shortLived(), ...staying } }).up();
    const template = { metadata: { labels: { app: "web" } }, spec: POD_SPEC };
    for (const name of [doomed, ...Object.keys(staying)]) {
      const account = `${namespacePath(name)}/serviceaccounts/default`;
      await eventually(`${name} can have pods`, async () => Boolean(await world.client.get(account)));
    }
    await world.create(
      podObject(doomed, "lingering", HOLD),
      {
        apiVersion: "apps/v1",
        kind: "ReplicaSet",
        metadata: { name: "web", namespace: doomed },
        spec: { replicas: 2, selector: { matchLabels: { app: "web" } }, template },
      },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "stuck", namespace: jammed, ...HOLD } },
      ...(isDrained ? [podObject(reprieved, "lingering", HOLD)] : []),
    );
    const pods = () => world.client.list(podsPath(doomed));
    await eventually("the ReplicaSet has its pods", async () => (await pods()).length === 3);
    const since = String(Math.max(...(await pods()).map(({ metadata }) => Number(metadata.resourceVersion))));

    if (isDrained) {
      // On another cluster every namespace would look gone, and the destroy would forget them.
      stack.env = { KUBECONFIG: worlds["34"].cluster.kubeconfig };
      expect(await stack.refused("destroy")).toContain("leads to another cluster");
      stack.env = {};
    }
    const output = await stack.refused("destroy");
    expect(output).toMatch(/doomed" was not deleted within 20s.*Pod lingering \(finalizers: example.com\/hold\)/);
    expect(output).toMatch(/jammed" was not deleted within 20s.*ConfigMap stuck \(finalizers: example.com\/hold\)/);
    if (resources === "compact")
      expect(output, "its progress").toMatch(/(Deleted|began to delete) \d of \d namespaces/);
    expect((await world.policies(doomed)).map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual(
      DEFAULTS.map((name) => [name, undefined]),
    );
    expect((await pods()).map(({ metadata }) => [metadata.name, metadata.finalizers])).toEqual([
      ["lingering", HOLD.finalizers],
    ]);

    await world.kubectl("patch", "pod", "lingering", "--namespace", doomed, ...RELEASE);
    await world.kubectl("patch", "configmap", "stuck", "--namespace", jammed, ...RELEASE);
    if (isDrained) {
      // A namespace whose drain timed out takes pods again once it is declared again.
      await expect(world.create(podObject(reprieved, "new"))).rejects.toThrow("exceeded quota: nsjoin-drain");
      await stack.write({ ...settings, namespaces: staying }).up();
      await world.create(podObject(reprieved, "new"));
      expect(await world.policyNames(reprieved)).toEqual(DEFAULTS);
    } else {
      await stack.destroy();
    }
    expect([await world.namespace(doomed), await world.namespace(jammed)]).toEqual([undefined, undefined]);
    await expectPodsWentFirst(world, doomed, since);
  },
);

/** One etcd numbers every write, so the versions give the order of events across both kinds. */
async function expectPodsWentFirst(world: World, namespace: string, since: string): Promise<void> {
  const [pods, policies] = await Promise.all([
    world.history(podsPath(namespace), since),
    world.history(policiesPath(namespace), since),
  ]);
  const deletions = (events: typeof pods) =>
    events.filter(({ type }) => type === "DELETED").map(({ object }) => Number(object.metadata.resourceVersion));
  expect(pods.filter(({ type }) => type === "ADDED")).toEqual([]);
  expect([deletions(pods).length, deletions(policies).length]).toEqual([3, 3]);
  expect(Math.max(...deletions(pods))).toBeLessThan(Math.min(...deletions(policies)));
}
