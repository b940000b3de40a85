import { expect, test } from "vitest";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { around, foldedGraph } from "../../../src/review/graph/fold.ts";
import type { JoinGraph } from "../../../src/review/graph/graph.ts";
import { joinGraph } from "../../../src/review/graph/join-graph.ts";
import { mermaid } from "../../../src/review/graph/mermaid.ts";
import { allowFrom, namespace } from "../../reach/makers.ts";
import { long, short, stack } from "../diff/stacks.ts";

const pay = long({ gates: { default: {}, db: { pods: { role: "db" }, ports: [5432], deny: ["rogue"] } } });
const graphOf = (namespaces: object, more?: object) => joinGraph(stackSnapshot([stack(namespaces, more)]));
const boxes = ({ nodes }: JoinGraph) => nodes.map(({ id, namespaces, kind }) => `${id} x${namespaces.length} ${kind}`);

test("the graph has each namespace's lifetime and gates, and each join's direction", () => {
  const joins = [{ to: "pay", gate: "db", direction: "both" }, "search"];
  const graph = graphOf({ pay, pr: short({ joins }) }, { external: ["search"] });
  expect(boxes(graph)).toEqual(["pay x1 long-lived", "pr x1 short-lived", "search x1 external"]);
  expect(graph.nodes.flatMap(({ gates }) => gates)).toEqual([
    { name: "db", admits: "TCP/5432 to role=db" },
    { name: "default", admits: "all ports" },
    { name: "default" },
  ]);
  expect(graph.edges).toEqual([
    { joiner: "pr", target: "pay", gate: "db", direction: "both" },
    { joiner: "pr", target: "search", gate: "default", direction: "outbound" },
  ]);
});

test("joiners fold only where lifetime, target, gate and direction are all the same", () => {
  const previews = Array.from({ length: 500 }, (_, i) => [`pr-${i}`, short({ joins: ["pay"] })]);
  const graph = foldedGraph(
    graphOf({
      pay,
      ...Object.fromEntries(previews),
      "other-direction": short({ joins: [{ to: "pay", direction: "both" }] }),
      "other-gate": short({ joins: [{ to: "pay", gate: "db" }] }),
      "other-lifetime": long({ joins: ["pay"] }),
      "with-gate": short({ joins: ["pay"], gates: { default: {} } }),
    }),
  );
  expect(boxes(graph).filter((box) => !box.includes(" x1 "))).toEqual(["pr-0 x500 short-lived"]);
  expect([graph.nodes.length, graph.edges.length]).toEqual([6, 5]);
});

test("a label that its gate denies, or that has no gate, is marked", () => {
  const labels = { "pay.gate.nsjoin/db": "outbound", "gone.gate.nsjoin/default": "both" };
  const graph = joinGraph(stackSnapshot([stack({ pay })], snapshotOf({ namespaces: [namespace("rogue", labels)] })));
  expect(graph.edges.map(({ target, fault }) => `${target}: ${fault}`)).toEqual(["gone: no such gate", "pay: denied"]);
  expect(boxes(graph)).toContain("gone x1 missing");
});

test("joins of the old kind are drawn, with the dead ones in one box", () => {
  const allow = (into: string, name: string) =>
    allowFrom(`${into}/allow-from-${name}`, [{ namespaceSelector: { matchLabels: { name } } }]);
  const policies = [
    ...["pr-1", "pr-2", "dead-1", "dead-2", "dead-3"].map((name) => allow("shop", name)),
    ...["pr-1", "pr-2"].map((name) => allow(name, "shop")),
  ];
  const graph = foldedGraph(joinGraph(snapshotOf({ policies })));
  expect(boxes(graph)).toEqual(["dead-1 x3 missing", "pr-1 x2 unlabelled", "shop x1 unlabelled"]);
  expect(graph.edges).toEqual([
    { joiner: "dead-1", target: "shop", direction: "outbound" },
    { joiner: "pr-1", target: "shop", direction: "both" },
  ]);
});

test("a part of the graph holds the wanted namespaces and the other ends of their joins", () => {
  const graph = graphOf({ pay, a: short({ joins: ["pay"] }), b: short({ joins: ["pay"] }), c: short() });
  expect(around(graph, (name) => name === "a").nodes.map(({ id }) => id)).toEqual(["a", "pay"]);
  expect(around(graph, (name) => name === "pay").edges.map(({ joiner }) => joiner)).toEqual(["a", "b"]);
});

test("a Tower join to an external namespace is drawn", () => {
  const tower = { url: "https://tower.example.com", joinTemplate: "join" };
  const graph = graphOf({ pr: short({ joins: [{ to: "old", strategy: "tower" }] }) }, { external: ["old"], tower });
  expect(boxes(graph)).toEqual(["old x1 external", "pr x1 short-lived"]);
  expect(graph.edges).toEqual([{ joiner: "pr", target: "old", direction: "outbound" }]);
});

test("access that is granted by label is drawn, and an open namespace is never folded with a closed one", () => {
  const byRole = [{ namespaceSelector: { matchLabels: { role: "router" } } }];
  const namespaces = [
    namespace("router", { role: "router" }),
    ...["a", "b", "closed", "open"].map((name) => namespace(name)),
  ];
  const policies = [
    allowFrom("a/in", byRole),
    allowFrom("b/in", byRole),
    allowFrom("closed/in", [{ podSelector: {} }]),
  ];
  const { nodes, edges } = foldedGraph(joinGraph(snapshotOf({ namespaces, policies })));
  expect(edges).toEqual(
    ["a", "b"].map((target) => ({ joiner: "router", target, direction: "outbound", label: "role=router" })),
  );
  expect(nodes.map(({ namespaces, open }) => `${namespaces} ${open ?? "closed"}`)).toEqual([
    "a closed",
    "b closed",
    "closed closed",
    "open wholly",
    "router wholly",
  ]);
});

test("a label that many bear and many admit is one box and one arrow", () => {
  const names = Array.from({ length: 200 }, (_, i) => `app-${i}`);
  const namespaces = names.map((name) => namespace(name, { tier: "app" }));
  const policies = names.map((name) =>
    allowFrom(`${name}/in`, [{ namespaceSelector: { matchLabels: { tier: "app" } } }]),
  );
  const graph = foldedGraph(joinGraph(snapshotOf({ namespaces, policies })));
  expect([boxes(graph), graph.edges.length]).toEqual([
    ["(namespaces with tier=app) x200 selector", "app-0 x200 unlabelled"],
    1,
  ]);
});

test("opt-in peers, consent, a join's end and a namespace's isolation are in the picture", () => {
  const apps = Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`app-${i}`, long({ admit: ["edge"] })]));
  const vault = long({
    inside: "closed",
    egress: "restricted",
    gates: { default: { ports: ["https"], from: { client: "true" }, allow: ["batch"] } },
    expose: { admin: { ports: [22], cidrs: ["10.0.0.0/8"] } },
  });
  const others = {
    edge: long(),
    batch: long({ joins: [{ to: "vault", expires: "2999-01-01" }] }),
    hook: long({ expose: { hook: { ports: [443], anyone: true } } }),
  };
  const picture = mermaid(
    foldedGraph(graphOf({ ...apps, ...others, vault }, { systemPeers: [{ namespace: "edge", optIn: true }] })),
  );
  for (const words of [
    "50 namespaces",
    '|"admit"|',
    '|"until 2999-01-01"|',
    "partly open to all",
    "exposed, closed inside, egress restricted",
    "gate default: https from client=true, for batch",
  ]) {
    expect(picture).toContain(words);
  }
});
