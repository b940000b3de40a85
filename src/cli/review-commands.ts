import type { Command } from "commander";

export const reviewCommands: Command[] = [];
