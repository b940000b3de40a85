/**
 * The YAML parser needs some twenty times a text's size in memory, so a large file is parsed in pieces. Cuts fall only
 * at the start of a document or of a List's item. One inside a quoted string would leave a syntax error, not a misread.
 */

/** A text and its offset in the file. */
export interface YamlPiece {
  readonly text: string;
  readonly offset: number;
}

/** Documents, and for a List that was cut, its items as runs that each parse to a sequence. */
interface CutDocuments extends YamlPiece {
  readonly items?: readonly YamlPiece[];
}

const PIECE_LENGTH = 2 ** 18;

export function* yamlPieces(text: string): Generator<CutDocuments> {
  const whole = { text, offset: 0 };
  // A directive stands before the marker of the document that it belongs to.
  if (text.length <= PIECE_LENGTH || text.startsWith("%") || text.includes("\n%")) {
    yield whole;
    return;
  }
  for (const document of cutAt(whole, /\n---\s/g, 0)) yield withItemsCut(document);
}

function withItemsCut(document: YamlPiece): CutDocuments {
  const { text, offset } = document;
  const header = text.length > PIECE_LENGTH ? /(?<=^|\n)items: *\r?\n(?=( *)- )/.exec(text) : null;
  // An alias in one item may name an anchor in another.
  if (!header || /[\s[{,]&[\w-]/.test(text)) return document;
  const start = header.index + header[0].length;
  const nextKey = text.slice(start).search(/\n(?!-\s)[^\s#]/);
  const end = nextKey < 0 ? text.length : start + nextKey + 1;
  const items = { text: text.slice(start, end), offset: offset + start };
  // Blank lines stand in for the items, so that an error after them keeps its line number.
  return {
    text: text.slice(0, start) + "\n".repeat(lineBreaks(items.text)) + text.slice(end),
    offset,
    items: [...cutAt(items, new RegExp(`\n${header[1]}- `, "g"), PIECE_LENGTH)],
  };
}

/** Cuts after the line break that `boundary` starts with, into pieces of at least `minLength`. */
function* cutAt({ text, offset }: YamlPiece, boundary: RegExp, minLength: number): Generator<YamlPiece> {
  for (let start = 0; start < text.length; ) {
    boundary.lastIndex = start + minLength;
    const end = (boundary.exec(text)?.index ?? text.length) + 1;
    yield { text: text.slice(start, end), offset: offset + start };
    start = end;
  }
}

export function lineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
