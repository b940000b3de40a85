import { posix } from "node:path";
import { didYouMean } from "../../wording.ts";
import type { Stack } from "../model/stack.ts";
import { deliveredEntries, type Entries, type Entry, projectEntries, stackEntries } from "./entries.ts";
import { withIncludes } from "./includes.ts";
import { joinDeclarations } from "./overlays.ts";
import { type Locate, parseConfig } from "./parse.ts";
import { ConfigError, type Place, type PlacedProblem } from "./problem.ts";
import { Project, type ProjectFiles } from "./project.ts";
import { type StackConfig, stackSchema } from "./schema.ts";
import { PREFIX, refuseSecrets, TOWER_TOKEN } from "./secrets.ts";
import { isMap } from "./shapes.ts";
import { misplacedKeys, stackFileSlips } from "./slips.ts";
import { stackModel } from "./stack-model.ts";
import type { YamlFile } from "./yaml-file.ts";

export interface LoadedStack {
  /** The stack's own name, without an organization or Pulumi project before it. */
  readonly name: string;
  /** The kubeconfig context that the stack applies to. */
  readonly context: string;
  readonly config: StackConfig;
  readonly stack: Stack;
  readonly locate: Locate;
  /** False if neither `namespaces` nor `include` is written, as in a file that was cut off after its settings. */
  readonly hasNamespacesKey: boolean;
  /** The Pulumi ESC environments that the stack imports. The commands see none of the config that those add. */
  readonly environments: readonly string[];
  /** The stack's file, and about how many bytes of config Pulumi has to pass to the program. */
  readonly size: { readonly file: string; readonly bytes: number };
}

const CONTEXT = "kubernetes:context";
const EMPTY =
  "The stack file is missing, cut off or has no namespaces. If the stack is to hold nothing, write nsjoin:namespaces: {}.";
const USE_PREVIEW =
  "pulumi preview checks such a stack. For its access diff, run: pulumi preview --json --show-sames | nsjoin diff --preview -";

/**
 * Reads a stack for the program and the CLI alike. `name` may be `organization/project/stack`. Throws a ConfigError
 * with everything that is wrong.
 */
export function loadStack(files: ProjectFiles, name: string, delivered?: Delivered): LoadedStack {
  const project = new Project(files);
  const written = readConfig(project, name, delivered);
  const unseen = !delivered && whyUnseen(project, written);
  if (unseen) throw new ConfigError([{ ...written.home, path: "", message: `${unseen}\n${USE_PREVIEW}` }]);

  const { file, home, entries, shared } = written;
  refuseSecrets(entries, delivered?.secretKeys ?? []);
  const keys = nsjoinKeys(entries, shared, project);
  const locateWritten: Locate = ([key, ...rest]) => keys.get(String(key))?.locate(rest) ?? home;
  const raw = Object.fromEntries([...keys].map(([key, { value }]) => [key, value]));
  const misplaced = [...misplacedKeys(entries, project)];
  const isInherited = (key: string) => entries.get(PREFIX + key) === shared.get(PREFIX + key);
  // Pulumi puts an empty file in place of a missing one, and applying that would take every namespace out of the stack.
  const isEmpty = !keys.has("namespaces") && [...keys.keys()].every(isInherited) && misplaced.length === 0;
  const empty = delivered ? EMPTY : `${EMPTY}\nIf a program declares them with the components, ${USE_PREVIEW}`;
  const parsed = parseConfig(raw, locateWritten, [
    ...(file ? stackFileSlips(file) : []),
    ...[...keys].flatMap(([key, entry]) => entry.problems([key])),
    ...foreignKeyProblems(entries, home),
    ...misplaced,
    ...(isEmpty ? [{ ...home, path: "", message: empty }] : []),
  ]);
  return loaded(project, name, written, parsed);
}

/**
 * Like `loadStack`, for a caller that needs only the settings. A stack whose namespaces are in code or in an ESC
 * environment is not refused, and comes back without them.
 */
export function loadStackSettings(files: ProjectFiles, name: string): LoadedStack {
  const project = new Project(files);
  const written = readConfig(project, name);
  if (hasNamespacesKey(written.entries) && !whyUnseen(project, written)) return loadStack(files, name);
  const { values, locate, problems } = programSettings(project, name);
  return loaded(project, name, written, parseConfig(values, locate, problems));
}

function loaded(project: Project, name: string, written: WrittenConfig, parsed: ReturnType<typeof parseConfig>) {
  const { entries, environments, home } = written;
  const bytes = Buffer.byteLength(JSON.stringify([...entries].map(([key, { value }]) => key + JSON.stringify(value))));
  return {
    ...parsed,
    name: project.ownName(name),
    context: String(entries.get(CONTEXT)?.value ?? ""),
    stack: stackModel(`${project.name}/${project.ownName(name)}`, parsed.config),
    hasNamespacesKey: hasNamespacesKey(entries),
    environments,
    size: { file: home.file, bytes },
  };
}

function hasNamespacesKey(entries: Entries): boolean {
  return entries.has(`${PREFIX}namespaces`) || entries.has(`${PREFIX}include`);
}

/** Says why the files cannot show a stack's namespaces, so that no command takes the stack for empty. */
function whyUnseen(project: Project, { entries, environments }: WrittenConfig): string | undefined {
  const declaresSome =
    entries.has(`${PREFIX}include`) || Object.keys(entries.get(`${PREFIX}namespaces`)?.value ?? {}).length > 0;
  const program = !declaresSome && programWithComponents(project, hasNamespacesKey(entries));
  if (program) {
    return `The stack file has no namespaces, and ${program} does not simply apply it, so the program is taken to declare them with the components. This command reads only files.`;
  }
  const missing = [
    ...(hasNamespacesKey(entries) ? [] : [`${PREFIX}namespaces`]),
    ...(entries.has(CONTEXT) ? [] : [CONTEXT]),
  ];
  const hasOnlyTenancy = ["guard", "projects"].some((key) => entries.has(PREFIX + key)) && entries.has(CONTEXT);
  if (environments.length === 0 || missing.length === 0 || hasOnlyTenancy) return undefined;
  return `The stack file has no ${missing.join(" or ")}, and this command cannot read the ESC environment ${environments.join(", ")}. Write nsjoin's config in the stack file.`;
}

function* foreignKeyProblems(entries: Entries, home: Place): Generator<PlacedProblem> {
  const at = (key: string, message: string) => ({ ...(entries.get(key)?.locate([]) ?? home), path: key, message });
  const context = entries.get(CONTEXT);
  if (!context?.value || context.value instanceof Object) {
    yield at(
      CONTEXT,
      "Name the stack's kubeconfig context. Without it, the current one would be used, whatever it is.",
    );
  }
  yield* context?.problems([CONTEXT]) ?? [];
  for (const key of ["kubernetes:kubeconfig", "kubernetes:cluster"].filter((key) => entries.has(key))) {
    yield at(key, `nsjoin finds its cluster by ${CONTEXT} and the KUBECONFIG variable alone. Remove this key.`);
  }
}

/** The config as Pulumi passed it to a running program. */
export interface Delivered {
  readonly values: Record<string, string>;
  readonly secretKeys: readonly string[];
}

/** All of a stack's config, before any check. */
export interface WrittenConfig {
  readonly file: YamlFile | undefined;
  /** The place to name for a key that is missing. */
  readonly home: Place;
  readonly entries: Entries;
  /** What the Pulumi project's file gives to all of its stacks. */
  readonly shared: Entries;
  /** The Pulumi ESC environments that the stack file imports. Only Pulumi can read them. */
  readonly environments: readonly string[];
}

export function readConfig(project: Project, name: string, delivered?: Delivered): WrittenConfig {
  const file = project.stackFile(name);
  if (!file && !delivered) throw project.noSuchStack(name);
  const shared = projectEntries(project);
  const written = new Map([...shared, ...(file ? stackEntries(file, project) : [])]);
  const environments = environmentsOf(file);
  const elsewhere =
    environments.length > 0 ? `Pulumi config (environment ${environments.join(", ")})` : "Pulumi config";
  return {
    file,
    home: file?.locate(["config"]) ?? { file: project.stackPath(name) },
    entries: delivered ? deliveredEntries(delivered.values, written, elsewhere) : written,
    shared,
    environments,
  };
}

/** `environment` is a list of imports, or a whole environment with `imports` and `values` of its own. */
function environmentsOf(file: YamlFile | undefined): string[] {
  const environment = isMap(file?.value) ? file.value.environment : undefined;
  const { imports, values } = isMap(environment) ? environment : { imports: environment, values: undefined };
  const names = [imports ?? []].flat().flatMap((item) => (isMap(item) ? Object.keys(item) : String(item)));
  return values ? [...names, `defined in ${file?.path}`] : names;
}

/** nsjoin's own keys without their prefix, with includes read and the project's profiles and expectations added. */
export function nsjoinKeys(entries: Entries, shared: Entries, project: Project): Entries {
  const keys: Entries = new Map(
    [...entries]
      .filter(([key]) => key.startsWith(PREFIX) && key !== TOWER_TOKEN)
      .map(([key, entry]) => [key.slice(PREFIX.length), entry]),
  );
  const include = keys.get("include");
  if (include) keys.set("namespaces", withIncludes(keys.get("namespaces"), include, project));
  const profiles = [shared.get(`${PREFIX}profiles`), keys.get("profiles")];
  const [inherited, ownProfiles] = profiles;
  if (inherited && ownProfiles && inherited !== ownProfiles && profiles.every((entry) => isMap(entry?.value))) {
    keys.set("profiles", joinDeclarations("profiles", [inherited, ownProfiles], ownProfiles));
  }
  // Pulumi lets a stack's value replace the project's, which would let a pull request drop what binds it.
  const [own, binding] = [keys.get("expect"), shared.get(`${PREFIX}expect`)];
  if (binding && own !== binding) keys.set("expect", own ? concatenated(own, binding) : binding);
  return keys;
}

function concatenated(first: Entry, second: Entry): Entry {
  if (!Array.isArray(first.value)) return first;
  if (!Array.isArray(second.value)) return second;
  const { length } = first.value;
  return {
    value: [...first.value, ...second.value],
    locate: ([index = 0, ...rest]) =>
      Number(index) < length ? first.locate([index, ...rest]) : second.locate([Number(index) - length, ...rest]),
    problems: (path) => [...first.problems(path), ...second.problems(path)],
  };
}

/** What a stack's config gives to a program that declares its namespaces in code. */
export interface ProgramSettings {
  /** By key, without the prefix, and not yet checked. */
  readonly values: Record<string, unknown>;
  readonly locate: Locate;
  readonly problems: readonly PlacedProblem[];
  /** The keys that are written, and that only `applyStack` acts on. */
  readonly unused: readonly string[];
}

const FOR_APPLY_STACK = ["namespaces", "include", "hub", "resources"].map((key) => PREFIX + key);
const KNOWN = Object.keys(stackSchema.shape);

export function programSettings(project: Project, name: string, delivered?: Delivered): ProgramSettings {
  const { entries, shared, home } = readConfig(project, name, delivered);
  // In a Pulumi project that is called nsjoin, the program's own keys have the same prefix. A near miss is still a slip.
  const isOurs = (key: string) =>
    project.name !== "nsjoin" || key === TOWER_TOKEN || didYouMean(key.slice(PREFIX.length), KNOWN) !== "";
  const settings = new Map([...entries].filter(([key]) => isOurs(key) && !FOR_APPLY_STACK.includes(key)));
  refuseSecrets(settings, delivered?.secretKeys ?? []);
  const keys = nsjoinKeys(settings, shared, project);
  return {
    values: Object.fromEntries([...keys].map(([key, { value }]) => [key, value])),
    locate: ([key, ...rest]) => keys.get(String(key))?.locate(rest) ?? home,
    problems: [...keys].flatMap(([key, entry]) => entry.problems([key])),
    unused: FOR_APPLY_STACK.filter((key) => entries.has(key)),
  };
}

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
