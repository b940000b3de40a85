import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { KubeObject } from "../../src/kube/objects.ts";
import { collectionPath, objectPath } from "../../src/kube/paths.ts";
import type { StandInTower } from "../tower/stand-in.ts";
import { PACK, type TestStack } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";
import {
  CONTEXTS,
  layOutStacks,
  objectsOf,
  SAVED_FILE,
  SAVED_TOWER_URL,
  type Saved,
  startTower,
  title,
} from "./release/saved.ts";

// The release does not run here. release/record.ts saved its states and the objects that it made, and they are put back.
const saved: Saved = JSON.parse(gunzipSync(readFileSync(SAVED_FILE)).toString());

/** The objects that an upgrade writes to, each because the release's content was wrong. None may be replaced. */
const CORRECTED = {
  "ValidatingAdmissionPolicy nsjoin-guard-allow-from":
    "It tells an exposure to anyone from a rule that admits everyone.",
  "ValidatingAdmissionPolicy nsjoin-confine-previews.namespaces": "It lets previews write the records of its joins.",
  "ClusterRole nsjoin-previews-previews": "A preview needs rights over its quota and limits.",
  "ClusterRole nsjoin-review-reviewers": "A review reads quotas and limits.",
  "Policy policies/nsjoin-fleet": "Its templates hold the corrected rules of who may take a namespace.",
  ...Object.fromEntries(
    saved.objects
      .filter(({ kind }) => kind === "User")
      .map((user) => [title(user), "Without a username, Rancher disables its tokens."]),
  ),
};
/** The only objects that an upgrade may add: the rules that the guard and the confinement of previews lacked. */
const ADDED = /^ValidatingAdmissionPolicy(Binding)? nsjoin-(guard|confine)-/;

const world = useWorld({ contexts: CONTEXTS });
let tower: StandInTower;
let stacks: TestStack[];

async function restore({ metadata, ...rest }: KubeObject): Promise<KubeObject> {
  const { uid: _, resourceVersion: __, managedFields, ...own } = metadata;
  const created = await world.client.create(collectionPath(rest, own.namespace), { ...rest, metadata: own });
  // A create makes its caller the manager of every field. The saved managers decide what a later apply changes.
  return world.client.patch(objectPath(created), [
    { op: "add", path: "/metadata/managedFields", value: managedFields },
  ]);
}

function resourcesOf({ sandbox }: TestStack): { urn: string; type: string }[] {
  const [file = ""] = globSync(join(sandbox.folder, "state/.pulumi/stacks/*/*.json"));
  return JSON.parse(readFileSync(file, "utf8")).checkpoint.latest.resources ?? [];
}

async function liveObjects(): Promise<Map<string, KubeObject["metadata"]>> {
  const given = new Set(saved.prerequisites.map(title));
  const objects = (await objectsOf(world)).filter((object) => !given.has(title(object)));
  return new Map(objects.map((object) => [title(object), object.metadata]));
}

beforeAll(async () => {
  tower = await startTower(world);
  await world.create(...saved.prerequisites);
  await world.kubectl("wait", "crd", "--all", "--for=condition=Established", "--timeout=300s");
  // A new cluster gives its objects new UIDs, so the states get those in place of the old ones.
  const uids = new Map([[saved.cluster, (await world.namespace("kube-system"))?.metadata.uid]]);
  for (const object of saved.objects) uids.set(object.metadata.uid ?? "", (await restore(object)).metadata.uid);
  stacks = layOutStacks(world, tower.url, (name) => world.newProject(name));
  for (const stack of stacks) {
    const { name, sandbox } = stack;
    // Saving these large states after every step would take much of the test's time, and no run here is killed.
    stack.env = { PULUMI_SKIP_CHECKPOINTS: "true" };
    for (const [path, text] of Object.entries(saved.backends[name] ?? {})) {
      const moved = text.replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, (uid) => uids.get(uid) ?? uid);
      world.write(path, moved.replaceAll(SAVED_TOWER_URL, tower.url), sandbox);
    }
  }
});
afterAll(() => tower?.stop());

test(`the states of ${saved.commit} hold every type of resource that it could register`, () => {
  const types = new Set(stacks.flatMap(resourcesOf).map(({ type }) => type.split(":").at(-1)));
  const own = "Namespace Gate Join Claim Repair TowerRule InForce ProjectHold nsjoin kubernetes Stack";
  const cluster = "NetworkPolicy ConfigMap ServiceAccount ClusterRole ClusterRoleBinding RoleBinding";
  const admission = "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding";
  const rancher = "Project RoleTemplate User ProjectRoleTemplateBinding";
  const hub = "Policy Placement PlacementBinding ManagedClusterSetBinding";
  expect(types).toEqual(new Set([own, cluster, admission, rancher, hub].join(" ").split(" ")));
});

test("an up keeps every URN, passes the pack, and writes only to the objects that were corrected", async () => {
  const before = await liveObjects();
  const urns = stacks.flatMap(resourcesOf).map(({ urn }) => urn);
  await Promise.all(
    stacks.map(async (stack) => {
      if (stack.name !== "platform") return stack.up();
      const { stdout } = await stack.sandbox.run("nsjoin", ["pack-config", "--stack", stack.name]);
      world.write("pack.json", stdout, stack.sandbox);
      return stack.up(...PACK, "--policy-pack-config", "pack.json");
    }),
  );

  const after = await liveObjects();
  const differingIn = (field: "uid" | "resourceVersion") =>
    [...before].filter(([name, metadata]) => after.get(name)?.[field] !== metadata[field]).map(([name]) => name);
  const kept = new Set(stacks.flatMap(resourcesOf).map(({ urn }) => urn));
  expect({
    deletedOrReplaced: differingIn("uid"),
    rewritten: differingIn("resourceVersion").sort(),
    added: [...after.keys()].filter((name) => !before.has(name) && !ADDED.test(name)),
    lostUrns: urns.filter((urn) => !kept.has(urn)),
    towerJobs: tower.jobs,
  }).toEqual({
    deletedOrReplaced: [],
    rewritten: Object.keys(CORRECTED).sort(),
    added: [],
    lostUrns: [],
    towerJobs: [],
  });
});

test("a destroy empties the states, and leaves what the release's own destroy left", async () => {
  await Promise.all(stacks.map((stack) => stack.destroy()));
  expect(stacks.flatMap(resourcesOf)).toEqual([]);
  expect([...(await liveObjects()).keys()]).toEqual(saved.afterDestroy);
});
