import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import pMap from "p-map";
import { World } from "../../test/e2e/harness/world.ts";
import { describeFailure, playSequence } from "../../test/e2e/model/player.ts";
import { ROOT } from "../sandbox.ts";
import { scratchFolder } from "../scratch-folder.ts";

interface Played {
  readonly seed: number;
  readonly steps: number;
  readonly commit: string;
  readonly passed: boolean;
  readonly runs: number;
  readonly seconds: number;
}

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Write a whole number above 0.");
  return Number(text);
}

const command = new Command("npm run test:model --")
  .description("Plays seeded sequences of edits, flags and faults on the real engine, and keeps a count of them.")
  .argument("[seeds...]", "replay these seeds, and print their moves", (seed, all: number[] = []) => [
    ...all,
    positive(seed),
  ])
  .option("--count <number>", "play the seeds from 1 to this, except those that have passed before", positive, 200)
  .option("--steps <number>", "steps in a sequence after its first up", positive, 2)
  .option("--jobs <number>", "sequences at once", positive, availableParallelism() + 1)
  .option("--folder <path>", "where the count and the failures are kept", join(ROOT, ".model"))
  .parse();
const { count, steps, jobs, folder } = command.opts<{ count: number; steps: number; jobs: number; folder: string }>();
const replayed: number[] = [...new Set<number>(command.processedArgs[0])];

const log = join(folder, "sequences.jsonl");
mkdirSync(folder, { recursive: true });
const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").filter(Boolean) : [];
// A seed's longer sequence begins with its shorter one, so passing the longer counts for both.
const earlier = lines
  .map((line): Played => JSON.parse(line))
  .filter((played) => played.steps === steps || (played.passed && played.steps > steps));
const latest = new Map(earlier.map((played) => [played.seed, played]));
const remaining = Array.from({ length: count }, (_, index) => index + 1).filter((seed) => !latest.get(seed)?.passed);
const commit = execFileSync("git", ["-C", ROOT, "describe", "--always", "--dirty"], { encoding: "utf8" }).trim();

process.env.TMPDIR = scratchFolder("nsjoin-model-");
const world = new World();
process.on("exit", () => {
  const all = [...latest.values()];
  const failed = all.filter(({ passed }) => !passed).map(({ seed }) => seed);
  const runs = all.reduce((sum, played) => sum + played.runs, 0);
  console.log(
    `\nSequences played so far: ${all.length}, with ${runs} runs of Pulumi. Passed: ${all.length - failed.length}.`,
  );
  if (failed.length > 0) console.log(`Failed seeds, each with a file in ${folder}: ${failed.join(" ")}`);
});

async function play(seed: number): Promise<void> {
  const started = Date.now();
  const outcome = await playSequence(world, seed, steps).catch((error: Error) => ({
    broken: ["The sequence could not be played."],
    transcript: [],
    output: error.stack ?? "",
    runs: 0,
  }));
  const passed = outcome.broken.length === 0;
  const played = {
    seed,
    steps,
    commit,
    passed,
    runs: outcome.runs,
    seconds: Math.round((Date.now() - started) / 1000),
  };
  latest.set(seed, played);
  appendFileSync(log, `${JSON.stringify(played)}\n`);
  const report = join(folder, `seed-${seed}.txt`);
  if (passed) rmSync(report, { force: true });
  else writeFileSync(report, describeFailure(seed, outcome));
  console.log(
    `Seed ${seed}, ${played.runs} runs, ${played.seconds} s: ${passed ? "passed" : outcome.broken.join(" ")}`,
  );
  if (replayed.length > 0) for (const line of outcome.transcript) console.log(`  ${line}`);
  if (!passed) process.exitCode = 1;
}

await world.start();
await pMap(replayed.length > 0 ? replayed : remaining, play, { concurrency: jobs });
await world.stop();
