import { didYouMean, quote } from "../../wording.ts";
import type { Entry } from "./entries.ts";
import type { Layer } from "./layers.ts";
import { type KeyPath, type PlacedProblem, placedProblem } from "./problem.ts";
import { flag, isMap } from "./shapes.ts";

/** The key under which a declaration carries its overlays. A file cannot write a symbol. */
const OVERLAYS = Symbol("overlays");
/** Stands in a key path, with an index after it, for one of those overlays. */
const OVERLAY_STEP = "<overlay>";

/** Ends the key path of a namespace, to mean the entry that declares it and none of its overlays. */
export const DECLARATION = "<declaration>";

export function isOverlayPath(path: KeyPath): boolean {
  return path.includes(OVERLAY_STEP);
}

export function withoutOverlayStep(path: KeyPath): KeyPath {
  return isOverlayPath(path) ? path.toSpliced(path.indexOf(OVERLAY_STEP), 2) : path;
}

/** The layers of a declaration: itself, and then each of its overlays. */
export function declaredLayers(value: unknown, path: KeyPath): Layer[] {
  const overlays: unknown[] = (isMap(value) && Reflect.get(value, OVERLAYS)) || [];
  return [{ value, path }, ...overlays.map((value, index) => ({ value, path: [...path, OVERLAY_STEP, index] }))];
}

export function isOverlay(value: unknown): boolean {
  return isMap(value) && flag.safeParse(value.overlay).data === true;
}

/**
 * Joins several maps of namespaces, or of profiles, into the one map under `key`. A name may be in several of them only
 * if all but one say `overlay: true`. Overlays apply in the order of `parts`.
 */
export function joinDeclarations(key: string, parts: readonly Entry[], fallback: Entry): Entry {
  const found: PlacedProblem[] = [];
  const homes = new Map<string, { base: Entry; overlays: Entry[] }>();
  const written = parts.flatMap((part) =>
    Object.entries(part.value as object).map(([name, value]) => ({ part, name, value })),
  );
  const report = (part: Entry, name: string, message: string) =>
    found.push(placedProblem(part.locate([name]), { path: [key, name], message }));
  const combined: Record<string, unknown> = {};
  for (const { part, name, value } of written.filter(({ value }) => !isOverlay(value))) {
    const first = homes.get(name)?.base.locate([name]);
    if (first) {
      const wayOut = "To add to it, write overlay: true.";
      report(part, name, `${quote(name)} is declared twice. The first is at ${first.file}:${first.line}. ${wayOut}`);
    } else {
      homes.set(name, { base: part, overlays: [] });
      combined[name] = value;
    }
  }
  for (const { part, name, value } of written.filter(({ value }) => isOverlay(value))) {
    const [home, base] = [homes.get(name), combined[name]];
    if (!home) report(part, name, noBase(name, [...homes.keys()]));
    else if (isMap(base)) {
      home.overlays.push(part);
      const { overlay: _, ...keys } = value;
      combined[name] = { ...base, [OVERLAYS]: [...(Reflect.get(base, OVERLAYS) ?? []), keys] };
    }
  }
  return {
    value: combined,
    locate(path) {
      const [name = "", step, index, ...rest] = path;
      const home = homes.get(String(name));
      const overlay = step === OVERLAY_STEP ? home?.overlays[Number(index)] : undefined;
      return overlay ? overlay.locate([name, ...rest]) : (home?.base ?? fallback).locate(path);
    },
    problems: (path) => [...found, ...parts.flatMap((part) => part.problems(path))],
  };
}

export function noBase(name: string, declared: readonly string[]): string {
  return `This is an overlay, and no other file of the stack declares ${quote(name)}.${didYouMean(name, declared)}`;
}
