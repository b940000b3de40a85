import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Failure } from "../../failure.ts";
import { printable } from "../../wording.ts";

export const MAX_FILE_BYTES = 256 * 2 ** 20;
export const STANDARD_INPUT = "-";

/** By byte-order mark. Windows PowerShell saves `kubectl get > file` this way. */
const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** The text of a file, or of standard input for `-`. */
export async function readText(path: string): Promise<string> {
  const name = displayName(path);
  if (path !== STANDARD_INPUT && (await stat(path)).size > MAX_FILE_BYTES) throw tooLarge(name);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of path === STANDARD_INPUT ? process.stdin : createReadStream(path)) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw tooLarge(name);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  try {
    return new TextDecoder(UTF_16[bytes.toString("hex", 0, 2)] ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Failure(`${name}\n  Not UTF-8 text. Save it as UTF-8.`);
  }
}

export function displayName(path: string): string {
  return path === STANDARD_INPUT ? "standard input" : printable(path);
}

function tooLarge(name: string): Failure {
  return new Failure(
    `${name}\n  Larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Split it, for example by kind, or use --cluster.`,
  );
}
