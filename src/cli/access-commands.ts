import type { Command } from "commander";

export const accessCommands: Command[] = [];
