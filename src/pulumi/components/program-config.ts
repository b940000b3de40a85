import { projectOnDisk } from "../../sources/project-on-disk.ts";
import type { Delivered } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import { allConfig, getProject, getRootDirectory, isConfigSecret } from "../sdk.ts";
import { perRun } from "./program-run.ts";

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
