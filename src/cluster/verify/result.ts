import { Failure } from "../../failure.ts";
import type { Labels, Protocol } from "../../kube/objects.ts";
import type { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { endpoint } from "../../reach/evaluator/population.ts";
import { impliedNamespace, type Workload } from "../../reach/snapshot/snapshot.ts";
import type { ProbedPort } from "./probe-script.ts";

/** One row of what `verify` prints: a feature, or an `expect` entry. */
export interface Check {
  readonly name: string;
  readonly result: Result;
  /** For anything but a pass, the cause. */
  readonly detail: string;
  readonly connections: readonly TriedConnection[];
}

export type Result = "pass" | "fail" | "unknown";
export type Judgement = Pick<Check, "result" | "detail">;

export interface TriedConnection {
  readonly from: string;
  readonly to: string;
  readonly port: string;
  /** What the evaluator says. */
  readonly predicted: "open" | "closed" | "unknown";
  /** `open`, or what happened instead, such as `no answer`. Absent if it could not be tried. */
  readonly outcome?: string;
}

/** The first failure, or else the first doubt. Undefined if all passed. */
export function worst<T extends Judgement>(judgements: readonly T[]): T | undefined {
  return judgements.find(({ result }) => result === "fail") ?? judgements.find(({ result }) => result === "unknown");
}

/** The cause of a "could not tell". Any other error is a fault of nsjoin's, and is thrown on. */
export function causeOf(error: unknown): string {
  if (!(error instanceof Failure)) throw error;
  return error.message.replaceAll("\n", " ");
}

export function describeConnection({ from, to, port }: TriedConnection): string {
  return `${from} to ${to} on ${port}`;
}

/** A probe pod, as the evaluator sees it. */
export function probeWorkload(namespace: string, labels: Labels = {}): Workload {
  return { namespace, name: "probe", kind: "Pod", labels, namedPorts: [], hostNetwork: false };
}

export function predict(
  evaluator: Evaluator,
  from: Workload,
  to: Workload,
  port: ProbedPort,
): TriedConnection["predicted"] {
  const number = Number(port.slice(4));
  const asked = [{ protocol: port.slice(0, 3) as Protocol, first: number, last: number }];
  const { ports, unknown } = evaluator.access(endOf(evaluator, from), endOf(evaluator, to), asked);
  return ports.length > 0 ? "open" : unknown.length > 0 ? "unknown" : "closed";
}

export function endOf({ snapshot }: Evaluator, pod: Workload) {
  return endpoint(snapshot.namespaces.get(pod.namespace) ?? impliedNamespace(pod.namespace), pod);
}
