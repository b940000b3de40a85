import { instance } from "@viz-js/viz";
import { Failure } from "../../failure.ts";
import { dot } from "./dot.ts";
import type { JoinGraph } from "./graph.ts";

/** Past this, layout takes minutes and nobody can follow a line. */
export const MAX_SVG_PARTS = 2000;

export async function svg(graph: JoinGraph): Promise<string> {
  const { nodes, edges } = graph;
  if (nodes.length + edges.length > MAX_SVG_PARTS) {
    throw new Failure(
      `${nodes.length} boxes and ${edges.length} joins are over the limit of ${MAX_SVG_PARTS} for one picture. ` +
        "Draw a part with --around, or use --format dot.",
    );
  }
  return (await instance()).renderString(dot(graph), { format: "svg" });
}
