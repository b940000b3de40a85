import { expect, test } from "vitest";
import { hubManifests } from "../../../src/hub/manifests.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { collectionPath } from "../../../src/kube/paths.ts";
import { hubFindings } from "../../../src/review/fleet/live.ts";
import { offlineStatus } from "../../../src/review/fleet/status.ts";
import { load } from "../../stack/config/project.ts";
import { long, short } from "../diff/stacks.ts";

const hub = { namespace: "policies", clusterSets: ["prod"] };
const pay = long({ gates: { default: {} } });
const enforcement = { mode: "inform", enforceOn: { matchLabels: { ready: "yes" } } };
const loaded = (config: object) =>
  load({ hub, enforcement, guard: true, namespaces: { pay, pr: short({ joins: ["pay"] }) }, ...config });
const applied = hubManifests(loaded({}).stack, hub);

async function messages(config: object, held: readonly KubeObject[] = applied) {
  const list = async (path: string) =>
    JSON.parse(JSON.stringify(held.filter((object) => collectionPath(object, hub.namespace) === path)));
  return (await hubFindings(loaded(config).stack, hub, { list })).map(({ message }) => message);
}

test("a hub that holds the stack has no finding, whatever it adds by default and whatever else it holds", async () => {
  const defaulted = applied.map((object: KubeObject & { spec?: object }) =>
    object.kind === "Placement" ? { ...object, spec: { ...object.spec, prioritizerPolicy: {} } } : object,
  );
  const others = hubManifests({ ...loaded({}).stack, owner: "nsjoin/other" }, hub);
  expect(await messages({}, [...defaulted, ...others])).toEqual([]);
});

test.for<[string, object, string]>([
  ["an ended join", { namespaces: { pay, pr: short() } }, "Policy nsjoin-dev"],
  ["a new mode", { enforcement: { ...enforcement, mode: "enforce" } }, "Policy nsjoin-dev"],
  [
    "a new placement",
    { enforcement: { ...enforcement, placement: { matchLabels: { a: "b" } } } },
    "Placement nsjoin-dev",
  ],
  [
    "the end of enforceOn",
    { enforcement: { mode: "inform" } },
    "Placement nsjoin-dev-override, PlacementBinding nsjoin-dev-override",
  ],
])("%s that has not reached the hub is a finding", async ([, config, objects]) => {
  expect(await messages(config)).toEqual([`The hub does not hold what the stack declares: ${objects}. Run pulumi up.`]);
});

test("a stack that is too large for a hub has that finding, and is not compared", async () => {
  const config = { namespaces: { big: long({ annotations: { text: "x".repeat(250 * 1024) } }) } };
  expect(offlineStatus(loaded(config), 0).findings.map(({ rule }) => rule)).toEqual(["config-size", "hub-size"]);
  expect(await messages(config)).toEqual([]);
});
