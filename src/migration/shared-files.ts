import { Failure } from "../failure.ts";
import { includedFiles } from "../stack/config/includes.ts";
import type { PulumiProject } from "../stack/config/project.ts";

/**
 * Tells whether another stack reads a file, by whichever path or link. Throws if another stack reads this stack's own
 * file, since no edit could then be for this stack alone.
 */
export function sharedFileTest(project: PulumiProject, stack: string, realPath: (path: string) => string) {
  const readers = new Map(
    project
      .stackNames()
      .filter((name) => name !== project.ownName(stack))
      .flatMap((name) =>
        [project.stackPath(name), ...includedFiles(project, name)].map((path) => [realPath(path), name] as const),
      ),
  );
  const own = project.stackPath(stack);
  const other = readers.get(realPath(own));
  if (other) {
    throw new Failure(
      `${own}\n  The stack ${other} reads this same file, so nothing was written. Give each stack a file of its own.`,
    );
  }
  return (path: string) => readers.has(realPath(path));
}
