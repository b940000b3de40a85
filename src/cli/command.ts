import { Command } from "commander";

/** The options that every command takes. */
export interface CommonOptions {
  readonly json?: boolean;
  readonly cwd: string;
}

export const EXIT_FINDINGS = 1;
export const EXIT_FAILURE = 2;

/** Starts a command. Its action imports what it needs, so that no command pays for another's libraries. */
export function command(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option("--json", "print the result as JSON")
    .option("-C, --cwd <dir>", "the folder of the Pulumi project", ".");
}

/** Collects the values of an option that may be given more than once. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Prints a command's result to standard output: `result` with --json, and otherwise what `text` makes. */
export function print(options: CommonOptions, result: unknown, text: () => string): void {
  const output = options.json ? JSON.stringify(result, null, 2) : text().trimEnd();
  if (output) process.stdout.write(`${output}\n`);
}
