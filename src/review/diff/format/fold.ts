import { type AccessRow, type Environment, environmentName } from "../review.ts";

/** Two ways to say a thing once: for all the environments in which it happens, and for all the pairs of namespaces. */

export type Some<Item> = readonly [Item, ...Item[]];

export function groups<Item>(items: readonly Item[], key: (item: Item, index: number) => unknown): Some<Item>[] {
  return [...Map.groupBy(items, key).values()] as unknown as Some<Item>[];
}

/** One change, as each of the environments in which it happens has it. */
export interface Shared<Change> {
  readonly changes: Some<Change>;
  /** The names of those environments, unless they are all. */
  readonly onlyIn?: readonly string[];
}

/** Changes are the same if their `identity` is, whichever lines make them. */
export function acrossEnvironments<Change>(
  environments: readonly Environment[],
  changesOf: (environment: Environment) => readonly Change[],
  identity: (change: Change, environment: Environment) => unknown = (change) => change,
): Shared<Change>[] {
  if (environments.length === 1) return environments.flatMap(changesOf).map((change) => ({ changes: [change] }));
  const all = environments.flatMap((environment) => changesOf(environment).map((change) => ({ change, environment })));
  return groups(all, ({ change, environment }) => likeness(identity(change, environment))).map(([first, ...rest]) => {
    const names = [...new Set([first, ...rest].map(({ environment }) => environmentName(environment)))];
    const changes = [first.change, ...rest.map(({ change }) => change)] as const;
    return names.length < environments.length ? { changes, onlyIn: names } : { changes };
  });
}

/** Text that is equal for values that differ only in their places. */
export function likeness(value: unknown): string {
  return JSON.stringify(value, (key, part) => (key === "where" || key === "whereBefore" ? undefined : part));
}

/**
 * Environments may put their sources into different groups. This cuts each row's `sources` into the parts that no
 * environment tells apart, so that rows of equal `from` stand for the same pairs.
 */
export function withCommonSources(lists: readonly (readonly AccessRow[])[]): (readonly AccessRow[])[] {
  if (lists.length === 1 || !lists.flat().some(({ sources }) => sources)) return [...lists];
  const marks = new Map<string, number[]>();
  const named = [...new Set(lists.flat().map(({ sources, from }) => sources ?? from))];
  for (const [index, group] of named.entries()) {
    for (const name of typeof group === "string" ? [group] : group)
      marks.set(name, [...(marks.get(name) ?? []), index]);
  }
  const cut = (group: ReadonlySet<string>) => groups([...group], (name) => marks.get(name)?.join());
  const parts = new Map(
    named.map((group) => [group, typeof group === "string" ? [] : cut(group).map((it) => new Set(it))]),
  );
  return lists.map((rows) =>
    rows.flatMap(({ sources, forEachSource: _, ...row }) =>
      (sources ? (parts.get(sources) ?? []) : [new Set([row.from])]).flatMap((part) => {
        const [from] = part.values().filter((name) => name !== row.to);
        return from === undefined ? [] : { ...row, from, ...(part.size > 1 && { sources: part }) };
      }),
    ),
  );
}

/** A row about one pair of namespaces. Rows with the same `likeness` differ only in their namespaces. */
interface PairRow {
  readonly from: string;
  readonly to: string;
  /** Present if the row stands for all of these sources. */
  readonly sources?: ReadonlySet<string>;
}

/** Rows that say the same of every pair of one of `from` and another of `to`. */
interface Folded<Row> {
  readonly from: readonly string[];
  readonly to: readonly string[];
  readonly rows: readonly Row[];
}

/** Folds rows without ever suggesting a pair that no row has. */
export function foldPairs<Row extends PairRow>(rows: readonly Row[], likeness: (row: Row) => string): Folded<Row>[] {
  // While rows are merged, a group of sources goes by one name that no namespace can have.
  const groups = new Map<string, ReadonlySet<string>>();
  const sourceOf = ({ from, sources }: Row) => {
    if (!sources) return from;
    const [first] = sources;
    groups.set(`${first}…`, sources);
    return `${first}…`;
  };
  const merge = (parts: readonly Folded<Row>[], key: (group: Folded<Row>) => string) =>
    [...Map.groupBy(parts, key).values()].map((same) => ({
      from: [...new Set(same.flatMap(({ from }) => from))].sort(),
      to: same.flatMap(({ to }) => to).sort(),
      rows: same.flatMap(({ rows }) => rows),
    }));
  const folded = [...Map.groupBy(rows, likeness).values()].flatMap((alike) => {
    const byDestination = [...Map.groupBy(alike, ({ to }) => to)].map(([to, rows]) => ({
      from: rows.map(sourceOf).sort(),
      to: [to],
      rows,
    }));
    const bySources = merge(byDestination, ({ from }) => from.join());
    // Destinations that are also each other's sources have lists that differ only by the destination itself.
    return merge(bySources, ({ from, to }) => (to.length > 1 ? `to ${to}` : [...from, ...to].sort().join()));
  });
  return folded.map(({ from, to, rows }) => ({
    from: from
      .flatMap((source) => [...(groups.get(source) ?? [source])])
      .filter((name) => to.length > 1 || name !== to[0])
      .sort(),
    to,
    rows,
  }));
}
