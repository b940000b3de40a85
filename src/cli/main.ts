#!/usr/bin/env node
import { CommanderError } from "commander";
import { Failure } from "../failure.ts";
import { printable } from "../wording.ts";
import { EXIT_FAILURE } from "./command.ts";
import { program } from "./program.ts";

// A reader such as `head` may leave before the result ends.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : EXIT_FAILURE));

try {
  if (Number.parseInt(process.versions.node, 10) < 22)
    throw new Failure(`nsjoin needs Node 22.19 or later, not ${process.version}.`);
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) console.error(error instanceof Failure ? printable(error.message) : error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_FAILURE;
}
