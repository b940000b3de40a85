import { writeFileSync } from "node:fs";
import { Failure } from "../failure.ts";
import type { NetworkPolicy } from "../kube/objects.ts";
import { printable } from "../printable.ts";

/** Saves policies so that `kubectl apply -f` makes them again. It never replaces a file, which may be an earlier backup. */
export function saveBackup(file: string, policies: readonly NetworkPolicy[]): void {
  const items = policies.map(({ apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec }) =>
    JSON.stringify({ apiVersion, kind, metadata: { namespace, name, labels, annotations }, spec }),
  );
  try {
    // One policy on each line, so that grep can pick some out.
    const text = `{"apiVersion":"v1","kind":"List","items":[\n${items.join(",\n")}\n]}\n`;
    writeFileSync(file, text, { flag: "wx", flush: true });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === "EEXIST" ? "It exists already. Name another file with --backup" : message;
    throw new Failure(printable(`${file}\n  The backup cannot be saved, so nothing was deleted. ${cause}.`));
  }
}
