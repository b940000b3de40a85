import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FORMS } from "./harness/forms.ts";
import { DEFAULTS, shortLived, target } from "./harness/objects.ts";
import { stackOfProgram } from "./harness/program.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

const namespaceResource = (name: string) => `**:core/v1:Namespace::${name}`;
const flagged = (flag: string, ...urns: string[]) => urns.flatMap((urn) => [flag, urn]);
const uids = async (name: string) =>
  [await world.namespace(name), ...(await world.policies(name))].map((object) => object?.metadata.uid);

test("no flag deletes a namespace by surprise or strips its policies, and a destroy's preview names what goes", async () => {
  const names = ["replaced", "flipped", "forgotten", "excluded", "targeted", "halfway", "vanished", "doomed"];
  const namespaces = { pay: target(), ...Object.fromEntries(names.map((name) => [name, shortLived()])) };
  const stack = await world.stack("flags");
  await stack.write({ namespaces }).up();
  const before = [await uids("pay"), await uids("replaced")];

  await stack.up(
    ...flagged(
      "--replace",
      namespaceResource("replaced"),
      "**::replaced/default-deny",
      "**::pay/gate-default",
      "**:Claim::doomed",
    ),
  );
  expect([await uids("pay"), await uids("replaced")]).toEqual(before);

  stack.write({ namespaces: { ...namespaces, flipped: { lifetime: "long-lived" } } });
  await world.deleteNamespaces("vanished");
  const targets = flagged("--target", namespaceResource("flipped"), namespaceResource("vanished"));
  expect(await stack.refused("up", ...targets, "--continue-on-error")).toContain("Only its Claim may create vanished");
  expect(await world.namespace("vanished")).toBeUndefined();
  const urns = await stack.urns();
  const urnOf = (ending: string) => urns.find((urn) => urn.endsWith(ending)) ?? ending;
  await stack.pulumi("state", "delete", "--yes", "--target-dependents", urnOf("v1:Namespace::forgotten"));

  await stack.destroy(
    ...flagged("--target", urnOf("::nsjoin:index:Namespace::targeted"), urnOf("halfway and everything in it")),
    "--target-dependents",
    "--refresh=false",
  );
  expect([await world.namespace("targeted"), await world.policyNames("doomed")]).toEqual([undefined, DEFAULTS]);

  const output = await stack.pulumi("destroy", "--yes", "--exclude", urnOf("v1:Namespace::excluded"));
  const [preview] = output.split("Destroying");
  expect(preview).toMatch(/^ - .*deleting the Claim deletes doomed and everything in it/m);
  expect(preview).toContain("An earlier run stopped half way, and deleting the Claim deletes halfway");
  expect(output).toContain('"forgotten" was released and not deleted');
  expect(preview).not.toMatch(/^ - .*deletes (pay|excluded) and/m);
  for (const name of ["doomed", "replaced", "halfway"]) expect(await world.namespace(name)).toBeUndefined();
  for (const name of ["pay", "flipped", "forgotten", "excluded"])
    expect(await world.policyNames(name)).toEqual(DEFAULTS);
});

test("replacing an admission binding leaves it in force, and the rights that it confines are gone meanwhile", async () => {
  const previews = { role: "previews", namespaces: ["pr-*"], subjects: [{ kind: "User", name: "ci" }] };
  const stack = await world.stack("platform");
  await stack.write({ resources: "compact", projects: { previews }, namespaces: {} }).up();
  const listed = () =>
    world.kubectl("get", "validatingadmissionpolicybindings,clusterrolebindings", "-l", "nsjoin/project", "-o", "name");
  const before = await listed();

  const output = await stack.up("--replace", "**:ValidatingAdmissionPolicyBinding::*");
  expect(await listed()).toBe(before);
  const steps = [...output.matchAll(/:(\w*Binding) \S+ (deleted original|created replacement)/g)].map(
    ([, kind, step]) => `${step} ${kind}`,
  );
  expect([steps.at(0), steps.at(-1)]).toEqual([
    "deleted original ClusterRoleBinding",
    "created replacement ClusterRoleBinding",
  ]);
});

test.each(FORMS)(
  "a %s stack keeps its namespaces from a hub, a twin and a destroy of joined gates",
  async (resources) => {
    const [door, pr] = [`${resources}-door`, `${resources}-pr`];
    const config = { resources, namespaces: { [door]: target(), [pr]: shortLived() } };
    const stack = await world.stack(resources);
    await stack.write(config).up();

    const twin = await world.stack(resources, world.newProject(`twin-${resources}`));
    expect(await twin.write(config).refused("preview")).toContain("whose state is not this one");

    stack.write({ hub: { namespace: "policies", clusterSets: ["all"] }, namespaces: config.namespaces });
    expect(await stack.refused("up")).toContain("give the hub a new stack");

    // A context that has been renamed is saved only in the resources that leave.
    const kubeconfig = readFileSync(world.cluster.kubeconfig, "utf8").replaceAll(
      /(name|context)("?: ?"?)test\b/g,
      "$1$2renamed",
    );
    world.write("renamed-kubeconfig", kubeconfig);
    stack.env = { KUBECONFIG: join(world.sandbox.folder, "renamed-kubeconfig") };
    const smaller = { resources, "kubernetes:context": "renamed", namespaces: { [door]: target() } };
    await stack.write(smaller).up("--refresh=false");
    expect(await world.namespace(pr)).toBeUndefined();

    const labels = { [`${door}.gate.nsjoin/default`]: "outbound" };
    await world.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: `${resources}-guest`, labels } });
    expect(await stack.refused("destroy")).toContain(`accept it with closeGates: [${door}/default]`);
    expect(await world.policyNames(door)).toContain("gate-default");
    await stack.write({ ...smaller, closeGates: [`${door}/default`] }).destroy();
    expect(await world.policyNames(door)).toEqual(DEFAULTS);
  },
);

test("no flag lets a program of components that is refused delete a namespace", async () => {
  const stack = await stackOfProgram(world, "unfinished");
  stack.env = { NAMES: "declared" };
  await stack.up();
  const before = await world.versions("declared");
  stack.env = { NAMES: "declared Not_A_Name" };
  for (const flags of [
    ["--target", "**Claim::declared", "--target-dependents"],
    ["--exclude", "**:Refusal::**", "--continue-on-error"],
  ]) {
    expect(await stack.refused("up", ...flags)).toContain('"Not_A_Name" is not a valid name');
    expect(await world.versions("declared")).toEqual(before);
  }
});
