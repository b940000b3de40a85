// dev/run node test/e2e/release/record.ts CHECKOUT
// Applies a release's stacks with its own code, and saves what it leaves for the upgrade test. CHECKOUT is a
// checkout of that release with its packages installed.
import { execFileSync } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { Sandbox } from "../../../dev/sandbox.ts";
import { HUB_POLICY, PLACEMENT, PLACEMENT_BINDING, SET_BINDING } from "../../../src/hub/objects.ts";
import { collectionPath } from "../../../src/kube/paths.ts";
import { rancherProjectId } from "../../../src/stack/model/rancher-ids.ts";
import { TOKEN } from "../../tower/stand-in.ts";
import { namespaceObject } from "../harness/objects.ts";
import { RANCHER_CRDS } from "../harness/rancher.ts";
import { World } from "../harness/world.ts";
import {
  CONTEXTS,
  layOutStacks,
  objectsOf,
  RELEASES,
  SAVED_TOWER_URL,
  type Saved,
  savedFile,
  startTower,
  title,
} from "./saved.ts";

/** A definition that accepts any object of a kind. */
function definition(type: { apiVersion: string; kind: string }) {
  const [group, version] = type.apiVersion.split("/");
  const plural = collectionPath(type).split("/").at(-1);
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: version, served: true, storage: true, schema }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, names: { kind: type.kind, plural }, scope: "Namespaced", versions },
  };
}

if (!process.argv[2]) throw new Error("Name the folder of the release's checkout.");
const checkout = resolve(process.argv[2]);
const commit = execFileSync("git", ["-C", checkout, "rev-parse", "--short=7", "HEAD"], { encoding: "utf8" }).trim();
const release = RELEASES.find((each) => each.commit === commit);
if (!release) throw new Error(`Add ${commit} to RELEASES, and put its stack files in a folder of that name.`);
const prerequisites = [
  ...RANCHER_CRDS,
  ...[HUB_POLICY, SET_BINDING, PLACEMENT, PLACEMENT_BINDING].map(definition),
  ...["policies", "c-m-abcde", ...["web", "previews", "reviewers"].map(rancherProjectId)].map((it) =>
    namespaceObject(it),
  ),
];

const world = await new World().start({ contexts: CONTEXTS });
const tower = await startTower(world);
try {
  await world.create(...prerequisites);
  await world.kubectl("wait", "crd", "--all", "--for=condition=Established");
  const given = new Set(prerequisites.map(title));
  const made = async () => (await objectsOf(world)).filter((object) => !given.has(title(object)));
  const newProject = (name: string) => new Sandbox(join(world.folder, name), world.cluster.kubeconfig, checkout);
  const stacks = layOutStacks(release, world, tower.url, newProject);
  const read = (path: string) => readFileSync(path, "utf8").replaceAll(tower.url, SAVED_TOWER_URL);

  const backends: Saved["backends"] = {};
  for (const stack of stacks) {
    await stack.pulumi("stack", "init", "--no-select");
    if (read(stack.file).includes("nsjoin:tower"))
      await stack.pulumi("config", "set", "--secret", "nsjoin:towerToken", TOKEN);
    await stack.up();
    writeFileSync(join(import.meta.dirname, commit, `stacks/Pulumi.${stack.name}.yaml`), read(stack.file));
    const cwd = stack.sandbox.folder;
    const paths = globSync(["state/.pulumi/meta.yaml", "state/.pulumi/stacks/*/*.json"], { cwd });
    backends[stack.name] = Object.fromEntries(paths.map((path) => [path, read(join(cwd, path))]));
  }
  const time = new Date().toISOString();
  for (const command of release.commands) {
    await stacks[0]?.sandbox.run("node", ["src/cli/main.ts", ...command.split(" ")]);
  }
  const objects = await made();
  for (const stack of stacks.toReversed()) await stack.destroy();

  const saved: Saved = {
    commit,
    time,
    cluster: (await world.namespace("kube-system"))?.metadata.uid ?? "",
    prerequisites,
    objects,
    backends,
    afterDestroy: (await made()).map(title),
  };
  writeFileSync(savedFile(release), gzipSync(JSON.stringify(saved), { level: 9 }));
  console.log(
    `Saved ${objects.length} objects and ${stacks.length} states of ${saved.commit} in ${savedFile(release)}.`,
  );
} finally {
  tower.stop();
  await world.stop();
}
