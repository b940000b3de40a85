import { formatPorts, NO_PORTS, subtract, union } from "../../reach/connections/ports.ts";
import { ANYWHERE } from "../../reach/other-parties.ts";
import type { Answers, Pair } from "./answers.ts";
import { pairKey } from "./contents.ts";

/**
 * `absent`: the environment lacks one of the ends. `unknown`: one of them is external there. `unnamed`: no rule there
 * names this party, although one may name another that overlaps it.
 */
type Cell = Pair | "closed" | "unnamed" | "absent" | "unknown";

export interface Compared {
  readonly from: string;
  readonly to: string;
  /** One for each environment. */
  readonly cells: readonly Cell[];
  /** Whether the environments that have both ends disagree. */
  readonly differs: boolean;
}

/** Each pair that some environment opens, differences first. Undefined if one of them opens more than `limit`. */
export function compared(all: readonly Answers[], names: ReadonlySet<string> | undefined, limit: number) {
  const opened: Map<string, Pair>[] = [];
  for (const answers of all) {
    const pairs = answers.pairsOf(names, limit);
    if (!pairs) return undefined;
    opened.push(new Map(pairs.map((pair) => [pairKey(pair.from, pair.to), pair])));
  }
  const isParty = (name: string) =>
    !all.some(({ snapshot }) => snapshot.namespaces.has(name) || snapshot.external.has(name));
  const rows = [...new Map(opened.flatMap((pairs) => [...pairs]))].map(([key, { from, to }]): Compared => {
    const wider = pairKey(isParty(from) ? ANYWHERE : from, isParty(to) ? ANYWHERE : to);
    const cells = all.map(
      (answers, index) =>
        widest(opened[index]?.get(key), opened[index]?.get(wider)) ??
        unopened(
          answers,
          [from, to].filter((name) => !isParty(name)),
        ),
    );
    return { from, to, cells, differs: differ(all, cells) };
  });
  const order = ({ differs, from, to }: Compared) =>
    `${differs ? 0 : 1} ${Number(isParty(from) || isParty(to))} ${from} ${to}`;
  return rows.sort((a, b) => (order(a) < order(b) ? -1 : 1));
}

/** What is open to anywhere is open to every other party too. */
function widest(own: Pair | undefined, anywhere: Pair | undefined): Pair | undefined {
  return own && (!anywhere || subtract(anywhere.ports, own.ports).length === 0)
    ? own
    : anywhere && { ...anywhere, ports: union(anywhere.ports, own?.ports ?? NO_PORTS) };
}

function unopened({ snapshot }: Answers, names: string[]): Cell {
  if (names.every((name) => snapshot.namespaces.has(name))) return names.length === 2 ? "closed" : "unnamed";
  return names.every((name) => snapshot.namespaces.has(name) || snapshot.external.has(name)) ? "unknown" : "absent";
}

/** Finding out which pods a way is for takes long, so that is left for last. */
function differ(all: readonly Answers[], cells: readonly Cell[]): boolean {
  const known = all.flatMap((answers, index) => {
    const cell = cells[index];
    if (cell === "absent" || cell === "unknown") return [];
    return { answers, pair: typeof cell === "object" ? cell : undefined };
  });
  const varies = (words: (answers: Answers, pair: Pair) => unknown) =>
    new Set(known.map(({ answers, pair }) => pair && String(words(answers, pair)))).size > 1;
  return (
    known.length > 1 &&
    (varies((_, { ports, unknown }) => [formatPorts(ports), "and perhaps", formatPorts(unknown?.ports ?? NO_PORTS)]) ||
      varies((answers, pair) => answers.explained(pair).pods.toSorted()))
  );
}
