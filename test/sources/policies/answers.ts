import { formatPorts } from "../../../src/reach/connections/ports.ts";
import { judge } from "../../../src/reach/explain/explanation.ts";
import { doubtInWords } from "../../../src/reach/snapshot/ordered-policy.ts";
import { manifest, namespace, pod, readObjects } from "../../reach/makers.ts";

const node = (name: string, address: string, role: string) => ({
  ...manifest("v1", "Node", name, {}, { role }),
  status: { addresses: [{ type: "InternalIP", address }] },
});

const CLUSTER = [
  namespace("shop", { team: "sales" }),
  namespace("db", { team: "data" }),
  pod("shop/web", { app: "web" }),
  pod("shop/job", { app: "job" }),
  pod("db/sql", { app: "sql" }, { containers: [{ ports: [{ name: "sql", containerPort: 5432 }] }] }),
  pod("db/running", { app: "running" }, {}, "10.1.0.7"),
  pod("db/agent", { app: "agent" }, { hostNetwork: true, nodeName: "worker" }, "10.0.0.2"),
  node("master", "10.0.0.1", "control"),
  node("worker", "10.0.0.2", "work"),
  {
    ...manifest("v1", "Endpoints", "default/kubernetes", {}),
    subsets: [{ addresses: [{ ip: "10.0.0.1" }], ports: [] }],
  },
];

/** Asks a small cluster with these policies. A question is `from > to`, and an answer is the ports that pass. */
export function asking(...policies: unknown[]) {
  const snapshot = readObjects(...CLUSTER, ...policies);
  return (question: string): string => {
    const [from = "", to = ""] = question.split(" > ");
    const { ports, unknown, doubts } = judge(snapshot, from, to);
    return (
      formatPorts(ports) +
      (unknown.length > 0 ? `, unknown ${formatPorts(unknown)}: ${doubts.map(doubtInWords).join("; ")}` : "")
    );
  };
}

/** The real answer to each question of a table of expected answers. */
export function answersTo(table: Record<string, unknown>, ...policies: unknown[]): Record<string, string> {
  const ask = asking(...policies);
  return Object.fromEntries(Object.keys(table).map((question) => [question, ask(question)]));
}
