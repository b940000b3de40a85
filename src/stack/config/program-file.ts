import { posix } from "node:path";
import type { Project } from "./project.ts";
import { isMap } from "./shapes.ts";

/**
 * The entry file of a Pulumi project's program, if its text shows that the program does something else than apply the
 * stack file. The commands run no code, so this is all that can tell such a stack from an empty one.
 */
export function programWithComponents(project: Project, hasNamespacesKey: boolean): string | undefined {
  const path = entryCandidates(project).find((path) => project.files.read(path) !== undefined);
  const text = path && project.files.read(path);
  if (!text) return undefined;
  const makesNamespaces = /\bnew\s+(\w+\.)?Namespace\(/.test(text) && text.includes("nsjoin");
  // A written `namespaces: {}` is believed, since `applyStack` may be called from a file that the entry imports.
  return makesNamespaces || (!hasNamespacesKey && !/\bapplyStack\b/.test(text)) ? path : undefined;
}

/** Where Pulumi's Node runtime looks: `main` is a file, or a folder with a package.json or an index file. */
function entryCandidates({ file, files }: Project): string[] {
  const main = String((isMap(file.value) && file.value.main) || ".");
  if (posix.extname(main)) return [main];
  const packageMain = /"main"\s*:\s*"([^"]+)"/.exec(files.read(posix.join(main, "package.json")) ?? "")?.[1];
  const names = [...(packageMain ? [packageMain] : []), "index.ts", "index.js", "index.mts", "index.mjs"];
  return names.map((name) => posix.join(main, name));
}
