import { stringify } from "yaml";
import type { KeyPath } from "../../stack/config/problem.ts";
import { isMap } from "../../stack/config/shapes.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { DEFAULT_VALUES, type KeyTable } from "./config-keys.ts";

/** One scalar of a config, or one item of a list. The items of a list share their key. */
export interface ConfigValue {
  /** Such as `projects.previews.joins` or `joins.payments/postgres.expires`. */
  readonly key: string;
  readonly text: string;
  readonly path: KeyPath;
}

/** Where a walk through the config has come to. `pattern` is the key as the tables spell it. */
interface Position {
  readonly key: string;
  readonly pattern: string;
  readonly path: KeyPath;
}

/** The values of a config that `table` has shown as settings. */
export function settingValues(config: object, table: KeyTable, path: KeyPath = []): ConfigValue[] {
  const hasKeysBelow = (pattern: string) => Object.keys(table).some((key) => key.startsWith(`${pattern}.`));
  const walk = (value: unknown, at: Position): ConfigValue[] => {
    const treatment = Object.hasOwn(table, at.pattern) ? table[at.pattern] : "setting";
    const isDivided = hasKeysBelow(at.pattern) && value instanceof Object;
    if (value === undefined || value === DEFAULT_VALUES[at.pattern]) return [];
    if (treatment !== "setting" && !isDivided) return [];
    const parts = namedParts(value, at);
    // At the top, an empty list or map is as good as none. Below, as in `allow: []`, it can mean the opposite.
    if (parts && (parts.length > 0 || isDivided || !at.key.includes("."))) {
      return parts.flatMap(([part, position]) => walk(part, position));
    }
    if (!Array.isArray(value) || (value.length === 0 && at.key.includes("."))) return [{ ...at, text: asText(value) }];
    return value.map((item, index) => ({ key: at.key, text: asText(item), path: [...at.path, index] }));
  };
  return Object.entries(config).flatMap(([key, value]) => walk(value, { key, pattern: key, path: [...path, key] }));
}

/** Every value of a profile or a namespace, with each join as `target/gate`. */
export function allValues(config: object, path: KeyPath): ConfigValue[] {
  return settingValues(config, {}, path).flatMap((value) => {
    const [, join, field] = /^joins\.([^.]+)\.(to|gate)$/.exec(value.key) ?? [];
    if (!join) return value;
    return field === "to" ? { ...value, key: "joins", text: join } : [];
  });
}

/** The entries of a map, or the joins of a list by their names. Undefined for any other value. */
function namedParts(value: unknown, { key, pattern, path }: Position): [unknown, Position][] | undefined {
  if (pattern === "joins" && Array.isArray(value)) {
    return value.map((join, index) => [
      join,
      { key: `joins.${join.to}/${join.gate ?? DEFAULT_GATE}`, pattern: "joins.*", path: [...path, index] },
    ]);
  }
  if (!isMap(value)) return undefined;
  return Object.entries(value).map(([name, part]) => [
    part,
    { key: `${key}.${name}`, pattern: `${pattern}.${pattern === "gates" ? "*" : name}`, path: [...path, name] },
  ]);
}

export function asText(value: unknown): string {
  if (typeof value === "string") return value || '""';
  return stringify(value, { collectionStyle: "flow", lineWidth: 0, aliasDuplicateObjects: false }).trim();
}

/** The values that one key loses and gains. */
export interface ValueChange {
  readonly key: string;
  readonly removed: readonly ConfigValue[];
  readonly added: readonly ConfigValue[];
}

export function valueChanges(before: readonly ConfigValue[], after: readonly ConfigValue[]): ValueChange[] {
  const missingFrom = (others: readonly ConfigValue[], values: readonly ConfigValue[]) => {
    const known = new Set(others.map(({ key, text }) => `${key} ${text}`));
    return Map.groupBy(
      values.filter(({ key, text }) => !known.has(`${key} ${text}`)),
      ({ key }) => key,
    );
  };
  const [removed, added] = [missingFrom(after, before), missingFrom(before, after)];
  return [...new Set([...added.keys(), ...removed.keys()])].map((key) => ({
    key,
    removed: removed.get(key) ?? [],
    added: added.get(key) ?? [],
  }));
}
