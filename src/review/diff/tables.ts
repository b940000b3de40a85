import { someOf } from "../../wording.ts";
import { type AccessChange, isParty } from "./access-change.ts";
import { pairCount } from "./alike-sources.ts";
import type { JoinChange } from "./external-joins.ts";
import { foldPairs, someNames } from "./fold.ts";
import type { NamespaceChange } from "./namespace-changes.ts";
import { type AccessRow, type Explained, everyPair } from "./review.ts";
import type { SettingChange } from "./settings.ts";

const MAX_LIST_LENGTH = 200;

export interface Table {
  readonly title: string;
  readonly header: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** How many changes the rows stand for, where some are folded. */
  readonly count?: number;
}

/** Leaves out the columns in which no row has anything to say. */
export function table(title: string, header: string[], rows: string[][], count = rows.length): Table {
  const isUsed = header.map((_, column) => rows.some((row) => row[column]));
  const used = (cells: string[]) => cells.filter((_, column) => isUsed[column]);
  return { title, header: used(header), rows: rows.map(used), count };
}

/** Changes of every kind in one table, with the reasons of their joins. An auditor needs each name, so none is folded. */
export function historyTable(changes: readonly Explained<AccessChange>[]): Table {
  const rows = changes.map((change) => [
    change.kind,
    change.from,
    change.to,
    ways(change.before),
    ways(change.after),
    change.causes.map(({ what }) => what).join("; "),
    placesOf([change]),
    reasonsOf([change]),
  ]);
  return table("Access", ["Change", "From", "To", "Before", "After", "Cause", "Where", "Reason"], rows);
}

/** Makes the tables whose rows can be folded. Without `fold`, each change has a row of its own. */
export class Tables {
  readonly #fold: boolean;
  #rows = 0;

  constructor(fold: boolean) {
    this.#fold = fold;
  }

  access(title: string, found: readonly AccessRow[]): Table {
    const changes = this.#fold ? found : everyPair(found);
    const cells = ({ before, after, causes, breaks, doubts = [] }: Explained<AccessChange>) => [
      ways(before),
      ways(after),
      causes.map(({ what }) => what).join("; "),
      breaks.join("; "),
      doubts.join("; "),
    ];
    // A party such as "(anywhere)" says more than any name, so it is never hidden in a list of them.
    const likeness = (row: Explained<AccessChange>) =>
      this.#likeness([...cells(row), ...[row.from, row.to].map((end) => isParty(end) && end)]);
    const rows = foldPairs(breakingFirst(changes), likeness).flatMap(({ from, to, rows }) =>
      rows.slice(0, 1).map((first) => {
        const [before = "", after = "", cause = "", ...marks] = cells(first);
        return [someNames(from), someNames(to), before, after, cause, placesOf(rows), ...marks];
      }),
    );
    return table(
      title,
      ["From", "To", "Before", "After", "Cause", "Where", "Breaks", "Depends on"],
      rows,
      pairCount(changes),
    );
  }

  externalJoins(changes: readonly Explained<JoinChange>[]): Table {
    const cells = ({ target, gate, before, after }: JoinChange) => [target, gate, before ?? "none", after ?? "none"];
    const rows = this.#groups(breakingFirst(changes), (join) => [join.kind, cells(join), join.breaks]).map(
      ({ first, all }) => [
        first.kind,
        someNames(all.map(({ joiner }) => joiner)),
        ...cells(first),
        placesOf(all),
        first.breaks.join("; "),
        reasonsOf(all),
      ],
    );
    const header = ["Change", "Joiner", "Target", "Gate", "Before", "After", "Where", "Breaks", "Reason"];
    return table("Joins to external namespaces, whose gates decide what passes", header, rows, changes.length);
  }

  namespaces(changes: readonly NamespaceChange[]): Table {
    // Each namespace that is deleted is named, however many there are.
    const rows = this.#groups(changes, ({ action, name, detail }) => [
      action,
      detail,
      action === "deleted" && name,
    ]).map(({ first, all }) => [first.action, someNames(all.map(({ name }) => name)), first.detail]);
    return table("Namespaces", ["Change", "Namespace", "Detail"], rows, changes.length);
  }

  settings(changes: readonly SettingChange[]): Table {
    const values = (texts: readonly string[]) => texts.join(", ") || "-";
    const likeness = ({ scope, name, key, before, after }: SettingChange) => [
      scope,
      scope !== "namespace" && name,
      key,
      before,
      after,
    ];
    const rows = this.#groups(changes, likeness).flatMap(({ first, all }) =>
      inShortRows(first).map(({ before, after }) => [
        subjectOf(first, all),
        first.key,
        values(before),
        values(after),
        somePlaces(all.map(({ where }) => where)),
      ]),
    );
    return table("Settings", ["Of", "Key", "Removed", "Added", "Where"], rows, changes.length);
  }

  #groups<Row>(rows: readonly Row[], likeness: (row: Row) => unknown[]): { first: Row; all: Row[] }[] {
    return [...Map.groupBy(rows, (row) => this.#likeness(likeness(row))).values()].flatMap((all) =>
      all.slice(0, 1).map((first) => ({ first, all })),
    );
  }

  #likeness(cells: unknown[]): string {
    return this.#fold ? JSON.stringify(cells) : String(this.#rows++);
  }
}

/** A comment cuts a long cell, which could hide the last of many new subjects. So a long list gets a row for each item. */
function inShortRows({ before, after }: SettingChange): Pick<SettingChange, "before" | "after">[] {
  if ([before, after].every((texts) => texts.length <= 1 || texts.join(", ").length <= MAX_LIST_LENGTH))
    return [{ before, after }];
  return [
    ...after.map((text) => ({ before: [], after: [text] })),
    ...before.map((text) => ({ before: [text], after: [] })),
  ];
}

function ways(routes: readonly string[]): string {
  return routes.join("; ") || "none";
}

function reasonsOf(rows: readonly Explained<unknown>[]): string {
  return someOf([...new Set(rows.flatMap(({ causes }) => causes.flatMap(({ reason }) => reason ?? [])))], 2);
}

function subjectOf({ scope, name, usedBy }: SettingChange, alike: readonly SettingChange[]): string {
  if (scope === "namespace") return someNames(alike.map((each) => each.name));
  return `${scope} ${name}${usedBy ? `, used by ${someOf(usedBy, 2) || "a project"}` : ""}`;
}

/** A comment that is too long loses its last rows, and those must not be the ones that break a `never`. */
function breakingFirst<Row extends { readonly breaks: readonly string[] }>(rows: readonly Row[]): Row[] {
  return [...rows.filter(({ breaks }) => breaks.length > 0), ...rows.filter(({ breaks }) => breaks.length === 0)];
}

function placesOf(rows: readonly Explained<unknown>[]): string {
  return somePlaces(rows.flatMap(({ causes }) => causes.map(({ where }) => where)));
}

function somePlaces(places: readonly (string | undefined)[]): string {
  return someOf([...new Set(places.flatMap((place) => place ?? []))], 2);
}
