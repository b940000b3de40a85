/** The options that every command takes. */
export interface CommonOptions {
  readonly json?: boolean;
  readonly cwd: string;
}

export const EXIT_FINDINGS = 1;
export const EXIT_FAILURE = 2;

/** Prints a command's result to standard output: `result` with --json, and otherwise what `text` makes. */
export function print(options: CommonOptions, result: unknown, text: () => string): void {
  const output = options.json ? JSON.stringify(result, null, 2) : text().trimEnd();
  if (output) process.stdout.write(`${output}\n`);
}

/** What `loadSource` takes, as the command line gives it. */
export interface SourceOptions extends CommonOptions {
  readonly stack?: string[];
  readonly files?: string[];
  readonly exclude?: string[];
  readonly cluster?: boolean;
  readonly context?: string;
}
