import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { mediansInTurn } from "./measure.ts";
import { PACK, previews, Rig, TARGET, TUNED, UP } from "./rig.ts";
import { atMost, number, type Section, seconds, sized } from "./section.ts";

/** What any pack costs: Pulumi starts it, and sends it every resource three times. */
function writeEmptyPack(rig: Rig): void {
  mkdirSync(join(rig.sandbox.folder, "empty"));
  rig.write("empty/PulumiPolicy.yaml", { runtime: "nodejs" });
  rig.write("empty/package.json", { name: "empty", version: "1.0.0" });
  const policy = '{ name: "empty", description: "Judges nothing.", validateResource() {} }';
  rig.write("empty/index.js", `new (require("@pulumi/policy").PolicyPack)("empty", { policies: [${policy}] });`);
}

/** One run can differ from the next by more than the target allows, so a median of three would decide nothing. */
async function compare(rig: Rig, what: string, turns = 7) {
  const { ours, empty } = await mediansInTurn(turns, {
    ours: () => rig.time("pulumi", ["preview", ...PACK]),
    empty: () => rig.time("pulumi", ["preview", "--policy-pack", "empty"]),
  });
  return [
    { name: `\`preview\` of ${what}, with an empty pack, median of ${turns}`, value: seconds(empty.seconds) },
    { name: "with nsjoin's pack", value: seconds(ours.seconds) },
    atMost("ratio", ours.seconds / empty.seconds, 1.1),
  ];
}

export const pack: Section = {
  name: "pack",
  description: "a preview with the policy pack, against one with a pack that judges nothing",
  run: (scratch) =>
    Rig.use(scratch, async (rig) => {
      const [few, many] = [sized(100), sized(1000)];
      writeEmptyPack(rig);
      await rig.stack("compact", "compact", { ...TARGET, ...previews(many) });
      // These runs are short, so more of them are affordable.
      const compact = await compare(rig, `${number(many)} new namespaces in the compact form`, 15);
      await rig.stack("separate", "separate", { ...TARGET, ...previews(few) });
      const fresh = await compare(rig, `${few} new namespaces in the separate form`);
      // This run is not timed.
      await rig.time("pulumi", UP, TUNED);
      return [...compact, ...fresh, ...(await compare(rig, `the same ${few} once they are applied`))];
    }),
};
