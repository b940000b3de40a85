import { createReadStream, readFileSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { Failure } from "../../failure.ts";
import { printable } from "../../wording.ts";
import { ANYTHING, type Signs, signsIn, signsInProgram } from "../unseen/signs.ts";

export const MAX_FILE_BYTES = 256 * 2 ** 20;
export const STANDARD_INPUT = "-";

/** By byte-order mark. Windows PowerShell saves `kubectl get > file` this way. */
const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** The text of a file, of a pipe, or of standard input for `-`. */
export async function readText(path: string): Promise<string> {
  if (path !== STANDARD_INPUT && statSync(path).isFile()) return readFileText(path);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of path === STANDARD_INPUT ? process.stdin : createReadStream(path)) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw tooLarge(path);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks), path, true);
}

export function readFileText(path: string, fatal = true): string {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Failure(`${displayName(path)}\n  Not a regular file.`);
  if (stats.size > MAX_FILE_BYTES) throw tooLarge(path);
  return decode(readFileSync(path), path, fatal);
}

/** What a file that is not read as manifests may hold. */
export function signsInFile(path: string): Signs {
  try {
    return (/\.(tf|cue|(j|lib)sonnet)$/i.test(path) ? signsInProgram : signsIn)(readFileText(path, false));
  } catch (error) {
    faultOf(error);
    return ANYTHING;
  }
}

function decode(bytes: Buffer, path: string, fatal: boolean): string {
  try {
    return new TextDecoder(UTF_16[bytes.toString("hex", 0, 2)] ?? "utf-8", { fatal }).decode(bytes);
  } catch {
    throw new Failure(`${displayName(path)}\n  Not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Why reading failed, with the place on its first line. An error that is not the input's fault is thrown again. */
export function faultOf(error: unknown, path = ""): string {
  if (error instanceof Failure) return error.message;
  if (error instanceof Error && "syscall" in error) return printable(`${path}\n  Cannot be read: ${error.message}.`);
  throw error;
}

export function displayName(path: string): string {
  return path === STANDARD_INPUT ? "standard input" : printable(path);
}

/** Whether a path is a folder itself, or lies below it. */
export function isInFolder(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** A path as the user would type it here. */
export function shown(path: string): string {
  return isInFolder(path, ".") ? relative(".", path) || "." : resolve(path);
}

function tooLarge(path: string): Failure {
  return new Failure(
    `${displayName(path)}\n  Larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Split it, for example by kind, or use --cluster.`,
  );
}
