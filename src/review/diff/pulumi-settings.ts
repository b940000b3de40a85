import { isDeepStrictEqual } from "node:util";
import { projectEntries, stackEntries } from "../../stack/config/entries.ts";
import type { Place } from "../../stack/config/problem.ts";
import type { Project } from "../../stack/config/project.ts";
import { isMap } from "../../stack/config/shapes.ts";
import type { YamlFile } from "../../stack/config/yaml-file.ts";
import { asText } from "./config-values.ts";
import { fileAndLine, whereRemoved } from "./places.ts";

export interface PulumiChange {
  readonly key: string;
  readonly before: readonly string[];
  readonly after: readonly string[];
  readonly where?: string;
}

/** The keys outside `config` that decide who owns the namespaces, what code runs and how, and where config comes from. */
const PROJECT_KEYS = ["name", "main", "runtime", "backend", "plugins", "packages", "options"];
const STACK_FILE_KEYS = ["environment"];

/** The changes to what Pulumi and its Kubernetes provider read of a stack. */
export function pulumiChanges(base: Project, current: Project, stack: string): PulumiChange[] {
  const [was, is] = [pulumiKeys(base, stack), pulumiKeys(current, stack)];
  return [...new Set([...is.keys(), ...was.keys()])].flatMap((key) => {
    const [earlier, later] = [was.get(key), is.get(key)];
    if (isDeepStrictEqual(earlier?.value, later?.value)) return [];
    const where = later ? fileAndLine(later.place) : earlier && whereRemoved(earlier.place);
    return { key, before: shown(key, earlier), after: shown(key, later), where };
  });
}

function shown(key: string, entry: { value: unknown } | undefined): string[] {
  if (!entry) return [];
  // A backend's address can hold a password, and a comment is read by more people than the file is.
  const isSecret = key.endsWith(" backend") || (isMap(entry.value) && "secure" in entry.value);
  return [isSecret ? "(not shown)" : asText(entry.value)];
}

function pulumiKeys(project: Project, stack: string): Map<string, { value: unknown; place: Place }> {
  const file = project.stackFile(stack);
  const config = [...projectEntries(project), ...(file ? stackEntries(file, project) : [])]
    .filter(([key]) => /^(kubernetes|pulumi):/.test(key))
    .map(([key, { value, locate }]) => [key, { value, place: locate([]) }] as const);
  const topKeys = (of: YamlFile | undefined, keys: string[], label: string) =>
    Object.entries(isMap(of?.value) ? of.value : {}).flatMap(([key, value]) =>
      of && keys.includes(key) ? [[`${label} ${key}`, { value, place: of.locate([key]) }] as const] : [],
    );
  return new Map([
    ...topKeys(project.file, PROJECT_KEYS, "Pulumi project's"),
    ...topKeys(file, STACK_FILE_KEYS, "Pulumi"),
    ...config,
  ]);
}
