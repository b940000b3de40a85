/** A row about one pair of namespaces. Rows with the same `likeness` differ only in their namespaces. */
interface PairRow {
  readonly from: string;
  readonly to: string;
  /** Present if the row stands for all of these sources. */
  readonly sources?: ReadonlySet<string>;
}

/** Rows that say the same of every pair of one of `from` and another of `to`. */
export interface Folded<Row> {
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
