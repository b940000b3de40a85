import type { StackSettings } from "../../cluster/claiming/claim-terms.ts";
import { projectOnDisk } from "../../sources/project-on-disk.ts";
import type { Delivered } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import type { Stack } from "../../stack/model/stack.ts";
import {
  allConfig,
  getMonitor,
  getOrganization,
  getProject,
  getRootDirectory,
  getStackResource,
  isConfigSecret,
  isMocked,
} from "../sdk.ts";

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
