import type { Stack } from "../model/stack.ts";
import { deliveredEntries, type Entries, type Entry, projectEntries, stackEntries } from "./entries.ts";
import { withIncludes } from "./includes.ts";
import { joinDeclarations } from "./overlays.ts";
import { type Locate, parseConfig } from "./parse.ts";
import type { Place, PlacedProblem } from "./problem.ts";
import type { ProjectFiles } from "./project.ts";
import { Project } from "./project.ts";
import type { StackConfig } from "./schema.ts";
import { PREFIX, refuseSecrets, TOWER_TOKEN } from "./secrets.ts";
import { isMap } from "./shapes.ts";
import { misplacedKeys, stackFileSlips } from "./slips.ts";
import { stackModel } from "./stack-model.ts";

export interface LoadedStack {
  readonly name: string;
  /** The kubeconfig context that the stack applies to. */
  readonly context: string;
  readonly config: StackConfig;
  readonly stack: Stack;
  readonly locate: Locate;
  /** False if neither `namespaces` nor `include` is written, as in a file that was cut off after its settings. */
  readonly hasNamespacesKey: boolean;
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
  "The stack file is missing, cut off or has no namespaces. If the stack is to hold nothing, write nsjoin:namespaces: {}.";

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
  const locateWritten: Locate = ([key, ...rest]) => keys.get(String(key))?.locate(rest) ?? home;
  const raw = Object.fromEntries([...keys].map(([key, { value }]) => [key, value]));
  const declaresNothing =
    !keys.has("namespaces") &&
    (own.size === 0 || [...keys.keys()].every((key) => !own.has(PREFIX + key) && shared.has(PREFIX + key)));
  const misplaced = [...misplacedKeys(entries, project)];
  const { config, locate } = parseConfig(raw, locateWritten, [
    ...(file ? stackFileSlips(file) : []),
    ...[...keys].flatMap(([key, entry]) => entry.problems([key])),
    ...foreignKeyProblems(entries, home),
    ...misplaced,
    // Pulumi puts an empty file in place of a missing one, and applying that would take every namespace out of the stack.
    ...(declaresNothing && misplaced.length === 0 ? [{ ...home, path: "", message: EMPTY }] : []),
  ]);
  const bytes = Buffer.byteLength(JSON.stringify([...entries].map(([key, { value }]) => key + JSON.stringify(value))));
  return {
    name,
    config,
    locate,
    context: String(entries.get(CONTEXT)?.value),
    stack: stackModel(`${project.name}/${name}`, config),
    hasNamespacesKey: keys.has("namespaces"),
    size: { file: home.file, bytes },
  };
}

/** nsjoin's own keys without their prefix, with includes read and the project's profiles and expectations added. */
function nsjoinKeys(entries: Entries, shared: Entries, project: Project): Entries {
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
