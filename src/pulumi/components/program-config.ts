import * as pulumi from "@pulumi/pulumi";
import { projectOnDisk } from "../../sources/project-on-disk.ts";
import type { Delivered } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import { perRun } from "./program-run.ts";

/** Whether the run has called `applyStack`, which then owns the namespaces, the guard and the projects of its config. */
export const stackFileUse = perRun(() => ({ isApplied: false }));

export function deliveredConfig(): Delivered {
  const values = pulumi.runtime.allConfig();
  // The SDK leaves this function out of its types, and has no other way to ask.
  const { isConfigSecret } = pulumi.runtime as unknown as { isConfigSecret(key: string): boolean };
  return { values, secretKeys: Object.keys(values).filter(isConfigSecret) };
}

/** The files of the running Pulumi project. An inline program or a unit test has none, and gets only its name. */
export function programFiles(): ProjectFiles {
  const files = projectOnDisk(pulumi.getRootDirectory());
  if (["Pulumi.yaml", "Pulumi.yml"].some((path) => files.read(path) !== undefined)) return files;
  const project = JSON.stringify({ name: pulumi.getProject() });
  return {
    where: "the inline program",
    read: (path) => (path === "Pulumi.yaml" ? project : undefined),
    glob: () => [],
  };
}
