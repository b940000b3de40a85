import { Failure } from "../../failure.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import { Project, type ProjectFiles } from "../../stack/config/project.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type PulumiChange, pulumiChanges } from "./pulumi-settings.ts";

/** A stack at two times. A side is absent if the stack does not exist then. */
export interface Revision {
  readonly before?: LoadedStack;
  readonly after?: LoadedStack;
  /** The changes to Pulumi's own keys, which say where and how the stack is applied. */
  readonly pulumiChanges?: readonly PulumiChange[];
  /** The path of the preview template that the stack was made from, to stand for every preview. */
  readonly template?: string;
  /** Whether the change leaves that template as it is. Its previews can still gain access, or be refused. */
  readonly isUnedited?: boolean;
  readonly caveats?: readonly Caveat[];
}

/** The models of both sides. A stack that does not exist has no namespaces. */
export function models({ before, after }: Revision): { before: Stack; after: Stack } {
  const absent = stackModel((after ?? before)?.stack.owner ?? "", {});
  return { before: before?.stack ?? absent, after: after?.stack ?? absent };
}

/** Reads a stack from two versions of its project. It may be missing from either one. */
export function readRevision(base: ProjectFiles, current: ProjectFiles, name: string): Revision {
  const project = new Project(current);
  const after = project.stackFile(name) && loadStack(current, name);
  const before = loadEarlier(base, name);
  if (!before && !after) throw project.noSuchStack(name);

  const caveats: Caveat[] = [];
  const note = (message: string, subject = name) => caveats.push({ kind: "input", message, subjects: [subject] });
  if (!before) note("This stack is new, so all of it is shown");
  if (!after) note("This stack's file is gone. Shown is what pulumi destroy does, and until that runs nothing changes");
  if (before && after && before.context !== after.context) {
    note(
      "The context changes. Both are taken to lead to one cluster",
      `${name}: ${before.context} to ${after.context}`,
    );
  }
  const kept = new Set(after?.config.expect?.map((entry) => JSON.stringify(entry)));
  for (const entry of (after && before?.config.expect) ?? []) {
    if (!kept.has(JSON.stringify(entry)))
      note("An expectation is removed or changed", `${entry.from} ${entry.reach} reaches ${entry.to}`);
  }
  return { before, after, caveats, pulumiChanges: before && after && pulumiChanges(new Project(base), project, name) };
}

export function environmentCaveats(stacks: readonly LoadedStack[]): Caveat[] {
  const subjects = [...new Set(stacks.flatMap(({ environments }) => environments))];
  const message = "Config from this ESC environment is not read. nsjoin diff --preview shows it";
  return subjects.length > 0 ? [{ kind: "input", message, subjects }] : [];
}

/** The Pulumi project, if these files have one. A commit may be older than the project. */
export function projectIn(files: ProjectFiles): Project | undefined {
  return files.glob("Pulumi.{yaml,yml}").length > 0 ? new Project(files) : undefined;
}

function loadEarlier(base: ProjectFiles, name: string): LoadedStack | undefined {
  try {
    return projectIn(base)?.stackFile(name) && loadStack(base, name);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw new Failure(`Cannot read the stack to compare with, in ${base.where}:\n${error.message}`);
  }
}
