import { type AllowedConnections, connectionsAllowedBy, throughBoth } from "../../reach/allowed-connections.ts";
import { Evaluator } from "../../reach/evaluator.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { type Access, type AccessChange, type Difference, difference } from "./access-change.ts";

/** How access changes between namespaces that a snapshot holds. Only a pair with a `touched` end can change. */
export function changesBetween(before: Snapshot, after: Snapshot, touched: ReadonlySet<string>): AccessChange[] {
  const [earlier, later] = [new Evaluator(before), new Evaluator(after)];
  const pairs = new Map<string, { from: string; to: string }>();
  const isTouched = (name: string) => touched.has(name);
  for (const evaluator of [earlier, later]) {
    for (const filter of [{ from: isTouched }, { from: (name: string) => !isTouched(name), to: isTouched }]) {
      for (const { from, to } of evaluator.reach(filter)) pairs.set(`${from} ${to}`, { from, to });
    }
  }
  // Thousands of joiners of one gate change in the same way.
  const known = new Map<string, Difference | undefined>();
  return [...pairs.values()].flatMap(({ from, to }) => {
    const [was, is] = [sides(earlier, from, to), sides(later, from, to)];
    const key = JSON.stringify([was, is]);
    if (!known.has(key)) known.set(key, difference(access(was), access(is)));
    const found = known.get(key);
    return found ? [{ from, to, ...found }] : [];
  });
}

type Sides = [egress: AllowedConnections[], ingress: AllowedConnections[]];

function sides(evaluator: Evaluator, from: string, to: string): Sides {
  const find = (name: string) => (evaluator.snapshot.namespaces.has(name) ? evaluator.endpoints(name)[0] : undefined);
  const [source, destination] = [find(from), find(to)];
  if (!source || !destination) return [[], []];
  return [
    evaluator.openings("Egress", source, destination).flatMap((opening) => connectionsAllowedBy(opening, "Egress")),
    evaluator.openings("Ingress", destination, source).flatMap((opening) => connectionsAllowedBy(opening, "Ingress")),
  ];
}

function access(sides: Sides): Access {
  return { sides, routes: throughBoth(...sides) };
}
