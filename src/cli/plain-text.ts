import { someOf } from "../config/problem.ts";
import { printable } from "../printable.ts";
import type { Caveat } from "../reach/snapshot.ts";

/** Aligned columns. Table libraries measure and wrap every cell, which is too slow for a million rows of names. */
export function columns(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, i) => rows.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), 0));
  const line = (row: readonly string[]) => row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

/** Tells standard error what the answer does not cover. */
export function printCaveats(caveats: readonly Caveat[]): void {
  for (const { message, subjects } of caveats) {
    console.error(printable(`note: ${message}.\n      ${someOf(subjects, 5).replaceAll("\n", "\\n")}`));
  }
}
