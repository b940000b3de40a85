import { isDeepStrictEqual } from "node:util";
import type { KeyPath } from "./problem.ts";
import { isMap, valueAt } from "./shapes.ts";

/**
 * One of several values that combine into one, with the path at which it was written. Maps merge by key, lists add up,
 * and a later value of another kind wins. An undefined entry has been dropped, and still holds its place in a list.
 */
export interface Layer {
  readonly value: unknown;
  readonly path: KeyPath;
  /** Whether it took something out of the layers below it. */
  readonly drops?: boolean;
}

export function combine(layers: readonly Layer[]): unknown {
  const last = layers.at(-1)?.value;
  if (Array.isArray(last)) return itemsOf(layers).map(({ value }) => value);
  if (!isMap(last)) return last;
  const keys = new Set(inForce(layers).flatMap(({ value }) => Object.keys(value as object)));
  const entries = [...keys].map((key) => [key, combine(inside(layers, key))]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Where the key at `path` of the combined value was written or, if nowhere, the nearest key above it. */
export function originOf(layers: readonly Layer[], path: KeyPath): KeyPath {
  const [key, ...rest] = path;
  const below = key === undefined ? [] : inside(layers, key);
  return below.length > 0 ? originOf(below, rest) : [...(layers.at(-1)?.path ?? []), ...path];
}

/** The layers of one key of a map, or of one item of a list. */
export function inside(layers: readonly Layer[], key: string | number): Layer[] {
  const last = layers.at(-1)?.value;
  if (Array.isArray(last)) return itemsOf(layers).slice(Number(key), Number(key) + 1);
  if (!isMap(last)) return [];
  return inForce(layers)
    .map(({ value, path }) => ({ value: valueAt(value, [key]), path: [...path, key] }))
    .filter(({ value }) => value !== undefined);
}

/** The layers after the last one whose value is of another kind than the top layer's. */
function inForce(layers: readonly Layer[]): readonly Layer[] {
  const isSameKind = Array.isArray(layers.at(-1)?.value) ? Array.isArray : isMap;
  return layers.slice(layers.findLastIndex(({ value }) => !isSameKind(value)) + 1);
}

/** An item that an earlier layer has already is not added again. A repeat within one layer is left to the checks. */
function itemsOf(layers: readonly Layer[]): Layer[] {
  const items: Layer[] = [];
  for (const { value: list, path } of inForce(layers)) {
    const earlier = [...items];
    for (const [index, value] of (list as unknown[]).entries()) {
      if (value === undefined || earlier.some((item) => isDeepStrictEqual(item.value, value))) continue;
      items.push({ value, path: [...path, index] });
    }
  }
  return items;
}
