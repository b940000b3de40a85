import { append } from "../../multimap.ts";
import type { GraphNode, JoinGraph } from "./join-graph.ts";

/** Makes one node of namespaces that are of one kind and have the same joins. A target keeps its own. */
export function folded({ nodes, edges }: JoinGraph): JoinGraph {
  const targets = new Set(edges.map(({ target }) => target));
  const joins = new Map<string, string[]>();
  for (const { joiner, target, gate, direction, fault } of edges) {
    append(joins, joiner, JSON.stringify([target, gate, direction, fault]));
  }
  const likeness = ({ id, kind, global, gates }: GraphNode) =>
    JSON.stringify(targets.has(id) || gates.length > 0 ? id : [kind, global, joins.get(id)?.sort()]);
  const merged = [...Map.groupBy(nodes, likeness).values()].flatMap((alike) =>
    alike.slice(0, 1).map((first) => ({ ...first, namespaces: alike.flatMap(({ namespaces }) => namespaces) })),
  );
  const kept = new Set(merged.map(({ id }) => id));
  return { nodes: merged, edges: edges.filter(({ joiner }) => kept.has(joiner)) };
}

/** The wanted namespaces, the joins that they are an end of, and the other ends. */
export function around({ nodes, edges }: JoinGraph, isWanted: (name: string) => boolean): JoinGraph {
  const near = edges.filter(({ joiner, target }) => isWanted(joiner) || isWanted(target));
  const ends = new Set(near.flatMap(({ joiner, target }) => [joiner, target]));
  return { nodes: nodes.filter(({ id }) => isWanted(id) || ends.has(id)), edges: near };
}
