import { expect, test } from "vitest";
import { hubManifests } from "../../../src/hub/manifests.ts";
import type { Policy } from "../../../src/hub/objects.ts";
import { readManagedClusters } from "../../../src/review/fleet/managed-clusters.ts";
import { load } from "../../stack/config/project.ts";
import { long } from "../diff/stacks.ts";

const hub = { namespace: "policies", clusterSets: ["prod"] };
const stackOf = (name: string) => load({ hub, namespaces: { [name]: long() } }).stack;
const [current, reverted] = ["a", "b"].map((name) => hubManifests(stackOf(name), hub)[0]) as [Policy, Policy];
const minute = (count: number) => new Date(count * 60_000).toISOString();

test.for<[string, string, Policy, { changed: number; reported: number; now: number }]>([
  ["has reported since the last change", "Compliant", current, { changed: 1, reported: 1, now: 2 }],
  ["is still being sent the reverted version", "Pending", reverted, { changed: 1, reported: 1, now: 60 }],
  ["has not reported since a revert", "Pending", current, { changed: 2, reported: 1, now: 3 }],
  ["missed a change and its revert long ago", "Compliant", current, { changed: 2, reported: 1, now: 13 }],
])("a cluster that last complied with the current version, and %s, is %s", async ([, compliance, { spec }, times]) => {
  const details = current.spec["policy-templates"].map(({ objectDefinition: { metadata } }) => ({
    templateMeta: { name: metadata.name },
    compliant: "Compliant",
    history: [{ message: `Compliant; nsjoin-version-${metadata.annotations?.["nsjoin/version"]}` }],
  }));
  const managedFields = [
    { manager: "propagator", time: minute(times.changed) },
    { manager: "addon", subresource: "status", time: minute(times.reported) },
  ];
  const held: Record<string, object> = {
    "nsjoin-dev": current,
    "policies.nsjoin-dev": { metadata: { managedFields }, spec, status: { details } },
    "eu-1": { status: { conditions: [{ type: "ManagedClusterConditionAvailable", status: "True" }] } },
  };
  const client = {
    get: async <T>(path: string) => held[path.split("/").at(-1) ?? ""] as T,
    list: async <T>() => [{ status: { decisions: [{ clusterName: "eu-1" }] } }] as T[],
  };
  expect(await readManagedClusters(stackOf("a"), hub, client, times.now * 60_000)).toMatchObject([{ compliance }]);
});
