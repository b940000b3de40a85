import type { WrittenNamespace } from "../../reach/advice/spelling.ts";
import { isMap } from "../../stack/config/shapes.ts";

/** The smallest part of a namespace's config that a profile can hold, such as one label, one join or the quota. */
export interface Trait {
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

export function traitsOf(namespace: WrittenNamespace): Trait[] {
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
export function withTraits(traits: readonly Trait[]): WrittenNamespace {
  const byKey = Map.groupBy(traits, ({ key }) => key);
  const entries = [...KEYS].flatMap(([key, shape]) => {
    const own = byKey.get(key);
    if (!own) return [];
    if (shape === "map") return [[key, Object.fromEntries(own.map(({ entry, value }) => [entry, value]))]];
    return [[key, shape === "list" ? own.map(({ value }) => value) : own[0]?.value]];
  });
  return Object.fromEntries(entries);
}
