import { posix } from "node:path";
import type { PulumiProject } from "./project.ts";
import { isMap } from "./shapes.ts";

/**
 * The entry file of a Pulumi project's program, if the program's text shows that it does something else than apply the
 * stack file. The commands run no code, so this is all that can tell such a stack from an empty one.
 */
export function programWithComponents(project: PulumiProject, hasNamespacesKey: boolean): string | undefined {
  const entry = firstFile(project, entryCandidates(project));
  if (!entry) return undefined;
  const paths = new Set([entry]);
  let appliesStack = false;
  for (const path of paths) {
    const text = project.files.read(path) ?? "";
    if (/\bnew\s+(\w+\.)?Namespace\(|\bNamespace as /.test(text) && text.includes("nsjoin")) return entry;
    if (/\bapplyStack\b/.test(text)) appliesStack = true;
    else for (const imported of importedFiles(project, path, text)) paths.add(imported);
  }
  // A written `namespaces: {}` is believed, since another package may call `applyStack`.
  return appliesStack || hasNamespacesKey ? undefined : entry;
}

/** The Pulumi project's own files that a file imports. TypeScript lets an import leave out `.ts`, or write `.js` for it. */
function importedFiles(project: PulumiProject, path: string, text: string): string[] {
  return [...text.matchAll(/\b(?:from|import|require)\s*\(?\s*["'](\.\.?\/[^"'\n]*)["']/g)].flatMap(
    ([, specifier = ""]) => {
      const file = posix.join(posix.dirname(path), specifier);
      const candidates = [file, `${file.replace(/\.js$/, "")}.ts`, `${file}.js`, ...indexFiles(file)];
      return (!file.startsWith("..") && firstFile(project, candidates)) || [];
    },
  );
}

function firstFile({ files }: PulumiProject, paths: readonly string[]): string | undefined {
  return paths.find((path) => files.read(path) !== undefined);
}

/** Where Pulumi's Node runtime looks: `main` is a file, or a folder with a package.json or an index file. */
function entryCandidates({ file, files }: PulumiProject): string[] {
  const main = String((isMap(file.value) && file.value.main) || ".");
  if (posix.extname(main)) return [main];
  const packageMain = /"main"\s*:\s*"([^"]+)"/.exec(files.read(posix.join(main, "package.json")) ?? "")?.[1];
  return [...(packageMain ? [posix.join(main, packageMain)] : []), ...indexFiles(main)];
}

function indexFiles(folder: string): string[] {
  return ["index.ts", "index.js", "index.mts", "index.mjs"].map((name) => posix.join(folder, name));
}
