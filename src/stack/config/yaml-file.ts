import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Pair,
  Parser,
  type Scalar,
  type YAMLMap,
} from "yaml";
import { quote } from "../../wording.ts";
import { ConfigError, type KeyPath, type Place, type PlacedProblem, placedProblem } from "./problem.ts";
import { isMap as isPlainMap } from "./shapes.ts";

/** Far above real use: 10,000 namespaces take about 2 MiB, and a raw policy nests 13 deep. */
export const LIMITS = { bytes: 8 * 2 ** 20, depth: 40, values: 2_000_000 };

/** What Pulumi's YAML reader may take for a number. It knows more forms than YAML 1.2 does. */
const NUMBER_LIKE = /^[-+]?(0x[\da-f_]+|0o[0-7_]+|0b[01_]+|(\d[\d_]*(\.[\d_]*)?|\.\d[\d_]*)(e[-+]?\d+)?|\.inf|\.nan)$/i;

/** What comes along with text that is copied from a web page, and which the parser's own errors do not name. */
const PASTED: [RegExp, string][] = [
  [/^```/m, "This is a Markdown code fence. Remove it, and the one that closes it."],
  [/(?<=^ {0,200}|:)\u00a0/m, "This is a no-break space, which YAML does not take for a space. Type a plain space."],
];

/** One config file: its value, where each key stands, and what was written in a way that loses something. */
export class YamlFile {
  readonly path: string;
  readonly value: unknown;
  readonly problems: { readonly path: KeyPath; readonly message: string; readonly place: Place }[] = [];
  readonly #lines = new LineCounter();
  readonly #document: Document | undefined;
  readonly #pairs = new Map<YAMLMap, Map<string, Pair>>();
  readonly #anchors = new Map<string, Read>();
  #values = 0;

  /** Throws if the text is not one YAML document within the limits. */
  constructor(path: string, text: string) {
    this.path = path;
    if (text.length > LIMITS.bytes) throw this.#refusal(0, `The file is over ${LIMITS.bytes / 2 ** 20} MiB. Split it.`);
    // Pulumi ends a line at a lone CR, as YAML says, and the library does not.
    const lines = text.replace(/\r(?!\n)/g, "\n");
    // A decoder puts U+FFFD in place of bytes that are not UTF-8, and reads UTF-16 as text full of NULs.
    const garbled = lines.search(/[\0\uFFFD]/);
    if (garbled >= 0) {
      const place = { file: path, line: lines.slice(0, garbled).split("\n").length };
      throw new ConfigError([
        placedProblem(place, { path: [], message: "The file is not UTF-8 text. Save it as UTF-8." }),
      ]);
    }
    // The library's own check for duplicate keys takes time that grows with the square of a map's size.
    const documents = [...new Composer({ uniqueKeys: false }).compose(this.#tokens(lines))];
    const errors = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
    if (errors.length > 0) {
      const [pasted] = PASTED.flatMap(([pattern, message]) => {
        const offset = lines.search(pattern);
        return offset < 0 ? [] : this.#refusal(offset, message);
      });
      throw pasted ?? new ConfigError(errors.slice(0, 10).map(({ pos, message }) => this.#problemAt(pos[0], message)));
    }
    const extra = documents.slice(1).find(({ contents }) => !isScalar(contents) || contents.value !== null);
    if (extra) throw this.#refusal(extra.range[0], "Only the first YAML document is read. Remove this ---.");
    this.#document = documents[0];
    this.value = this.#read(this.#document?.contents, []).value;
  }

  /** The place of a key or, if it is not written there, of the nearest key above it. */
  locate(path: KeyPath): Place {
    let node: unknown = this.#document?.contents;
    let offset = 0;
    for (const key of path) {
      const pair = isMap(node) ? this.#pairs.get(node)?.get(String(key)) : undefined;
      node = isSeq(node) ? node.items[Number(key)] : pair?.value;
      const marker = pair?.key ?? node;
      if (!isNode(marker)) break;
      offset = marker.range?.[0] ?? offset;
    }
    return this.#placeAt(offset);
  }

  /** Parses step by step, so that endless nesting is refused where it starts and not at the end of the file. */
  *#tokens(text: string): Generator<CST.Token> {
    const parser = new Parser(this.#lines.addNewLine);
    this.#lines.addNewLine(0);
    let dashes = 0;
    for (const lexeme of new Lexer().lex(text)) {
      yield* parser.next(lexeme);
      // After a key on the same line, dashes do not nest. Each is an error instead, and millions of errors take long.
      if (lexeme !== " ") dashes = lexeme === "-" ? dashes + 1 : 0;
      if (Math.max(parser.stack.length, dashes) > 2 * LIMITS.depth) throw this.#tooDeep(parser.offset);
    }
    yield* parser.end();
  }

  #read(node: unknown, path: KeyPath): Read {
    if (!isNode(node)) return { value: null, size: 1, depth: 0 };
    const offset = node.range?.[0] ?? 0;
    const before = this.#values;
    let read: Omit<Read, "size">;
    if (path.length > LIMITS.depth) throw this.#tooDeep(offset);
    if (isAlias(node)) {
      const anchored = this.#anchors.get(node.source);
      if (!anchored) throw this.#refusal(offset, `No anchor ${quote(node.source)} ends before this alias.`);
      if (path.length + anchored.depth > LIMITS.depth) throw this.#tooDeep(offset);
      this.#values += anchored.size;
      read = anchored;
    } else if (isScalar(node)) {
      read = { value: this.#scalar(node, path), depth: 0 };
    } else if (isSeq(node)) {
      const items = node.items.map((item, index) => this.#read(item, [...path, index]));
      read = { value: items.map(({ value }) => value), depth: depthAbove(items) };
    } else {
      read = this.#map(node, path);
    }
    if (++this.#values > LIMITS.values) {
      throw this.#refusal(offset, `With its aliases spelled out, the file holds over ${LIMITS.values} values.`);
    }
    const result = { ...read, size: this.#values - before };
    if (node.anchor) this.#anchors.set(node.anchor, result);
    return result;
  }

  #map(node: YAMLMap, path: KeyPath): Omit<Read, "size"> {
    const pairs = new Map<string, Pair>();
    this.#pairs.set(node, pairs);
    const own: [string, Read][] = [];
    const merged: Read[] = [];
    for (const pair of node.items) {
      const key = String(this.#read(pair.key, path).value);
      const here = [...path, key];
      const first = pairs.get(key)?.key;
      if (isNode(first)) {
        const { line } = this.#placeAt(first.range?.[0] ?? 0);
        this.#report(pair.key, here, `${quote(key)} is written twice. The first is on line ${line}.`);
      } else if (key === "__proto__") {
        this.#report(pair.key, here, `${quote(key)} is not a valid key.`);
      } else if (key === "<<") {
        const read = this.#read(pair.value, path);
        if ([read.value].flat().every(isPlainMap)) merged.push(read);
        else
          this.#report(
            pair.key,
            here,
            `<< merges a map, and found ${quote(read.value)}. Write an alias with its *, as in <<: *common.`,
          );
        pairs.set(key, pair);
      } else {
        own.push([key, this.#read(pair.value, here)]);
        pairs.set(key, pair);
      }
    }
    const inherited = merged.flatMap(({ value }) => value).reverse();
    return {
      value: Object.assign({}, ...inherited, Object.fromEntries(own.map(([key, { value }]) => [key, value]))),
      depth: depthAbove([...merged, ...own.map(([, read]) => read)]),
    };
  }

  /** A number or boolean only if it reads back as it was written. Anything else is the text as written. */
  #scalar(node: Scalar, path: KeyPath): unknown {
    const { source = "" } = node;
    const value = typeof node.value === "string" ? fromGoTime(node.value) : node.value;
    if (value !== node.value && typeof value === "string") return value;
    if (node.type !== "PLAIN" || value === null || (node.tag && typeof value === "string")) return value;
    if (String(value) === source && !(NUMBER_LIKE.test(source) && typeof value === "string")) return value;
    if (NUMBER_LIKE.test(source)) {
      const message = `YAML reads ${source} as a number, and loses how it was written. Put it in quotes: "${source}".`;
      this.#report(node, path, message);
    }
    return source;
  }

  #report(node: unknown, path: KeyPath, message: string): void {
    this.problems.push({ path, message, place: this.#placeAt((isNode(node) && node.range?.[0]) || 0) });
  }

  #placeAt(offset: number): Place {
    const { line, col } = this.#lines.linePos(offset);
    return { file: this.path, line: Math.max(line, 1), column: Math.max(col, 1) };
  }

  #problemAt(offset: number, message: string): PlacedProblem {
    return placedProblem(this.#placeAt(offset), { path: [], message });
  }

  #refusal(offset: number, message: string): ConfigError {
    return new ConfigError([this.#problemAt(offset, message)]);
  }

  #tooDeep(offset: number): ConfigError {
    return this.#refusal(offset, `The file nests more than ${LIMITS.depth} levels deep.`);
  }
}

interface Read {
  readonly value: unknown;
  /** How many values it holds, and how deep they go, with aliases spelled out. */
  readonly size: number;
  readonly depth: number;
}

function depthAbove(children: readonly Read[]): number {
  return children.reduce((deepest, { depth }) => Math.max(deepest, depth), 0) + 1;
}

/**
 * Undoes what Pulumi makes of an unquoted date, `2027-01-31 00:00:00 +0000 UTC`. It passes that to the program, and
 * `pulumi config set` writes it back to the file. Other text is returned as it is.
 */
export function fromGoTime(text: string): string {
  const [, date, time, hours, minutes] = /^(\d{4}-\d\d-\d\d) (\S+) ([-+]\d\d)(\d\d) \S+$/.exec(text) ?? [];
  if (!date) return text;
  return text.endsWith(" 00:00:00 +0000 UTC") ? date : `${date}T${time}${hours}:${minutes}`;
}
