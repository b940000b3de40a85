import { globSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";

/** The files of a Pulumi project, by their paths from its folder. They may be on disk or in a commit. */
export interface ProjectFiles {
  /** The project's folder, for messages. */
  readonly where: string;
  /** A file's text, or undefined if there is no such file. */
  read(path: string): string | undefined;
  /** The files that match a pattern, in order. */
  glob(pattern: string): string[];
}

export function projectOnDisk(folder: string): ProjectFiles {
  const isFile = (path: string) => statSync(resolve(folder, path), { throwIfNoEntry: false })?.isFile();
  return {
    where: resolve(folder),
    read: (path) => (isFile(path) ? new TextDecoder().decode(readFileSync(resolve(folder, path))) : undefined),
    glob: (pattern) => globSync(pattern, { cwd: folder }).filter(isFile).sort(),
  };
}
