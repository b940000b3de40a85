import { posix } from "node:path";
import { quote } from "../../wording.ts";
import { type Entry, fileEntry } from "./entries.ts";
import { ConfigError, type PlacedProblem, placed } from "./problem.ts";
import type { Project } from "./project.ts";
import { isMap } from "./shapes.ts";
import { YamlFile } from "./yaml-file.ts";

/** The stack's own `namespaces` and those of its included files, as one entry. */
export function withIncludes(own: Entry | undefined, include: Entry, project: Project): Entry {
  if (!Array.isArray(include.value) || (own && !isMap(own.value))) return own ?? emptyEntry(include);
  const found: PlacedProblem[] = [];
  const parts = own ? [own] : [];
  for (const path of includedPaths(include, project, found)) {
    const text = project.files.read(path) ?? "";
    const file = new YamlFile(path, text);
    if (isMap(file.value)) parts.push(fileEntry(file, [], file.value));
    // A file with nothing at all in it is more likely a failed write than a wish to remove its namespaces.
    else if (file.value !== null || text.trim() === "") {
      throw new ConfigError([
        placed(file.locate([]), {
          path: [],
          message: "An included file is a map of namespaces, by name. For none, write {}.",
        }),
      ]);
    }
  }
  const homes = new Map<string, Entry>();
  const namespaces: Record<string, unknown> = {};
  for (const part of parts) {
    for (const [name, namespace] of Object.entries(part.value as object)) {
      const first = homes.get(name)?.locate([name]);
      if (first) {
        const message = `${quote(name)} is declared twice. The first is at ${first.file}:${first.line}.`;
        found.push(placed(part.locate([name]), { path: ["namespaces", name], message }));
      } else {
        homes.set(name, part);
        namespaces[name] = namespace;
      }
    }
  }
  return {
    value: namespaces,
    locate: (path) => (homes.get(String(path[0])) ?? own ?? include).locate(path),
    problems: (path) => [...found, ...parts.flatMap((part) => part.problems(path))],
  };
}

function emptyEntry(near: Entry): Entry {
  return { value: {}, locate: () => near.locate([]), problems: () => [] };
}

function includedPaths(include: Entry, project: Project, found: PlacedProblem[]): Set<string> {
  const paths = (include.value as unknown[]).flatMap((item, index) => {
    const report = (fault: string) => {
      found.push(placed(include.locate([index]), { path: ["include", index], message: `${quote(item)} ${fault}` }));
      return [];
    };
    const pattern = posix.join(project.stackFolder, String(item));
    if (posix.isAbsolute(String(item)) || pattern.startsWith("../")) return report("is outside the project.");
    const matches = project.files.glob(pattern);
    // A mistyped pattern would otherwise read as "remove all of these namespaces".
    if (matches.length === 0) {
      return report(`matches no file under ${project.stackFolder}/. If its namespaces are to go, remove the pattern.`);
    }
    return matches;
  });
  return new Set(paths);
}
