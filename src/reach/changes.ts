import type { Connection } from "./evaluator.ts";
import { NO_PORTS, type PortSet, subtract } from "./ports.ts";

export interface Change {
  readonly from: string;
  readonly to: string;
  /** `opened` if the pair gains any port, whatever it loses; `closed` if it loses all; otherwise `narrowed`. */
  readonly kind: "opened" | "closed" | "narrowed";
  readonly before: PortSet;
  readonly after: PortSet;
  readonly gained: PortSet;
  readonly lost: PortSet;
}

/** The pairs whose ports differ between two answers, sorted. A change of pods alone does not show in ports. */
export function reachChanges(before: Iterable<Connection>, after: Iterable<Connection>): Change[] {
  const pairs = new Map<string, { from: string; to: string; before: PortSet; after: PortSet }>();
  for (const { from, to, ports } of before) pairs.set(`${from} ${to}`, { from, to, before: ports, after: NO_PORTS });
  for (const { from, to, ports } of after) {
    pairs.set(`${from} ${to}`, { from, to, before: pairs.get(`${from} ${to}`)?.before ?? NO_PORTS, after: ports });
  }
  return [...pairs]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, pair]): Change[] => {
      const gained = subtract(pair.after, pair.before);
      const lost = subtract(pair.before, pair.after);
      if (gained.length === 0 && lost.length === 0) return [];
      const kind = gained.length > 0 ? "opened" : pair.after.length === 0 ? "closed" : "narrowed";
      return [{ ...pair, kind, gained, lost }];
    });
}
