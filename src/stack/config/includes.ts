import { posix } from "node:path";
import { quote } from "../../wording.ts";
import { type Entry, fileEntry, projectEntries, stackEntries } from "./entries.ts";
import { isOverlay, joinDeclarations } from "./overlays.ts";
import { ConfigError, type PlacedProblem, placedProblem } from "./problem.ts";
import type { PulumiProject } from "./project.ts";
import { inclusion } from "./schema.ts";
import { PREFIX } from "./secrets.ts";
import { isMap } from "./shapes.ts";
import { orTrust } from "./trust.ts";
import { YamlFile } from "./yaml-file.ts";

/** The stack's own `namespaces` and those of its included files, as one entry. */
export function withIncludes(own: Entry | undefined, include: Entry, project: PulumiProject): Entry {
  if (!Array.isArray(include.value) || (own && !isMap(own.value))) return own ?? emptyEntry(include);
  const found: PlacedProblem[] = [];
  const included = [...includedPaths(include, project, found)].map(([path, isTrusted]) => {
    const file = new YamlFile(path, project.files.read(path) ?? "");
    if (isMap(file.value)) {
      for (const [name, value] of isTrusted || project.files.isPast ? [] : Object.entries(file.value)) {
        if (!isOverlay(value)) continue;
        const message = `An overlay changes a namespace that another file declares, so an ordinary included file may not hold one. Move it to the stack file.\n${orTrust(posix.relative(project.stackFolder, path))}`;
        found.push(placedProblem(file.locate([name]), { path: ["namespaces", name], message }));
      }
      return fileEntry(file, [], file.value);
    }
    // A file with no map in it is more likely a slip or a failed write than a wish to remove its namespaces.
    const message = "An included file is a map of namespaces, by name. For none, write {}.";
    throw new ConfigError([placedProblem(file.locate([]), { path: [], message })]);
  });
  // The stack file's declarations come first, and its overlays last, so that it has the last word.
  const parts = own
    ? [only(own, (value) => !isOverlay(value)), ...included, { ...only(own, isOverlay), problems: () => [] }]
    : included;
  const joined = joinDeclarations("namespaces", parts, own ?? include);
  return { ...joined, problems: (path) => [...found, ...joined.problems(path)] };
}

function only(entry: Entry, isKept: (value: unknown) => boolean): Entry {
  return {
    ...entry,
    value: Object.fromEntries(Object.entries(entry.value as object).filter(([, value]) => isKept(value))),
  };
}

function emptyEntry(near: Entry): Entry {
  return { value: {}, locate: () => near.locate([]), problems: () => [] };
}

/** The included files in order, each with whether any entry that matches it says `trusted`. */
function includedPaths(include: Entry | undefined, project: PulumiProject, found: PlacedProblem[] = []) {
  const paths = new Map<string, boolean>();
  if (!Array.isArray(include?.value)) return paths;
  const matched = include.value.flatMap((written, index) => {
    const parsed = inclusion.safeParse(written).data;
    if (parsed === undefined) return [];
    const item = typeof parsed === "string" ? parsed : parsed.files;
    const report = (fault: string) => {
      found.push(
        placedProblem(include.locate([index]), { path: ["include", index], message: `${quote(item)} ${fault}` }),
      );
      return [];
    };
    const pattern = posix.join(project.stackFolder, item);
    if (posix.isAbsolute(item) || pattern.startsWith("../")) return report("is outside the project.");
    const matches = project.files.glob(pattern);
    // A mistyped pattern would otherwise read as "remove all of these namespaces".
    if (matches.length === 0) {
      return report(`matches no file under ${project.stackFolder}/. If its namespaces are to go, remove the pattern.`);
    }
    const isTrusted = typeof parsed !== "string" && parsed.trusted === true;
    return matches.map((path) => ({ path, isTrusted }));
  });
  for (const { path, isTrusted } of matched) paths.set(path, paths.get(path) || isTrusted);
  return paths;
}

/** The included files that are not trusted, each with its path from the stack file. */
export function untrustedFiles(include: Entry | undefined, project: PulumiProject): Map<string, string> {
  const all = [...includedPaths(include, project)];
  return new Map(
    all.filter(([, isTrusted]) => !isTrusted).map(([path]) => [path, posix.relative(project.stackFolder, path)]),
  );
}

/** The files that a stack includes, whether or not the rest of its config is valid. */
export function includedFiles(project: PulumiProject, stack: string): string[] {
  const file = project.stackFile(stack);
  const key = `${PREFIX}include`;
  const include = (file && stackEntries(file, project).get(key)) ?? projectEntries(project).get(key);
  return [...includedPaths(include, project).keys()];
}
