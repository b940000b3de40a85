import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import { projectEntries } from "../../stack/config/entries.ts";
import { type ProjectFiles, PulumiProject } from "../../stack/config/project.ts";
import { isMap } from "../../stack/config/shapes.ts";
import { quote } from "../../wording.ts";
import { replaceFiles } from "../replace-files.ts";
import { projectNameFor } from "./service.ts";
import type { ImportDestination } from "./stack-files.ts";

const CONTEXT = "kubernetes:context";
const GUARD = "nsjoin:guard";
const PROJECTS = "nsjoin:projects";
const UNKNOWN_CONTEXT = "CHANGE-ME";

/** A project with nothing in it, against which config for standard output is checked. */
export const EMPTY_PROJECT: ProjectFiles = {
  where: "an empty project",
  read: (path) => (path === "Pulumi.yaml" ? "name: nsjoin\n" : undefined),
  glob: () => [],
};

/** Where a stack's config goes. Unless `force` is set, refuses a file with a key of nsjoin that is not as in `initial`. */
export function destinationOf(
  files: ProjectFiles,
  stack: string,
  context: string | undefined,
  force: boolean,
  initial: Record<string, unknown> = {},
) {
  const project = new PulumiProject(files);
  const path = project.stackPath(stack);
  const value = project.stackFile(stack)?.value;
  const config = isMap(value) && isMap(value.config) ? value.config : {};
  const isOurs = (key: string) => key.startsWith("nsjoin:") || !key.includes(":");
  const written = config[CONTEXT] === undefined ? undefined : String(config[CONTEXT]);
  const example = Object.keys(config).filter(
    (key) => isOurs(key) && key !== GUARD && isDeepStrictEqual(config[key], initial[key]),
  );
  const clash =
    Object.keys(config).find((key) => isOurs(key) && key !== GUARD && !example.includes(key)) ??
    (written && context && written !== context ? CONTEXT : undefined);
  if (clash && !force) throw refusal(path, `It already sets ${quote(clash)}`);
  const projects = example.includes(PROJECTS) ? undefined : config[PROJECTS];
  const known = context ?? written;
  const shared = projectEntries(project);
  const profiles = shared.get("nsjoin:profiles")?.value;
  return {
    path,
    text: files.read(path),
    context: known ?? UNKNOWN_CONTEXT,
    contextIsGuess: !known,
    writtenContext: written,
    example,
    earlierServices: Object.fromEntries(Object.entries(isMap(projects) ? projects : {}).filter(isImportedService)),
    needsGuard: !Object.hasOwn(config, GUARD) && !shared.has(GUARD),
    inherited: {
      profiles: Object.keys(isMap(profiles) ? profiles : {}),
      hasSystemPeers: shared.has("nsjoin:systemPeers"),
    },
  } satisfies ImportDestination;
}

/** Import names a service's project after its first pattern. */
function isImportedService(entry: [string, unknown]): entry is [string, Record<string, unknown>] {
  const [name, project] = entry;
  return (
    isMap(project) && project.role === "previews" && projectNameFor(String([project.namespaces].flat()[0])) === name
  );
}

/** A project as it would be with these files written. */
export function withFiles(files: ProjectFiles, texts: ReadonlyMap<string, string>): ProjectFiles {
  return {
    where: files.where,
    read: (path) => texts.get(path) ?? files.read(path),
    glob: (pattern) => (texts.has(pattern) ? [pattern] : files.glob(pattern)),
  };
}

/** Writes the files in order, so the stack's own comes last and never lists an included file that is not there. */
export function writeFiles(files: ProjectFiles, texts: ReadonlyMap<string, string>, own: string, force: boolean): void {
  const taken = texts.keys().find((path) => path !== own && files.read(path) !== undefined);
  if (taken && !force) throw refusal(taken, "It already exists");
  replaceFiles(files.where, texts);
}

function refusal(path: string, cause: string): Failure {
  return new Failure(`${path}\n  ${cause}, so nothing was written. Choose another stack, or replace it with --force.`);
}
