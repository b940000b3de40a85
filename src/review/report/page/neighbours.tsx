import { Graph, layout } from "@dagrejs/dagre";
import type { Answers } from "../answers.ts";
import { routeAddress } from "./route.ts";
import { type Alike, portsOfWay } from "./ways.tsx";
import { amountOf } from "./words.ts";

interface Box {
  readonly side: "from" | "centre" | "to";
  readonly title: string;
  readonly detail?: string;
  readonly href?: string;
  readonly kind: "centre" | "namespace" | "group" | "party";
  readonly isUnknown?: boolean;
}

/** More boxes than this on one side would make the picture higher than a screen. The tables have them all. */
const MOST_BOXES = 8;

interface NeighboursProps {
  readonly answers: Answers;
  readonly name: string;
  readonly into: readonly Alike[];
  readonly outOf: readonly Alike[];
}

/** A phone is too narrow for three columns of boxes, so it gets one picture for each direction. */
export function Neighbours({ answers, name, into, outOf }: NeighboursProps) {
  const centre: Box = { side: "centre", kind: "centre", title: name };
  const [from, to] = [boxesOf(answers, into, "from"), boxesOf(answers, outOf, "to")];
  if (from.length + to.length === 0) return null;
  return (
    <figure class="neighbours" aria-label={`The neighbours of ${name}`}>
      <Picture size="wide" boxes={[centre, ...from, ...to]} />
      {from.length > 0 && <Picture size="narrow" boxes={[centre, ...from]} />}
      {to.length > 0 && <Picture size="narrow" boxes={[centre, ...to]} />}
    </figure>
  );
}

function boxesOf(answers: Answers, groups: readonly Alike[], side: "from" | "to"): Box[] {
  const shown = groups.length > MOST_BOXES ? groups.slice(0, MOST_BOXES - 1) : groups;
  const rest = groups.slice(shown.length).flat().length;
  const boxes = shown.map(([way, ...others]): Box => {
    const detail = `${portsOfWay(way)}${way.pods.length > 0 ? ", some pods" : ""}`;
    const box = { side, title: way[side], detail, isUnknown: way.ports.length === 0 };
    if (others.length > 0) return { ...box, kind: "group", title: amountOf(others.length + 1, "namespace") };
    if (!way.isBetweenNamespaces) return { ...box, kind: "party" };
    return { ...box, kind: "namespace", href: routeAddress("namespaces", way[side], { env: answers.name }) };
  });
  return rest > 0 ? [...boxes, { side, kind: "group", title: `${rest} more`, detail: "in the table below" }] : boxes;
}

const SIZES = {
  wide: { width: 270, centre: 200, gap: 110 },
  narrow: { width: 190, centre: 108, gap: 34 },
};
const HEIGHT = 44;

function Picture({ size, boxes }: { size: keyof typeof SIZES; boxes: readonly Box[] }) {
  const { width, centre, gap } = SIZES[size];
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", ranksep: gap, nodesep: 8, marginx: 2, marginy: 2 });
  for (const [id, { side }] of boxes.entries()) {
    graph.setNode(`${id}`, { width: side === "centre" ? centre : width, height: HEIGHT });
    if (side === "from") graph.setEdge(`${id}`, "0", {});
    if (side === "to") graph.setEdge("0", `${id}`, {});
  }
  layout(graph, { disableOptimalOrderHeuristic: true });
  const placed = boxes.map((box, id) => {
    const { x = 0, y = 0, width } = graph.node(`${id}`);
    return { ...box, left: x - width / 2, right: x + width / 2, y, width };
  });
  const [middle] = placed;
  if (!middle) return null;
  const whole = graph.graph();
  return (
    <svg class={size} viewBox={`0 0 ${whole.width} ${whole.height}`} width={whole.width}>
      <title>Each arrow leads from a client to what it can reach.</title>
      {placed.slice(1).map((box, id) => {
        const [start, end] = box.side === "from" ? [box, middle] : [middle, box];
        const [x, tip] = [start.right, end.left];
        const bend = (x + tip - 8) / 2;
        return (
          <g key={id} class={box.isUnknown ? "arrow unknown" : "arrow"}>
            <path d={`M${x} ${start.y}C${bend} ${start.y} ${bend} ${end.y} ${tip - 8} ${end.y}`} />
            <polygon points={`${tip},${end.y} ${tip - 9},${end.y - 5} ${tip - 9},${end.y + 5}`} />
          </g>
        );
      })}
      {placed.map(({ kind, title, detail, href, left, y, width }, id) => {
        const drawn = (
          <g key={id} class={`box ${kind}`} transform={`translate(${left} ${y})`}>
            <title>{[title, detail].filter(Boolean).join(": ")}</title>
            <rect y={-HEIGHT / 2} width={width} height={HEIGHT} rx={kind === "party" ? HEIGHT / 2 : 7} />
            <text x={width / 2} y={detail ? -3 : 5}>
              {shortened(title, (width - 14) / 7.4)}
            </text>
            <text x={width / 2} y={14} class="detail">
              {shortened(detail ?? "", (width - 14) / 6.4)}
            </text>
          </g>
        );
        return href ? (
          <a key={id} href={href}>
            {drawn}
          </a>
        ) : (
          drawn
        );
      })}
    </svg>
  );
}

/** Long names tend to differ at their ends, so the middle goes. */
function shortened(text: string, room: number): string {
  const half = Math.floor((room - 1) / 2);
  return text.length <= room ? text : `${text.slice(0, half)}…${text.slice(-half)}`;
}
