import { join } from "node:path";
import { timeFloor } from "./first-up.ts";
import { mediansInTurn } from "./measure.ts";
import { type Form, PACK, previews, Rig, TARGET, UP } from "./rig.ts";
import { atMost, type Section, seconds, sized } from "./section.ts";

/** The sections on small runs, against the floor. */

const [TEN, HUNDRED] = [sized(10), sized(100)];

/** Applies a stack, adds one join to its file, and returns the job that previews that join. */
async function previewOfOneJoin(rig: Rig, form: Form) {
  const payments = { ...TARGET.payments, gates: { default: {}, db: {} } };
  await rig.stack("bench", form, { payments, ...previews(TEN) });
  await rig.time("pulumi", [...UP, ...PACK]);
  const joiner = { lifetime: "short-lived", joins: ["payments", "payments/db"] };
  rig.declare("bench", { payments, ...previews(TEN), "pr-0": joiner });
  return () => rig.time("pulumi", ["preview", ...PACK]);
}

export const preview: Section = {
  name: "preview",
  description: "the preview of one new join among 10 namespaces, in both forms, against the floor",
  run: (scratch) =>
    Rig.use(scratch, (first) =>
      Rig.use(scratch, async (second) => {
        const { floor, compact, separate } = await mediansInTurn(11, {
          floor: () => timeFloor(first, ["preview"]),
          compact: await previewOfOneJoin(first, "compact"),
          separate: await previewOfOneJoin(second, "separate"),
        });
        return [
          { name: "the floor, median of 11", value: seconds(floor.seconds) },
          { name: "the compact form", value: seconds(compact.seconds) },
          atMost("ratio", compact.seconds / floor.seconds, 1.6),
          { name: "the separate form", value: seconds(separate.seconds) },
          atMost("ratio", separate.seconds / floor.seconds, 2.2),
        ];
      }),
    ),
};

async function componentsUp(rig: Rig) {
  rig.write("program.js", `import ${JSON.stringify(join(import.meta.dirname, "components-program.ts"))};`);
  const config = { "kubernetes:context": "bench", "nsjoin:guard": false, "nsjoin:resources": "compact" };
  rig.write("stacks/Pulumi.bench.yaml", { config });
  await rig.sandbox.run("pulumi", ["stack", "init", "bench"]);
  const run = await rig.time("pulumi", [...UP, ...PACK], { PREVIEWS: String(HUNDRED) });
  await rig.expectPreviews(HUNDRED);
  return run;
}

export const components: Section = {
  name: "components",
  description: "the first up of 100 namespaces made with the components in the compact form, against the floor",
  async run(scratch) {
    const { floor, ours } = await mediansInTurn(3, {
      floor: () => Rig.use(scratch, (rig) => timeFloor(rig, UP)),
      ours: () => Rig.use(scratch, componentsUp),
    });
    return [
      { name: "the floor, median of 3", value: seconds(floor.seconds) },
      { name: `first \`up\` of ${HUNDRED}`, value: seconds(ours.seconds) },
      atMost("ratio", ours.seconds / floor.seconds, 5),
    ];
  },
};
