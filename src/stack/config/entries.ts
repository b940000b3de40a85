import { quote } from "../../wording.ts";
import { type KeyPath, type Place, type PlacedProblem, placedProblem } from "./problem.ts";
import type { PulumiProject } from "./project.ts";
import { isMap } from "./shapes.ts";
import { fromGoTime, type YamlFile } from "./yaml-file.ts";

/** One value of the config, and where it came from. */
export interface Entry {
  readonly value: unknown;
  /** The place of a key inside the value. */
  locate(path: KeyPath): Place;
  /** What its file wrote in a way that loses something, with `path` as the value's own key path. */
  problems(path: KeyPath): PlacedProblem[];
}

/** By full key, such as `nsjoin:namespaces` or `kubernetes:context`. */
export type Entries = Map<string, Entry>;

export function fileEntry(file: YamlFile, at: KeyPath, value: unknown): Entry {
  return {
    value,
    locate: (path) => file.locate([...at, ...path]),
    problems: (path) =>
      file.problems
        .filter((problem) => at.every((key, index) => problem.path[index] === key))
        .map(({ place, message, path: inFile }) =>
          placedProblem(place, { message, path: [...path, ...inFile.slice(at.length)] }),
        ),
  };
}

function configOf(file: YamlFile, project: PulumiProject): { key: string; fullKey: string; value: unknown }[] {
  const config = isMap(file.value) && isMap(file.value.config) ? file.value.config : {};
  return Object.entries(config).map(([key, value]) => ({
    key,
    fullKey: key.includes(":") ? key.replace(":config:", ":") : `${project.name}:${key}`,
    value,
  }));
}

export function stackEntries(file: YamlFile, project: PulumiProject): Entries {
  const entries: Entries = new Map();
  for (const { key, fullKey, value } of configOf(file, project)) {
    const entry = fileEntry(file, ["config", key], value);
    const message = `${quote(fullKey)} is written twice, with and without its prefix.`;
    const twice: Entry = { ...entry, problems: (path) => [placedProblem(entry.locate([]), { path, message })] };
    entries.set(fullKey, entries.has(fullKey) ? twice : entry);
  }
  return entries;
}

const DECLARATION_KEYS = ["value", "default", "type", "description", "items", "secret"];

/** In Pulumi.yaml a map is a declaration, and the value stands under its `value` or `default`. */
export function projectEntries(project: PulumiProject): Entries {
  const entries: Entries = new Map();
  for (const { key, fullKey, value } of configOf(project.file, project)) {
    if (!isMap(value)) {
      entries.set(fullKey, fileEntry(project.file, ["config", key], value));
      continue;
    }
    const field = ["value", "default"].find((field) => field in value);
    const stray = Object.keys(value).find((name) => !DECLARATION_KEYS.includes(name));
    const entry = field
      ? fileEntry(project.file, ["config", key, field], value[field])
      : fileEntry(project.file, ["config", key], value);
    if (stray !== undefined) {
      const message = `In the project's file Pulumi reads a map as a declaration. Put ${field ? quote(stray) : "the map"} under value.`;
      const place = project.file.locate(["config", key, ...(field ? [stray] : [])]);
      entries.set(fullKey, { ...entry, problems: (path) => [placedProblem(place, { path, message })] });
    } else if (field) entries.set(fullKey, entry);
  }
  return entries;
}

/**
 * The config that Pulumi handed to the program, which may come from an environment or another file. Pulumi changes
 * unquoted dates and numbers on the way, so wherever the files say the same, their entry is used.
 */
export function deliveredEntries(delivered: Record<string, string>, fromFiles: Entries, origin: string): Entries {
  return new Map(
    Object.entries(delivered).map(([key, text]) => {
      const value = /^[[{]/.test(text) ? parseJsonOrText(text) : text;
      const written = fromFiles.get(key);
      if (written && (written.problems([]).length > 0 || saysTheSame(written.value, value))) return [key, written];
      return [key, { value, locate: () => ({ file: origin }), problems: () => [] }];
    }),
  );
}

function parseJsonOrText(text: string): unknown {
  try {
    return JSON.parse(text, (_key, value) => (typeof value === "string" ? fromGoTime(value) : value));
  } catch {
    return text;
  }
}

function saysTheSame(written: unknown, delivered: unknown): boolean {
  if (written instanceof Object && delivered instanceof Object) {
    const other = new Map(Object.entries(delivered));
    const entries = Object.entries(written);
    return entries.length === other.size && entries.every(([key, value]) => saysTheSame(value, other.get(key)));
  }
  const [a, b] = [written, delivered].map((value) => String(value === null ? "" : value)) as [string, string];
  if (typeof delivered === "boolean") return a.toLowerCase() === b;
  return a === b || (/^\d{4}-\d/.test(a) && utcInstant(a) === utcInstant(b));
}

/** YAML takes a time without a zone for UTC, where JavaScript takes it for local time. */
function utcInstant(text: string): number {
  return Date.parse(/(Z|[-+]\d\d:\d\d)$/.test(text) ? text : `${text} UTC`);
}
