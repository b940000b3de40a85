import type { GraphEdge, JoinGraph } from "./graph.ts";

export interface PlacedEdge {
  readonly edge: GraphEdge;
  /** Positions in the graph's nodes, and in the target's gates if it has this one. */
  readonly joiner: number;
  readonly target: number;
  readonly gate?: number;
}

/** Diagrams refer to nodes by number, so that no name is ever read as syntax. */
export function placedEdges({ nodes, edges }: JoinGraph): PlacedEdge[] {
  const positions = new Map(nodes.map(({ id }, index) => [id, index]));
  return edges.map((edge) => {
    const [joiner = -1, target = -1] = [positions.get(edge.joiner), positions.get(edge.target)];
    const gate = nodes[target]?.gates.findIndex(({ name }) => name === edge.gate) ?? -1;
    return { edge, joiner, target, ...(gate >= 0 && { gate }) };
  });
}
