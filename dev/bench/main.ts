import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir, totalmem } from "node:os";
import { join } from "node:path";
import { columns } from "../../src/wording.ts";
import { analyzer } from "./analyzer.ts";
import { dump } from "./dump.ts";
import { joiners } from "./joiners.ts";
import { leftovers } from "./leftovers.ts";
import { ROOT } from "./measure.ts";
import { pack } from "./pack.ts";
import { prune } from "./prune.ts";
import { scale } from "./scale.ts";
import type { Figure, Section } from "./section.ts";
import { startup } from "./startup.ts";
import { up } from "./up.ts";

const SECTIONS: Section[] = [startup, scale, dump, analyzer, prune, up, joiners, pack, leftovers];

const wanted = process.argv.slice(2);
if (wanted.some((name) => !SECTIONS.some((section) => section.name === name))) {
  const list = columns(SECTIONS.map(({ name, description }) => [`  ${name}`, description]));
  console.error(`usage: npm run bench -- [SECTION…]\n${list}`);
  process.exit(2);
}

console.error("Building nsjoin");
execFileSync(process.execPath, ["dev/build.js"], { cwd: ROOT, stdio: "inherit" });
const memory = Math.round(totalmem() / 2 ** 30);
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory} GiB, Node ${process.version}`);

for (const section of SECTIONS.filter(({ name }) => wanted.length === 0 || wanted.includes(name))) {
  console.log(`\n${section.name}: ${section.description} (load average ${loadavg()[0]?.toFixed(1)})`);
  const scratch = mkdtempSync(join(tmpdir(), "nsjoin-bench-"));
  try {
    const figures = await section.run(scratch);
    console.log(columns(figures.map(row)));
    if (figures.some(({ target }) => target && !target.met)) process.exitCode = 1;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

function row({ name, value, target }: Figure): string[] {
  return [`  ${name}`, value, target ? `${target.met ? "met" : "MISSED"}: ${target.text}` : ""];
}
