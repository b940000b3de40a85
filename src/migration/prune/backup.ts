import { writeFileSync } from "node:fs";
import { Failure } from "../../failure.ts";
import { printable } from "../../wording.ts";
import { replaceFiles } from "../replace-files.ts";
import type { Prunable } from "./plan.ts";

/** Saves policies so that `kubectl apply -f` makes them again. It never replaces a file, which may be an earlier backup. */
export function saveBackup(file: string, policies: readonly Prunable[]): void {
  try {
    writeFileSync(file, backupText(policies), { flag: "wx", flush: true });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === "EEXIST" ? "It exists already. Name another file with --backup" : message;
    throw new Failure(printable(`${file}\n  The backup cannot be saved, so nothing was deleted. ${cause}.`));
  }
}

/** Replaces this run's backup in one step, so that an interruption leaves the old or the new, whole. */
export function replaceBackup(file: string, policies: readonly Prunable[]): void {
  try {
    replaceFiles(".", new Map([[file, backupText(policies)]]));
  } catch (error) {
    const fault = "still holds policies that were skipped, and restoring them would undo any edit";
    console.error(printable(`note: ${file} ${fault}.\n${(error as Error).message}`));
  }
}

function backupText(policies: readonly Prunable[]): string {
  const items = policies.map(({ apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec }) =>
    JSON.stringify({ apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec }),
  );
  // One policy on each line, so that grep can pick some out.
  return `{"apiVersion":"v1","kind":"List","items":[\n${items.join(",\n")}\n]}\n`;
}
