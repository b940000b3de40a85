import { beforeAll, expect, test } from "vitest";
import type { KubeObject } from "../../src/kube/objects.ts";
import { DEFAULTS, podObject } from "./harness/objects.ts";
import { stackOfProgram } from "./harness/program.ts";
import { PACK, type TestStack } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

// On 1.31 a deletion drains first, so a rename that went wrong would show in the pods too.
const world = useWorld({ version: "1.31.4" });
let stack: TestStack;

beforeAll(async () => {
  stack = await stackOfProgram(world, "components");
  await stack.up(...PACK);
});

async function identities(): Promise<unknown[]> {
  const objects = await Promise.all([
    ...["shop", "preview"].flatMap((name) => [world.namespace(name), world.policies(name)]),
    world.client.list("/api/v1/namespaces/preview/pods"),
  ]);
  return objects
    .flat()
    .map((object) => [object?.metadata.uid, object?.metadata.labels, object?.metadata.deletionTimestamp]);
}

test("the components make a namespace, a gate and a join in another program", async () => {
  expect(await world.policyNames("shop")).toEqual([...DEFAULTS, "gate-api"]);
  expect(await world.policyNames("preview")).toEqual([...DEFAULTS, "allow-from-shop.api"].sort());
  expect(await world.labels("preview")).toMatchObject({ "shop.gate.nsjoin/api": "both" });
  expect(await world.annotations("shop")).toMatchObject({ "nsjoin/owner": "components/dev", "nsjoin/gates": "api" });
});

test.each([
  ["preview", "by-output"],
  ["shop", "by-option"],
])("a workload in %s (%s) is created only after the policies exist", async (namespace, name) => {
  const path = `/api/v1/namespaces/${namespace}/configmaps/${name}`;
  const workload = await world.client.request<KubeObject>("GET", path);
  // One etcd numbers every write, so these versions give the order.
  const policies = (await world.policies(namespace)).map(({ metadata }) => Number(metadata.resourceVersion));
  expect(Number(workload.metadata.resourceVersion)).toBeGreaterThan(Math.max(...policies));
  const { deployment } = JSON.parse(await stack.pulumi("stack", "export"));
  const { dependencies } = deployment.resources.find(({ urn }: { urn: string }) => urn.endsWith(`::${name}`));
  expect(dependencies).toContainEqual(expect.stringMatching(`nsjoin:index:Repair::${namespace}$`));
});

test("renaming components, or moving them to another parent, drains and deletes nothing", async () => {
  await world.create(podObject("preview", "app"));
  const before = await identities();
  for (const variant of ["renamed", "moved"]) {
    stack.env = { VARIANT: variant };
    await stack.up();
    expect(await identities()).toEqual(before);
  }
  expect(await world.annotations("shop")).toMatchObject({ "nsjoin/owner": "components/dev" });
});

test("without a refresh, up still restores a policy and a namespace that were deleted by hand", async () => {
  await world.kubectl("delete", "networkpolicy", "--namespace", "shop", "default-deny");
  await world.deleteNamespaces("preview");
  await stack.up();
  expect(await world.policyNames("shop")).toEqual([...DEFAULTS, "gate-api"]);
  expect(await world.policyNames("preview")).toHaveLength(4);
  expect(await world.labels("preview")).toMatchObject({ "shop.gate.nsjoin/api": "both" });
});

test("after a move, destroy still deletes and releases", async () => {
  await stack.destroy();
  expect(await world.namespace("preview")).toBeUndefined();
  expect(await world.policyNames("shop")).toEqual(DEFAULTS);
});
