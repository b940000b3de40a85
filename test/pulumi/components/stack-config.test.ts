import { expect, test } from "vitest";
import { applyStack, Cluster, Namespace } from "../../../src/index.ts";
import { loadStack, loadStackSettings } from "../../../src/stack/config/load.ts";
import { FILE, HEAD, load, projectInMemory } from "../../stack/config/project.ts";
import { mockedRun } from "./mocked-run.ts";

const ONE = "  nsjoin:namespaces: { a: { lifetime: long-lived } }\n";
const LONG = { lifetime: "long-lived" } as const;

test.each(["", "  nsjoin:guard: true\n"])("the commands take no stack for empty that does not say so: %j", (keys) => {
  expect(() => load(HEAD + keys)).toThrow(/write nsjoin:namespaces: \{\}.*components.*nsjoin diff --preview/s);
  const past = { ...projectInMemory({ [FILE]: HEAD + keys }), isPast: true };
  expect(() => loadStack(past, "dev")).toThrow("does not show what the stack held");
  expect(load(`${HEAD + keys}  nsjoin:namespaces: {}\n`).stack.owner).toBe("nsjoin/dev");
});

test("a key of the program's own does not hide why the commands refuse its stack", () => {
  const project = { "Pulumi.yaml": "name: shop\nstackConfigDir: stacks\n" };
  expect(() => load(`${HEAD}  shop:cluster: eu\n`, project)).toThrow("nsjoin diff --preview");
});

test.each([
  { namespaces: {} },
  { namespaces: { b: LONG } },
  { include: ["teams/*.yaml"] },
  { hub: { namespace: "policies", clusterSets: ["all"] } },
])("the components refuse a stack with %j, which the commands would believe", async (config) => {
  const run = mockedRun(() => new Namespace("a", LONG).cluster, { config });
  await expect(run).rejects.toThrow(`${Object.keys(config)}\n  Only applyStack() acts on this key`);
});

test("beside applyStack, the components can have another cluster, and not the stack file's", async () => {
  const both = (context: string) =>
    mockedRun(
      async () => {
        const { cluster } = new Namespace("a", { ...LONG, cluster: new Cluster({ name: "other", context }) });
        await Promise.all([applyStack(), cluster.checked()]);
        return cluster;
      },
      { config: { namespaces: {} } },
    );
  const run = await both("eu");
  expect(run.contextOf(run.get("core/v1:Namespace", "other/a"))).toBe("eu");
  await expect(both("prod")).rejects.toThrow('applyStack() and the components both manage the cluster of "prod"');
});

test("the settings of a component program's stack can be read, whatever keys of its own it has", () => {
  const text = `${HEAD}  nsjoin:platform: openshift\n  nsjoin:databasePassword: { secure: v1:abc }\n`;
  const { stack, context } = loadStackSettings(projectInMemory({ [FILE]: text }), "dev");
  expect([stack.platform, stack.namespaces, context]).toEqual(["openshift", [], "test"]);
});

test.each(["acme/dev", "acme/nsjoin/dev"])("%s names the stack dev, and is no part of its owner", (name) => {
  const { stack, name: own } = loadStack(projectInMemory({ [FILE]: HEAD + ONE }), name);
  expect([own, stack.owner]).toEqual(["dev", "nsjoin/dev"]);
});

test.each([
  ["acme/billing/dev", 'of the Pulumi project "billing"'],
  ["a/b/c/dev", "is not the name of a stack"],
  ["../dev", "is not the name of a stack"],
])("the name %s is refused", (name, message) => {
  expect(() => loadStack(projectInMemory({ [FILE]: HEAD + ONE }), name)).toThrow(message);
});

test.each([
  ["environment: [platform/dev]\n", "no nsjoin:namespaces or kubernetes:context"],
  [`environment: { imports: [platform/dev] }\n${HEAD}  nsjoin:platform: openshift\n`, "no nsjoin:namespaces,"],
  [`environment: [{ platform/dev: { merge: true } }]\nconfig:\n${ONE}`, "no kubernetes:context"],
])("the commands refuse %j, and name its environment", (text, missing) => {
  expect(() => load(text)).toThrow(new RegExp(`${missing}.*ESC environment platform/dev`));
});

test("the program applies config that only an environment has, and names the environment in an error", () => {
  const fromEnvironment = (values: Record<string, string>) =>
    load("environment: [platform/dev]\n", {}, { values: { "kubernetes:context": "test", ...values }, secretKeys: [] });
  expect(fromEnvironment({ "nsjoin:guard": "true", "nsjoin:namespaces": "{}" }).stack.guard).toBeDefined();
  expect(fromEnvironment({ "nsjoin:namespaces": '{"a":{"lifetime":"long-lived"}}' }).stack.namespaces).toHaveLength(1);
  expect(() => fromEnvironment({ "nsjoin:platform": "x" })).toThrow("Pulumi config (environment platform/dev)");
});
