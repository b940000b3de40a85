import { globSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as fc from "fast-check";
import { assert, expect, test } from "vitest";
import { blocks } from "../docs/pages.ts";
import { FORMS } from "./harness/forms.ts";
import { afterUp, type Entry, observe } from "./harness/oracle.ts";
import type { TestStack } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();
const SEEDS = (process.env.NSJOIN_SEEDS ?? "1").split(",").map(Number);

function declaration(prefix: string, joined: boolean): Record<string, Entry> {
  const joins = (direction: "outbound" | "both") =>
    joined ? [{ to: `${prefix}-hub`, gate: "default", direction }] : [];
  return {
    [`${prefix}-hub`]: { lifetime: "long-lived", global: joined, gates: { default: {} }, joins: [] },
    [`${prefix}-app`]: { lifetime: "long-lived", egress: "restricted", gates: {}, joins: joins("outbound") },
    [`${prefix}-pr`]: { lifetime: "short-lived", gates: {}, joins: joins("both") },
  };
}

const backendFolder = (stack: TestStack) => join(stack.sandbox.folder, "state");

/** The files that Pulumi's file backend rewrites in place, which a kill can therefore leave empty. */
const sideFiles = (stack: TestStack) => globSync(join(backendFolder(stack), ".pulumi/**/*.attrs"));

/** Sends SIGKILL to a run and its plugins as its `step`th step of some kind begins, and then clears the lock. */
async function killAt(stack: TestStack, verb: "up" | "destroy", kind: RegExp, step: number): Promise<void> {
  const run = stack.start(verb);
  let output = "";
  run.child.stdout?.on("data", (text) => {
    output += text;
    if (new Set(output.match(kind)).size >= step) run.kill();
  });
  expect((await run.result).status, output).toBeNull();
  expect(sideFiles(stack)).toEqual([]);
  await stack.pulumi("cancel", "--yes");
}

test.each(SEEDS)("after kill -9 at points seeded by %i, cancel and a rerun reach the declared result", async (seed) => {
  const step = (max: number) => fc.integer({ min: 1, max });
  const [points] = await fc.sample(fc.noBias(fc.tuple(step(3), step(10), step(16), step(3), step(6))), {
    seed,
    numRuns: 1,
  });
  assert(points);
  const namespaces = declaration(`kill-${seed}`, true);
  const parted = declaration(`kill-${seed}`, false);
  const names = Object.keys(namespaces);
  const stack = (await world.stack(`kill-${seed}`)).write({ namespaces });

  await killAt(stack, "up", /Claim \S+ creating/g, points[0]);
  await killAt(stack, "up", /kubernetes:\S+ \S+ creating/g, points[1]);
  await stack.write({ namespaces: parted }).up();
  expect(await observe(world, names)).toEqual(afterUp({}, {}, parted));

  await killAt(stack.write({ namespaces }), "up", /\S+ \S+ updating \(/g, points[4]);
  await stack.up();
  const applied = afterUp({}, {}, namespaces);
  expect(await observe(world, names)).toEqual(applied);

  await killAt(stack, "destroy", /kubernetes:\S+ \S+ deleting/g, points[2]);
  await killAt(stack, "destroy", /Claim \S+ deleting/g, points[3]);
  await stack.destroy();
  expect(await observe(world, names)).toEqual(afterUp(applied, namespaces, {}));
  expect(await stack.urns()).toEqual([]);
});

test("a compact stack that is killed while it writes is finished by a rerun, even with another config", async () => {
  const batch = (prefix: string) =>
    Object.fromEntries(
      Array.from({ length: 60 }, (_, n): [string, Entry] => [
        `${prefix}-${n}`,
        { lifetime: "long-lived", gates: { default: {} }, joins: [] },
      ]),
    );
  const [first, second] = [batch("first"), batch("second")];
  const stack = await world.stack("killed");
  const killWhen = async (verb: "up" | "destroy", isUnderWay: () => Promise<unknown>) => {
    const run = stack.start(verb);
    while (run.child.exitCode === null && !(await isUnderWay())) await setTimeout(10);
    run.kill();
    expect((await run.result).status).toBeNull();
    await stack.pulumi("cancel", "--yes");
  };
  const write = (namespaces: object) => stack.write({ resources: "compact", namespaces });

  write(first);
  await killWhen("up", () => world.namespace("first-0"));
  expect(await stack.refused("destroy")).toMatch(/still owns .*first-0.*which its state does not record/);
  await stack.up();
  const applied = afterUp({}, {}, first);
  expect(await observe(world, Object.keys(first))).toEqual(applied);

  // The state never hears of these, so only their claim shows that they are to leave.
  write({ ...first, ...second });
  await killWhen("up", () => world.namespace("second-0"));
  expect(await write(first).up()).toContain("- namespace second-0: released");
  expect(await world.annotations("second-0")).toHaveProperty(["nsjoin/released"]);

  await killWhen("destroy", async () => (await world.annotations("first-0"))["nsjoin/released"]);
  await stack.destroy();
  expect(await observe(world, Object.keys(first))).toEqual(afterUp(applied, first, {}));
});

test.each(FORMS)(
  "after a %s stack's state is lost, an up takes its namespaces back and ends old joins",
  async (resources) => {
    const [joined, parted] = [declaration(resources, true), declaration(resources, false)];
    const names = Object.keys(joined);
    const stack = await world.stack(resources);
    await stack.write({ resources, namespaces: joined }).up();
    await stack.loseState();

    const partly = { ...parted, [`${resources}-app`]: joined[`${resources}-app`] as Entry };
    await stack.write({ resources, namespaces: partly }).up();
    const held = afterUp({}, {}, partly);
    expect(await observe(world, names)).toEqual(held);

    await stack.destroy();
    expect(await observe(world, names)).toEqual(afterUp(held, partly, {}));
  },
);

test("on a plain file backend, the runbook's command repairs side files that a kill left empty", async () => {
  const namespaces = declaration("torn", true);
  const stack = await world.stack("torn", world.newProject("plain-backend"));
  stack.env = { PULUMI_BACKEND_URL: `file://${backendFolder(stack)}` };
  await stack.write({ namespaces }).up();
  const urns = await stack.urns();

  for (const file of sideFiles(stack)) truncateSync(file);
  await expect(stack.pulumi("cancel", "--yes")).rejects.toThrow("failed to load checkpoint: EOF");

  const repair = blocks("docs/guides/runbook.md", "sh").find((block) => block.includes(".attrs")) ?? "false";
  await stack.sandbox.run("env", ["--chdir", backendFolder(stack), "sh", "-c", repair]);
  await stack.pulumi("cancel", "--yes");
  expect(await stack.urns()).toEqual(urns);
});
