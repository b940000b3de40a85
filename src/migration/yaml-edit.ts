import {
  type Alias,
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  type Node,
  parseDocument,
  visit,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import { layered } from "../reach/advice/merge.ts";
import { blockLines, flowText } from "../reach/advice/printing.ts";
import { isMap as isPlainMap } from "../stack/config/shapes.ts";

interface Splice {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/**
 * Adds `additions` to a YAML file as a later layer would: maps merge and lists add up. It inserts text, and leaves every
 * other byte as it is, since printing the parsed document anew would change its layout.
 */
export function withAdditions(text: string, additions: object): string {
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  // The sort is stable, so of two insertions at one place the inner, which comes first, stays first.
  const splices = new Editor(text).splices(additions).toSorted((a, b) => a.start - b.start);
  let [edited, position] = ["", 0];
  for (const { start, end, text: inserted } of splices) {
    edited += text.slice(position, start) + inserted.replaceAll("\n", newline);
    position = end;
  }
  return edited + text.slice(position);
}

/**
 * Sets entries of the map at `path`, and leaves every other byte as it is. Each entry is given as its whole text, in
 * block style and not indented, or as undefined to remove it.
 */
export function withEntries(
  text: string,
  path: readonly string[],
  entries: ReadonlyMap<string, string | undefined>,
): string {
  const newline = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
  const spliced = (start: number, end: number, inserted: string) =>
    text.slice(0, start) + inserted.replaceAll("\n", newline) + text.slice(end);
  // Pulumi ends a line at a lone CR, and the library does not.
  const source = text.replace(/\r(?!\n)/g, "\n");
  const lineStart = (at: number) => source.slice(0, at).lastIndexOf("\n") + 1;
  const lineEnd = (at: number) => at + source.slice(at).search(/\r?\n|$/);
  const endOfEntry = (item: unknown) => lineEnd(source.slice(0, endOf(item)).trimEnd().length);
  const blocks = [...entries.values()].flatMap((block) => block?.trimEnd() ?? []).join("\n");
  const under = (keys: readonly string[]) => keys.reduceRight((inner, key) => `${key}:\n${indented(inner, 2)}`, blocks);

  let node: unknown = parseDocument(source, { uniqueKeys: false }).contents;
  let column = 0;
  for (let depth = 0; ; depth++) {
    if (!isMap(node)) {
      if (!blocks) return text;
      const rest = indented(under(path.slice(depth)), column);
      if (depth === 0) return spliced(text.length, text.length, `${/(^|\n)$/.test(source) ? "" : "\n"}${rest}\n`);
      // The value is empty, null, or an alias of a map.
      const [start, end] = rangeOf(node as Node);
      const merged = isAlias(node) ? `\n${indented(`<<: *${node.source}`, column)}` : "";
      return spliced(start, lineEnd(end), `${source.slice(end, lineEnd(end))}${merged}\n${rest}`);
    }
    const [start, end] = rangeOf(node);
    if (node.flow) {
      const lines = indented(flowMapLines(node, source).join("\n"), column);
      const remark = source.slice(end, lineEnd(end));
      const from = depth > 0 ? source.slice(0, start).trimEnd().length : start;
      return withEntries(
        spliced(from, lineEnd(end), remark + ((depth > 0 || remark) && lines ? `\n${lines}` : lines)),
        path,
        entries,
      );
    }
    column = start - lineStart(start);
    const pairs: YAMLMap["items"] = node.items;
    const pairOf = (key: string | undefined) => pairs.find((pair) => String(pair.key) === key);
    const inner = pairOf(path[depth]);
    if (inner) {
      [node, column] = [inner.value, column + 2];
      continue;
    }
    const [old] = depth === path.length ? [...entries.keys()].flatMap((key) => pairOf(key) ?? []) : [];
    const last = endOfEntry(pairs.at(-1));
    if (!old) return blocks ? spliced(last, last, `\n${indented(under(path.slice(depth)), column)}`) : text;
    const block = entries.get(String(old.key))?.trimEnd();
    const [from, to] = [lineStart(rangeOf(old.key as Node)[0]), endOfEntry(old)];
    const edited = block ? spliced(from, to, indented(block, column)) : spliced(from, to + newline.length, "");
    return withEntries(edited, path, new Map([...entries].filter(([key]) => key !== String(old.key))));
  }
}

function indented(lines: string, width: number): string {
  return lines.replace(/^(?=.)/gm, " ".repeat(width));
}

/** The entries of a map in braces, each as it was written, and the comments between them. */
function flowMapLines(map: YAMLMap, text: string): string[] {
  let [position, end] = rangeOf(map);
  const commentsUpTo = (at: number) => text.slice(position, at).match(/#.*/g) ?? [];
  const lines = map.items.flatMap(({ key, value }) => {
    const [keyRange, valueRange] = [rangeOf(key as Node), rangeOf((value ?? key) as Node)];
    const comments = commentsUpTo(keyRange[0]);
    position = valueRange[1];
    const written = value ? text.slice(...valueRange).replace(/\r?\n/g, "\n  ") : "";
    return [...comments, `${text.slice(...keyRange)}: ${written}`];
  });
  return [...lines, ...commentsUpTo(end)];
}

/** Finds the splices for one file. What is added to one entry never reaches another through an anchor. */
class Editor {
  readonly #text: string;
  readonly #document: Document;
  /** The node that each alias stands for, in the order of the file. An alias that gets replaced is taken out. */
  readonly #aliases = new Map<Alias, Node | undefined>();
  readonly #changedAnchors: Node[] = [];

  constructor(text: string) {
    this.#text = text;
    this.#document = parseDocument(text, { uniqueKeys: false, merge: true });
    const anchors = new Map<string, Node>();
    visit(this.#document, {
      Alias: (_, alias) => void this.#aliases.set(alias, anchors.get(alias.source)),
      Value: (_, node) => void (node.anchor && anchors.set(node.anchor, node)),
    });
  }

  splices(additions: object): Splice[] {
    const added = this.#add(this.#document.contents as Node, additions);
    return [...added, ...this.#changedAnchors.flatMap((node) => this.#moveAnchor(node))];
  }

  #add(node: Node, value: unknown): Splice[] {
    if (isAlias(node)) return this.#addToAlias(node, value);
    if (node.anchor) this.#changedAnchors.push(node);
    if (isSeq(node) && Array.isArray(value)) return this.#append(node, value);
    if (!isMap(node) || !isPlainMap(value)) return [replacing(node, flowText(value))];
    const written = new Map(node.items.map((pair) => [String(pair.key), pair.value]));
    const entries = Object.entries(value);
    const inner = entries.flatMap(([key, item]) => {
      const own = written.get(key);
      return isNode(own) ? this.#add(own, item) : [];
    });
    const added = Object.fromEntries(entries.filter(([key]) => !isNode(written.get(key))));
    const merges = node.items.some(({ key }) => isScalar(key) && key.source === "<<");
    return [...inner, ...this.#append(node, merges ? this.#withInherited(node, added) : added)];
  }

  /** An alias of a map is merged into a new map. YAML cannot extend any other value, so that is spelled out. */
  #addToAlias(alias: Alias, value: unknown): Splice[] {
    const shared = this.#aliases.get(alias) as Node;
    const [start, end] = rangeOf(alias);
    if (isMap(shared) && isPlainMap(value))
      return [inserting(start, "{ <<: "), inserting(end, `, ${flowText(this.#withInherited(shared, value)).slice(2)}`)];
    this.#aliases.delete(alias);
    return [replacing(alias, flowText(layered(this.#valueOf(shared), value)))];
  }

  /** A key beside `<<` replaces the merged one, so it has to repeat what that one holds. */
  #withInherited(node: Node, added: object): object {
    if (Object.keys(added).length === 0) return added;
    const inherited = this.#valueOf(node);
    return Object.fromEntries(Object.entries(added).map(([key, item]) => [key, layered(inherited[key], item)]));
  }

  /** The first alias of a value that changes takes over the anchor, with the value as it was. */
  #moveAnchor(node: Node): Splice[] {
    const [heir] = [...this.#aliases].find(([, shared]) => shared === node) ?? [];
    if (!heir) return [];
    const anchor = `&${node.anchor}`;
    const at = this.#text.lastIndexOf(anchor, rangeOf(node)[0]);
    return [
      { start: this.#text[at - 1] === " " ? at - 1 : at, end: at + anchor.length, text: "" },
      replacing(heir, `${anchor} ${flowText(this.#valueOf(node))}`),
    ];
  }

  #append(node: YAMLMap | YAMLSeq, added: object): Splice[] {
    if (Object.keys(added).length === 0) return [];
    if (node.flow && node.items.length === 0) return [replacing(node, flowText(added))];
    const text = this.#text;
    const afterLast = text.slice(0, endOf(node.items.at(-1))).trimEnd().length;
    if (node.flow) return [inserting(afterLast, `, ${flowText(added).slice(1, -1).trim()}`)];
    const [start] = rangeOf(node);
    const indent = " ".repeat(text.slice(text.lastIndexOf("\n", start) + 1, start).replace("\uFEFF", "").length);
    const lineEnd = afterLast + text.slice(afterLast).search(/\r?\n|$/);
    const lines = blockLines(added).map((line) => `\n${indent}${line}`);
    return [inserting(lineEnd, lines.join(""))];
  }

  /** The file has passed nsjoin's own limits, so the library's limit on aliases is not needed. */
  #valueOf(node: Node) {
    return node.toJS(this.#document, { maxAliasCount: -1 });
  }
}

function rangeOf({ range }: Node): [start: number, end: number] {
  return [range?.[0] ?? 0, range?.[1] ?? 0];
}

function inserting(at: number, text: string): Splice {
  return { start: at, end: at, text };
}

function replacing(node: Node, text: string): Splice {
  const [start, end] = rangeOf(node);
  return { start, end, text };
}

/** Where an item's own text ends. A block's range also takes in the comments and blank lines after it. */
function endOf(item: unknown): number {
  const node = (isPair(item) ? (item.value ?? item.key) : item) as Node;
  return isCollection(node) && !node.flow ? endOf(node.items.at(-1)) : rangeOf(node)[1];
}
