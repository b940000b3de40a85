import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { join } from "node:path";
import { Argument, Command, Option } from "commander";
import { columns } from "../../src/wording.ts";
import { ROOT } from "../sandbox.ts";
import { scratchFolder } from "../scratch-folder.ts";
import { analyzer } from "./analyzer.ts";
import { dump } from "./dump.ts";
import { flows } from "./flows.ts";
import { joiners } from "./joiners.ts";
import { destroy, large, join as oneJoin, plain, up } from "./large-runs.ts";
import { leftovers } from "./leftovers.ts";
import { publish, table } from "./page.ts";
import { prune } from "./prune.ts";
import { report } from "./report.ts";
import { scale } from "./scale.ts";
import { IS_SMOKE_TEST, type Section } from "./section.ts";
import { service } from "./service.ts";
import { size } from "./size.ts";
import { components, preview } from "./small-runs.ts";
import { startup } from "./startup.ts";

const SECTIONS: Section[] = [
  preview,
  components,
  up,
  oneJoin,
  destroy,
  large,
  plain,
  joiners,
  service,
  leftovers,
  startup,
  scale,
  dump,
  report,
  analyzer,
  prune,
  flows,
  size,
];

const command = new Command("npm run bench --")
  .description("Builds nsjoin and times it. Exits with 1 if a target is missed or a section fails.")
  .addArgument(new Argument("[sections...]", "default: all of them").choices(SECTIONS.map(({ name }) => name)))
  .option("--write", "put each table into docs/reference/benchmarks.md as soon as it is measured")
  .addOption(new Option("--smoke", "only show that the sections work, on tiny inputs").conflicts("write"))
  .addHelpText("after", `\nSections:\n${columns(SECTIONS.map(({ name, description }) => [`  ${name}`, description]))}`)
  .parse();
const wanted = SECTIONS.filter(({ name }) => command.args.length === 0 || command.args.includes(name));

console.error("Building nsjoin");
execFileSync(process.execPath, ["dev/build.js"], { cwd: ROOT, stdio: "inherit" });
const memory = Math.round(totalmem() / 2 ** 30);
const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()} with ${memory} GiB and Node ${process.versions.node}`;
if (command.opts().write) publish("machine", `The figures were measured on ${machine}.`);

const folder = scratchFolder("nsjoin-bench-");

for (const section of wanted) {
  console.log(`\n${section.name}: ${section.description} (load average ${loadavg()[0]?.toFixed(1)})\n`);
  const scratch = mkdtempSync(join(folder, `${section.name}-`));
  try {
    const figures = await section.run(scratch);
    if (IS_SMOKE_TEST) {
      console.log(table(figures.map(({ name }) => ({ name, value: "ran" }))));
      continue;
    }
    const text = table(figures);
    console.log(text);
    if (command.opts().write) publish(section.name, text);
    if (figures.some(({ target }) => target && !target.met)) process.exitCode = 1;
  } catch (error) {
    // One broken section must not cost the figures of those after it.
    console.error(error);
    process.exitCode = 1;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
