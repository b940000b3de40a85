import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LocalWorkspace, type UpOptions } from "@pulumi/pulumi/automation/index.js";
import { beforeAll, expect, test, vi } from "vitest";
import { ROOT } from "../../dev/sandbox.ts";
import type { PreviewService } from "../../docs/examples/preview-service.ts";
import { applyStack, Cluster, Join, Namespace } from "../../src/index.ts";
import { GATES, LIFETIME_LABEL } from "../../src/stack/model/labels.ts";
import { DEFAULTS } from "./harness/objects.ts";
import { CONTEXT } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

/** The manual's provisioning service, with its inline programs running in this process. */

const world = useWorld();
const providerFolder = join(ROOT, "src/pulumi/provider");
let service: PreviewService;
let kubeconfig: string;
let envVars: Record<string, string>;

beforeAll(async () => {
  const metadata = {
    name: "payments",
    labels: { [LIFETIME_LABEL]: "long-lived" },
    annotations: { [GATES]: "postgres" },
  };
  await world.create({ apiVersion: "v1", kind: "Namespace", metadata });
  // The package's name leads to dist/, which a checkout need not have.
  const example = readFileSync(join(ROOT, "docs/examples/preview-service.ts"), "utf8");
  world.write("service.ts", example.replace('"nsjoin"', JSON.stringify(join(ROOT, "src/index.ts"))));
  const { PreviewService } = await import(join(world.sandbox.folder, "service.ts"));
  kubeconfig = readFileSync(world.cluster.kubeconfig, "utf8");
  // Nothing may depend on the machine's own kubeconfig.
  envVars = { ...(world.sandbox.env as Record<string, string>), KUBECONFIG: join(world.folder, "none") };
  service = new PreviewService({ kubeconfig, providerFolder, envVars });
});

test("previews are opened at once, and one that is refused fails alone", async () => {
  const results = await Promise.allSettled([
    service.open("pr-1", ["payments/postgres"]),
    service.open("pr-2", []),
    service.open("pr-3", ["payments/postgre"]),
  ]);
  expect(results).toMatchObject([
    { value: "pr-1" },
    { value: "pr-2" },
    { reason: { message: expect.stringContaining('has no gate "postgre"') } },
  ]);
  expect(await world.labels("pr-1")).toMatchObject({ "payments.gate.nsjoin/postgres": "outbound" });
  expect(await world.annotations("pr-2")).toMatchObject({ "nsjoin/owner": "previews/pr-2" });
  expect([await world.policyNames("pr-2"), await world.namespace("pr-3")]).toEqual([DEFAULTS, undefined]);
});

test("an inline program that awaits nothing is applied in full, and deletes nothing when it is refused", async () => {
  const up = async (to: string, flags: UpOptions = {}) => {
    const program = async () => {
      const joiner = new Namespace("pr-2", { cluster: new Cluster({ kubeconfig }), lifetime: "short-lived" });
      new Join("join", { joiner, to });
    };
    const options = { envVars: { ...envVars, PATH: `${providerFolder}:${envVars.PATH}` } };
    const stack = await LocalWorkspace.selectStack({ projectName: "previews", stackName: "pr-2", program }, options);
    return stack.up({ continueOnError: true, ...flags });
  };
  await up("payments/postgres");
  expect(await world.labels("pr-2")).toMatchObject({ "payments.gate.nsjoin/postgres": "outbound" });
  const before = await world.versions("pr-2");
  for (const flags of [{}, { target: ["**Claim::pr-2"], targetDependents: true }]) {
    await expect(up("gone", flags)).rejects.toThrow('The cluster has no namespace "gone"');
    expect(await world.versions("pr-2")).toEqual(before);
  }
});

test("a component's refusal that does not end the program still stops the run, names its cause and changes nothing", async () => {
  const before = await world.versions("pr-2");
  const program = async () => {
    const cluster = new Cluster({ kubeconfig });
    // A namespace is declared without its join, and the program carries on.
    const joiner = new Namespace("pr-2", { cluster, lifetime: "short-lived" });
    await Promise.try(() => new Join("join", { joiner, to: 5432 as never })).catch(() => {});
  };
  const options = { envVars: { ...envVars, PATH: `${providerFolder}:${envVars.PATH}` } };
  const stack = await LocalWorkspace.selectStack({ projectName: "previews", stackName: "pr-2", program }, options);
  await expect(stack.up()).rejects.toThrow('The join "join": to, unless it is a name, must be');
  // With no default provider, the engine stops before it has started one.
  await stack.setConfig("pulumi:disable-default-providers", { value: '["*"]' });
  await expect(stack.up()).rejects.toThrow('The join "join": to, unless it is a name, must be');
  expect(await world.versions("pr-2")).toEqual(before);
});

test("applyStack is applied in full if nothing awaits it, and deletes nothing if its refusal is caught", async () => {
  vi.stubEnv("KUBECONFIG", world.cluster.kubeconfig);
  let program = async (): Promise<void> => void applyStack().catch(() => {});
  const options = {
    envVars: { ...envVars, KUBECONFIG: world.cluster.kubeconfig, PATH: `${providerFolder}:${envVars.PATH}` },
  };
  const stack = await LocalWorkspace.createStack(
    { projectName: "careless", stackName: "dev", program: () => program() },
    options,
  );
  const up = async (lifetime: string) => {
    const namespaces = { value: JSON.stringify({ careless: { lifetime } }) };
    await stack.setAllConfig({ "kubernetes:context": { value: CONTEXT }, "nsjoin:namespaces": namespaces });
    return stack.up();
  };
  await up("short-lived");
  expect(await world.policyNames("careless")).toEqual(DEFAULTS);
  const before = await world.versions("careless");
  await expect(up("typo")).rejects.toThrow('"typo" is not one of');
  // This program never ends.
  program = () =>
    applyStack().then(
      () => {},
      () => new Promise(() => {}),
    );
  await expect(up("typo")).rejects.toThrow('"typo" is not one of');
  expect(await world.versions("careless")).toEqual(before);
});

test("closing one preview deletes its namespace, and leaves the other", async () => {
  await service.close("pr-1");
  expect([await world.namespace("pr-1"), await world.policyNames("pr-2")]).toEqual([undefined, DEFAULTS]);
});
