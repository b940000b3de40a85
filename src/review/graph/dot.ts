import { Failure } from "../../failure.ts";
import {
  edgeColour,
  edgeText,
  gateText,
  NODE_KINDS,
  nodeText,
  type PlacedEdge,
  placedEdges,
  TEXT_COLOUR,
} from "./appearance.ts";
import type { GraphNode, JoinGraph } from "./graph.ts";

const ARROWS = { outbound: "forward", inbound: "back", both: "both" };

/** Joiners stand to the left of their targets, and arrows point the way that connections are opened. */
export function dot(graph: JoinGraph): string {
  // Graphviz knows Arial's widths without the font, and every system has a font with those widths.
  const font = `fontname="Arial", fontcolor="${TEXT_COLOUR}"`;
  // A crowd of edges needs room to fan out.
  const gap = Math.min(0.9 + graph.edges.length / 15, 6).toFixed(1);
  return [
    "digraph joins {",
    `  graph [rankdir=LR, ranksep=${gap}, nodesep=0.25, pad=0.2, bgcolor=white];`,
    `  node [shape=plain, fontsize=11, ${font}];`,
    `  edge [fontsize=10, arrowsize=0.8, ${font}];`,
    ...graph.nodes.map((node, index) => `  n${index} [label=<${table(node)}>];`),
    ...placedEdges(graph).map(arrow),
    "}",
  ].join("\n");
}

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
  const { instance } = await import("@viz-js/viz");
  return (await instance()).renderString(dot(graph), { format: "svg" });
}

function table(node: GraphNode): string {
  const { fill, line, dashed } = NODE_KINDS[node.kind];
  const { title, notes } = nodeText(node);
  const heading = [`<font point-size="14">${escaped(title)}</font>`, ...notes.map(escaped)].join("<br/>");
  const gates = node.gates.map(
    (gate, index) =>
      `<tr><td port="g${index}" bgcolor="white" border="1" sides="t" align="left">${escaped(gateText(gate))}</td></tr>`,
  );
  const frame = `border="${node.namespaces.length > 1 ? 3 : 1}" color="${line}"${dashed ? ' style="dashed"' : ""}`;
  const cells = `bgcolor="${fill}" cellborder="0" cellspacing="0" cellpadding="8"`;
  return `<table ${frame} ${cells}><tr><td port="name">${heading}</td></tr>${gates.join("")}</table>`;
}

function arrow({ edge, joiner, target, gate }: PlacedEdge): string {
  const text = edgeText(edge, gate !== undefined);
  const attributes = [
    `dir=${ARROWS[edge.direction]}`,
    `color="${edgeColour(edge)}"`,
    ...(edge.fault || !edge.gate ? ["style=dashed"] : []),
    ...(text ? [`label=<${escaped(text)}>`, `fontcolor="${edgeColour(edge)}"`] : []),
  ];
  return `  n${joiner} -> n${target}:${gate === undefined ? "name" : `g${gate}`}:w [${attributes.join(", ")}];`;
}

/** Graphviz expands `\N` and the like even in an HTML label. */
function escaped(text: string): string {
  return text.replaceAll("\\", "\\\\").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
