import type { Table } from "../review/diff/tables.ts";
import { columns } from "../wording.ts";

/** A table in aligned columns. A line break in a user's text is spelt out, so that it cannot pass for another row. */
export function tableText({ header, rows }: Table): string {
  const cells = rows.map((row) => row.map((cell) => cell.replaceAll("\n", "\\n")));
  return columns([header.map((word) => word.toUpperCase()), ...cells]);
}
