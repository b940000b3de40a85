import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { loadAll } from "js-yaml";
import pMap from "p-map";
import type { KubeObject } from "../../src/kube/objects.ts";
import { objectPath } from "../../src/kube/paths.ts";
import { mediansInTurn } from "./measure.ts";
import { type Form, PACK, previews, Rig, TARGET, UP } from "./rig.ts";
import { sized } from "./section.ts";

/** The ways to put a target and its previews into an empty cluster. Each is timed, and its result is checked. */

export async function firstUp(rig: Rig, form: Form, count: number) {
  await rig.stack("bench", form, { ...TARGET, ...previews(count) });
  const run = await rig.time("pulumi", [...UP, ...PACK]);
  await rig.expectPreviews(count);
  return run;
}

async function rendered(rig: Rig, count: number): Promise<string> {
  await rig.stack("bench", "compact", { ...TARGET, ...previews(count) });
  return (await rig.sandbox.run("nsjoin", ["render", "--stack", "bench"])).stdout;
}

export async function kubectlApply(rig: Rig, count: number) {
  rig.write("rendered.yaml", await rendered(rig, count));
  const run = await rig.time("kubectl", ["apply", "--server-side", "--filename", "rendered.yaml"]);
  await rig.expectPreviews(count);
  return run;
}

/** The least that any client could take: it posts `render`'s objects, 16 namespaces at a time, and checks nothing. */
async function bareClient(rig: Rig, count: number) {
  const objects = loadAll(await rendered(rig, count)) as KubeObject[];
  const byNamespace = Map.groupBy(objects, ({ metadata }) => metadata.namespace ?? metadata.name);
  const post = async (objects: KubeObject[]) => {
    for (const object of objects) await rig.cluster.client.create(dirname(objectPath(object)), object);
  };
  const started = performance.now();
  await pMap(byNamespace.values(), post, { concurrency: 16 });
  const seconds = (performance.now() - started) / 1000;
  await rig.expectPreviews(count);
  return { seconds };
}

let thousandUps: Promise<Record<"ours" | "kubectl" | "bare" | "floor", { seconds: number }>> | undefined;

/** The compact form and its baselines at 1,000 namespaces. Two sections compare with these, and share one measurement. */
export function upsOfAThousand(scratch: string) {
  thousandUps ??= mediansInTurn(3, {
    ours: () => Rig.use(scratch, (rig) => firstUp(rig, "compact", sized(1000))),
    kubectl: () => Rig.use(scratch, (rig) => kubectlApply(rig, sized(1000))),
    bare: () => Rig.use(scratch, (rig) => bareClient(rig, sized(1000))),
    floor: () => Rig.use(scratch, (rig) => timeFloor(rig, UP)),
  });
  return thousandUps;
}

const RUNTIME = { name: "nodejs", options: { typescript: false } };

/** Times a command on a new stack of the floor: an empty Pulumi program with an empty pack. */
export async function timeFloor(rig: Rig, command: readonly string[]) {
  mkdirSync(join(rig.sandbox.folder, "floor/pack"), { recursive: true });
  rig.write("floor/Pulumi.yaml", { name: "floor", runtime: RUNTIME, main: "index.js" });
  rig.write("floor/index.js", "");
  rig.write("floor/pack/PulumiPolicy.yaml", { runtime: RUNTIME });
  rig.write("floor/pack/package.json", { name: "empty", version: "1.0.0" });
  const policy = '{ name: "empty", description: "Judges nothing.", validateResource() {} }';
  rig.write("floor/pack/index.js", `new (require("@pulumi/policy").PolicyPack)("empty", { policies: [${policy}] });`);
  await rig.sandbox.run("pulumi", ["--cwd", "floor", "stack", "init", crypto.randomUUID()]);
  return rig.time("pulumi", ["--cwd", "floor", ...command, "--policy-pack", "pack"]);
}

/** A plain Pulumi program that writes a policy at each end of a join. */
export async function oldWay(rig: Rig, count: number) {
  rig.write("Pulumi.yaml", { name: "old-way", runtime: RUNTIME, main: "index.js" });
  rig.write("index.js", `import ${JSON.stringify(join(import.meta.dirname, "old-way-program.ts"))};`);
  await rig.sandbox.run("pulumi", ["stack", "init", "bench"]);
  return rig.time("pulumi", UP, { PREVIEWS: String(count) });
}
