import { firstUp, oldWay, thousandAgainstKubectl } from "./first-up.ts";
import { mediansInTurn } from "./measure.ts";
import { PACK, previews, Rig, TARGET, TUNED } from "./rig.ts";
import { atMost, type Figure, memoryUnder, number, type Section, seconds, sized } from "./section.ts";

const [HUNDRED, THOUSAND] = [sized(100), sized(1000)];

export const separate: Section = {
  name: "separate",
  description: "the separate form with Pulumi's default settings and the pack, at 10 and at 100 namespaces",
  async run(scratch) {
    const figures: Figure[] = [];
    for (const count of [sized(10), HUNDRED]) {
      await Rig.use(scratch, async (rig) => {
        const up = await firstUp(rig, "separate", count);
        const joiner = { lifetime: "short-lived", joins: ["payments", "payments/db"] };
        const payments = { ...TARGET.payments, gates: { default: {}, db: {} } };
        rig.declare("bench", { ...previews(count), payments, "pr-0": joiner });
        const preview = await rig.time("pulumi", ["preview", ...PACK]);
        figures.push(
          { name: `first \`up\` of ${count}, once`, value: seconds(up.seconds) },
          { name: `\`preview\` of a join to a new gate in a stack of ${count}, once`, value: seconds(preview.seconds) },
        );
      });
    }
    return figures;
  },
};

export const tuned: Section = {
  name: "tuned",
  description: "the separate form without checkpoints or a pack, against a plain program and kubectl",
  async run(scratch) {
    const tunedUp = (count: number) => Rig.use(scratch, (rig) => firstUp(rig, "separate", count, [], TUNED));
    const { theirs, few } = await mediansInTurn(3, {
      theirs: () => Rig.use(scratch, (rig) => oldWay(rig, HUNDRED, { ...TUNED, TUNED: "true" })),
      few: () => tunedUp(HUNDRED),
    });
    const many = await tunedUp(THOUSAND);
    const { kubectl } = await thousandAgainstKubectl(scratch);
    return [
      { name: `first \`up\` of ${HUNDRED}, median of 3`, value: seconds(few.seconds) },
      { name: "the old way, with the same settings", value: seconds(theirs.seconds) },
      atMost("ratio", few.seconds / theirs.seconds, 1.25),
      { name: `first \`up\` of ${number(THOUSAND)}, once`, value: seconds(many.seconds) },
      atMost(`ratio to our ${HUNDRED}`, many.seconds / few.seconds, 12),
      { name: "`kubectl apply --server-side` of `render`'s output, median of 3", value: seconds(kubectl.seconds) },
      atMost("ratio to kubectl", many.seconds / kubectl.seconds, 5),
      memoryUnder(`the largest process at ${number(THOUSAND)}`, many.peakBytes, 2e9),
    ];
  },
};
