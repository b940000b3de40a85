import { globSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { ProjectFiles } from "../stack/config/project.ts";

export function projectOnDisk(folder: string): ProjectFiles {
  const isFile = (path: string) => statSync(resolve(folder, path), { throwIfNoEntry: false })?.isFile();
  return {
    where: resolve(folder),
    read: (path) => (isFile(path) ? new TextDecoder().decode(readFileSync(resolve(folder, path))) : undefined),
    glob: (pattern) => globSync(pattern, { cwd: folder }).filter(isFile).sort(),
  };
}
