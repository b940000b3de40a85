import { isDeepStrictEqual } from "node:util";
import type { AccessChange, PolicyUse } from "./access-change.ts";
import type { Declarations, Part } from "./declarations.ts";
import type { JoinChange } from "./external-joins.ts";
import { fileAndLine, whereRemoved } from "./places.ts";

/** The join, gate or other part of a config to which a change of access is due. */
export interface Cause {
  /** Such as `join payments/postgres`, `gate payments/postgres` or `policy allow-metrics`. */
  readonly what: string;
  /** Its file and line. Absent for what no stack declares. */
  readonly where?: string;
  /** The `reason` of a join or a grant. */
  readonly reason?: string;
}

/** Of the parts that let a row's connections through, before or after, those that differ. If none does, all of them. */
export function causesOf(change: AccessChange, earlier: Declarations, later: Declarations): Cause[] {
  const byWhat = (declarations: Declarations, uses: readonly PolicyUse[]) =>
    new Map(uses.flatMap((use) => declarations.parts(change, use)).map((part) => [part.what, part]));
  const [was, is] = [byWhat(earlier, change.policies.before), byWhat(later, change.policies.after)];
  const all = [...new Set([...is.keys(), ...was.keys()])];
  // Open egress takes part in nearly every connection, so it is named as a cause only if there is no other.
  const telling = all.filter((what) => what !== "egress" || all.length === 1);
  const differs = (what: string) => {
    const [used, uses] = [was.get(what), is.get(what)];
    // A join can be declared both before and after the change, and let traffic through at only one of those times.
    const [old, current] = [used ?? (uses && earlier.sameJoin(uses)), uses ?? (used && later.sameJoin(used))];
    const { gatePolicy } = current ?? old ?? {};
    if (gatePolicy) return !isDeepStrictEqual(earlier.specs.get(gatePolicy), later.specs.get(gatePolicy));
    return !old || !current || (earlier.hasStacks && !isDeepStrictEqual(old.value, current.value));
  };
  const changed = (was.size > 0 && is.size > 0 ? all : telling).filter(differs);
  return (changed.length > 0 ? changed : telling).flatMap((what) => {
    const gone = was.get(what);
    const present =
      is.get(what) ??
      (gone &&
        (later.stillDeclared(gone) ??
          later.sameJoin(gone) ??
          later.lapsedJoin(change.from, what) ??
          later.lapsedJoin(change.to, what)));
    return causeAt(present, gone);
  });
}

export function causesOfJoin(
  { joiner, target, gate, after }: JoinChange,
  earlier: Declarations,
  later: Declarations,
): Cause[] {
  const gone = earlier.join(joiner, target, gate);
  return causeAt(after ? later.join(joiner, target, gate) : later.lapsedJoin(joiner, gone.what), gone);
}

function causeAt(present: Part | undefined, gone: Part | undefined): Cause[] {
  const part = present ?? gone;
  if (!part) return [];
  const place = part.path && part.owner?.locate(part.path);
  const where = place && (present ? fileAndLine(place) : whereRemoved(place));
  // Only a declared namespace has an `isolate` key.
  const what = part.what === "isolate" && !place ? "no ingress policy" : part.what;
  return [{ what, ...(where && { where }), ...(part.reason && { reason: part.reason }) }];
}
