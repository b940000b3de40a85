import { expect, test } from "vitest";
import { refuseByAdmission } from "./harness/admission.ts";
import { DEFAULTS, longLived, shortLived, target } from "./harness/objects.ts";
import { PACK } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

test("a stack moves between the forms, either way, and no object is written to", async () => {
  const namespaces = {
    pay: target({ quota: { pods: 5 }, limits: { default: { memory: "1Gi" } }, labels: { team: "a" } }),
    pr: shortLived({ egress: "restricted", joins: [{ to: "pay", direction: "both" }] }),
  };
  const versions = async () => [
    await world.versions("pay"),
    await world.versions("pr"),
    await world.kubectl("get", "resourcequotas,limitranges", "-n", "pay", "-o", "jsonpath={..resourceVersion}"),
  ];
  const stack = await world.stack("mover");
  const first = await stack.write({ resources: "compact", namespaces }).up(...PACK);
  expect(first).toContain("+ namespace pr (short-lived, reclaim: delete)");
  expect(first).toContain("+ gate pay/default");
  expect(first).toContain("+ pr joins pay/default (both)");
  await world.kubectl("annotate", "namespace", "pay", "by=hand");
  const before = await versions();

  expect(await stack.write({ namespaces }).up()).toContain("deletes nothing in the cluster");
  expect(await versions()).toEqual(before);
  expect(await stack.write({ resources: "compact", namespaces }).up()).toContain("takes over 2 namespaces");
  expect(await versions()).toEqual(before);
  await stack.up("--expect-no-changes");

  await stack.up("--replace", "**");
  expect((await versions()).flat().slice(1, 5)).toEqual(before.flat().slice(1, 5));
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
  const untouched = await world.versions("many-8");
  const namespaces = { door: target(), ...many, "many-3": longLived() };
  const second = await stack.write({ resources: "compact", namespaces }).up();
  expect(second).toContain("many-7: nsjoin will restore the policy default-deny");
  expect(second).toContain("- many-3 joins door/default (outbound)");
  expect(second).not.toContain("many-8: ");
  expect([await world.policyNames("many-7"), await world.versions("many-8")]).toEqual([DEFAULTS, untouched]);
  expect(await world.labels("many-3")).not.toHaveProperty(["door.gate.nsjoin/default"]);
});
