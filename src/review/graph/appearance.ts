import { printable, someOf } from "../../wording.ts";
import type { GraphEdge, GraphGate, GraphNode, JoinGraph } from "./graph.ts";

/** The words and colours that every format shares. Each kind is named in words too, so no meaning rests on colour. */
export const NODE_KINDS: Record<GraphNode["kind"], { words: string; fill: string; line: string; dashed?: true }> = {
  "long-lived": { words: "long-lived", fill: "#dbeafe", line: "#1d4ed8" },
  "short-lived": { words: "short-lived", fill: "#fef3c7", line: "#b45309" },
  unlabelled: { words: "no lifetime", fill: "#f1f5f9", line: "#64748b" },
  external: { words: "external", fill: "#ffffff", line: "#1d4ed8", dashed: true },
  selector: { words: "selected by label", fill: "#ffffff", line: "#64748b", dashed: true },
  missing: { words: "not in the source", fill: "#fee2e2", line: "#b91c1c", dashed: true },
};

export const TEXT_COLOUR = "#0f172a";

const NAMES_SHOWN = 3;
const MAX_LINE_LENGTH = 100;

const OPENNESS = { wholly: "open to all", partly: "partly open to all", unknown: "may be open to all" };

export function nodeText(node: GraphNode): { title: string; notes: string[] } {
  const { id, namespaces, kind, global, open, exposed, closedInside, restrictedEgress } = node;
  const nature = NODE_KINDS[kind].words + (global ? ", global: reaches all" : "");
  const isolation = [
    open && OPENNESS[open],
    exposed && "exposed",
    closedInside && "closed inside",
    restrictedEgress && "egress restricted",
  ];
  const admitted = node.admits?.map((name) => line(`admits ${name}`)) ?? [];
  const notes = [nature, isolation.filter(Boolean).join(", "), ...admitted].filter(Boolean);
  if (namespaces.length === 1) return { title: line(namespaces.join()), notes };
  const names = namespaces.slice(0, NAMES_SHOWN).join(", ") + (namespaces.length > NAMES_SHOWN ? ", …" : "");
  const title = kind === "selector" ? `${namespaces.length} ${id.slice(1, -1)}` : `${namespaces.length} namespaces`;
  return { title: line(title), notes: [line(names), ...notes] };
}

export function gateText({ name, admits, allow }: GraphGate): string {
  const consent = allow ? `, for ${someOf(allow, NAMES_SHOWN) || "nobody"}` : "";
  return line(`gate ${name}${admits ? `: ${admits}` : ""}${consent}`);
}

/** `gate` is named only where the edge cannot end at that gate's own box. */
export function edgeText({ direction, gate, label, systemPeer, until, fault }: GraphEdge, endsAtGate: boolean): string {
  const way = gate ?? (systemPeer ? "admit" : label ? `label ${label}` : "allow-from");
  const words = [!endsAtGate && way, direction !== "outbound" && direction, until && `until ${until}`, fault];
  return line(words.filter(Boolean).join(", "));
}

export function edgeColour({ direction, fault }: GraphEdge): string {
  return fault ? NODE_KINDS.missing.line : { outbound: "#475569", inbound: "#047857", both: "#7e22ce" }[direction];
}

function line(text: string): string {
  const cut = text.length > MAX_LINE_LENGTH ? `${text.slice(0, MAX_LINE_LENGTH)}…` : text;
  return printable(cut.toWellFormed()).replaceAll("\n", "\\n");
}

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
