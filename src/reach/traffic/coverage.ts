import { DAY_MS } from "../../stack/model/expiry.ts";
import { counted } from "../../wording.ts";
import { type Recording, timeInWords } from "./recording.ts";

const UNITS = { day: DAY_MS, hour: 3_600_000, minute: 60_000, second: 1000 };

/** A shorter recording misses weekly jobs, so its silence says little. */
export const ENOUGH_DAYS = 7;

/** How much a recording covers. Every result that rests on flows states this. */
export interface Coverage {
  readonly records: number;
  readonly formats: readonly string[];
  readonly period: { readonly first: string; readonly last: string; readonly length: string } | null;
  readonly isLongEnough: boolean;
  readonly gaps: readonly string[];
}

export function coverageOf({ records, formats, period, gaps }: Recording): Coverage {
  const length = period ? period.last - period.first : 0;
  const days = period?.days ?? 0;
  const [unit = "second", size = 1000] = Object.entries(UNITS).find(([, size]) => length >= 2 * size) ?? [];
  return {
    records,
    formats,
    period: period
      ? {
          first: timeInWords(period.first),
          last: timeInWords(period.last),
          length: counted(Math.floor(length / size), unit),
        }
      : null,
    isLongEnough: length >= ENOUGH_DAYS * UNITS.day && days >= ENOUGH_DAYS,
    gaps:
      days < Math.floor(length / UNITS.day)
        ? [`Only ${counted(days, "day")} of those ${days === 1 ? "has" : "have"} any record.`, ...gaps]
        : gaps,
  };
}

export function coverageInWords({ records, formats, period, gaps }: Coverage): string[] {
  const span = period
    ? `cover ${period.length}, from ${period.first} to ${period.last}`
    : "have no times, so the period that they cover is unknown";
  return [`The flows (${counted(records, "record")} from ${formats.join(" and ")}) ${span}.`, ...gaps];
}
