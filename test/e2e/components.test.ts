import { readFileSync } from "node:fs";
import { unknownValue } from "@pulumi/pulumi/runtime/rpc.js";
import { beforeAll, expect, test } from "vitest";
import type { KubeObject } from "../../src/kube/objects.ts";
import { DEFAULTS, podObject } from "./harness/objects.ts";
import { stackOfProgram } from "./harness/program.ts";
import { PACK, type TestStack } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

// On 1.31 a deletion drains first, so a rename that went wrong would show in the pods too.
const world = useWorld({ version: "1.31.4" });
const remote = useWorld({ contexts: ["remote"] });
let stack: TestStack;

// biome-ignore lint/suspicious/noExplicitAny: the steps of a preview have the inputs of every type.
let firstPreview: { steps: { urn: string; newState: any }[] };

const variant = (name: string) => ({ VARIANT: name, REMOTE_KUBECONFIG: remote.cluster.kubeconfig });

beforeAll(async () => {
  stack = (await stackOfProgram(world, "components")).write({ profiles: { preview: { lifetime: "short-lived" } } });
  stack.env = variant("first");
  firstPreview = JSON.parse(await stack.pulumi("preview", "--json", ...PACK));
  await stack.up(...PACK);
});

async function identities(): Promise<unknown[]> {
  const objects = await Promise.all([
    ...["shop", "preview"].flatMap((name) => [world.namespace(name), world.policies(name)]),
    world.client.list<KubeObject>("/api/v1/namespaces/preview/pods"),
    world.client.list<KubeObject>("/api/v1/namespaces/preview/configmaps"),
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

test("a namespace goes to its provider's cluster, with a kubeconfig and a label that the first preview did not know", async () => {
  const planned = firstPreview.steps.find(({ urn }) => urn.endsWith("kubernetes:core/v1:Namespace::remote/edge"));
  expect(planned?.newState.inputs.metadata.labels.origin).toBe(unknownValue);

  const { metadata } = await world.client.request<KubeObject>("GET", "/api/v1/namespaces/preview/configmaps/by-output");
  expect(await remote.labels("edge")).toMatchObject({ origin: metadata.uid });
  expect([await world.namespace("edge"), await remote.policyNames("edge")]).toEqual([
    undefined,
    [...DEFAULTS, "gate-default", "gate-old"],
  ]);
  const { token } = JSON.parse(readFileSync(remote.cluster.kubeconfig, "utf8")).users[0].user;
  expect(await stack.pulumi("stack", "export")).not.toContain(token);
});

test("the commands refuse the program's stack file, and diff reads its preview", async () => {
  const nsjoin = (...args: string[]) => stack.sandbox.start("nsjoin", args).result;
  expect(await nsjoin("diff", "--stack", "dev", "--cluster")).toMatchObject({
    status: 2,
    output: expect.stringContaining("nsjoin diff --preview"),
  });
  stack.env = { ...variant("first"), PORT: "9090" };
  world.write("plan.json", await stack.pulumi("preview", "--json", "--show-sames"), stack.sandbox);
  const { status, stdout } = await nsjoin("diff", "--preview", "plan.json", "--context", "test");
  expect([status, stdout]).toEqual([0, expect.stringMatching(/preview.* scratch.* can now reach shop .*9090/)]);
});

test("renaming components and moving them to another parent drains and deletes nothing", async () => {
  await world.create(podObject("preview", "app"));
  const before = await identities();
  // The next two tests look at the same run.
  await remote.kubectl("delete", "networkpolicy", "--namespace", "edge", "default-deny");
  await world.deleteNamespaces("scratch");
  stack.env = variant("moved");
  await stack.up();
  expect(await identities()).toEqual(before);
  expect(await world.annotations("shop")).toMatchObject({ "nsjoin/owner": "components/dev" });
});

test("the gates of a protected namespace were edited and removed in that run", async () => {
  const gates = (await remote.policies("edge")).filter(({ metadata }) => metadata.name.startsWith("gate-"));
  expect(gates).toMatchObject([
    { metadata: { name: "gate-default" }, spec: { ingress: [{ ports: [{ port: 443 }] }] } },
  ]);
});

test("without a refresh, that run restored a policy and a namespace that were deleted by hand", async () => {
  expect(await remote.policyNames("edge")).toContain("default-deny");
  expect(await world.policyNames("scratch")).toEqual(DEFAULTS);
  expect(await world.labels("scratch")).toMatchObject({ "shop.gate.nsjoin/api": "outbound" });
});

test("nsjoin:resources moves the components to the compact form and back, and workloads still wait for them", async () => {
  const profiles = { preview: { lifetime: "short-lived" } };
  const before = await identities();
  await stack.write({ profiles, resources: "compact" }).up(...PACK);
  expect(await identities()).toEqual(before);
  const { deployment } = JSON.parse(await stack.pulumi("stack", "export"));
  const resources: { urn: string; dependencies?: string[] }[] = deployment.resources;
  const named = (end: RegExp) => resources.filter(({ urn }) => end.test(urn));
  // The protected namespace keeps resources of its own.
  expect(named(/:Claim::/).map(({ urn }) => urn.split("::").at(-1))).toEqual(["remote/edge"]);
  const compact = named(/:Namespaces::all/).map(({ urn }) => urn);
  expect(compact).toHaveLength(1);
  for (const name of [/::by-output$/, /::by-option$/]) expect(named(name)[0]?.dependencies).toEqual(compact);

  await stack.write({ profiles }).up();
  expect(await identities()).toEqual(before);
});

test("after a move, destroy still deletes and releases", async () => {
  await stack.pulumi("state", "unprotect", "--all", "--yes");
  expect(await stack.destroy()).toMatch(/Notice a destroy cuts shop -> every isolated namespace \(global\)/);
  expect(await remote.namespace("edge")).toBeUndefined();
  expect(await world.namespace("preview")).toBeUndefined();
  expect(await world.policyNames("shop")).toEqual(DEFAULTS);
});
