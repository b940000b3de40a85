import { loadSource } from "../cluster/read/source.ts";
import { sourceCaveats } from "../reach/caveats.ts";
import { dot, svg } from "../review/graph/dot.ts";
import { around, foldedGraph, withFewerArrows } from "../review/graph/fold.ts";
import type { JoinGraph } from "../review/graph/graph.ts";
import { joinGraph } from "../review/graph/join-graph.ts";
import { MERMAID_LIMITS, mermaid } from "../review/graph/mermaid.ts";
import { print, printCaveats, printNote, type SourceOptions } from "./command.ts";
import { namespaceGlobs } from "./namespace-globs.ts";

interface GraphOptions extends SourceOptions {
  readonly format: "mermaid" | "dot" | "svg";
  readonly around?: string[];
  readonly fold: boolean;
}

export async function graph(options: GraphOptions): Promise<void> {
  const { snapshot } = await loadSource(options);
  const whole = joinGraph(snapshot);
  const names = whole.nodes.filter(({ kind }) => kind !== "selector").map(({ id }) => id);
  const isCentre = namespaceGlobs("--around", options.around, names);
  const part = isCentre ? around(whole, isCentre) : whole;
  const shown = options.fold ? foldedGraph(part) : part;
  const isCrowded = shown.edges.length > MERMAID_LIMITS.edges;
  const picture = options.json
    ? ""
    : await draw(options.fold && isCrowded ? withFewerArrows(shown) : shown, options.format);
  print(options, shown, () => picture);
  printCaveats(sourceCaveats(snapshot));
}

async function draw(graph: JoinGraph, format: GraphOptions["format"]): Promise<string> {
  if (format === "dot") return dot(graph);
  if (format === "svg") return svg(graph);
  const text = mermaid(graph);
  if (graph.edges.length > MERMAID_LIMITS.edges || text.length > MERMAID_LIMITS.characters) {
    printNote("This is more than Mermaid draws by default. Draw a part with --around, or use --format svg.");
  }
  return text;
}
