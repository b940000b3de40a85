/** Pulumi logs several lines for each resource that it refreshes, even if nothing about the resource changes. */

const TYPE = String.raw`[\w-]+:[\w./-]*:\w+`;
const REFRESHING = new RegExp(String.raw`^ ~ {2}${TYPE} .* refresh(ing)?( \([\d.]+s\))? *$`);
/** Such a row has no sign before it, and its columns for status and remarks are empty. */
const UNCHANGED = new RegExp(String.raw`^ {4}${TYPE} .*\S {2}$`);

/** Whether a line of Pulumi's log says anything. A line of any form that is not known here does. */
export function isWorthLogging(line: string): boolean {
  return !REFRESHING.test(line) && !UNCHANGED.test(line);
}
