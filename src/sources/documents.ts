import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import { Failure } from "../failure.ts";
import { printable } from "../wording.ts";
import { lineBreaks, type YamlPiece, yamlPieces } from "./yaml-pieces.ts";

const MAX_DEPTH = 100;
/** How many values aliases may add to a file, beyond one for each of its characters. */
const MAX_ALIASED_VALUES = 1_000_000;
/** For YAML that has to be parsed in one go. */
const MAX_PIECE_LENGTH = 64 * 2 ** 20;

const schema = CORE_SCHEMA.withTags(mergeTag);

/** The documents of a YAML or JSON file, with null for an empty one. */
export function* parseDocuments(saved: string, file: string): Generator<unknown> {
  // Files that were joined with cat keep their byte-order marks.
  const text = saved.replaceAll("\n\uFEFF", "\n");
  const checkExtent = extentCheck(text.length + MAX_ALIASED_VALUES, file);
  for (const document of parseJson(text) ?? parseYaml(text, file)) {
    checkExtent(document);
    yield document;
  }
}

/** JSON is also YAML, but this is far quicker. Text that fails here gets its line and column from the YAML parser. */
function parseJson(text: string): unknown[] | undefined {
  // Several runs of kubectl, or one of jq, print objects one after another, each starting a line.
  return parseEach([text]) ?? (text.startsWith("{") ? parseEach(text.split(/\n(?=\{)/)) : undefined);
}

function parseEach(texts: string[]): unknown[] | undefined {
  try {
    return texts.map((text) => JSON.parse(text));
  } catch {
    return undefined;
  }
}

function* parseYaml(text: string, file: string): Generator<unknown> {
  const parse = (piece: YamlPiece): unknown[] => {
    const placeOf = (line: number) => `${file}:${lineBreaks(text.slice(0, piece.offset)) + line + 1}`;
    if (piece.text.length > MAX_PIECE_LENGTH) {
      const limit = `the limit of ${MAX_PIECE_LENGTH / 2 ** 20} MiB for one YAML document`;
      throw new Failure(`${placeOf(0)}\n  Not valid JSON, and larger than ${limit} that is not a plain List.`);
    }
    try {
      return loadAll(piece.text, { schema, maxDepth: 2 * MAX_DEPTH, maxTotalMergeKeys: MAX_ALIASED_VALUES });
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const place = error.mark ? `${placeOf(error.mark.line)}:${error.mark.column + 1}` : file;
      if (error.reason.includes("maxDepth")) throw tooDeep(place);
      const hint = error.reason.includes("duplicated") ? " Is a --- missing between two documents?" : "";
      throw new Failure(`${place}\n  Not valid YAML or JSON: ${printable(error.reason)}.${hint}`);
    }
  };
  for (const piece of yamlPieces(text)) {
    for (const document of parse(piece)) {
      yield piece.items
        ? { ...(document as object), items: piece.items.flatMap((run) => parse(run).flat()) }
        : document;
    }
  }
}

/** The parser shares what an alias names, so a small file can stand for a huge or endless tree. */
function extentCheck(budget: number, file: string): (document: unknown) => void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (++values > budget) {
      throw new Failure(`${file}\n  Its YAML aliases expand to more than the limit of ${MAX_ALIASED_VALUES} values.`);
    }
    if (typeof value !== "object" || value === null) return;
    if (depth > MAX_DEPTH) throw tooDeep(file);
    for (const child of Object.values(value)) visit(child, depth + 1);
  };
  return (document) => visit(document, 1);
}

function tooDeep(place: string): Failure {
  return new Failure(`${place}\n  Nested deeper than the limit of ${MAX_DEPTH} levels.`);
}
