import type { Place } from "../../stack/config/problem.ts";

export function fileAndLine({ file, line }: Place): string {
  return line === undefined ? file : `${file}:${line}`;
}

/** The place of something that only the earlier version of a file has. */
export function whereRemoved(place: Place): string {
  return `was ${fileAndLine(place)}`;
}
