/**
 * Pieces of the Go templates that a managed cluster runs. A template is one line of data, which holds only names, and a
 * constant program. The programs keep to Go's own functions and a few of Sprig's.
 */

export function dataLine(data: object): string {
  const json = JSON.stringify(data).replace(/[`$]|\{(?=\{)/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
  return `{{- $stack := fromJson \`${json}\` }}`;
}

/** A template without its line of data. */
export function programOf(template: string): string {
  return template.replace(/^\{\{- \$stack := fromJson `[^`]*` \}\}/, "");
}

export const quoted = (words: readonly string[]) => words.map((word) => JSON.stringify(word)).join(" ");

/** `isOpenShiftNamespace`, without `hasPrefix`, which older controllers lack. */
export const isOpenShiftName = (name: string) => `(contains " openshift-" (printf " %s" ${name}))`;

/** Go's `index` fails on a map that is absent. */
export const read = (object: string, field: "labels" | "annotations", name: string) =>
  `(default "" (index (default (fromJson "{}") ${object}.metadata.${field}) "${name}"))`;
