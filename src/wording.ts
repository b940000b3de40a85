import { closest, distance } from "fastest-levenshtein";

/** A user's value for a message: quoted, with control characters escaped, and cut if it is long. */
export function quote(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 100 ? `${text.slice(0, 99)}…` : text;
}

/** ` Did you mean "x"?` if one of `known` is a near miss for `word`, and otherwise nothing. */
export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0 || word.length > 100) return "";
  const wanted = word.toLowerCase();
  const candidates = known.map((candidate) => candidate.toLowerCase());
  const best = closest(wanted, candidates);
  const isNear = distance(wanted, best) <= Math.max(2, word.length / 3);
  return isNear ? ` Did you mean ${quote(known[candidates.indexOf(best)])}?` : "";
}

/** The first of many names, for a message that must stay readable. */
export function someOf(names: readonly string[], limit = 20): string {
  return names.slice(0, limit).join(", ") + (names.length > limit ? ` and ${names.length - limit} more` : "");
}

export function counted(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

/** Aligned columns. Table libraries measure and wrap every cell, which is too slow for a million rows of names. */
export function columns(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, i) => rows.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), 0));
  const line = (row: readonly string[]) => row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

/** Shows control and direction-changing characters as escapes, so that text from a source cannot drive the terminal. */
export function printable(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** A word that a POSIX shell reads as exactly this text. */
export function shellWord(text: string): string {
  return /^[\w./=:,@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
