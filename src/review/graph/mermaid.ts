import { edgeText, gateText, NODE_KINDS, nodeText, type PlacedEdge, placedEdges, TEXT_COLOUR } from "./appearance.ts";
import type { GraphNode, JoinGraph } from "./graph.ts";

/** Mermaid's own defaults, past which it draws an error instead. */
export const MERMAID_LIMITS = { edges: 500, characters: 50_000 };

export function mermaid(graph: JoinGraph): string {
  const styles = [...new Set(graph.nodes.map(({ kind }) => kind))].map((kind) => {
    const { fill, line, dashed } = NODE_KINDS[kind];
    const dashes = dashed ? ",stroke-dasharray:4" : "";
    return `classDef ${className(kind)} fill:${fill},stroke:${line},color:${TEXT_COLOUR}${dashes}`;
  });
  const lines = [...graph.nodes.flatMap(box), ...placedEdges(graph).map(arrow), ...styles];
  return ["flowchart LR", ...lines.map((line) => `  ${line}`)].join("\n");
}

function box(node: GraphNode, index: number): string[] {
  const { title, notes } = nodeText(node);
  const [id, style] = [`n${index}`, className(node.kind)];
  if (node.gates.length === 0) {
    const label = `"${[title, ...notes].map(escaped).join("<br>")}"`;
    return [`${id}${node.namespaces.length > 1 ? `[[${label}]]` : `[${label}]`}:::${style}`];
  }
  return [
    // Mermaid leaves room for only one line of a subgraph's title.
    `subgraph ${id}["${escaped(`${title} (${notes.join(", ")})`)}"]`,
    ...node.gates.map((gate, position) => `  ${id}g${position}(["${escaped(gateText(gate))}"])`),
    "end",
    `class ${id} ${style}`,
  ];
}

function arrow({ edge, joiner, target, gate }: PlacedEdge): string {
  const ends = [`n${joiner}`, gate === undefined ? `n${target}` : `n${target}g${gate}`];
  const [from, to] = edge.direction === "inbound" ? ends.reverse() : ends;
  const shaft = edge.fault || !edge.gate ? "-.->" : "-->";
  const text = edgeText(edge, gate !== undefined);
  return `${from} ${edge.direction === "both" ? "<" : ""}${shaft}${text && `|"${escaped(text)}"|`} ${to}`;
}

function className(kind: GraphNode["kind"]): string {
  return kind.replace("-", "_");
}

/** Everything that could be Mermaid, Markdown or HTML becomes an entity. Mermaid finds `direction TB` even in quotes. */
function escaped(text: string): string {
  return text.replace(
    /[^a-zA-Z0-9 ,.=/()…:-]|:(?! )|(?<=direction) /gu,
    (character) => `#${character.codePointAt(0)};`,
  );
}
