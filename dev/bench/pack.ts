import { median } from "./measure.ts";
import { LARGE_STACK, previews, Rig, TARGET } from "./rig.ts";
import { atMost, type Section, seconds } from "./section.ts";

export const pack: Section = {
  name: "pack",
  description: "a preview of 100 new namespaces, with the policy pack and without",
  run: (scratch) =>
    Rig.use(scratch, async (rig) => {
      await rig.stack("bench", { ...TARGET, ...previews(100) });
      const [without, withPack] = [[], []] as [{ seconds: number }[], { seconds: number }[]];
      for (let turn = 0; turn < 3; turn++) {
        without.push(await rig.time("pulumi", ["preview"], LARGE_STACK));
        withPack.push(await rig.time("pulumi", ["preview", "--policy-pack", "policy-pack"], LARGE_STACK));
      }
      return [
        { name: "without", value: seconds(median(without).seconds) },
        { name: "with the pack", value: seconds(median(withPack).seconds) },
        atMost("slower by", median(withPack).seconds / median(without).seconds, 1.3),
      ];
    }),
};
