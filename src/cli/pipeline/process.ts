import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Failure } from "../../failure.ts";

/** The job was cancelled, so nothing more is to be started. */
export class Interrupted extends Failure {}

interface Invocation {
  /** What a message calls it. */
  readonly title: string;
  readonly argv: readonly [string, ...string[]];
  readonly env?: NodeJS.ProcessEnv;
  /** Whether standard output is returned. Otherwise it is progress, and goes to standard error. */
  readonly capture?: boolean;
  /** Chooses the lines of progress to pass on. Default: all of them. */
  readonly isLogged?: (line: string) => boolean;
}

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/**
 * Runs a program that must succeed. Pulumi saves its state and frees its lock on a first SIGINT and dies on a second,
 * so the program gets a process group of its own, and one SIGINT however many signals the CI system sends.
 */
export async function run({ title, argv: [program, ...args], env, capture, isLogged }: Invocation): Promise<string> {
  const child = spawn(program, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  });
  let isInterrupted = false;
  const interrupt = () => {
    if (!isInterrupted) child.kill("SIGINT");
    isInterrupted = true;
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  const chunks: Buffer[] = [];
  const log = (line: string) => isLogged?.(line) !== false && process.stderr.write(`${line}\n`);
  if (capture) child.stdout.on("data", (chunk) => chunks.push(chunk));
  else createInterface(child.stdout).on("line", log);
  const [status, signal] = await once(child, "close")
    .catch((error) => Promise.reject(new Failure(`Cannot start ${title}: ${error.message}. Is ${program} on PATH?`)))
    .finally(() => {
      for (const signal of SIGNALS) process.off(signal, interrupt);
    });
  if (isInterrupted) throw new Interrupted(`${title} was interrupted. Run the job again to finish it.`);
  if (status !== 0) throw new Failure(`${title} failed, with ${signal ?? `exit status ${status}`}.`);
  return Buffer.concat(chunks).toString();
}
