import { NAMESPACES } from "../../src/kube/paths.ts";
import { firstUp, kubectlApply, oldWay, upsOfAThousand } from "./first-up.ts";
import { mediansInTurn } from "./measure.ts";
import { DESTROY, PACK, previews, Rig, TARGET, UP } from "./rig.ts";
import { atLeast, atMost, memoryUnder, number, type Section, seconds, sized, times } from "./section.ts";

/** The sections on large stacks. All run with Pulumi's default settings and with the pack. */

const [TEN, HUNDRED, THOUSAND, TEN_THOUSAND] = [sized(10), sized(100), sized(1000), sized(10_000)];

const compactUp = (scratch: string, count: number) => Rig.use(scratch, (rig) => firstUp(rig, "compact", count));

export const up: Section = {
  name: "up",
  description:
    "the first up of 1,000 namespaces in the compact form, against the floor and a bare client, and against kubectl",
  async run(scratch) {
    const { ours, kubectl, bare, floor } = await upsOfAThousand(scratch);
    return [
      { name: `first \`up\` of ${number(THOUSAND)}, median of 3`, value: seconds(ours.seconds) },
      { name: "the floor", value: seconds(floor.seconds) },
      { name: "a bare client that posts the same objects on 16 connections", value: seconds(bare.seconds) },
      atMost("ratio to those two together", ours.seconds / (floor.seconds + bare.seconds), 1.3),
      { name: "`kubectl apply --server-side` of `render`'s output", value: seconds(kubectl.seconds) },
      atMost("ratio to kubectl", ours.seconds / kubectl.seconds, 1.5),
    ];
  },
};

export const large: Section = {
  name: "large",
  description: "the first up of 10,000 namespaces in the compact form, against that of 1,000",
  async run(scratch) {
    const { ours: few } = await upsOfAThousand(scratch);
    const many = await compactUp(scratch, TEN_THOUSAND);
    return [
      { name: `first \`up\` of ${number(TEN_THOUSAND)}, once`, value: seconds(many.seconds) },
      atMost(`ratio to the first \`up\` of ${number(THOUSAND)}`, many.seconds / few.seconds, 12),
      memoryUnder(`the largest process at ${number(TEN_THOUSAND)}`, many.peakBytes, 2e9),
    ];
  },
};

/** Applies a stack, and returns the jobs that preview one more join in it, and then apply that join. */
async function oneMoreJoin(rig: Rig, count: number) {
  await firstUp(rig, "compact", count);
  let gates = 0;
  const declare = () => {
    const names = ["default", ...Array.from({ length: 3 }, (_, index) => `gate-${index}`)];
    const joins = names.slice(0, gates + 1).map((gate) => `payments/${gate}`);
    const payments = { ...TARGET.payments, gates: Object.fromEntries(names.map((name) => [name, {}])) };
    rig.declare("bench", { ...previews(count), payments, "pr-0": { lifetime: "short-lived", joins } });
  };
  // The gates come in a run of their own, so that each timed run has one join as its only change.
  declare();
  await rig.time("pulumi", UP);
  return {
    preview() {
      gates++;
      declare();
      return rig.time("pulumi", ["preview", ...PACK]);
    },
    async up() {
      const run = await rig.time("pulumi", [...UP, ...PACK]);
      const labelSelector = `payments.gate.nsjoin/gate-${gates - 1}`;
      const joiners = await rig.cluster.client.list(NAMESPACES, { labelSelector });
      if (joiners.length !== 1) throw new Error("The new join was not applied.");
      return run;
    },
  };
}

export const join: Section = {
  name: "join",
  description: "preview and up of one new join in a compact stack of 1,000, against the same in a stack of 10",
  run: (scratch) =>
    Rig.use(scratch, (first) =>
      Rig.use(scratch, async (second) => {
        const [small, big] = [await oneMoreJoin(first, TEN), await oneMoreJoin(second, THOUSAND)];
        const jobs = { smallPreview: small.preview, bigPreview: big.preview, smallUp: small.up, bigUp: big.up };
        const { smallPreview, bigPreview, smallUp, bigUp } = await mediansInTurn(3, jobs);
        const rows = (verb: string, few: number, many: number) => [
          { name: `\`${verb}\` of one new join in a stack of ${TEN}, median of 3`, value: seconds(few) },
          { name: `in a stack of ${number(THOUSAND)}`, value: seconds(many) },
          atMost("ratio", many / few, 2),
        ];
        return [
          ...rows("preview", smallPreview.seconds, bigPreview.seconds),
          ...rows("up", smallUp.seconds, bigUp.seconds),
        ];
      }),
    ),
};

function timeDestroy(scratch: string): Promise<number> {
  return Rig.use(scratch, async (rig) => {
    await firstUp(rig, "compact", THOUSAND);
    const run = await rig.time("pulumi", DESTROY);
    await rig.expectPreviews(0);
    return run.seconds;
  });
}

/**
 * This is kubectl at its fastest. It deletes only five names a second from its command line, and has no such limit for a
 * file. Its own wait confirms the deletions at a limited rate too, so the benchmark does the waiting.
 */
function timeKubectlDelete(scratch: string): Promise<number> {
  return Rig.use(scratch, async (rig) => {
    await kubectlApply(rig, THOUSAND);
    const names = Object.keys(previews(THOUSAND));
    const items = names.map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
    rig.write("namespaces.json", { apiVersion: "v1", kind: "List", items });
    const started = performance.now();
    await rig.time("kubectl", ["delete", "--wait=false", "--filename", "namespaces.json"]);
    for (const name of names) await rig.waitUntilGone(name);
    const took = (performance.now() - started) / 1000;
    await rig.expectPreviews(0);
    return took;
  });
}

export const destroy: Section = {
  name: "destroy",
  description: "destroy of 1,000 namespaces in the compact form, against kubectl delete",
  async run(scratch) {
    const [ours, kubectl] = [await timeDestroy(scratch), await timeKubectlDelete(scratch)];
    return [
      { name: `\`destroy\` of ${number(THOUSAND)}, once`, value: seconds(ours) },
      { name: "`kubectl delete -f` of the same namespaces, until they are gone, once", value: seconds(kubectl) },
      atMost("ratio", ours / kubectl, 1.5),
    ];
  },
};

export const plain: Section = {
  name: "plain",
  description: "the first up of 100 namespaces in each form, against a plain Pulumi program",
  async run(scratch) {
    const ours = await compactUp(scratch, HUNDRED);
    const separate = await Rig.use(scratch, (rig) => firstUp(rig, "separate", HUNDRED));
    const theirs = await Rig.use(scratch, (rig) => oldWay(rig, HUNDRED));
    return [
      { name: "the old way, without a pack, once", value: seconds(theirs.seconds) },
      { name: "the compact form, once", value: seconds(ours.seconds) },
      atLeast("it is faster by", theirs.seconds / ours.seconds, 3),
      { name: "the separate form, once", value: seconds(separate.seconds) },
      { name: "ratio to the old way", value: times(separate.seconds / theirs.seconds) },
    ];
  },
};
