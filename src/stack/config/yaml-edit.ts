import { isAlias, isCollection, isMap, isNode, isPair, isSeq, type Node, parseDocument, stringify } from "yaml";
import { Failure } from "../../failure.ts";
import { isMap as isPlainMap } from "./shapes.ts";

/** A value that is longer than this on one line is written as a block. */
const FLOW_WIDTH = 80;

interface Splice {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/**
 * Adds `additions` to a YAML file as a later layer would: maps merge and lists add up. It inserts text, and leaves every
 * other byte as it is, since printing the parsed document anew would change its layout.
 */
export function withAdditions(text: string, additions: object, file: string): string {
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const root = parseDocument(text, { uniqueKeys: false }).contents;
  // The sort is stable, so of two insertions at one place the inner, which comes first, stays first.
  const splices = splicesFor(root, additions, text, file).toSorted((a, b) => a.start - b.start);
  let [edited, position] = ["", 0];
  for (const { start, end, text: inserted } of splices) {
    edited += text.slice(position, start) + inserted.replaceAll("\n", newline);
    position = end;
  }
  return edited + text.slice(position);
}

function splicesFor(node: unknown, value: unknown, text: string, file: string): Splice[] {
  if (!isNode(node) || !node.range)
    throw new Failure(`${file} has a key without a value where nsjoin has to add to it.`);
  const [start] = node.range;
  if (isAlias(node) || node.anchor) {
    const line = text.slice(0, start).split("\n").length;
    throw new Failure(
      `${file}:${line}\n  This value is shared through a YAML anchor, so adding to it could change other entries. Use a profile, or make the edit by hand.`,
    );
  }
  let inner: Splice[] = [];
  let added: object;
  if (isMap(node) && isPlainMap(value)) {
    const pairs = new Map(node.items.map((pair) => [String(pair.key), pair]));
    const entries = Object.entries(value);
    inner = entries.flatMap(([key, item]) =>
      pairs.has(key) ? splicesFor(pairs.get(key)?.value, item, text, file) : [],
    );
    added = Object.fromEntries(entries.filter(([key]) => !pairs.has(key)));
  } else if (isSeq(node) && Array.isArray(value)) {
    added = value;
  } else {
    return [{ start, end: node.range[1], text: flowText(value) }];
  }
  if (Object.keys(added).length === 0) return inner;
  if (node.flow && node.items.length === 0) return [{ start, end: node.range[1], text: flowText(added) }];
  const afterLast = text.slice(0, endOf(node.items.at(-1))).trimEnd().length;
  if (node.flow)
    return [...inner, { start: afterLast, end: afterLast, text: `, ${flowText(added).slice(1, -1).trim()}` }];
  const indent = text
    .slice(text.lastIndexOf("\n", start) + 1, start)
    .replace("\uFEFF", "")
    .replace(/./g, " ");
  const lineEnd = afterLast + text.slice(afterLast).search(/\r?\n|$/);
  return [
    ...inner,
    {
      start: lineEnd,
      end: lineEnd,
      text: blockLines(added)
        .map((line) => `\n${indent}${line}`)
        .join(""),
    },
  ];
}

/** Where an item's own text ends. A block's range also takes in the comments and blank lines after it. */
function endOf(item: unknown): number {
  const node = (isPair(item) ? (item.value ?? item.key) : item) as Node;
  return isCollection(node) && !node.flow ? endOf(node.items.at(-1)) : (node.range?.[1] ?? 0);
}

/** Quoted wherever Pulumi's YAML would read a number, a date or a boolean. */
function flowText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(flowText).join(", ")}]`;
  if (!isPlainMap(value))
    return stringify([value], { version: "1.1", collectionStyle: "flow", lineWidth: 0 }).slice(2, -3);
  const entries = Object.entries(value).map(([key, item]) => `${flowText(key)}: ${flowText(item)}`);
  return entries.length > 0 ? `{ ${entries.join(", ")} }` : "{}";
}

/** A map or list as people write it in a stack file: an entry on each line, and a short entry on one line. */
export function blockLines(value: object): string[] {
  if (Array.isArray(value)) return value.map((item) => `- ${flowText(item)}`);
  return Object.entries(value).flatMap(([key, item]) => {
    const holdsMaps = item instanceof Object && Object.values(item).some(isPlainMap);
    const isLeaf = !(item instanceof Object) || "ports" in item;
    if (isLeaf || (!holdsMaps && flowText(item).length <= FLOW_WIDTH && !("joins" in item || "admit" in item))) {
      return `${flowText(key)}: ${flowText(item)}`;
    }
    return [`${flowText(key)}:`, ...blockLines(item).map((line) => `  ${line}`)];
  });
}
