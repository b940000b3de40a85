/** A row about one pair of namespaces. Rows with the same `likeness` differ only in their namespaces. */
interface PairRow {
  readonly from: string;
  readonly to: string;
}

/** Rows that say the same of every pair of one of `from` and another of `to`. */
export interface Folded<Row> {
  readonly from: readonly string[];
  readonly to: readonly string[];
  readonly rows: readonly Row[];
}

/** Folds rows without ever suggesting a pair that no row has. */
export function foldPairs<Row extends PairRow>(rows: readonly Row[], likeness: (row: Row) => string): Folded<Row>[] {
  const merge = (groups: readonly Folded<Row>[], key: (group: Folded<Row>) => string) =>
    [...Map.groupBy(groups, key).values()].map((same) => ({
      from: [...new Set(same.flatMap(({ from }) => from))].sort(),
      to: same.flatMap(({ to }) => to).sort(),
      rows: same.flatMap(({ rows }) => rows),
    }));
  return [...Map.groupBy(rows, likeness).values()].flatMap((alike) => {
    const byDestination = [...Map.groupBy(alike, ({ to }) => to)].map(([to, rows]) => ({
      from: rows.map(({ from }) => from).sort(),
      to: [to],
      rows,
    }));
    const bySources = merge(byDestination, ({ from }) => from.join());
    // Destinations that are also each other's sources have lists that differ only by the destination itself.
    return merge(bySources, ({ from, to }) => (to.length > 1 ? `to ${to}` : [...from, ...to].sort().join()));
  });
}

const MAX_LENGTH = 100;

/** As many of the names as keep a cell readable, and how many more there are. */
export function someNames(names: readonly string[]): string {
  let length = 0;
  const shown = names.filter((name, index) => {
    length += name.length + 2;
    return index === 0 || length <= MAX_LENGTH;
  });
  return shown.join(", ") + (shown.length < names.length ? ` and ${names.length - shown.length} more` : "");
}
