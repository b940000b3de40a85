import { globSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { Failure } from "../failure.ts";
import type { ProjectFiles } from "../stack/config/project.ts";

export function projectOnDisk(folder: string): ProjectFiles {
  const at = <Result>(path: string, use: (wholePath: string) => Result): Result => {
    try {
      return use(resolve(folder, path));
    } catch (error) {
      throw new Failure(`Cannot read ${path}: ${(error as Error).message}`);
    }
  };
  const isFile = (path: string) => at(path, (file) => statSync(file, { throwIfNoEntry: false })?.isFile());
  return {
    where: resolve(folder),
    read: (path) => (isFile(path) ? at(path, (file) => new TextDecoder().decode(readFileSync(file))) : undefined),
    glob: (pattern) => globSync(pattern, { cwd: folder }).filter(isFile).sort(),
  };
}
