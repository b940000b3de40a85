import { distinctBy } from "../../multimap.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { DEFAULT_GATE } from "../model/stack.ts";
import { combine, inside, type Layer, originOf } from "./layers.ts";
import { type Misleading, misleadingLayers } from "./narrowing.ts";
import { DECLARATION, declaredLayers, isOverlay, isOverlayPath, noBase } from "./overlays.ts";
import type { KeyPath, Problem } from "./problem.ts";
import { isMap } from "./shapes.ts";

/** A config as written, with each namespace combined from its profiles, its own keys and its overlays. */
export interface ResolvedConfig {
  readonly config: Record<string, unknown>;
  /** Where a key of the combined config was written. */
  origin(path: KeyPath): KeyPath;
  /** Their paths are those at which the keys were written. */
  readonly problems: readonly Problem[];
  /** Their paths, too, are those at which the keys were written. */
  readonly misleading: Misleading;
  /** The namespaces that name a profile which is not there. What else they seem to lack would only mislead. */
  readonly incomplete: ReadonlySet<string>;
}

/** Works on the config as written, ahead of the schema, which then judges the outcome. */
export function resolveProfiles(raw: Record<string, unknown>): ResolvedConfig {
  const problems: Problem[] = [];
  const incomplete = new Set<string>();
  const declared = (key: string) =>
    Object.entries(isMap(raw[key]) ? raw[key] : {}).map(([name, value]): [string, Layer[]] => {
      if (isOverlay(value)) problems.push({ path: [key, name], message: noBase(name, []) });
      return [name, declaredLayers(value, [key, name])];
    });
  const profiles = new Map(declared("profiles").map(([name, layers]) => [name, withDrops([], layers, problems)]));
  const namespaces = new Map(
    declared("namespaces").map(([name, own]) => {
      const inherited = profilesNamed(own).flatMap(({ value, path }) => {
        const layers = profiles.get(String(value));
        if (layers) return layers.filter(({ value }) => isMap(value));
        incomplete.add(name);
        problems.push({ path, message: noSuchProfile(String(value), [...profiles.keys()]) });
        return [];
      });
      return [name, withDrops(inherited, own.map(withProfileList), incomplete.has(name) ? [] : problems)];
    }),
  );
  const layered = new Map(Object.entries({ profiles, namespaces }).filter(([key]) => isMap(raw[key])));
  const combined = [...layered].map(([key, byName]) => [
    key,
    Object.fromEntries([...byName].map(([name, layers]) => [name, layers[1] ? combine(layers) : layers[0]?.value])),
  ]);
  return {
    config: { ...raw, ...Object.fromEntries(combined) },
    origin(path) {
      const [key, name, ...rest] = path;
      const layers = layered.get(String(key))?.get(String(name));
      const isWritten = rest[0] === DECLARATION || isOverlayPath(path);
      return layers && !isWritten ? originOf(layers, rest) : path;
    },
    misleading: misleadingIn([...profiles.values(), ...namespaces.values()]),
    problems,
    incomplete,
  };
}

/** Each place is reported once, however many namespaces use its profile. */
function misleadingIn(entries: readonly Layer[][]): Misleading {
  const all = entries.filter((layers) => layers.length > 1).map(misleadingLayers);
  const once = (problems: Problem[]) => distinctBy(problems, ({ path }) => path.join("\n"));
  return {
    narrower: once(all.flatMap(({ narrower }) => narrower)),
    repeated: once(all.flatMap(({ repeated }) => repeated)),
  };
}

function noSuchProfile(name: string, known: readonly string[]): string {
  const others = known.length > 0 ? `The profiles: ${someOf(known)}.` : "Declare it under nsjoin:profiles.";
  return `There is no profile ${quote(name)}.${didYouMean(name, known)} ${others}`;
}

/** One profile may be written without a list. As a list, it adds up with an overlay's. */
function withProfileList({ value, path }: Layer): Layer {
  const isSingle = isMap(value) && value.profile !== undefined && !Array.isArray(value.profile);
  return { value: isSingle ? { ...value, profile: [value.profile] } : value, path };
}

function profilesNamed(own: readonly Layer[]): Layer[] {
  const lists = inside(withDrops([], own.map(withProfileList), []), "profile");
  const names = (combine(lists) ?? []) as unknown[];
  return names.flatMap((name, index) => (name instanceof Object || name === null ? [] : inside(lists, index)));
}

/** Stacks `own` on `inherited`. What a layer lists under `drop` is taken out of the layers below it. */
function withDrops(inherited: readonly Layer[], own: readonly Layer[], problems: Problem[]): Layer[] {
  let layers = [...inherited];
  for (const { value, path } of own) {
    if (!isMap(value) || !Array.isArray(value.drop)) {
      layers.push({ value, path });
      continue;
    }
    const { drop, ...keys } = value;
    for (const [index, entry] of drop.entries()) {
      const rest = layers.map((layer) => ({ ...layer, value: without(layer.value, String(entry)) }));
      if (rest.every((layer, at) => layer.value === layers[at]?.value)) {
        const message = `Nothing that is inherited here has ${quote(entry)}. Write a key, such as quota, or one of its entries, such as labels.team, admit.ingress or joins.payments/postgres.`;
        problems.push({ path: [...path, "drop", index], message });
      }
      layers = rest;
    }
    layers.push({ value: keys, path, drops: true });
  }
  return layers;
}

/** A copy without the entry at a dotted path, or the value itself if it has no such entry. */
function without(value: unknown, entry: string): unknown {
  if (Array.isArray(value)) {
    const isDropped = (item: unknown) => item !== undefined && namesOf(item).includes(entry);
    return value.some(isDropped) ? value.map((item) => (isDropped(item) ? undefined : item)) : value;
  }
  if (!isMap(value)) return value;
  if (Object.hasOwn(value, entry) && value[entry] !== undefined) return { ...value, [entry]: undefined };
  // A label's key has dots of its own, so the path is cut after a key that the map really has.
  const key = Object.keys(value).find((key) => entry.startsWith(`${key}.`));
  if (key === undefined) return value;
  const rest = without(value[key], entry.slice(key.length + 1));
  if (rest === value[key]) return value;
  // An empty `ports` or `pods` stays, and is refused, since without the key it would mean all of them.
  const isEmptied = ["quota", "limits", "default", "defaultRequest", "min", "max"].includes(key) && isEmpty(rest);
  return { ...value, [key]: isEmptied ? undefined : rest };
}

function isEmpty(map: unknown): boolean {
  return isMap(map) && Object.values(map).every((value) => value === undefined);
}

/** What `drop` may call an item of a list: a peer by its name, a join as target/gate, and text as itself. */
function namesOf(item: unknown): string[] {
  const name = String(isMap(item) ? (item.peer ?? [item.to, item.gate].filter(Boolean).join("/")) : item);
  const suffix = `/${DEFAULT_GATE}`;
  return [name, name.endsWith(suffix) ? name.slice(0, -suffix.length) : name + suffix];
}
