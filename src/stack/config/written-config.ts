import { deliveredEntries, type Entries, type Entry, projectEntries, stackEntries } from "./entries.ts";
import { withIncludes } from "./includes.ts";
import { joinDeclarations } from "./overlays.ts";
import type { Place } from "./problem.ts";
import type { PulumiProject } from "./project.ts";
import { PREFIX, TOWER_TOKEN } from "./secrets.ts";
import { isMap } from "./shapes.ts";
import type { YamlFile } from "./yaml-file.ts";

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

export function readConfig(project: PulumiProject, name: string, delivered?: Delivered): WrittenConfig {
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
export function nsjoinKeys(entries: Entries, shared: Entries, project: PulumiProject): Entries {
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
