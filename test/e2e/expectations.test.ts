import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { stackModel } from "../../src/stack/config/stack-model.ts";
import { stackManifests } from "../../src/stack/manifests/stack.ts";
import { shortLived } from "./harness/objects.ts";
import type { TestStack } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();
let pullRequest: TestStack;

beforeAll(async () => {
  const gates = { web: { ports: ["443"] }, data: { ports: ["5000-6000"] } };
  const platform = stackModel("nsjoin/platform", { namespaces: { payments: { lifetime: "long-lived", gates } } });
  await world.create(...stackManifests(platform));

  const project = readFileSync(join(world.sandbox.folder, "Pulumi.yaml"), "utf8");
  const value = [{ from: "pr-*", to: "payments", reach: "never", ports: [5432] }];
  world.write("Pulumi.yaml", project + stringify({ config: { "nsjoin:expect": { value } } }));
  pullRequest = await world.stack("pr-7");
});

/** Pulumi lets a stack's key replace the project's, so the pull request brings a list of its own. */
function joining(gate: string): TestStack {
  return pullRequest.write({
    external: ["payments"],
    namespaces: { "pr-7": shortLived({ joins: [{ to: "payments", gate }] }) },
    expect: [{ from: "pr-7", to: "payments", reach: "always" }],
  });
}

test("the project's expectation fails a pull request's preview, by gate ports that only the cluster knows", async () => {
  const stack = joining("data");
  const offline = await world.nsjoin("check", "--stack", "pr-7");
  expect([offline.status, offline.stdout]).toEqual([0, expect.stringContaining("cannot be judged for payments")]);

  const output = await stack.refused("preview");
  expect(output).toMatch(/(?<![\w/])Pulumi\.yaml:\d+:\d+/);
  expect(output).toContain(
    'The expectation "pr-* never reaches payments on TCP/5432" is broken: ' +
      "pr-7 reaches payments on TCP/5432, through payments/gate-data.",
  );
  expect(output).not.toContain("kubernetes:core/v1:Namespace");
});

test("a join through a gate without that port passes, with nothing left unjudged", async () => {
  const output = await joining("web").preview();
  expect(output).toContain("kubernetes:core/v1:Namespace");
  expect(output).not.toContain("The expectation");
});
