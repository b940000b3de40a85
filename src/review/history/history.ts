import { Failure } from "../../failure.ts";
import { type Commit, mainLine, mergedBy } from "../../sources/git-log.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { expiryMs } from "../../stack/model/expiry.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import { compareRevisions } from "../diff/against-base.ts";
import { EVERY_NAMESPACE, everyPair, isParty, type Review } from "../diff/review.ts";
import { StackReader } from "./stack-reader.ts";

interface HistoryRequest {
  readonly folder: string;
  readonly stacks: readonly string[];
  /** A namespace, or a pattern of namespaces. */
  readonly to: string;
  readonly since: number;
  readonly until: number;
}

export type AccessChanges = Pick<Review, "access" | "externalJoins">;

/** A commit that changed access, or a time at which joins lapsed. */
export interface HistoryEvent extends AccessChanges {
  readonly time: number;
  /** Absent where joins have passed their `expires`. */
  readonly commit?: Commit;
  /** For a merge, the commits that it brought in and that changed the stacks' files. */
  readonly merged: readonly Commit[];
  /** Earlier commits whose config is not valid. Their edits first take effect with this one. */
  readonly invalid: readonly Commit[];
}

export interface History {
  /** Who could reach the namespace when the period began. */
  readonly start: AccessChanges & { readonly commit?: Commit };
  readonly events: readonly HistoryEvent[];
  /** The commits that could not be judged, each with the first line of its error. */
  readonly unreadable: readonly { readonly commit: Commit; readonly reason: string }[];
}

export const UNKNOWN_TO_GIT = [
  "when, or whether, each commit was applied, and when the sweep ended a join that had lapsed",
  "grants, revocations and changes made by hand, which the API server's audit log has",
  "which previews, and which namespaces of stacks that are not named here, joined a gate or were global",
  "policies that no stack declares, and whether anyone used the access that they had",
];

type Stacks = ReadonlyMap<string, LoadedStack>;

/** Replays the stacks' files along the main line of the checked-out branch. */
export function accessHistory(request: HistoryRequest): History {
  const { folder, since, until } = request;
  const { base, commits } = mainLine(folder, since, until);
  const reader = new StackReader(folder, request.stacks, commits);
  const changesTo = (before: Stacks, after: Stacks) => changes(before, after, request.to);
  const atBase = base && reader.read(base);
  if (base && !atBase) {
    throw new Failure(
      `The config at the start of the period, in ${base.id}, is not valid. Choose an earlier --since.\n${reader.unreadable[0]?.reason}`,
    );
  }
  let stacks = asOf(atBase ?? new Map(), since);
  const start = { ...changesTo(new Map(), stacks), commit: base };
  const events: HistoryEvent[] = [];
  const moveTo = (next: Stacks, event: () => Omit<HistoryEvent, keyof AccessChanges>) => {
    const found = changesTo(stacks, next);
    if (found.access.length + found.externalJoins.length > 0) events.push({ ...event(), ...found });
    stacks = next;
  };
  const lapseUntil = (end: number) => {
    for (const time of expiries(stacks).filter((time) => time <= end)) {
      moveTo(asOf(stacks, time), () => ({ time, merged: [], invalid: [] }));
    }
  };
  let [invalid, now] = [[] as Commit[], since];
  for (const commit of commits) {
    const paths = reader.pathsConcerning(commit);
    if (paths.length === 0) continue;
    now = Math.max(now, commit.time);
    lapseUntil(now);
    const next = reader.read(commit);
    if (next)
      moveTo(asOf(next, now), () => ({ time: commit.time, commit, merged: mergedBy(folder, commit, paths), invalid }));
    invalid = next ? [] : [...invalid, commit];
  }
  lapseUntil(until);
  reader.refuseUnknownNames(request.to);
  return { start, events, unreadable: reader.unreadable };
}

function changes(before: Stacks, after: Stacks, to: string): AccessChanges {
  const isWanted = nameFilter([to]);
  const names = new Set([...before.keys(), ...after.keys()]);
  const { access, externalJoins } = compareRevisions(
    [...names].map((name) => ({ before: before.get(name), after: after.get(name) })),
    { to: isWanted },
  );
  // A global namespace has a row for each namespace of its own stacks, and only one for those of all others.
  const isExternal = [...before.values(), ...after.values()].some(({ stack }) => stack.external.some(isWanted));
  return {
    access: everyPair(
      access.filter((change) =>
        isParty(change.to) ? change.to === EVERY_NAMESPACE && isExternal : isWanted(change.to),
      ),
    ),
    externalJoins: externalJoins.filter(
      ({ target, before, after }) => isWanted(target) && [before, after].some((it) => it && it !== "inbound"),
    ),
  };
}

/** The stacks with those joins in force that had not lapsed at `time`. */
function asOf(stacks: Stacks, time: number): Stacks {
  return new Map(
    [...stacks].map(([name, loaded]) => [
      name,
      { ...loaded, stack: stackModel(loaded.stack.owner, loaded.config, time) },
    ]),
  );
}

function expiries(stacks: Stacks): number[] {
  const joins = [...stacks.values()].flatMap(({ stack }) => stack.namespaces.flatMap(({ joins }) => joins));
  return [...new Set(joins.flatMap(({ expires }) => (expires ? expiryMs(expires) : [])))].sort((a, b) => a - b);
}
