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

const failure = perRun(() => {
  const state: { error?: unknown; hasStoppedEngine?: boolean } = {};
  resolveInput(getStackResource()?.outputs).catch((error) => Object.assign(state, { error }));
  return state;
});

/** Throws what the program threw, if it did: its declarations are then incomplete, and must not be applied. */
export function assertProgramIsSound(): void {
  const { error } = failure();
  if (error) throw error;
}

/**
 * Keeps the run open until `work` has registered its resources, and stops the engine if it fails. The Automation API
 * would otherwise report an inline program as complete, even after an unhandled rejection, and the engine would delete
 * every resource that had not been registered. Under mocks, a failure is left to reject the promise that is returned.
 */
export function inBackground<T>(work: () => Promise<T>): Promise<T> {
  const state = failure();
  const release = rpcKeepAlive();
  const result = work();
  if (isMocked()) return result.finally(release);
  result
    .catch((error) => {
      const isExplained = error instanceof Failure || ProgramFailure.isInstance(error);
      log.error(isExplained ? error.message : (error?.stack ?? String(error)));
      // The provider refuses a resource of this type, which makes the engine stop.
      if (!state.hasStoppedEngine) new NsjoinResource(REFUSAL_TYPE, "nsjoin");
      state.hasStoppedEngine = true;
    })
    .finally(release);
  return result;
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
