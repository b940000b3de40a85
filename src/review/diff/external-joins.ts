import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Direction } from "../../stack/model/stack.ts";
import type { ChangeKind } from "./access-change.ts";

/** A change to a join whose target's gates are not in the source, so that its pods and ports are not known. */
export interface JoinChange {
  readonly kind: ChangeKind;
  readonly joiner: string;
  readonly target: string;
  readonly gate: string;
  readonly before?: Direction;
  readonly after?: Direction;
}

export function externalJoinChanges(earlier: Snapshot, later: Snapshot): JoinChange[] {
  const joins = new Map<string, Omit<JoinChange, "kind">>();
  // A join whose target has come into the stack has not ended.
  const [was, is] = [earlier.externalJoins.filter(({ target }) => !later.namespaces.has(target)), later.externalJoins];
  for (const [time, list] of [["before", was] as const, ["after", is] as const]) {
    for (const { direction, ...join } of list) {
      const key = `${join.joiner} ${join.target} ${join.gate}`;
      joins.set(key, { ...join, ...joins.get(key), [time]: direction });
    }
  }
  return [...joins]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .filter(([, { before, after }]) => before !== after)
    .flatMap(([, join]) => kindsOf(join).map((kind) => ({ kind, ...join })));
}

/** A join that turns round opens one direction and closes the other. */
function kindsOf({ before, after }: Omit<JoinChange, "kind">): ChangeKind[] {
  if (!after) return ["closed"];
  if (before === "both") return ["narrowed"];
  return before && after !== "both" ? ["opened", "closed"] : ["opened"];
}
