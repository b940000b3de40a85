import { Failure } from "../../failure.ts";

/** The longest line or JSON value. An answer of Loki is one value, and holds 5,000 records by default. */
const MAX_RECORD_LENGTH = 64 * 2 ** 20;
/** V8 keeps longer strings apart from the others, and lets many dead ones pile up before it frees them. */
const PIECE_BYTES = 2 ** 16;

/** Calls `take` for each line of a stream, and once for all the lines of a JSON object that is printed over several. */
export async function forEachRecord(
  chunks: AsyncIterable<Uint8Array>,
  file: string,
  take: (text: string, line: number) => void,
): Promise<void> {
  const decoder = new TextDecoder();
  let [rest, number, endedInReturn] = ["", 0, false];
  let open: { text: string; line: number; indent: number } | undefined;
  const tooLong = (line: number) =>
    new Failure(
      `${file}:${line}\n  This record is over the limit of ${MAX_RECORD_LENGTH / 2 ** 20} MiB. Write one record on each line.`,
    );
  const takeLine = (raw: string) => {
    number++;
    const line = raw.trimEnd();
    if (!line) return;
    if (open) {
      // A printer indents an object's fields, and closes it where it opened it. Any other line shows it to be cut off.
      const indent = line.search(/\S/);
      const isInside = line[indent] === '"' || (indent > open.indent && number > open.line + 1);
      const closes = !isInside && line[indent] === "}";
      if (isInside || closes) open.text += line;
      if (open.text.length > MAX_RECORD_LENGTH) throw tooLong(open.line);
      if (isInside) return;
      take(open.text, open.line);
      open = undefined;
      if (closes) return;
    }
    if (line.endsWith("{") && line.trimStart() === "{") open = { text: line, line: number, indent: line.length - 1 };
    else take(line, number);
  };
  const takeBytes = (bytes: Uint8Array) => {
    const decoded = decoder.decode(bytes, { stream: true });
    // A piece may end between the two characters of a CRLF.
    const text = endedInReturn && decoded.startsWith("\n") ? decoded.slice(1) : decoded;
    endedInReturn = decoded.endsWith("\r");
    const lines = text.split(text.includes("\r") ? /\r\n?|\n/ : "\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) takeLine(line);
    if (rest.length > MAX_RECORD_LENGTH) throw tooLong(number + 1);
  };
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) takeBytes(chunk.subarray(at, at + PIECE_BYTES));
  }
  takeLine(rest);
  if (open) take(open.text, open.line);
}
