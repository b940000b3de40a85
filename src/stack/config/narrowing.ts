import { isDeepStrictEqual } from "node:util";
import ipaddr from "ipaddr.js";
import { isBlockInside } from "../../kube/address-block.ts";
import { quote, someOf } from "../../wording.ts";
import { isPattern } from "../model/consent.ts";
import { overlap } from "../model/glob-overlap.ts";
import { splitGate } from "../model/names.ts";
import { parsePort } from "../model/ports.ts";
import { DEFAULT_GATE } from "../model/stack.ts";
import { combine, inside, type Layer } from "./layers.ts";
import { isOverlayPath } from "./overlays.ts";
import type { Problem } from "./problem.ts";
import { isMap } from "./shapes.ts";

/** Lists add up, so a list that reads as a narrower copy of the one below it would leave the wider one in force. */

export interface Misleading {
  /** Lists and maps that look like a replacement, and are not one. */
  readonly narrower: Problem[];
  /** Overlays, and lists in them, that repeat what is there. */
  readonly repeated: Problem[];
}

/** The maps whose entries each open something. */
const OPENING_MAPS = ["gates", "expose", "policies", "egress"];

/** Judges the layers of one namespace or profile. The problems' paths are those of the layers. */
export function misleadingLayers(layers: readonly Layer[]): Misleading {
  const found: Misleading = { narrower: [], repeated: [] };
  for (const [index, layer] of layers.entries()) {
    if (index === 0) continue;
    const below = layers.slice(0, index);
    const { narrower, repeated } = compare(below, layer, []);
    found.narrower.push(...narrower);
    if (!isOverlayPath(layer.path)) continue;
    const isIdle = narrower.length === 0 && isDeepStrictEqual(combine(below), combine([...below, layer]));
    const message = "This overlay repeats what is there already, and changes nothing. Remove it.";
    found.repeated.push(
      ...(isIdle && repeated.length === 0 && !layer.drops ? [{ path: layer.path, message }] : repeated),
    );
  }
  return found;
}

function compare(below: readonly Layer[], { value, path }: Layer, keys: readonly string[]): Misleading {
  const found: Misleading = { narrower: [], repeated: [] };
  if (below.length === 0) return found;
  const replace = `To replace it, add this to the ${path[0] === "profiles" && !isOverlayPath(path) ? "namespace, with the list" : "same entry"}:\n  drop: [${keys.join(".")}]`;
  if (isMap(value)) {
    const inherited = Object.keys(value).length === 0 && OPENING_MAPS.includes(keys.join(".")) && combine(below);
    if (isMap(inherited) && Object.keys(inherited).length > 0) {
      const message = `Maps merge by key, so ${someOf(Object.keys(inherited))} would stay. ${replace}`;
      found.narrower.push({ path, message });
    }
    // An entry of egress.to narrows nothing while egress.cidrs opens the same addresses to every pod and port.
    const blocks = keys.join(".") === "egress" && !value.cidrs ? combine(inside(below, "cidrs")) : undefined;
    if (Array.isArray(value.to) && value.to.some((entry) => blocks && covers("to", { cidrs: blocks }, entry))) {
      const message = `The inherited egress.cidrs opens these addresses already, on every port, and would stay. ${replace.replace("[egress]", "[egress.cidrs]")}`;
      found.narrower.push({ path: [...path, "to"], message });
    }
    for (const [key, inner] of Object.entries(value)) {
      const deeper = compare(inside(below, key), { value: inner, path: [...path, key] }, [...keys, key]);
      found.narrower.push(...deeper.narrower);
      found.repeated.push(...deeper.repeated);
    }
  }
  const inherited = Array.isArray(value) && combine(below);
  if (!Array.isArray(value) || !Array.isArray(inherited)) return found;

  const key = keys.at(-1) ?? "";
  // An item that a later layer has dropped leaves a hole, in every list that had it.
  const items = value.filter((item) => item !== undefined);
  const isIn = (list: readonly unknown[]) => (item: unknown) => list.some((other) => covers(key, other, item));
  const staying = inherited.filter((item) => !isIn(items)(item));
  const restates = items.some(isIn(inherited));
  // Two profiles may well have a join or a peer in common.
  const isShared = keys.length === 1 && path[0] === "profiles" && !isOverlayPath(path);
  if (staying.length > 0 && (value.length === 0 || (restates && !isShared))) {
    const onlyAdd = value.length > 0 ? "\nTo add to it, list only what is new." : "";
    const message = `Lists add up, so the inherited ${someOf(staying.map(quote), 5)} would stay. ${replace}${onlyAdd}`;
    found.narrower.push({ path, message });
  } else if (items.length > 0 && staying.length === 0 && items.every(isIn(inherited))) {
    const message = `This list repeats the one that it is added to, so whatever that one gains still applies here. ${replace}`;
    found.repeated.push({ path, message });
  }
  return found;
}

/** Whether `wide`, as a value under `key`, includes all that `narrow` does. Neither has been through the schema yet. */
function covers(key: string, wideValue: unknown, narrowValue: unknown): boolean {
  const [wide, narrow] = [longForm(key, wideValue), longForm(key, narrowValue)];
  if (Array.isArray(wide) && Array.isArray(narrow)) {
    if (key === "except" || key === "matchExpressions") return isDeepStrictEqual(wide, narrow);
    return narrow.every((item) => wide.some((other) => covers(key, other, item)));
  }
  // A key that is left out means "all", so each further key narrows.
  if (isMap(wide) && isMap(narrow))
    return Object.keys(wide).every((inner) => covers(inner, wide[inner], narrow[inner]));
  if (wide instanceof Object || narrow instanceof Object || narrow === undefined) return false;
  const [a, b] = [String(wide), String(narrow)];
  if (a === b) return true;
  if (key === "ports") return coversPort(a, b);
  if (key === "cidrs" || key === "cidr") return ipaddr.isValidCIDR(a) && ipaddr.isValidCIDR(b) && isBlockInside(b, a);
  // A wildcard of the narrower pattern stands in as one character, which only a * of the wider one can cover.
  return (
    key === "allow" && isPattern(a) && !(b.includes("*") && a.includes("?")) && overlap(a, b.replace(/[*?]/g, "_"))
  );
}

function longForm(key: string, value: unknown): unknown {
  if (key === "admit") return isMap(value) ? value : { peer: value };
  if (key !== "joins") return value;
  const join = isMap(value) ? value : { to: value };
  return { gate: DEFAULT_GATE, ...join, ...splitGate(String(join.to)) };
}

function coversPort(wideText: string, narrowText: string): boolean {
  const [wide, narrow] = [parsePort(wideText), parsePort(narrowText)];
  if (!wide || !narrow || wide.protocol !== narrow.protocol) return false;
  if ("name" in wide || "name" in narrow) return isDeepStrictEqual(wide, narrow);
  return wide.first <= narrow.first && narrow.last <= wide.last;
}
