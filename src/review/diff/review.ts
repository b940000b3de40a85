import type { PolicyType } from "../../kube/objects.ts";
import type { PortSet } from "../../reach/connections/ports.ts";
import type { Caveat, Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { CutTraffic } from "../../reach/traffic/cut.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { KeyPath, Place } from "../../stack/config/problem.ts";
import type { Grant, Revocation } from "../../stack/lifecycle/grants.ts";
import type { Direction } from "../../stack/model/stack.ts";

/** The stacks of one cluster, which are judged together, and what applying them would change. */
export interface Environment {
  readonly stacks: readonly string[];
  readonly context: string;
  readonly review: Review;
  readonly flows?: CutTraffic;
}

export function environmentName({ stacks }: Pick<Environment, "stacks">): string {
  return stacks.join("+");
}

export interface Review {
  /** The network before and after the change. */
  readonly before: Snapshot;
  readonly after: Snapshot;
  /** Why `up` would fail. Until these are mended, none of the changes happens. */
  readonly refusals: readonly ReviewFinding[];
  /** What the change makes `check` warn of, and what it makes the next preview fail on. They are no change. */
  readonly warnings: readonly ReviewFinding[];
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

export function isEmpty(review: Review): boolean {
  const { refusals, namespaces, access, externalJoins, settings, modes, enforcingCloses } = review;
  return [refusals, namespaces, access, externalJoins, settings, modes, enforcingCloses].every(
    ({ length }) => length === 0,
  );
}

/** A caveat about what was read, unless it has no subjects. */
export function caveatOn(subjects: readonly string[], message: string): Caveat[] {
  return subjects.length > 0 ? [{ kind: "input", message, subjects }] : [];
}

/** The line at which a stack writes a config key or, if it has no such key, the nearest key above it. */
export class Where {
  readonly file: string;
  readonly line?: number;
  readonly key: KeyPath;
  /** Whether the line is one of the file's earlier version. */
  readonly isEarlier: boolean;

  constructor({ file, line }: Place, key: KeyPath = [], isEarlier = false) {
    this.file = file;
    this.line = line;
    this.key = key;
    this.isEarlier = isEarlier;
  }

  static in({ locate }: Pick<LoadedStack, "locate">, key: KeyPath): Where {
    return new Where(locate(key), key);
  }

  earlier(): Where {
    return new Where(this, this.key, true);
  }

  toString(): string {
    return `${this.isEarlier ? "was " : ""}${this.file}${this.line === undefined ? "" : `:${this.line}`}`;
  }

  toJSON(): string {
    return this.toString();
  }
}

/** A refusal or a warning. */
export interface ReviewFinding {
  readonly where: Where;
  readonly message: string;
}

/** Gravest first, which is the order in which they are shown. */
export const ACTIONS = ["deleted", "released", "handed-over", "refused", "changed", "adopted", "created"] as const;

export interface NamespaceChange {
  readonly action: (typeof ACTIONS)[number];
  readonly name: string;
  readonly detail: string;
  readonly where?: Where;
}

/** A change that is shown as a key's old and new values, because the connections that it allows do not tell all. */
export interface SettingChange {
  /** What has the key: a stack, a profile, a preview template or a namespace. */
  readonly scope: "stack" | "profile" | "template" | "namespace";
  readonly name: string;
  readonly key: string;
  /** Of a list, only the items that go and come. Both are empty where there is no value. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  readonly isList?: boolean;
  readonly where?: Where;
  /** Where the earlier value is, if there are both. */
  readonly whereBefore?: Where;
  /** The namespaces that a profile's edit changes. */
  readonly usedBy?: readonly string[];
  /** Why a reviewer may pass over it: any new namespace has such a setting, or a row of access says the same. */
  readonly minor?: "routine" | "repeated";
}

export interface ModeChange {
  readonly stack: string;
  readonly before: string;
  readonly after: string;
}

/**
 * `opened` if some connection is gained. `narrowed` if some are lost, others stay and none is gained, and `closed` for
 * any other loss, so a port that moves is both opened and closed. `unknown` if a rule that is not understood decides.
 */
export const CHANGE_KINDS = ["opened", "unknown", "closed", "narrowed"] as const;
export type ChangeKind = (typeof CHANGE_KINDS)[number];

/** The parties that only `diff` speaks of. Parentheses tell every party from a namespace's name. */
export const EVERY_NAMESPACE = "(every namespace)";
export const OWN_PODS = "(its own pods)";
/** How the party of a gate's joiners begins. It means those that other stacks have, or may add. */
export const JOINERS_OF = "(joiners of ";

export function isParty(name: string): boolean {
  return name.startsWith("(");
}

export interface AccessChange {
  readonly kind: ChangeKind;
  /** A namespace or, in parentheses, a description of others. */
  readonly from: string;
  readonly to: string;
  /** Present if the row stands for several sources: each of these but `to`. `from` is then one of them. */
  readonly sources?: ReadonlySet<string>;
  /** The ports on which some pods gain access if `opened`, and otherwise those on which some lose it, or may. */
  readonly ports: PortSet;
  /** The ways through, in words. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  /** For an `unknown` change, the rules that are not understood, in words. */
  readonly doubts?: readonly string[];
  /** The policies that let the connections through at each time. */
  readonly policies: { readonly before: readonly PolicyUse[]; readonly after: readonly PolicyUse[] };
}

export interface PolicyUse {
  readonly namespace: string;
  readonly type: PolicyType;
  /** Absent where the pods are open because no policy selects them. */
  readonly policy?: string;
}

/** A change to a join whose target's gates are not in the source, so that its pods and ports are not known. */
export interface JoinChange {
  readonly kind: ChangeKind;
  readonly joiner: string;
  readonly target: string;
  readonly gate: string;
  readonly before?: Direction;
  readonly after?: Direction;
}

/** The join, gate or other part of a config to which a change of access is due. */
export interface ChangeCause {
  /** Such as `join payments/postgres`, `gate payments/postgres` or `policy allow-metrics`. */
  readonly what: string;
  /** Absent for what no stack declares. */
  readonly where?: Where;
  /** Where the part was, if it is declared at both times. */
  readonly whereBefore?: Where;
  /** The `reason` of a join or a grant, and when it `expires`. */
  readonly reason?: string;
  readonly expires?: string;
  /** The `contact` of the namespace that has the gate, or the part. */
  readonly contact?: string;
}

/** A `never` expectation. It has no place if the same change removes it. */
export interface Breach {
  readonly text: string;
  readonly where?: Where;
}

export type Explained<Change> = Change & {
  readonly causes: readonly ChangeCause[];
  readonly breaks: readonly Breach[];
};

/** A row with `sources` has the causes of its `from`, and can make a row for each source. */
export type AccessRow = Explained<AccessChange> & { readonly forEachSource?: () => AccessRow[] };

/** A row for each pair, in the order of their names. */
export function everyPair(rows: readonly AccessRow[]): AccessRow[] {
  return rows
    .flatMap((row) => row.forEachSource?.() ?? row)
    .sort((a, b) => byName(a.from, b.from) || byName(a.to, b.to));
}

/** How many pairs the rows stand for. */
export function pairCount(changes: readonly AccessChange[]): number {
  return changes.reduce((count, { sources, to }) => count + (sources ? sources.size - Number(sources.has(to)) : 1), 0);
}

export function byName(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
