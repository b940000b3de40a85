import { join } from "node:path";
import { mediansInTurn, NSJOIN } from "./measure.ts";
import { type Form, PACK, previews, Rig, TARGET, UP } from "./rig.ts";
import { sized } from "./section.ts";

/** The ways to put a target and its previews into an empty cluster. Each is timed, and its result is checked. */

export async function firstUp(rig: Rig, form: Form, count: number, flags = PACK, env: NodeJS.ProcessEnv = {}) {
  await rig.stack("bench", form, { ...TARGET, ...previews(count) });
  const run = await rig.time("pulumi", [...UP, ...flags], env);
  await rig.expectPreviews(count);
  return run;
}

export async function kubectlApply(rig: Rig, count: number) {
  await rig.stack("bench", "compact", { ...TARGET, ...previews(count) });
  rig.write("rendered.yaml", (await rig.sandbox.run("node", [NSJOIN, "render", "--stack", "bench"])).stdout);
  const run = await rig.time("kubectl", ["apply", "--server-side", "--filename", "rendered.yaml"]);
  await rig.expectPreviews(count);
  return run;
}

let thousandUps: Promise<Record<"ours" | "kubectl", { seconds: number }>> | undefined;

/** The compact form and kubectl at 1,000 namespaces. Several sections compare with these, and share one measurement. */
export function thousandAgainstKubectl(scratch: string) {
  thousandUps ??= mediansInTurn(3, {
    ours: () => Rig.use(scratch, (rig) => firstUp(rig, "compact", sized(1000))),
    kubectl: () => Rig.use(scratch, (rig) => kubectlApply(rig, sized(1000))),
  });
  return thousandUps;
}

/** A plain Pulumi program that writes a policy at each end of a join. */
export async function oldWay(rig: Rig, count: number, env: NodeJS.ProcessEnv = {}) {
  const runtime = { name: "nodejs", options: { typescript: false } };
  rig.write("Pulumi.yaml", { name: "old-way", runtime, main: "index.js" });
  rig.write("index.js", `import ${JSON.stringify(join(import.meta.dirname, "old-way-program.ts"))};`);
  await rig.sandbox.run("pulumi", ["stack", "init", "bench"]);
  return rig.time("pulumi", UP, { ...env, PREVIEWS: String(count) });
}
