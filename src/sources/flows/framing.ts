import { Failure } from "../../failure.ts";

/** The longest line or JSON value. An answer of Loki is one value, and holds 5,000 records by default. */
const MAX_RECORD_LENGTH = 64 * 2 ** 20;

/** Calls `take` for each line of a stream, and once for all the lines of a JSON object that is printed over several. */
export async function forEachRecord(
  chunks: AsyncIterable<Uint8Array>,
  file: string,
  take: (text: string, line: number) => void,
): Promise<void> {
  const decoder = new TextDecoder();
  let [rest, number] = ["", 0];
  let open: { text: string; line: number; closing: string } | undefined;
  const tooLong = (line: number) =>
    new Failure(
      `${file}:${line}\n  This record is over the limit of ${MAX_RECORD_LENGTH / 2 ** 20} MiB. Write one record on each line.`,
    );
  const takeLine = (raw: string) => {
    number++;
    const line = raw.trimEnd();
    if (open) {
      open.text += line;
      if (open.text.length > MAX_RECORD_LENGTH) throw tooLong(open.line);
      if (line !== open.closing && line !== `${open.closing},`) return;
      take(open.text, open.line);
      open = undefined;
    } else if (line.endsWith("{") && /^\s*\{$/.test(line)) {
      // A printer closes an object at the indentation at which it opened that object.
      open = { text: line, line: number, closing: line.replace("{", "}") };
    } else if (line) {
      take(line, number);
    }
  };
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) takeLine(line);
    if (rest.length > MAX_RECORD_LENGTH) throw tooLong(number + 1);
  }
  takeLine(rest);
  if (open) take(open.text, open.line);
}
