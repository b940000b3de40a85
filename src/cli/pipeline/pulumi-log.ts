/**
 * Without a terminal, Pulumi prints a resource's row again at each event, and several rows for each resource that it
 * refreshes. A row is a sign, the type, the name, a status, and the first line of the latest remark.
 */

const ROW = /^ .{2,3} ([\w-]+:[\w./-]*:\w+) /;
const ELAPSED = / \([\d.]+s\)/;
const REFRESHING = /^ ~ .* refresh(ing)? *$/;
/** Such a row has no sign, and its status and remark are empty. */
const UNCHANGED = /^ {4}.*\S {2}$/;
const REMARK = / (warning|error): .*/;

/** Makes a test of whether a line of one run's log says anything new. A line that is not a row always does. */
export function newsFilter(): (line: string) => boolean {
  const seen = new Set<string>();
  return (line) => {
    const type = ROW.exec(line)?.[1];
    if (!type) return true;
    const row = line.replace(ELAPSED, "");
    if (REFRESHING.test(row) || UNCHANGED.test(row)) return false;
    // The stack's own row repeats its latest warning whenever its status changes.
    const news = (type === "pulumi:pulumi:Stack" && REMARK.exec(row)?.[0]) || row;
    const isNew = !seen.has(news);
    seen.add(news);
    return isNew;
  };
}
