import { isDeepStrictEqual } from "node:util";
import { caveats } from "../../reach/caveats.ts";
import { heldOpen, withOpen } from "../../reach/held-open.ts";
import type { Caveat, Snapshot } from "../../reach/snapshot.ts";
import { stackSnapshot } from "../../reach/stack-snapshot.ts";
import { isManaged } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { AccessChange } from "./access-change.ts";
import { changesBetween } from "./between-namespaces.ts";
import { changesBeyond } from "./beyond-namespaces.ts";
import { enforces, type ModeChange, modeChanges, possiblyOpen } from "./enforcing.ts";
import { externalJoinChanges, type JoinChange } from "./external-joins.ts";
import { ACTIONS, changesSinceBase, changesToCluster, type NamespaceChange, remainder } from "./namespace-changes.ts";

/** What applying stacks would change. */
export interface Review {
  readonly namespaces: readonly NamespaceChange[];
  readonly access: readonly AccessChange[];
  readonly externalJoins: readonly JoinChange[];
  readonly caveats: readonly Caveat[];
  readonly modes: readonly ModeChange[];
  /** What stays open for now, because its stack does not enforce. It is no change. */
  readonly enforcingWouldClose: readonly AccessChange[];
  /** What a stack that starts to enforce closes, if its adopted namespaces are still open. */
  readonly enforcingCloses: readonly AccessChange[];
}

/** A stack at two times. One that does not exist at either has no namespaces there. */
export interface Revision {
  readonly before: Stack;
  readonly after: Stack;
}

export function reviewAgainstBase(revisions: readonly Revision[]): Review {
  const stacks = revisions.map(({ after }) => after);
  const earlier = stackSnapshot(revisions.map(({ before }) => before));
  const namespaces = revisions.flatMap(({ before, after }) => changesSinceBase(before, after));
  const declared = new Set(stacks.flatMap((stack) => stack.namespaces.map(({ name }) => name)));
  // A stack's policies that nsjoin does not write itself belong to joins, and end with them.
  const written = { ...earlier, policies: earlier.policies.filter(isManaged) };
  const left = remainder(written, namespaces, (name) => !declared.has(name));
  const later = stackSnapshot(stacks, left);
  // The other tables take these namespaces for closed, since an open one would hide every change to its gates.
  const closable = (wanted: boolean) => {
    const open = revisions.map(({ before, after }) => (enforces(after) === wanted ? possiblyOpen(before, after) : []));
    if (open.flat().length === 0) return [];
    const opened = stacks.map((stack, index) => withOpen(stack, open[index] ?? []));
    return accessLost(stackSnapshot(opened, left), later);
  };
  const [enforcingWouldClose, enforcingCloses] = [closable(false), closable(true)];
  const found = review(earlier, later, namespaces);
  const subjects = revisions.flatMap(({ before, after }) => possiblyOpen(before, after));
  const message = "Only the cluster can tell whether these adopted namespaces are still open. Compare with --cluster";
  return {
    ...found,
    enforcingWouldClose,
    enforcingCloses,
    modes: revisions.flatMap(({ before, after }) => modeChanges(before, after)),
    caveats: [...found.caveats, ...(subjects.length > 0 ? [{ kind: "input" as const, message, subjects }] : [])],
  };
}

export function reviewAgainstCluster(cluster: Snapshot, stacks: readonly Stack[]): Review {
  const namespaces = stacks.flatMap((stack) => changesToCluster(cluster, stack));
  const left = remainder(cluster, namespaces, () => true);
  const open = new Set(stacks.flatMap((stack) => (stack.hub ? [] : heldOpen(stack, cluster))));
  const applied = stackSnapshot(
    stacks.map((stack) => withOpen(stack, [...open])),
    left,
  );
  const found = review(cluster, applied, namespaces);
  const subjects = stacks.filter(({ hub }) => hub).map(({ owner }) => owner);
  const message = "This is what a hub would enforce on the cluster that was read. Name a managed one with --context";
  return {
    ...found,
    modes: [],
    enforcingCloses: [],
    enforcingWouldClose: open.size > 0 ? accessLost(applied, stackSnapshot(stacks, left)) : [],
    caveats: [...found.caveats, ...(subjects.length > 0 ? [{ kind: "input" as const, message, subjects }] : [])],
  };
}

export function isEmpty({ namespaces, access, externalJoins, modes, enforcingCloses }: Review): boolean {
  return [namespaces, access, externalJoins, modes, enforcingCloses].every(({ length }) => length === 0);
}

function accessLost(open: Snapshot, enforced: Snapshot): AccessChange[] {
  return review(open, enforced, []).access.filter(({ kind }) => kind !== "opened");
}

function review(before: Snapshot, after: Snapshot, namespaces: NamespaceChange[]) {
  const touched = touchedNamespaces(before, after);
  const access = [...changesBetween(before, after, touched), ...changesBeyond(before, after, touched)];
  // A namespace that is handed over takes its joins with it.
  const handedOver = new Set(namespaces.filter(({ action }) => action === "handed-over").map(({ name }) => name));
  const externalJoins = externalJoinChanges(before, after).filter((join) => join.after || !handedOver.has(join.joiner));
  const concerned = new Set([
    ...access.flatMap(({ from, to }) => [from, to]),
    ...externalJoins.map(({ target }) => target),
  ]);
  const order = (a: string, b: string) => (a < b ? -1 : Number(a > b));
  return {
    namespaces: namespaces.sort(
      (a, b) => ACTIONS.indexOf(a.action) - ACTIONS.indexOf(b.action) || order(a.name, b.name),
    ),
    access: access.sort((a, b) => order(a.from, b.from) || order(a.to, b.to)),
    externalJoins,
    // Named ports are compared by name here, and address blocks have rows of their own.
    caveats: caveats(after, "namespaces", (name) => concerned.has(name)).filter(
      ({ kind }) => kind !== "named-port" && kind !== "address-block",
    ),
  };
}

/** The namespaces whose labels or policies are not the very same in both. */
function touchedNamespaces(before: Snapshot, after: Snapshot): Set<string> {
  const contents = ({ namespaces, policies }: Snapshot) => {
    const grouped = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
    return (name: string) => [namespaces.get(name)?.labels, grouped.get(name)?.map(({ spec }) => spec)];
  };
  const [earlier, later] = [contents(before), contents(after)];
  const names = [...before.namespaces.keys(), ...after.namespaces.keys()];
  return new Set(names.filter((name) => !isDeepStrictEqual(earlier(name), later(name))));
}
