import { stringify } from "yaml";
import type { KeyPath } from "../../../stack/config/problem.ts";
import { isMap } from "../../../stack/config/shapes.ts";
import { DEFAULT_GATE } from "../../../stack/model/stack.ts";
import type { SettingChange } from "../review.ts";

/**
 * How `diff` shows a change to a config key:
 * - `access`: by the connections that it opens or closes, so that another spelling of the same access is no change;
 * - `namespace`: in the table of namespaces;
 * - `setting`: as its old and new value, which goes for every key below it too;
 * - `harmless`: not at all, for the reason given.
 */
type ShownAs = "access" | "namespace" | "setting" | { readonly harmless: string };

export type KeyTable = Readonly<Record<string, ShownAs>>;

const SHOWN_BY_OUTCOME = { harmless: "It only says where keys come from, and those keys are compared." };

/** A key that is missing from these tables is shown as a setting, and fails the test that reads the schema. */
export const STACK_KEYS: KeyTable = {
  namespaces: "namespace",
  profiles: "setting",
  platform: "setting",
  platformPeers: "setting",
  defaults: "setting",
  dns: "setting",
  apiServer: "setting",
  external: "setting",
  systemPeers: "setting",
  expect: "setting",
  waivers: "setting",
  tower: "setting",
  guard: "setting",
  sweep: "setting",
  eject: "setting",
  projects: "setting",
  rancher: "setting",
  cluster: "setting",
  enforcement: "setting",
  hub: "setting",
  closeGates: "setting",
  // Which files are trusted is a setting. The others only say where keys come from.
  include: "setting",
  resources: { harmless: "Both forms create the same objects." },
  teardownTimeout: { harmless: "It only limits how long a run waits for a deletion." },
};

/** The keys of one namespace. `*` stands for the name of a gate or a join. */
export const NAMESPACE_KEYS: KeyTable = {
  lifetime: "namespace",
  reclaim: "namespace",
  handTo: "namespace",
  global: "access",
  inside: "access",
  admit: "access",
  expose: "access",
  policies: "access",
  egress: "access",
  "egress.cidrs": "access",
  "egress.to": "access",
  // The API server's addresses are often known only to the cluster.
  "egress.apiServer": "setting",
  "gates.*.pods": "access",
  "gates.*.ports": "access",
  "gates.*.from": "access",
  "gates.*.reachJoiners": "access",
  "gates.*.allow": "setting",
  "gates.*.deny": "setting",
  "gates.*.description": "setting",
  "joins.*.to": "access",
  "joins.*.gate": "access",
  "joins.*.direction": "access",
  "joins.*.pods": "access",
  "joins.*.ports": "access",
  "joins.*.targetPods": "access",
  "joins.*.strategy": "access",
  "joins.*.expires": "setting",
  "joins.*.reason": "setting",
  contact: "setting",
  labels: "setting",
  annotations: "setting",
  quota: "setting",
  limits: "setting",
  expires: "setting",
  ttl: "setting",
  adopt: "setting",
  isolate: "setting",
  reopen: "setting",
  project: "setting",
  profile: SHOWN_BY_OUTCOME,
  overlay: SHOWN_BY_OUTCOME,
  drop: SHOWN_BY_OUTCOME,
};

/** Writing one of these values, or removing it, changes nothing. */
const DEFAULT_VALUES: Readonly<Record<string, unknown>> = {
  platform: "kubernetes",
  platformPeers: true,
  eject: false,
  sweep: true,
  "defaults.direction": "outbound",
  "defaults.strategy": "native",
  "defaults.egress": "open",
  "egress.apiServer": false,
  adopt: false,
  isolate: true,
  reopen: false,
};

/** What a reviewer must know of a setting that gives up a safeguard. Undefined for any other. */
export function hazardOf({ scope, key, before, after }: SettingChange): string | undefined {
  if (scope !== "stack" && scope !== "template") return undefined;
  if (key === "guard" && (after.includes("off") || (before.includes("on") && after.length === 0))) {
    return "Unless another stack guards the cluster, whoever can label a namespace can then join any gate.";
  }
  if (key === "sweep" && after.includes("false")) return "Nothing in the cluster then ends a lapsed join or grant.";
  if (key === "eject" && after.includes("true")) {
    return "The stack gives up all that it owns. Access stays as it is, and the stack no longer guards or repairs it.";
  }
  if (key === "include.trusted" && after.length > 0) {
    return "A trusted file may change any namespace of the stack, and may declare global ones.";
  }
  return undefined;
}

/** Whether any new namespace may be expected to have such a value. A weaker Pod Security level is never routine. */
export function isRoutine(key: string, values: readonly string[]): boolean {
  if (key.startsWith("labels.pod-security.kubernetes.io/")) return !values.includes("privileged");
  return /^(labels|annotations|quota|limits|ttl|expires|contact)(\.|$)|^gates\..*\.description$/.test(key);
}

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
