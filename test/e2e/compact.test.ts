import { expect, test } from "vitest";
import { refuseByAdmission } from "./harness/admission.ts";
import { DEFAULTS, longLived, shortLived, target } from "./harness/objects.ts";
import { stackOfProgram } from "./harness/program.ts";
import { PACK } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";
import { runWithFault } from "./model/faults.ts";

const world = useWorld();

test("a stack moves between the forms, either way, and no object is written to", async () => {
  const namespaces = {
    pay: target({ quota: { pods: 5 }, limits: { default: { memory: "1Gi" } }, labels: { team: "a" } }),
    pr: shortLived({ egress: "restricted", joins: [{ to: "pay", direction: "both" }] }),
  };
  const all = { ...namespaces, born: shortLived({ gates: { db: {} }, joins: ["pay"] }) };
  const versions = async (...names: string[]) => [
    ...(await Promise.all(names.map((name) => world.versions(name)))).flat(),
    await world.kubectl(
      "get",
      "resourcequotas,limitranges",
      "-n",
      "pay",
      "-o",
      "jsonpath={.items[*].metadata.resourceVersion}",
    ),
  ];
  const stack = await world.stack("mover");
  await stack.write({ namespaces }).up();
  await world.kubectl("annotate", "namespace", "pay", "by=hand");
  const madeSeparately = await versions("pay", "pr");

  const moved = await stack.write({ resources: "compact", namespaces: all }).up(...PACK);
  expect(await versions("pay", "pr")).toEqual(madeSeparately);
  expect(moved).toContain("takes over 2 namespaces");
  expect(moved.match(/[-+~] (namespace|gate|\S+ joins) \w.*/g)).toEqual([
    "+ namespace born (short-lived, reclaim: delete)",
    "+ gate born/db",
    "+ born joins pay/default (outbound)",
  ]);

  const before = await versions("pay", "pr", "born");
  expect(await stack.write({ namespaces: all }).up()).toContain("deletes nothing in the cluster");
  expect(await versions("pay", "pr", "born")).toEqual(before);
  await stack.write({ resources: "compact", namespaces: all }).up();
  expect(await versions("pay", "pr", "born")).toEqual(before);

  // A replacement makes a new claim, which changes each Namespace and nothing in it.
  await stack.up("--replace", "**");
  const inside = (found: string[]) => found.filter((version) => !/^(pay|pr|born)@/.test(version));
  expect(inside(await versions("pay", "pr", "born"))).toEqual(inside(before));
  expect((await world.namespace("pr"))?.metadata.deletionTimestamp).toBeUndefined();
  expect(await world.labels("pr")).toHaveProperty(["pay.gate.nsjoin/default"]);

  await stack.destroy();
  expect([await world.namespace("pr"), await world.policyNames("pay")]).toEqual([undefined, DEFAULTS]);
  expect(await world.kubectl("get", "resourcequotas,limitranges", "-n", "pay", "-o", "name")).toBe(
    "resourcequota/nsjoin-quota\nlimitrange/nsjoin-limits\n",
  );
});

test("one bad namespace fails alone, by name, and a stack of many repairs only what has drifted", async () => {
  const names = Array.from({ length: 30 }, (_, index) => `many-${index}`);
  const many = Object.fromEntries(names.map((name) => [name, longLived({ joins: ["door"] })]));
  await refuseByAdmission(world, 'object.metadata.name != "bad"');
  const stack = (await world.stack("many")).write({
    resources: "compact",
    namespaces: { bad: longLived(), door: target(), ...many },
  });
  expect(await stack.refused("up")).toMatch(/"bad": .*Refused for the test/);
  expect(await world.namespace("bad")).toBeUndefined();
  for (const name of names) expect(await world.policyNames(name)).toEqual(DEFAULTS);

  await world.kubectl("delete", "networkpolicy", "default-deny", "-n", "many-7");
  expect(await stack.pulumi("refresh", "--preview-only", "--diff")).toMatch(/drifted.*"many-7"/s);
  const untouched = await world.versions("many-8");
  const namespaces = { door: target(), ...many, "many-3": longLived() };
  const second = await stack.write({ resources: "compact", namespaces }).up();
  expect(second).toContain("many-7: nsjoin will restore the policy default-deny");
  expect(second).toContain("- many-3 joins door/default (outbound)");
  expect(second).not.toContain("many-8: ");
  expect([await world.policyNames("many-7"), await world.versions("many-8")]).toEqual([DEFAULTS, untouched]);
  expect(await world.labels("many-3")).not.toHaveProperty(["door.gate.nsjoin/default"]);
});

test("a program of components that fails half way removes no namespace, and one that succeeds removes only its leaver", async () => {
  const stack = (await stackOfProgram(world, "unfinished")).write({ resources: "compact" });
  const versions = () => Promise.all(["one", "two"].map((name) => world.versions(name)));
  stack.env = { NAMES: "one two three" };
  await stack.up();
  const before = [await versions(), await world.versions("three")];

  stack.env = { NAMES: "one", FAIL: "true" };
  expect(await stack.refused("up")).toContain("The look-up of the other namespaces failed.");
  // The replaced resource is still in the state, and must not be deleted by a run that has not seen its successor.
  stack.env = { NAMES: "one two three" };
  await stack.up("--exclude", "**:Namespaces::**");
  expect([await versions(), await world.versions("three")]).toEqual(before);

  stack.env = { NAMES: "one two" };
  const output = await stack.up("--refresh");
  expect(output).toMatch(/Only those listed leave.*- namespace three: deleted/s);
  expect([await versions(), await world.namespace("three")]).toEqual([before[0], undefined]);
  await stack.pulumi("preview", "--refresh", "--expect-no-changes");
});

test("after a kill between a replacement and the deletion of the old resource, only what is still undeclared leaves", async () => {
  const stack = (await stackOfProgram(world, "unfinished", "killed")).write({ resources: "compact" });
  const declare = (NAMES: string) => Object.assign(stack.sandbox.env, { NAMES });
  const versions = (...names: string[]) => Promise.all(names.map((name) => world.versions(name)));
  const resources = async () => (await stack.urns()).filter((urn) => urn.includes(":Namespaces::"));
  // One namespace leaves at a time, because a kill holds back only the write that it strikes.
  const killBeforeRemovalOf = async (name: string) => {
    const fault = { kind: "kill before", atWrite: 1, path: new RegExp(`/namespaces/${name}`) } as const;
    const { status, output } = await runWithFault(world, stack, fault, "up");
    expect(status, output).toBeNull();
    expect(await resources()).toHaveLength(2);
  };
  declare("stays returns leaves");
  await stack.up();
  const before = await versions("stays", "returns");

  declare("stays leaves");
  await killBeforeRemovalOf("returns");
  declare("stays returns leaves");
  await stack.up();
  expect([await versions("stays", "returns"), (await resources()).length]).toEqual([before, 1]);

  declare("stays returns arrives");
  await killBeforeRemovalOf("leaves");
  const arrived = await versions("arrives");
  expect(await stack.up("--refresh")).toMatch(/Only those listed leave.*- namespace leaves: deleted/s);
  expect(await versions("stays", "returns", "arrives")).toEqual([...before, ...arrived]);
  expect([await world.namespace("leaves"), (await resources()).length]).toEqual([undefined, 1]);
});
