import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { Failure } from "../failure.ts";
import type { SnapshotParts } from "../reach/snapshot.ts";
import { printable } from "../wording.ts";
import { parseDocuments } from "./documents.ts";
import { Inventory } from "./inventory.ts";

export const MAX_FILE_BYTES = 256 * 2 ** 20;

const STANDARD_INPUT = "-";
const MANIFEST = /\.(ya?ml|json)$/i;

/** By byte-order mark. Windows PowerShell saves `kubectl get > file` this way. */
const UTF_16: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

/** Reads manifests and dumps from files, from folders at any depth, and from standard input for `-`. */
export async function readFiles(paths: readonly string[], options: { workloads?: boolean }): Promise<SnapshotParts> {
  const inventory = new Inventory(options);
  for (const path of new Set(paths)) {
    const before = inventory.seen;
    try {
      for await (const file of path === STANDARD_INPUT ? [path] : manifestsAt(path, new Set())) {
        const name = displayName(file);
        const text = await readText(file === STANDARD_INPUT ? process.stdin : createReadStream(file), name);
        let count = 0;
        for (const document of parseDocuments(text, name)) {
          inventory.add(document, ++count > 1 ? `${name} document ${count}` : name);
        }
      }
    } catch (error) {
      if (!(error instanceof Error && "syscall" in error)) throw error;
      throw new Failure(`${displayName(path)}\n  Cannot be read: ${printable(error.message)}.`);
    }
    // This is what a failed `kubectl get` leaves in a pipe or a file, and it must not pass for an empty cluster.
    if (inventory.seen === before) throw new Failure(`${displayName(path)}\n  Holds no Kubernetes objects.`);
  }
  if (inventory.objects === 0) {
    const hint = "kubectl prints one when it is forbidden to list, so look at its errors.";
    throw new Failure(`${paths.map(displayName).join(", ")}\n  Holds nothing but an empty list. ${hint}`);
  }
  return inventory.parts();
}

async function* manifestsAt(path: string, visited: Set<string>): AsyncGenerator<string> {
  const stats = await stat(path);
  if (!stats.isDirectory()) {
    if (stats.size > MAX_FILE_BYTES) throw tooLarge(displayName(path));
    yield path;
    return;
  }
  // Links can lead in a circle.
  const real = await realpath(path);
  if (visited.has(real)) return;
  visited.add(real);
  for (const name of (await readdir(path)).sort()) {
    if (name.startsWith(".") || name === "node_modules") continue;
    const child = join(path, name);
    if (MANIFEST.test(name) || (await stat(child)).isDirectory()) yield* manifestsAt(child, visited);
  }
}

async function readText(stream: Readable, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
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

function displayName(path: string): string {
  return path === STANDARD_INPUT ? "standard input" : printable(path);
}

function tooLarge(name: string): Failure {
  return new Failure(
    `${name}\n  Larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Split it, for example by kind, or use --cluster.`,
  );
}
