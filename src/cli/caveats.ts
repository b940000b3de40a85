import type { Caveat } from "../reach/snapshot/snapshot.ts";
import { printable, someOf } from "../wording.ts";

/** Tells standard error what the answer does not cover. */
export function printCaveats(caveats: readonly Caveat[]): void {
  for (const { message, subjects } of caveats) {
    console.error(printable(`note: ${message}.\n      ${someOf(subjects, 5).replaceAll("\n", "\\n")}`));
  }
}
