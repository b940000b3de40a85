import type { Command } from "commander";
import { command, repeated } from "./command.ts";

export const fleetCommands: Command[] = [
  command("fleet", "show each stack's cluster, its mode and why, and what stands between it and enforcement")
    .option("-s, --stack <name>", "only this stack; repeatable (default: all of the project's)", repeated)
    .option("--live", "also read every stack's cluster, in parallel")
    .action(async (options) => (await import("./fleet.ts")).fleet(options)),
];
