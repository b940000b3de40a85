import { join } from "node:path";
import { mediansInTurn } from "./measure.ts";
import { LARGE_STACK, previews, Rig, TARGET, UP } from "./rig.ts";
import { atMost, megabytes, type Section, seconds, times } from "./section.ts";

function ours(scratch: string, count: number) {
  return Rig.use(scratch, async (rig) => {
    await rig.stack("bench", { ...TARGET, ...previews(count) });
    return rig.time("pulumi", UP, LARGE_STACK);
  });
}

function oldWay(scratch: string, count: number, env: NodeJS.ProcessEnv) {
  return Rig.use(scratch, async (rig) => {
    rig.write("Pulumi.yaml", {
      name: "old-way",
      runtime: { name: "nodejs", options: { typescript: false } },
      main: "index.js",
    });
    rig.write("index.js", `import ${JSON.stringify(join(import.meta.dirname, "old-way-program.ts"))};`);
    await rig.sandbox.run("pulumi", ["stack", "init", "bench"]);
    return rig.time("pulumi", UP, { ...env, PREVIEWS: String(count) });
  });
}

function kubectl(scratch: string, count: number) {
  return Rig.use(scratch, async (rig) => {
    await rig.stack("bench", { ...TARGET, ...previews(count) });
    rig.write("rendered.yaml", (await rig.sandbox.run("nsjoin", ["render", "--stack", "bench"])).stdout);
    return rig.time("kubectl", ["apply", "--server-side", "--filename", "rendered.yaml"]);
  });
}

export const up: Section = {
  name: "up",
  description: "the first up of 100 and of 1,000 namespaces, against a plain program and kubectl",
  async run(scratch) {
    const plain = await oldWay(scratch, 100, {});
    const { tuned, hundred } = await mediansInTurn(3, {
      tuned: () => oldWay(scratch, 100, { ...LARGE_STACK, TUNED: "true" }),
      hundred: () => ours(scratch, 100),
    });
    const applied = await kubectl(scratch, 1000);
    const thousand = await ours(scratch, 1000);
    const faster = plain.seconds / hundred.seconds;
    return [
      { name: "100, nsjoin", value: seconds(hundred.seconds) },
      { name: "100, the old way with Pulumi's defaults", value: seconds(plain.seconds) },
      { name: "nsjoin is faster by", value: times(faster), target: { text: "at least 3", met: faster >= 3 } },
      { name: "100, the old way with the same settings", value: seconds(tuned.seconds) },
      atMost("nsjoin takes", hundred.seconds / tuned.seconds, 1.25),
      { name: "1,000, nsjoin", value: seconds(thousand.seconds) },
      { name: "1,000, kubectl apply --server-side", value: seconds(applied.seconds) },
      atMost("nsjoin takes", thousand.seconds / applied.seconds, 5),
      atMost("1,000 against 100", thousand.seconds / hundred.seconds, 12),
      {
        name: "1,000, the largest process",
        value: megabytes(thousand.peakBytes),
        target: { text: "under 2,000 MB", met: thousand.peakBytes < 2e9 },
      },
    ];
  },
};
