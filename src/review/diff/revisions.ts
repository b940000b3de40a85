import { Failure } from "../../failure.ts";
import type { Caveat } from "../../reach/snapshot.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import type { ProjectFiles } from "../../stack/config/project.ts";
import { Project } from "../../stack/config/project.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import type { Revision } from "./review.ts";

/** Reads a stack from two versions of its project. It may be missing from either one. */
export function readRevision(
  base: ProjectFiles,
  current: ProjectFiles,
  name: string,
): Revision & { caveats: Caveat[] } {
  const project = new Project(current);
  const is = project.stackFile(name) && loadStack(current, name);
  const was = loadEarlier(base, name);
  const known = is ?? was;
  if (!known) throw project.noSuchStack(name);

  const caveats: Caveat[] = [];
  const note = (message: string, subject = name) => caveats.push({ kind: "input", message, subjects: [subject] });
  if (!was) note("This stack is new, so all of it is shown");
  if (!is) note("This stack's file is gone. Shown is what pulumi destroy does, and until that runs nothing changes");
  if (was && is && was.context !== is.context) {
    note("The context changes. Both are taken to lead to one cluster", `${name}: ${was.context} to ${is.context}`);
  }
  const kept = new Set(is?.config.expect?.map((entry) => JSON.stringify(entry)));
  for (const entry of (is && was?.config.expect) ?? []) {
    if (!kept.has(JSON.stringify(entry)))
      note("An expectation is removed or changed", `${entry.from} ${entry.reach} reaches ${entry.to}`);
  }
  const absent = stackModel(known.stack.owner, {});
  return { before: was?.stack ?? absent, after: is?.stack ?? absent, caveats };
}

function loadEarlier(base: ProjectFiles, name: string): LoadedStack | undefined {
  try {
    const hasStack = base.glob("Pulumi.{yaml,yml}").length > 0 && new Project(base).stackFile(name);
    return hasStack ? loadStack(base, name) : undefined;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    throw new Failure(`Cannot read the stack to compare with, in ${base.where}:\n${error.message}`);
  }
}
