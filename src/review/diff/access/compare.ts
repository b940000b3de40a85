import { distinctBy } from "../../../multimap.ts";
import { caveats } from "../../../reach/caveats.ts";
import { touchedNamespaces } from "../../../reach/change.ts";
import { ALL_PORTS } from "../../../reach/connections/ports.ts";
import { brokenNevers, type Never, neversOf } from "../../../reach/nevers.ts";
import { ANY_NAMESPACE, ANYWHERE } from "../../../reach/other-parties.ts";
import { NO_GATE, type Snapshot } from "../../../reach/snapshot/snapshot.ts";
import {
  ACTIONS,
  type AccessChange,
  type AccessRow,
  type Breach,
  byName,
  type ChangeKind,
  EVERY_NAMESPACE,
  everyPair,
  isParty,
  type JoinChange,
  type NamespaceChange,
  pairCount,
  type Review,
  Where,
} from "../review.ts";
import { changesBetween, rowForEachSource } from "./between-namespaces.ts";
import { changesBeyond } from "./beyond-namespaces.ts";
import { causesOf, causesOfJoin, Declarations, type DeclaredNetwork } from "./causes.ts";

/** Up to this many pairs, each gets a row with causes of its own. */
const MAX_SEPARATE_PAIRS = 10_000;

export type Comparison = Pick<Review, "before" | "after" | "namespaces" | "access" | "externalJoins" | "caveats">;

/** How access differs between two networks, with the cause of each row. `to` may spare it the rows into other namespaces. */
export function compare(
  earlier: DeclaredNetwork,
  later: DeclaredNetwork,
  namespaces: readonly NamespaceChange[],
  to?: (name: string) => boolean,
): Comparison {
  const [before, after] = [earlier.snapshot, later.snapshot];
  const [was, is] = [new Declarations(earlier), new Declarations(later)];
  const nevers = bindingNevers(earlier, later);
  const touched = touchedNamespaces(before, after);
  const explained = (change: AccessChange): AccessRow => ({
    ...change,
    causes: causesOf(change, was, is),
    breaks: change.kind === "opened" ? breachesBy(nevers, change) : [],
    ...(change.sources && { forEachSource: () => rowForEachSource(change).map(explained) }),
  });
  const access = [
    ...changesBetween(before, after, touched, { to, traits: (source) => nevers.map((never) => never.from(source)) }),
    ...changesBeyond(before, after, touched),
  ].map(explained);
  // A namespace that is handed over takes its joins with it.
  const handedOver = new Set(namespaces.filter(({ action }) => action === "handed-over").map(({ name }) => name));
  const externalJoins = externalJoinChanges(before, after)
    .filter((join) => join.after || !handedOver.has(join.joiner))
    .map((join) => ({
      ...join,
      causes: causesOfJoin(join, was, is),
      breaks: join.kind === "opened" ? breachesByJoin(nevers, join) : [],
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
export function accessLost(open: DeclaredNetwork, enforced: DeclaredNetwork): AccessRow[] {
  return compare(open, enforced, []).access.filter(({ kind }) => kind !== "opened");
}

function externalJoinChanges(earlier: Snapshot, later: Snapshot): JoinChange[] {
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

type BindingNever = Never & { readonly breach: Breach };

/** A `never` that the change removes still marks the rows that break it, or one edit could hide another. */
function bindingNevers(earlier: DeclaredNetwork, later: DeclaredNetwork): BindingNever[] {
  const nevers = [earlier, later].flatMap((network) =>
    network.stacks.flatMap((loaded) =>
      neversOf(loaded.stack).map((never) => {
        const where = network === later ? Where.in(loaded, ["expect", never.index]) : undefined;
        return { ...never, breach: { text: never.text, where } };
      }),
    ),
  );
  return distinctBy(nevers, ({ text }) => text);
}

/** The `never` entries that newly opened access breaks. A party such as "(anywhere)" takes in every name. */
function breachesBy(
  nevers: readonly BindingNever[],
  { from, to, ports }: Pick<AccessChange, "from" | "to" | "ports">,
): Breach[] {
  const isAnySource = from === ANYWHERE || from === ANY_NAMESPACE;
  const isAnyDestination = to === EVERY_NAMESPACE;
  if ((isParty(from) && !isAnySource) || (isParty(to) && !isAnyDestination)) return [];
  const broken = brokenNevers(nevers, isAnySource ? undefined : from, isAnyDestination ? undefined : to, ports);
  return broken.map(({ breach }) => breach);
}

/** The gate of an external target is not known, so only a `never` of every port is surely broken on the way out. */
function breachesByJoin(nevers: readonly BindingNever[], { joiner, target, gate, after }: JoinChange): Breach[] {
  const outward = nevers.filter(({ ports }) => gate === NO_GATE || ports === ALL_PORTS);
  return [
    ...(after === "inbound" ? [] : breachesBy(outward, { from: joiner, to: target, ports: ALL_PORTS })),
    ...(after === "outbound" ? [] : breachesBy(nevers, { from: target, to: joiner, ports: ALL_PORTS })),
  ];
}
