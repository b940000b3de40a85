import type { StackSettings } from "../../cluster/claiming/claim-terms.ts";
import { Failure } from "../../failure.ts";
import { projectOnDisk } from "../../sources/project-on-disk.ts";
import type { Delivered } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { REFUSAL_TYPE } from "../provider/types.ts";
import {
  allConfig,
  getMonitor,
  getOrganization,
  getProject,
  getRootDirectory,
  getStackResource,
  isConfigSecret,
  isMocked,
  log,
  ProgramFailure,
  resolveInput,
  rpcKeepAlive,
} from "../sdk.ts";
import { NsjoinResource } from "./kubernetes.ts";

/** One run of a Pulumi program. With the Automation API, one process has many runs, in turn and at once. */

/** Makes a getter of a value that each run has for itself. */
export function perRun<T>(create: () => T): () => T {
  const values = new WeakMap<object, T>();
  return () => {
    // Under mocks there is no stack resource, and each call of setMocks makes a new monitor.
    const run = getStackResource() ?? getMonitor();
    if (!run) throw new Error("nsjoin's components need a running Pulumi program, or pulumi.runtime.setMocks.");
    if (!values.has(run)) values.set(run, create());
    return values.get(run) as T;
  };
}

const outcome = perRun(() => {
  const state: { error?: unknown; hasStoppedEngine?: boolean } = {};
  const ended = resolveInput(getStackResource()?.outputs).catch((error) => Object.assign(state, { error }));
  return { state, ended };
});

/** Throws what the program threw, if it did: its declarations are then incomplete, and must not be applied. */
export function assertProgramIsSound(): void {
  const { error } = outcome().state;
  if (error) throw error;
}

/**
 * Keeps the run open until `work` has registered its resources, and stops the engine if it fails. The Automation API
 * would otherwise report an inline program as complete, even after an unhandled rejection, and the engine would delete
 * every resource that had not been registered. Under mocks, a failure is left to reject the promise that is returned.
 */
export function inBackground<T>(work: () => Promise<T>, onFailure = stopEngine): Promise<T> {
  outcome();
  const release = rpcKeepAlive();
  const result = work();
  if (isMocked()) return result.finally(release);
  result.catch(onFailure).finally(release);
  return result;
}

/** For work that the program should await. Pulumi reports its failure, unless the program has ignored or caught that. */
export async function stopEngineIfIgnored(error: unknown): Promise<void> {
  const { state, ended } = outcome();
  await ended;
  if (!state.error) stopEngine(error);
}

function stopEngine(error: unknown): void {
  const isExplained = error instanceof Failure || ProgramFailure.isInstance(error);
  log.error(isExplained ? error.message : ((error as Error | undefined)?.stack ?? String(error)));
  const { state } = outcome();
  if (state.hasStoppedEngine) return;
  state.hasStoppedEngine = true;
  // The provider refuses the first. With --target or --exclude the engine may not ask it, and then refuses the repeat.
  for (let count = 0; count < 2; count++) new NsjoinResource(REFUSAL_TYPE, "nsjoin repeats this to stop the run");
}

export function stackSettings({ owner, teardownTimeout }: Stack): StackSettings {
  // Every self-managed backend calls its one organization "organization". Mocks need not name any.
  const organization = isMocked() ? undefined : getOrganization();
  return { owner, teardownTimeout, organization: organization === "organization" ? undefined : organization };
}

/** Whether the run has called `applyStack`, which then owns the namespaces, the guard and the projects of its config. */
export const stackFileUse = perRun(() => ({
  isApplied: false,
  /** The context in which it makes its namespaces. A hub makes them elsewhere. */
  context: undefined as string | undefined,
}));

export function deliveredConfig(): Delivered {
  const values = allConfig();
  return { values, secretKeys: Object.keys(values).filter(isConfigSecret) };
}

/** The files of the running Pulumi project. An inline program or a unit test has none, and gets only its name. */
export function programFiles(): ProjectFiles {
  const files = projectOnDisk(getRootDirectory());
  if (["Pulumi.yaml", "Pulumi.yml"].some((path) => files.read(path) !== undefined)) return files;
  const project = JSON.stringify({ name: getProject() });
  return {
    where: "the inline program",
    read: (path) => (path === "Pulumi.yaml" ? project : undefined),
    glob: () => [],
  };
}
