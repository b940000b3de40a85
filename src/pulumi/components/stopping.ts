import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";
import { REFUSAL_TYPE } from "../provider/types.ts";
import { getStackResource, isMocked, log, ProgramFailure, resolveInput, rpcKeepAlive } from "../sdk.ts";
import { NsjoinResource } from "./kubernetes.ts";
import { perRun } from "./program-run.ts";

/**
 * When a program ends, the engine deletes every resource that it has not registered. A program can catch an error, and the
 * Automation API takes an inline program for complete even after an unhandled rejection. Throwing is therefore not enough,
 * and whatever keeps nsjoin from registering a resource also stops the engine.
 */

interface Outcome {
  /** What the program itself threw. */
  error?: unknown;
  /** The first mistake in a component's arguments. */
  refusal?: ProgramFailure;
  /** The errors that have been logged. The first of them stops the engine. */
  readonly logged: Set<unknown>;
}

const outcome = perRun(() => {
  const state: Outcome = { logged: new Set() };
  const ended = resolveInput(getStackResource()?.outputs).catch((error) => Object.assign(state, { error }));
  return { state, ended };
});

/** Throws if the program has failed or been refused: its declarations are then incomplete, and must not be applied. */
export function assertProgramIsSound(): void {
  const { error, refusal } = outcome().state;
  if (error ?? refusal) throw error ?? refusal;
}

/**
 * Keeps the run open until `work` has registered its resources, and stops the engine if it fails. Under mocks, a failure
 * is left to reject the promise that is returned.
 */
export function inBackground<T>(work: () => Promise<T>, onFailure = stopEngine): Promise<T> {
  // This starts the watch on the program, so that its failure is known by the time that `work` asks.
  outcome();
  const release = rpcKeepAlive();
  const result = work();
  if (isMocked()) return result.finally(release);
  result.catch(onFailure).finally(release);
  return result;
}

/** The error for a component's constructor to throw. The run fails, whatever the program does with it. */
export function refuseProgram(message: string): ProgramFailure {
  const refusal = new ProgramFailure(message);
  if (isMocked()) return refusal;
  outcome().state.refusal ??= refusal;
  inBackground(() => Promise.reject(refusal), stopEngineIfIgnored);
  return refusal;
}

/** Time for an error to end the program. If that takes longer, the only harm is that the error is printed twice. */
const TIME_TO_FAIL_MS = 100;

/** For an error that is thrown at the program. If it ends the program, Pulumi reports it and stops by itself. */
export async function stopEngineIfIgnored(error: unknown): Promise<void> {
  const { state, ended } = outcome();
  await Promise.race([ended, sleep(TIME_TO_FAIL_MS)]);
  if (!state.error) await stopEngine(error);
}

async function stopEngine(error: unknown): Promise<void> {
  const { logged } = outcome().state;
  if (logged.has(error)) return;
  const isFirst = logged.size === 0;
  logged.add(error);
  // An engine that has stopped takes no more messages.
  await log.error(inWords(error));
  if (!isFirst) return;
  // The provider refuses the first. With --target or --exclude the engine may not ask it, and then refuses the repeat.
  for (let count = 0; count < 2; count++) new NsjoinResource(REFUSAL_TYPE, "nsjoin repeats this to stop the run");
}

export function rethrowForPulumi(error: unknown): never {
  throw new ProgramFailure(inWords(error));
}

function inWords(error: unknown): string {
  const isExplained = error instanceof Failure || ProgramFailure.isInstance(error);
  return isExplained ? error.message : ((error as Error | undefined)?.stack ?? String(error));
}
