import { didYouMean, quote } from "../../wording.ts";
import type { Stack } from "../model/stack.ts";
import { deliveredEntries, type Entries, type Entry, projectEntries, stackEntries } from "./entries.ts";
import { withIncludes } from "./includes.ts";
import { type Locate, parseConfig } from "./parse.ts";
import { type Place, type PlacedProblem, placed } from "./problem.ts";
import type { ProjectFiles } from "./project.ts";
import { Project } from "./project.ts";
import { type StackConfig, stackSchema } from "./schema.ts";
import { PREFIX, refuseSecrets, TOWER_TOKEN } from "./secrets.ts";
import { isMap } from "./shapes.ts";
import { stackModel } from "./stack-model.ts";
import type { YamlFile } from "./yaml-file.ts";

export interface LoadedStack {
  readonly name: string;
  /** The kubeconfig context that the stack applies to. */
  readonly context: string;
  readonly config: StackConfig;
  readonly stack: Stack;
  readonly locate: Locate;
  /** The stack's file, and about how many bytes of config Pulumi has to pass to the program. */
  readonly size: { readonly file: string; readonly bytes: number };
}

/** The config as Pulumi passed it to a running program. */
export interface Delivered {
  readonly values: Record<string, string>;
  readonly secretKeys: readonly string[];
}

const CONTEXT = "kubernetes:context";
const EMPTY =
  "The stack file is missing or has no config. If the stack is to hold nothing, write nsjoin:namespaces: {}.";
const STACK_FILE_KEYS = ["config", "environment", "secretsprovider", "encryptionsalt", "encryptedkey"];

/** Reads a stack for the program and the CLI alike. Throws a ConfigError with everything that is wrong. */
export function loadStack(files: ProjectFiles, name: string, delivered?: Delivered): LoadedStack {
  const project = new Project(files);
  const file = project.stackFile(name);
  if (!file && !delivered) throw project.noSuchStack(name);
  const shared = projectEntries(project);
  const own: Entries = file ? stackEntries(file, project) : new Map();
  const written = new Map([...shared, ...own]);
  const entries = delivered ? deliveredEntries(delivered.values, written) : written;
  const home = file?.locate(["config"]) ?? { file: project.stackPath(name) };

  refuseSecrets(entries, delivered?.secretKeys ?? []);
  const keys = nsjoinKeys(entries, shared, project);
  const locate: Locate = ([key, ...rest]) => keys.get(String(key))?.locate(rest) ?? home;
  const config = parseConfig(Object.fromEntries([...keys].map(([key, { value }]) => [key, value])), locate, [
    ...(file ? fileProblems(file) : []),
    ...[...keys].flatMap(([key, entry]) => entry.problems([key])),
    ...foreignKeyProblems(entries, home, project),
    // Pulumi puts an empty file in place of a missing one, and applying that would take every namespace out of the stack.
    ...(own.size === 0 && !keys.has("namespaces") ? [{ ...home, path: "", message: EMPTY }] : []),
  ]);
  const bytes = Buffer.byteLength(JSON.stringify([...entries].map(([key, { value }]) => key + JSON.stringify(value))));
  return {
    name,
    config,
    locate,
    context: String(entries.get(CONTEXT)?.value),
    stack: stackModel(`${project.name}/${name}`, config),
    size: { file: home.file, bytes },
  };
}

/** nsjoin's own keys without their prefix, with includes read and the project's expectations added. */
function nsjoinKeys(entries: Entries, shared: Entries, project: Project): Entries {
  const keys: Entries = new Map(
    [...entries]
      .filter(([key]) => key.startsWith(PREFIX) && key !== TOWER_TOKEN)
      .map(([key, entry]) => [key.slice(PREFIX.length), entry]),
  );
  const include = keys.get("include");
  if (include) keys.set("namespaces", withIncludes(keys.get("namespaces"), include, project));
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

/** A key that Pulumi would pass over in silence could take every namespace out of the stack. */
function fileProblems(file: YamlFile): PlacedProblem[] {
  const outsideValues = file.problems.filter(({ path }) => path.length === 1);
  const strayKeys = Object.keys(isMap(file.value) ? file.value : {}).filter((key) => !STACK_FILE_KEYS.includes(key));
  return [
    ...outsideValues.map(({ place, ...problem }) => placed(place, problem)),
    ...strayKeys.map((key) => {
      const hint = key.includes(":") ? " Indent it under config." : didYouMean(key, STACK_FILE_KEYS);
      return placed(file.locate([key]), { path: [key], message: `A stack file has no key ${quote(key)}.${hint}` });
    }),
  ];
}

function* foreignKeyProblems(entries: Entries, home: Place, project: Project): Generator<PlacedProblem> {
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
  for (const key of entries.keys()) {
    const [prefix = "", name = ""] = key.split(":");
    if (
      !key.startsWith(PREFIX) &&
      name in stackSchema.shape &&
      (prefix === project.name || didYouMean(prefix, ["nsjoin"]))
    ) {
      yield at(key, `Unknown key ${quote(key)}. Did you mean "${PREFIX}${name}"?`);
    }
  }
}
