import parseDuration from "parse-duration";
import { z } from "zod";

export const DAY_MS = 86_400_000;
const dateOrInstant = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

/** Milliseconds in a duration such as `90s`, `72h` or `1d12h`. Undefined for anything else, and for zero. */
export function durationMs(text: string): number | undefined {
  return (/^(\d{1,6}[smhdw])+$/.test(text) && parseDuration(text)) || undefined;
}

/** When an `expires` value runs out, or NaN if it is no date. A date without a time lasts to the end of that day, UTC. */
export function expiryMs(expires: string): number {
  if (!dateOrInstant.safeParse(expires).success) return Number.NaN;
  return Date.parse(expires) + (expires.includes("T") ? 0 : DAY_MS);
}
