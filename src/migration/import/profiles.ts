import { append } from "../../multimap.ts";
import { freeName, nameFrom, podWords } from "../../reach/advice/names.ts";
import type { SelectionConfig, WrittenNamespace } from "../../reach/advice/spelling.ts";
import { remembered } from "../../remembered.ts";
import { isMap } from "../../stack/config/shapes.ts";

/** Fewer namespaces than this are easier to read with their keys written out. */
export const FEWEST_USERS = 4;
/** What this share of the namespaces of one lifetime have goes in their base profile, and the others drop it. */
const USUAL_SHARE = 0.9;
/** A profile must be this many bytes longer than its name, unless it holds a label. */
const LEAST_SAVING = 30;
/** Profiles cannot go in included files, and Pulumi cannot start a program with 128 KiB of config. */
const MOST_BYTES = 24 * 1024;

/** The keys that only a base profile holds, because a comment for the reader stands beside them. */
const BASE_KEYS = ["lifetime", "adopt", "isolate"];

export interface Factored {
  readonly profiles: Map<string, WrittenNamespace>;
  readonly namespaces: Map<string, WrittenNamespace>;
}

interface Shared {
  readonly traits: readonly Trait[];
  readonly users: readonly string[];
}

/**
 * Moves what namespaces share into profiles: a base profile for each lifetime, isolated or not, and one more for
 * each set of traits that the very same namespaces have. `taken` are the names of the profiles that the Pulumi project has already.
 */
export function factorProfiles(written: ReadonlyMap<string, WrittenNamespace>, taken: readonly string[]): Factored {
  const own = new Map([...written].map(([name, namespace]) => [name, traitsOf(namespace)]));
  const used = new Map<string, string[]>();
  const dropped = new Map<string, string[]>();
  const profiles = new Map<string, WrittenNamespace>();
  let room = MOST_BYTES;

  function add(choices: string[], { traits, users }: Shared): void {
    const ids = new Set(traits.map(({ id }) => id));
    const name = freeName(choices, [...ids].join(), (each) => profiles.has(each) || taken.includes(each));
    profiles.set(name, withTraits(traits));
    room -= name.length + bytesOf(traits);
    for (const user of users) {
      append(used, user, name);
      own.set(user, own.get(user)?.filter(({ id }) => !ids.has(id)) ?? []);
    }
  }

  const byBase = Map.groupBy(written, ([, namespace]) => baseName(namespace));
  for (const [base, entries] of [...byBase].sort(([, a], [, b]) => b.length - a.length)) {
    const users = entries.map(([name]) => name);
    if (users.length < FEWEST_USERS) continue;
    const usual = holders(users, own).flatMap((each) =>
      each.users.length >= USUAL_SHARE * users.length ? each.traits : [],
    );
    // Of two traits with one path, a namespace could not drop the one and keep the other.
    const distinct = usual.filter(({ path }, index) => usual.findIndex((other) => other.path === path) === index);
    const traits = bytesOf(distinct) <= room / 2 ? distinct : distinct.filter(({ key }) => key !== "policies");
    for (const user of users) {
      const missing = traits.filter((trait) => !own.get(user)?.some((other) => stands(other, trait)));
      for (const { path } of missing) append(dropped, user, path);
    }
    add([base, `imported-${base}`], { traits, users });
  }

  // `drop` acts on all of a namespace's profiles, so what replaces a dropped trait stays in the namespace itself.
  const movable = new Map(
    [...own].map(([name, traits]) => [
      name,
      traits.filter(({ key, path }) => !BASE_KEYS.includes(key) && !dropped.get(name)?.includes(path)),
    ]),
  );
  const shared = holders([...written.keys()], movable).filter(({ users }) => users.length >= FEWEST_USERS);
  // Labels stay apart from the rest, so that a profile which is named after a label does not also open the network.
  const groupKey = ({ traits, users }: Shared) => `${traits[0]?.key === "labels"} ${users}`;
  const groups = [...Map.groupBy(shared, groupKey).values()]
    .map((same): Shared => ({ traits: same.flatMap(({ traits }) => traits), users: same[0]?.users ?? [] }))
    .sort((a, b) => b.users.length * bytesOf(b.traits) - a.users.length * bytesOf(a.traits));
  for (const group of groups) {
    const choices = profileNames(group.traits);
    const hasLabel = group.traits.some(({ key }) => key === "labels");
    const saving = bytesOf(group.traits) - (choices[0]?.length ?? 0);
    if ((hasLabel || saving >= LEAST_SAVING) && bytesOf(group.traits) < room) add(choices, group);
  }

  const namespaces = [...written].map(([name, { global }]): [string, WrittenNamespace] => {
    const profile = used.get(name);
    const { lifetime, adopt, isolate, ...rest } = withTraits(own.get(name) ?? []);
    const drop = dropped.get(name);
    return [
      name,
      { profile: profile?.length === 1 ? profile[0] : profile, drop, lifetime, adopt, isolate, global, ...rest },
    ];
  });
  return { profiles, namespaces: new Map(namespaces) };
}

function baseName({ lifetime, isolate }: WrittenNamespace): string {
  if (lifetime === "short-lived") return isolate === false ? "preview-not-isolated" : "preview";
  return isolate === false ? "not-isolated" : "standard";
}

/** Whether a namespace with `own` need not drop `inherited`: it is the same trait, or a label that overrides it. */
function stands(own: Trait, inherited: Trait): boolean {
  return own.id === inherited.id || (own.key === "labels" && own.path === inherited.path);
}

/** Each trait that some of these namespaces have, with those that have it. */
function holders(names: readonly string[], traits: ReadonlyMap<string, readonly Trait[]>): Shared[] {
  const found = new Map<string, { traits: Trait[]; users: string[] }>();
  for (const name of names) {
    // In a stack's own file, Pulumi takes a map whose one key is `secure` for a secret.
    for (const trait of traits.get(name)?.filter(({ id }) => !id.includes('"secure"')) ?? []) {
      remembered(found, trait.id, () => ({ traits: [trait], users: [] })).users.push(name);
    }
  }
  return [...found.values()];
}

function bytesOf(traits: readonly Trait[]): number {
  return JSON.stringify(withTraits(traits)).length;
}

const ENVIRONMENT_KEY = /^(env|environment|stage)([-_.]?name)?$/i;

/** Names for a profile that say what is in it, the best first. */
function profileNames(traits: readonly Trait[]): string[] {
  const byTrait = traits.map((trait) => wordsFor(trait).map(nameFrom));
  // A profile that opens the network in several ways must not pass for just one of them.
  const isMixed = traits.length > 1 && traits[0]?.key !== "labels";
  const both = traits.length === 2 ? [byTrait.map(([best]) => best).join("-and-")] : [];
  const names = isMixed ? [...both, ...byTrait.flat().map((name) => `${name}-and-more`)] : byTrait.flat();
  return [...names, ...[2, 3, 4, 5, 6, 7, 8, 9].map((number) => `${names[0]}-${number}`)];
}

function wordsFor({ key, entry = "", value }: Trait): string[][] {
  switch (key) {
    case "labels":
      return labelWords(entry, String(value));
    case "admit": {
      const { pods, ports = [] }: SelectionConfig = isMap(value) ? value : {};
      return [
        ["admits", entry, ...podWords(pods), ...ports],
        [entry, ...podWords(pods)],
      ];
    }
    case "quota": {
      const [resource = "", amount] = Object.entries(value as object).find(([name]) => name === "pods") ?? [];
      return [amount ? ["quota", amount, resource] : ["quota"]];
    }
    case "inside":
      return [["closed-inside"]];
    case "egress":
      return [["restricted-egress"]];
    case "policies":
      return [[entry]];
    case "joins":
      return [
        ["joins", entry.replace(/\/.*/, "")],
        ["joins", entry],
      ];
    case "gates":
      return [["gate", entry]];
    default:
      return [[key, entry]];
  }
}

function labelWords(key: string, value: string): string[][] {
  const word = key.replace(/.*\//, "");
  if (key.startsWith("pod-security.kubernetes.io/")) {
    return [word === "enforce" ? ["pod-security", value] : ["pod-security", word, value]];
  }
  if (/^(true|yes|)$/i.test(value)) return [[word]];
  if (/^(false|no)$/i.test(value)) return [["not", word.replace(/^is[-_.]/, "")]];
  return [...(ENVIRONMENT_KEY.test(word) ? [[value]] : []), [word, value]];
}

/** The smallest part of a namespace's config that a profile can hold, such as one label, one join or the quota. */
interface Trait {
  readonly key: string;
  /** Its key in a map, or what `drop` calls it in a list. Absent if it is the whole value of `key`. */
  readonly entry?: string;
  readonly value: unknown;
  /** What `drop` calls it. */
  readonly path: string;
  /** The same for equal traits. */
  readonly id: string;
}

/** The keys that profiles share, in the order in which they are written, and how each divides into traits. */
const KEYS = new Map<string, "whole" | "map" | "list">([
  ["lifetime", "whole"],
  ["adopt", "whole"],
  ["isolate", "whole"],
  ["labels", "map"],
  ["inside", "whole"],
  ["admit", "list"],
  ["gates", "map"],
  ["joins", "list"],
  ["expose", "map"],
  ["egress", "whole"],
  ["quota", "whole"],
  ["limits", "whole"],
  ["policies", "map"],
]);

function traitsOf(namespace: WrittenNamespace): Trait[] {
  return [...KEYS].flatMap(([key, shape]) => {
    const whole = namespace[key];
    const trait = (value: unknown, entry?: string): Trait => ({
      key,
      entry,
      value,
      path: entry === undefined ? key : `${key}.${entry}`,
      id: JSON.stringify([key, entry, value]),
    });
    if (whole === undefined) return [];
    if (shape === "whole") return [trait(whole)];
    if (!Array.isArray(whole)) return Object.entries(whole as object).map(([entry, value]) => trait(value, entry));
    return whole.map((item) => trait(item, String(isMap(item) ? (item.peer ?? item.to) : item)));
  });
}

/** The reverse of `traitsOf`. */
function withTraits(traits: readonly Trait[]): WrittenNamespace {
  const byKey = Map.groupBy(traits, ({ key }) => key);
  const entries = [...KEYS].flatMap(([key, shape]) => {
    const own = byKey.get(key);
    if (!own) return [];
    if (shape === "map") return [[key, Object.fromEntries(own.map(({ entry, value }) => [entry, value]))]];
    return [[key, shape === "list" ? own.map(({ value }) => value) : own[0]?.value]];
  });
  return Object.fromEntries(entries);
}
