import { expect, test } from "vitest";
import { dot, MAX_SVG_PARTS, svg } from "../../../src/review/graph/dot.ts";
import { withFewerArrows } from "../../../src/review/graph/fold.ts";
import type { GraphNode, JoinGraph } from "../../../src/review/graph/graph.ts";
import { mermaid } from "../../../src/review/graph/mermaid.ts";

const node = (id: string, rest: Partial<GraphNode> = {}): GraphNode => ({
  id,
  namespaces: [id],
  kind: "short-lived",
  global: false,
  gates: [],
  ...rest,
});

const GRAPH: JoinGraph = {
  nodes: [
    node("pay", { kind: "long-lived", gates: [{ name: "db", admits: "TCP/5432" }] }),
    node("end"),
    node("a", { namespaces: ["a", "b", "c", "d"] }),
  ],
  edges: [
    { joiner: "end", target: "pay", gate: "db", direction: "outbound" },
    { joiner: "a", target: "pay", gate: "db", direction: "inbound" },
    { joiner: "a", target: "end", direction: "both" },
  ],
};

test("Mermaid's arrows point the way that connections are opened", () => {
  expect(mermaid(GRAPH).split("\n").slice(0, 10).join("\n")).toBe(`flowchart LR
  subgraph n0["pay (long-lived)"]
    n0g0(["gate db: TCP/5432"])
  end
  class n0 long_lived
  n1["end<br>short-lived"]:::short_lived
  n2[["4 namespaces<br>a, b, c, …<br>short-lived"]]:::short_lived
  n1 --> n0g0
  n0g0 -->|"inbound"| n2
  n2 <-.->|"allow-from, both"| n1`);
});

test("DOT's arrows do too", () => {
  expect(dot(GRAPH).match(/n\d -> \S+ \[dir=\w+/g)).toEqual([
    "n1 -> n0:g0:w [dir=forward",
    "n2 -> n0:g0:w [dir=back",
    "n2 -> n1:name:w [dir=both",
  ]);
});

test("a user's text stays text in every format", async () => {
  const text = '"]<b>&amp;\\N`%%\n';
  const graph: JoinGraph = {
    nodes: [node(text, { gates: [{ name: text }] }), node("b")],
    edges: [{ joiner: text, target: "b", gate: text, direction: "outbound" }],
  };
  expect(mermaid(graph).split("#34;#93;#60;b#62;#38;amp#59;#92;N#96;#37;#37;#92;n")).toHaveLength(4);
  const drawn = [...(await svg(graph)).matchAll(/<text[^>]*>(.*?)<\/text>/g)].map(([, content]) => content);
  const asXml = "&quot;]&lt;b&gt;&amp;amp;\\N`%%\\n";
  expect(drawn).toEqual([asXml, "short&#45;lived", `gate ${asXml}`, "b", "short&#45;lived", asXml]);
});

test("a name that spells a Mermaid statement is broken up", () => {
  expect(mermaid({ nodes: [node("direction TB")], edges: [] })).toContain('n0["direction#32;TB<br>');
});

test("a picture too large to lay out is refused, with a way to draw less", async () => {
  const nodes = Array.from({ length: MAX_SVG_PARTS + 1 }, (_, i) => node(`n-${i}`));
  await expect(svg({ nodes, edges: [] })).rejects.toThrow("--around");
});

test("a namespace that very many admit is named in their boxes, and every other arrow stays", () => {
  const apps = Array.from({ length: 30 }, (_, i) => `app-${i}`);
  const crowded: JoinGraph = {
    nodes: [...GRAPH.nodes, ...["edge", ...apps].map((id) => node(id))],
    edges: [...GRAPH.edges, ...apps.map((target) => ({ joiner: "edge", target, direction: "outbound" as const }))],
  };
  const lighter = withFewerArrows(crowded);
  expect(lighter.edges).toEqual(GRAPH.edges);
  expect(mermaid(lighter).match(/<br>admits edge"/g)).toHaveLength(30);
});
