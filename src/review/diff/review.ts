import type { Caveat, Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Grant, Revocation } from "../../stack/lifecycle/grants.ts";
import type { AccessChange } from "./access-change.ts";
import type { Cause } from "./causes.ts";
import type { ModeChange } from "./enforcing.ts";
import type { JoinChange } from "./external-joins.ts";
import type { NamespaceChange } from "./namespace-changes.ts";
import type { SettingChange } from "./settings.ts";

/** What applying stacks would change. */
export interface Review {
  /** The network before and after the change. */
  readonly before: Snapshot;
  readonly after: Snapshot;
  /** Why `up` would fail. Until these are mended, none of the changes happens. */
  readonly refusals: readonly Remark[];
  /** What the change makes `check` warn of, and what it makes the next preview fail on. They are no change. */
  readonly warnings: readonly Remark[];
  readonly namespaces: readonly NamespaceChange[];
  readonly access: readonly AccessRow[];
  readonly externalJoins: readonly Explained<JoinChange>[];
  readonly settings: readonly SettingChange[];
  readonly caveats: readonly Caveat[];
  readonly modes: readonly ModeChange[];
  /** What stays open for now, because its stack does not enforce. It is no change. */
  readonly enforcingWouldClose: readonly AccessRow[];
  /** What a stack that starts to enforce closes, if its adopted namespaces are still open. */
  readonly enforcingCloses: readonly AccessRow[];
  /** The webhooks, load balancers and Ingresses that the change cuts off from their pods. */
  readonly shutOut: readonly { readonly namespace: string; readonly message: string }[];
  /** The grants and revocations that `up` respects. They are no change. */
  readonly grants: readonly Grant[];
  readonly revocations: readonly Revocation[];
}

/** A refusal or a warning, with the file and line that it is about. */
export interface Remark {
  readonly where: string;
  readonly message: string;
}

export type Explained<Change> = Change & {
  readonly causes: readonly Cause[];
  /** The `never` expectations that the change breaks, each with its file and line. */
  readonly breaks: readonly string[];
};

/** A row with `sources` has the causes of its `from`, and can make a row for each source. */
export type AccessRow = Explained<AccessChange> & { readonly forEachSource?: () => AccessRow[] };

/** A row for each pair, in the order of their names. */
export function everyPair(rows: readonly AccessRow[]): AccessRow[] {
  return rows
    .flatMap((row) => row.forEachSource?.() ?? row)
    .sort((a, b) => byName(a.from, b.from) || byName(a.to, b.to));
}

export function byName(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function isEmpty(review: Review): boolean {
  const { refusals, namespaces, access, externalJoins, settings, modes, enforcingCloses } = review;
  return [refusals, namespaces, access, externalJoins, settings, modes, enforcingCloses].every(
    ({ length }) => length === 0,
  );
}
