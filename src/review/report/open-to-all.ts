import { ALL_PORTS } from "../../reach/connections/ports.ts";
import type { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { type Endpoint, endpoint } from "../../reach/evaluator/population.ts";
import { accessOf } from "../../reach/evaluator/verdict.ts";
import { ANY_NAMESPACE, type PartyConnection } from "../../reach/other-parties.ts";
import { impliedNamespace } from "../../reach/snapshot/snapshot.ts";

/** A namespace that no policy names, and that has no labels. */
const STRANGER = endpoint(impliedNamespace("(another)"));

/** What a namespace lets a stranger's pods do, under every tier. Undefined if that is nothing. */
export function openToAll(evaluator: Evaluator, name: string): Omit<PartyConnection, "party"> | undefined {
  const hasNoOpening = (own: Endpoint) => evaluator.openings("Ingress", own, STRANGER).length === 0;
  if (evaluator.hasOnlyOpenings && evaluator.endpoints(name).every(hasNoOpening)) return undefined;
  const sides = evaluator.sides(STRANGER, name);
  const allowedBy = sides.flatMap(({ ingress }) => ingress.decisions.filter(({ action }) => action === "allow"));
  if (allowedBy.length === 0) return undefined;
  const { ports, unknown, doubts } = accessOf(sides, ALL_PORTS);
  if (ports.length + unknown.length === 0) return undefined;
  return {
    from: ANY_NAMESPACE,
    to: name,
    ports,
    ...(unknown.length > 0 && { unknown: { ports: unknown, doubts } }),
    allowedBy,
  };
}
