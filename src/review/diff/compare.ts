import { caveats } from "../../reach/caveats.ts";
import { touchedNamespaces } from "../../reach/change.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { AccessChange } from "./access-change.ts";
import { pairCount, rowForEachSource } from "./alike-sources.ts";
import { changesBetween } from "./between-namespaces.ts";
import { changesBeyond } from "./beyond-namespaces.ts";
import { causesOf, causesOfJoin } from "./causes.ts";
import { Declarations } from "./declarations.ts";
import { externalJoinChanges } from "./external-joins.ts";
import { ACTIONS, type NamespaceChange } from "./namespace-changes.ts";
import { type Never, neversBrokenBy, neversBrokenByJoin, neversOf } from "./nevers.ts";
import { type AccessRow, byName, everyPair, type Review } from "./review.ts";

/** Up to this many pairs, each gets a row with causes of its own. */
const MAX_SEPARATE_PAIRS = 10_000;

/** The network at one time, and the stacks that declare it. A live cluster has none. */
export interface Network {
  readonly snapshot: Snapshot;
  readonly stacks: readonly LoadedStack[];
}

export type Comparison = Pick<Review, "before" | "after" | "namespaces" | "access" | "externalJoins" | "caveats">;

/** How access differs between two networks, with the cause of each row. */
export function compare(earlier: Network, later: Network, namespaces: readonly NamespaceChange[]): Comparison {
  const [before, after] = [earlier.snapshot, later.snapshot];
  const [was, is] = [new Declarations(before, earlier.stacks), new Declarations(after, later.stacks)];
  const nevers = bindingNevers(earlier, later);
  const inWords = (broken: readonly Never[]) => broken.map(({ text, where }) => `${text} (${where})`);
  const touched = touchedNamespaces(before, after);
  const explained = (change: AccessChange): AccessRow => ({
    ...change,
    causes: causesOf(change, was, is),
    breaks: change.kind === "opened" ? inWords(neversBrokenBy(nevers, change)) : [],
    ...(change.sources && { forEachSource: () => rowForEachSource(change).map(explained) }),
  });
  const access = [
    ...changesBetween(before, after, touched, (source) => nevers.map((never) => never.from(source))),
    ...changesBeyond(before, after, touched),
  ].map(explained);
  // A namespace that is handed over takes its joins with it.
  const handedOver = new Set(namespaces.filter(({ action }) => action === "handed-over").map(({ name }) => name));
  const externalJoins = externalJoinChanges(before, after)
    .filter((join) => join.after || !handedOver.has(join.joiner))
    .map((join) => ({
      ...join,
      causes: causesOfJoin(join, was, is),
      breaks: join.kind === "opened" ? inWords(neversBrokenByJoin(nevers, join)) : [],
    }));
  const concerned = new Set([
    ...access.flatMap(({ from, to }) => [from, to]),
    ...[...new Set(access.flatMap(({ sources }) => sources ?? []))].flatMap((sources) => [...sources]),
    ...externalJoins.map(({ target }) => target),
  ]);
  return {
    before,
    after,
    namespaces: namespaces.toSorted(
      (a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action) || byName(a.name, b.name),
    ),
    access: pairCount(access) > MAX_SEPARATE_PAIRS ? access : everyPair(access),
    externalJoins,
    // Named ports are compared by name here, and address blocks have rows of their own.
    caveats: caveats(after, "namespaces", (name) => concerned.has(name)).filter(
      ({ kind }) => kind !== "named-port" && kind !== "address-block",
    ),
  };
}

/** What the namespaces that are open in one network lose in the other. */
export function accessLost(open: Network, enforced: Network): AccessRow[] {
  return compare(open, enforced, []).access.filter(({ kind }) => kind !== "opened");
}

/** A `never` that the change removes still marks the rows that break it, or one edit could hide another. */
function bindingNevers(earlier: Network, later: Network): Never[] {
  const of = ({ stacks }: Network) => stacks.flatMap(({ stack, locate }) => neversOf(stack, locate));
  const removed = of(earlier).map((never) => ({ ...never, where: "removed by this change" }));
  return [...new Map([...removed, ...of(later)].map((never) => [never.text, never])).values()];
}
