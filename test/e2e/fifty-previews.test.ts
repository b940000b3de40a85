import { expect, test } from "vitest";
import { NAMESPACES } from "../../src/kube/paths.ts";
import { DEFAULTS, shortLived, target } from "./harness/objects.ts";
import { PACK } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

test("50 previews join and leave, by pulumi and by kubectl, and their target is never written to", async () => {
  const stack = (await world.stack("dev")).write({ namespaces: { payments: target() } });
  // A file backend rewrites its whole state for each of these 400 resources, which is not what is being proved.
  stack.env = { PULUMI_SKIP_CHECKPOINTS: "true", PULUMI_PARALLEL: "64" };
  await stack.up();
  const before = await world.versions("payments");
  const joiners = async () =>
    (await world.client.list(NAMESPACES, { labelSelector: "payments.gate.nsjoin/default" })).length;

  const names = Array.from({ length: 50 }, (_, index) => `pr-${index}`);
  const previews = names.map((name, index) => [
    name,
    shortLived({ joins: [{ to: "payments", direction: ["outbound", "inbound", "both"][index % 3] }] }),
  ]);
  await stack.write({ namespaces: { payments: target(), ...Object.fromEntries(previews) } }).up(...PACK);
  expect(await joiners()).toBe(50);
  expect(await world.versions("payments")).toEqual(before);

  await world.deleteNamespaces(...names.slice(0, 25));
  expect(await joiners()).toBe(25);
  expect(await world.versions("payments")).toEqual(before);

  await stack.write({ namespaces: { payments: target() } }).up();
  const left = (await world.client.list(NAMESPACES)).filter(({ metadata }) => metadata.name.startsWith("pr-"));
  expect(left).toEqual([]);
  expect(await world.versions("payments")).toEqual(before);
  expect(await world.policyNames("payments")).toEqual([...DEFAULTS, "gate-default"]);
});
