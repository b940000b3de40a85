import { append } from "../../multimap.ts";
import type { GraphNode, JoinGraph } from "./graph.ts";

/** Fewer targets than this keep their own boxes, since a reader looks for targets by name. */
const MIN_TARGETS_TO_FOLD = 5;

/** Makes one node of the namespaces that differ in nothing but their names. A namespace with gates keeps its own. */
export function foldedGraph({ nodes, edges }: JoinGraph): JoinGraph {
  const targets = new Set(edges.map(({ target }) => target));
  const arrows = new Map<string, string[]>();
  for (const { joiner, target, ...arrow } of edges) {
    append(arrows, joiner, JSON.stringify({ target, ...arrow }));
    append(arrows, target, JSON.stringify({ joiner, ...arrow }));
  }
  const likeness = ({ id, namespaces: _, ...nature }: GraphNode) =>
    nature.gates.length > 0 || nature.kind === "selector" ? id : JSON.stringify([nature, arrows.get(id)?.sort()]);
  const merged = [...Map.groupBy(nodes, likeness).values()].flatMap((alike) =>
    alike.length < MIN_TARGETS_TO_FOLD && alike.some(({ id }) => targets.has(id))
      ? alike
      : alike.slice(0, 1).map((first) => ({ ...first, namespaces: alike.flatMap(({ namespaces }) => namespaces) })),
  );
  const kept = new Map(merged.map((node) => [node.id, node]));
  return {
    nodes: nodes.flatMap(({ id }) => kept.get(id) ?? []),
    edges: edges.filter(({ joiner, target }) => kept.has(joiner) && kept.has(target)),
  };
}

/** The wanted namespaces, the joins that they are an end of, and the other ends. */
export function around({ nodes, edges }: JoinGraph, isWanted: (name: string) => boolean): JoinGraph {
  const wanted = new Set(nodes.filter(({ namespaces }) => namespaces.some(isWanted)).map(({ id }) => id));
  const near = edges.filter(({ joiner, target }) => wanted.has(joiner) || wanted.has(target));
  const ends = new Set(near.flatMap(({ joiner, target }) => [joiner, target]));
  return { nodes: nodes.filter(({ id }) => wanted.has(id) || ends.has(id)), edges: near };
}

/** Fewer arrows than this from one namespace can still be followed. */
const MIN_ARROWS_TO_SPARE = 25;

/**
 * Names an ingress controller or a scraper in the many boxes that admit it, in place of its arrows. Joins through gates
 * keep their arrows.
 */
export function withFewerArrows({ nodes, edges }: JoinGraph): JoinGraph {
  const single = new Set(nodes.filter(({ namespaces }) => namespaces.length === 1).map(({ id }) => id));
  const plain = edges.filter(({ joiner, gate, direction }) => !gate && direction === "outbound" && single.has(joiner));
  const spared = new Set(
    [...Map.groupBy(plain, ({ joiner }) => joiner).values()]
      .filter(({ length }) => length >= MIN_ARROWS_TO_SPARE)
      .flat(),
  );
  const byTarget = Map.groupBy(spared, ({ target }) => target);
  return {
    nodes: nodes.map((node) => {
      const admits = [...new Set(byTarget.get(node.id)?.map(({ joiner }) => joiner))];
      return admits.length > 0 ? { ...node, admits } : node;
    }),
    edges: edges.filter((edge) => !spared.has(edge)),
  };
}
