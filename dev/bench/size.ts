import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./measure.ts";
import { megabytes, memoryUnder, type Section, TIME_LIMIT_MS } from "./section.ts";

export const size: Section = {
  name: "size",
  description: "node_modules of a new project after npm install of the tarball, with its peers",
  run(scratch) {
    const run = (program: string, ...args: string[]) =>
      execFileSync(program, args, { cwd: scratch, encoding: "utf8", timeout: TIME_LIMIT_MS, stdio: "pipe" });
    const onDisk = (path: string) => 1024 * Number.parseInt(run("du", "-sk", path), 10);
    writeFileSync(join(scratch, "package.json"), "{}");
    // The benchmark has built dist/ already. The only other script downloads a Pulumi plugin, outside node_modules.
    const tarball = run("npm", "pack", "--ignore-scripts", "--silent", ROOT).trim().split("\n").at(-1);
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", `./${tarball}`);
    return [
      memoryUnder("`node_modules`, on the disk", onDisk("node_modules"), 160e6),
      { name: "of which nsjoin itself", value: megabytes(onDisk("node_modules/nsjoin")) },
    ];
  },
};
