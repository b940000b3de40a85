import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { kubeconfigText } from "../../dev/local-cluster.ts";
import { allowFrom, peer } from "../reach/makers.ts";
import { namespaceObject, POD_SPEC, podObject } from "./harness/objects.ts";
import { CONTEXT } from "./harness/stack.ts";
import { eventually, useWorld } from "./harness/world.ts";

const world = useWorld();

/** More than one page of them, with the only live policy sorted last. */
const DEAD_POLICIES = 600;

async function reach(...args: string[]) {
  const { status, stdout, output } = await world.nsjoin("reach", "--json", ...args);
  expect(status, output).toBe(0);
  return { rows: JSON.parse(stdout), output };
}

beforeAll(async () => {
  await world.create(namespaceObject("shop"), namespaceObject("db"));
  await eventually(
    "db can have pods",
    async () => !!(await world.client.get("/api/v1/namespaces/db/serviceaccounts/default")),
  );
  const policies = [
    ...Array.from({ length: DEAD_POLICIES }, (_, i) => allowFrom(`db/dead-${i}`, [peer(`gone-${i}`)])),
    allowFrom("db/z-shop", [peer("shop", { app: "web" })], [{ port: "sql" }]),
  ];
  for (const policy of policies)
    await world.client.create("/apis/networking.k8s.io/v1/namespaces/db/networkpolicies", policy);
  const deployment = (app: string) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace: "shop", name: app },
    spec: { selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec: POD_SPEC } },
  });
  const containers = POD_SPEC.containers.map((it) => ({ ...it, ports: [{ name: "sql", containerPort: 5432 }] }));
  await world.create(deployment("web"), deployment("batch"), { ...podObject("db", "postgres"), spec: { containers } });
});

test("a cluster is read through every page, and its kubectl dumps give the same answer", async () => {
  const question = ["--workloads", "--to", "db"];
  const { rows, output } = await reach("--cluster", "--context", CONTEXT, ...question);
  expect(rows).toEqual([{ from: "shop/web", to: "db/postgres", ports: ["TCP/5432"] }]);
  expect(output).toContain(`${DEAD_POLICIES + 1} networkpolicies`);
  for (const format of ["yaml", "json"]) {
    const file = join(world.folder, `dump.${format}`);
    writeFileSync(file, await world.kubectl("get", "namespaces,networkpolicies,all", "-A", "-o", format));
    expect((await reach("--files", file, ...question)).rows).toEqual(rows);
  }
});

test("a stack is laid over the cluster, which supplies its external targets", async () => {
  const joiners = [{ namespaceSelector: { matchLabels: { "db.gate.nsjoin/default": "outbound" } } }];
  await world.create(allowFrom("db/gate-default", joiners, [{ port: 6432 }]));
  const config = {
    "kubernetes:context": CONTEXT,
    "nsjoin:external": ["db"],
    "nsjoin:namespaces": { "pr-1": { lifetime: "short-lived", joins: ["db"] } },
  };
  world.write("stacks/Pulumi.pr-1.yaml", JSON.stringify({ config }));
  const question = ["--stack", "pr-1", "--from", "pr-1", "--to", "db"];
  expect((await reach(...question)).rows).toEqual([]);
  expect((await reach(...question, "--cluster")).rows).toEqual([{ from: "pr-1", to: "db", ports: ["TCP/6432"] }]);
});

test("another API's policies in the cluster are named as not judged", async () => {
  const [group, kind, plural] = ["cilium.io", "CiliumNetworkPolicy", "ciliumnetworkpolicies"];
  const version = { name: "v2", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } };
  await world.create({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [version] },
  });
  await world.kubectl("wait", "--for=condition=Established", `crd/${plural}.${group}`);
  await world.create({ apiVersion: `${group}/v2`, kind, metadata: { namespace: "db", name: "extra" } });
  expect((await reach("--cluster")).output).toMatch(/not judged.*\n +CiliumNetworkPolicy\.cilium\.io db\/extra/);
});

test("a forbidden list and an unknown context are errors, not empty answers", async () => {
  const kubeconfig = join(world.folder, "powerless");
  const token = (await world.kubectl("create", "token", "default", "--namespace", "db")).trim();
  const authority = join(world.folder, "cluster/apiserver.crt");
  writeFileSync(kubeconfig, kubeconfigText(world.cluster.server, authority, token, [CONTEXT]));
  expect(await world.sandbox.start("nsjoin", ["reach", "--cluster"], { KUBECONFIG: kubeconfig }).result).toMatchObject({
    status: 2,
    stdout: "",
    output: expect.stringContaining('cannot list resource "networkpolicies"'),
  });
  expect(await world.nsjoin("reach", "--cluster", "--context", "elsewhere")).toMatchObject({
    status: 2,
    output: expect.stringContaining('no context "elsewhere"'),
  });
});
