import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { mediansInTurn } from "./measure.ts";
import { LARGE_STACK, previews, Rig, TARGET, UP } from "./rig.ts";
import { atMost, type Section, seconds, times } from "./section.ts";

/** What any pack costs: Pulumi starts it, and sends it every resource three times. */
function writeIdlePack(rig: Rig): void {
  mkdirSync(join(rig.sandbox.folder, "idle"));
  rig.write("idle/PulumiPolicy.yaml", { runtime: "nodejs" });
  rig.write("idle/package.json", { name: "idle", version: "1.0.0" });
  const policy = '{ name: "idle", description: "Judges nothing.", validateResource() {} }';
  rig.write("idle/index.js", `new (require("@pulumi/policy").PolicyPack)("idle", { policies: [${policy}] });`);
}

async function compare(rig: Rig, which: string) {
  const preview = (...flags: string[]) => rig.time("pulumi", ["preview", ...flags], LARGE_STACK);
  const { without, ours, idle } = await mediansInTurn(5, {
    without: () => preview(),
    ours: () => preview("--policy-pack", "policy-pack"),
    idle: () => preview("--policy-pack", "idle"),
  });
  return [
    { name: `100 ${which}, without`, value: seconds(without.seconds) },
    { name: "with the pack", value: seconds(ours.seconds) },
    atMost("slower by", ours.seconds / without.seconds, 1.3),
    { name: "a pack that judges nothing is slower by", value: times(idle.seconds / without.seconds) },
  ];
}

export const pack: Section = {
  name: "pack",
  description: "a preview of 100 namespaces, before and after they are applied, with the policy pack and without",
  run: (scratch) =>
    Rig.use(scratch, async (rig) => {
      await rig.stack("bench", { ...TARGET, ...previews(100) });
      writeIdlePack(rig);
      const before = await compare(rig, "new");
      await rig.sandbox.run("pulumi", UP, LARGE_STACK);
      return [...before, ...(await compare(rig, "applied"))];
    }),
};
