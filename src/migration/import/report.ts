import type { Stack } from "../../stack/model/stack.ts";
import { counted, printable } from "../../wording.ts";
import { HEADINGS, type Note } from "./notes.ts";

const EXAMPLES = 10;

/** These come by the thousand, and lose nothing by being counted: guesses are marked in the config itself. */
const ROUTINE = ["stale", "guess"];

export function importReport({ namespaces }: Stack, notes: readonly Note[], all: boolean): string {
  const byKind = Map.groupBy(notes, ({ kind }): string => kind);
  const sections = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
    const own = byKind.get(kind) ?? [];
    const shown = all || !ROUTINE.includes(kind) ? own : own.slice(0, EXAMPLES);
    const lines = shown.map(({ namespace, name, message }) => {
      const subject = name === namespace ? name : [namespace, name].filter(Boolean).join("/");
      return `\n  ${subject}  ${message.replaceAll("\n", " ")}`;
    });
    const rest = own.length > shown.length ? `\n  and ${own.length - shown.length} more (--all lists them)` : "";
    return own.length > 0 ? [`${heading}: ${own.length}${lines.join("")}${rest}`] : [];
  });
  const contents = [
    counted(namespaces.length, "namespace"),
    counted(namespaces.flatMap(({ gates }) => gates).length, "gate"),
    counted(namespaces.flatMap(({ joins }) => joins).length, "join"),
  ];
  const verdict = byKind.has("difference")
    ? "They do NOT give today's access: settle the differences above before pulumi up."
    : "With the policies that stay in the cluster, they give exactly today's access.";
  return printable([...sections, `${contents.join(", ")}. ${verdict}`].join("\n\n"));
}
