import { execFileSync } from "node:child_process";
import * as pulumi from "@pulumi/pulumi";
import { getAllTransitivelyReferencedResourceURNs } from "@pulumi/pulumi/runtime/dependsOn.js";
import { getEngine } from "@pulumi/pulumi/runtime/settings.js";
import { withLocalStorage } from "@pulumi/pulumi/runtime/state.js";
import { expect, test } from "vitest";
import * as sdk from "../../src/pulumi/sdk.ts";
import { mockedRun, unknownOutput } from "./components/mocked-run.ts";

/** These fail when a new version of Pulumi's SDK changes something inside it that nsjoin uses. */

const OWN = [
  "ProgramFailure",
  "countAsChild",
  "isConfigSecret",
  "isMocked",
  "isProtected",
  "isWaitingForInputs",
  "resolveInput",
  "sendLogsTo",
];

test("what is taken from the SDK's modules is what the SDK makes public", () => {
  const exported: Record<string, unknown> = { ...pulumi.runtime, ...pulumi };
  const { log, ...rest } = sdk;
  const others = Object.entries(rest).filter(([name, value]) => exported[name] !== value && !OWN.includes(name));
  expect([others, log.warn]).toEqual([[], pulumi.log.warn]);
});

test("nsjoin loads before the SDK's main module, and without the TypeScript compiler", () => {
  const script = `import("./src/index.ts").then(() => console.log(Object.keys(require.cache).join("\\n")))`;
  const loaded = execFileSync(process.execPath, ["--eval", script], { encoding: "utf8" });
  expect(loaded).toContain("@pulumi/pulumi/resource.js");
  expect(loaded).not.toMatch(/\/typescript(\.js|\/)/);
});

test("an input tells whether it is known and secret, and so does a key of the config", async () => {
  const secretKeys = ["nsjoin:hidden"];
  await mockedRun(() => undefined, { config: { hidden: "a", shown: "b" }, secretKeys, preview: true });
  expect(await sdk.resolveInput(pulumi.secret("a"))).toEqual({ value: "a", isKnown: true, isSecret: true });
  expect(await sdk.resolveInput(unknownOutput())).toMatchObject({ isKnown: false, isSecret: false });
  expect(["nsjoin:hidden", "nsjoin:shown"].map(sdk.isConfigSecret)).toEqual([true, false]);
  expect(sdk.isMocked()).toBe(true);
});

test("a resource tells whether it is protected or waiting, and a component can stand for another resource", async () => {
  class Thing extends pulumi.CustomResource {}
  await mockedRun(async () => {
    const parent = new pulumi.ComponentResource("a:b:C", "parent", {}, { protect: true });
    const input = Promise.withResolvers<string>();
    const [child, other] = [
      new Thing("a:b:D", "child", {}, { parent }),
      new Thing("a:b:D", "other", { a: input.promise }),
    ];
    expect([child, other].map(sdk.isProtected)).toEqual([true, false]);
    await sdk.resolveInput(child.urn);
    expect([child, other].map(sdk.isWaitingForInputs)).toEqual([false, true]);
    input.resolve("late");

    sdk.countAsChild(parent, other);
    const urns = await getAllTransitivelyReferencedResourceURNs(new Set([parent]), new Set());
    expect([...urns].map((urn) => urn.split("::").at(-1))).toEqual(["child", "other"]);
    return undefined;
  });
});

test("a provider's log goes to the engine's address, and a provider is no mock", () =>
  withLocalStorage(() => {
    sdk.sendLogsTo("127.0.0.1:1");
    expect([getEngine()?.getChannel().getTarget(), sdk.isMocked()]).toEqual(["dns:127.0.0.1:1", false]);
  }));
