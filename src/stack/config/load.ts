import type { Stack } from "../model/stack.ts";
import type { Entries } from "./entries.ts";
import { untrustedFiles } from "./includes.ts";
import { type Locate, type ParsedConfig, parseConfig } from "./parse.ts";
import { ConfigError, type Place, type PlacedProblem } from "./problem.ts";
import { programSettings } from "./program-settings.ts";
import { type ProjectFiles, PulumiProject } from "./project.ts";
import { PREFIX, refuseSecrets } from "./secrets.ts";
import { stackModel } from "./stack-model.ts";
import { misplacedKeys, problemsBetweenKeys, strayKeyProblems } from "./stray-keys.ts";
import { trustProblems } from "./trust.ts";
import { type Delivered, nsjoinKeys, readConfig, type WrittenConfig } from "./written-config.ts";

export type { Delivered };

export interface LoadedStack extends ParsedConfig {
  /** The stack's own name, without an organization or Pulumi project before it. */
  readonly name: string;
  /** The kubeconfig context that the stack applies to. */
  readonly context: string;
  readonly stack: Stack;
  /** The Pulumi ESC environments that the stack imports. The commands see none of the config that those add. */
  readonly environments: readonly string[];
  /** The stack's file, and about how many bytes of config Pulumi has to pass to the program. */
  readonly size: { readonly file: string; readonly bytes: number };
}

/** Pulumi passes all config in one environment variable, and Linux refuses one that is larger. */
export const CONFIG_LIMIT = 128 * 1024;

/** With Pulumi's default settings, a first `up` of this many separate namespaces takes over half a minute. */
export const COMPACT_FROM = 50;

const CONTEXT = "kubernetes:context";
const EMPTY =
  "The stack file is missing, cut off or has no namespaces. If the stack is to hold nothing, write nsjoin:namespaces: {}.";
const EMPTY_IN_PAST =
  "This version of the stack file has no nsjoin:namespaces, so it does not show what the stack held. To review a change from it, use diff --cluster.";
const WITH_COMPONENTS =
  "If a program declares its namespaces with the components, leave that key out: this command reads only files.";
const USE_PREVIEW =
  "pulumi preview checks such a stack. For its access diff, run: pulumi preview --json --show-sames | nsjoin diff --preview -";

/**
 * Reads a stack for the program and the CLI alike. `name` may be `organization/project/stack`. Throws a ConfigError
 * with everything that is wrong.
 */
export function loadStack(files: ProjectFiles, name: string, delivered?: Delivered): LoadedStack {
  const project = new PulumiProject(files);
  const written = readConfig(project, name, delivered);
  const unseen = !delivered && whyUnseen(written);
  if (unseen) throw new ConfigError([{ ...written.home, path: "", message: `${unseen}\n${USE_PREVIEW}` }]);

  const { file, home, entries, shared } = written;
  refuseSecrets(entries, delivered?.secretKeys ?? []);
  const keys = nsjoinKeys(entries, shared, project);
  const locateWritten: Locate = ([key, ...rest]) => keys.get(String(key))?.locate(rest) ?? home;
  const raw = Object.fromEntries([...keys].map(([key, { value }]) => [key, value]));
  const misplaced = [...misplacedKeys(entries, project)];
  // Applying a file that was cut off, or the empty one that Pulumi puts in place of a missing one, would take every
  // namespace out of the stack.
  const isMisplaced = misplaced.some(({ message }) => message.includes(`${PREFIX}namespaces`));
  const isEmpty = !keys.has("namespaces") && !isMisplaced;
  const empty = delivered ? EMPTY : files.isPast ? EMPTY_IN_PAST : `${EMPTY}\n${WITH_COMPONENTS} ${USE_PREVIEW}`;
  const parsed = parseConfig(
    raw,
    locateWritten,
    [
      ...(file ? strayKeyProblems(file) : []),
      ...problemsBetweenKeys(project.file).filter(({ path }) => path.startsWith("config")),
      ...[...keys].flatMap(([key, entry]) => entry.problems([key])),
      ...foreignKeyProblems(entries, home),
      ...misplaced,
      ...(isEmpty ? [{ ...home, path: "", message: empty }] : []),
    ],
    files.isPast,
  );
  const result = loaded(project, name, written, parsed);
  const untrusted = files.isPast
    ? []
    : trustProblems(parsed, result.stack, untrustedFiles(keys.get("include"), project));
  if (untrusted.length > 0) throw new ConfigError(untrusted);
  return result;
}

/**
 * Like `loadStack`, for a caller that needs only the settings. A stack whose namespaces are in code or in an ESC
 * environment is not refused, and comes back without them.
 */
export function loadStackSettings(files: ProjectFiles, name: string): LoadedStack {
  const project = new PulumiProject(files);
  const written = readConfig(project, name);
  if (hasNamespacesKey(written.entries) && !whyUnseen(written)) return loadStack(files, name);
  const { values, locate, problems } = programSettings(project, name);
  return loaded(project, name, written, parseConfig(values, locate, problems));
}

function loaded(project: PulumiProject, name: string, written: WrittenConfig, parsed: ParsedConfig) {
  const { entries, environments, home } = written;
  const bytes = Buffer.byteLength(JSON.stringify([...entries].map(([key, { value }]) => key + JSON.stringify(value))));
  return {
    ...parsed,
    name: project.ownName(name),
    context: String(entries.get(CONTEXT)?.value ?? ""),
    stack: stackModel(`${project.name}/${project.ownName(name)}`, parsed.config),
    environments,
    size: { file: home.file, bytes },
  };
}

function hasNamespacesKey(entries: Entries): boolean {
  return entries.has(`${PREFIX}namespaces`) || entries.has(`${PREFIX}include`);
}

/** Says what only an ESC environment can have given to a stack, so that no command takes the stack for empty. */
function whyUnseen({ entries, environments }: WrittenConfig): string | undefined {
  const missing = [
    ...(hasNamespacesKey(entries) ? [] : [`${PREFIX}namespaces`]),
    ...(entries.has(CONTEXT) ? [] : [CONTEXT]),
  ];
  if (environments.length === 0 || missing.length === 0) return undefined;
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
