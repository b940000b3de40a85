import type { Command } from "commander";

export const auditCommands: Command[] = [];
