import type { Labels, Protocol } from "../../kube/objects.ts";
import type { Workload } from "../snapshot/surroundings.ts";

/** What flow logs say, in the same terms whichever network plugin wrote them. */

/** The pods of one workload. */
export interface PodEnd {
  readonly kind: "pod";
  readonly namespace: string;
  readonly name: string;
  /** Without those that change with each rollout. Absent if neither the flows nor the cluster shows them. */
  readonly labels?: Labels;
  /** Absent unless the workload was found in the cluster or the files. */
  readonly declared?: Pick<Workload, "namedPorts" | "ports">;
}

/** A Service whose back end the flows do not show, or the pods of another cluster in a mesh. */
type NamedEnd =
  | { readonly kind: "service"; readonly namespace: string; readonly name: string }
  | { readonly kind: "other-cluster"; readonly namespace: string; readonly name: string; readonly cluster: string };

/** `own-node` is the node that the pod at the other end runs on, which Kubernetes always lets in. */
export interface RecordedOutsider {
  readonly kind: "node" | "own-node" | "api-server" | "world" | "private-network" | "unknown";
  /** Set only where neither end is known, so that the address is all that there is to tell. */
  readonly address?: string;
}

export type TrafficEnd = PodEnd | NamedEnd | RecordedOutsider;

/** All the connections from one client to one port of one server. */
export interface Traffic {
  readonly from: TrafficEnd;
  readonly to: TrafficEnd;
  readonly protocol: Protocol;
  readonly port: number;
  /** At `server-unknown` the records do not show which end is the server, and each way is listed. */
  readonly outcome: "passed" | "denied" | "server-unknown";
  readonly count: number;
  /** In milliseconds since 1970. Absent if the records have no times. */
  readonly first?: number;
  readonly last?: number;
  /** The addresses of the end that is not a pod, each as a block. Many addresses become one block around them. */
  readonly blocks: readonly string[];
}

export interface Recording {
  readonly traffic: readonly Traffic[];
  readonly records: number;
  readonly formats: readonly string[];
  /** `days` counts the calendar days that have a record. */
  readonly period?: { readonly first: number; readonly last: number; readonly days: number };
  /** What makes the recording incomplete, such as sampling, lost events and unreadable lines. */
  readonly gaps: readonly string[];
}

export function portName({ protocol, port }: Pick<Traffic, "protocol" | "port">): string {
  return `${protocol}/${port}`;
}

/** The namespace of an end or, for one that has none here, what it is. */
export function placeName(end: TrafficEnd): string {
  if (end.kind === "other-cluster") return `(cluster ${end.cluster}) ${end.namespace}`;
  if ("namespace" in end) return end.namespace;
  return end.address ?? `(${end.kind === "own-node" ? "node" : end.kind})`;
}

/** The same with the workload's name, or with the addresses that the end had. */
export function endName(end: TrafficEnd, { blocks }: Pick<Traffic, "blocks">): string {
  if ("name" in end) {
    // Behind Cilium's proxy a pod has labels and no name.
    const labels = end.kind === "pod" ? end.labels : undefined;
    const name = end.name || labels?.["app.kubernetes.io/name"] || labels?.app;
    return `${end.kind === "service" ? "Service " : ""}${placeName(end)}${name ? `/${name}` : ""}`;
  }
  return [
    placeName(end),
    ...(end.address ? [] : blocks.map((block) => block.replace(/^([\d.]+)\/32$|\/128$/, "$1"))),
  ].join(" ");
}

export function timeInWords(time: number | undefined): string {
  return time === undefined ? "unknown" : `${new Date(time).toISOString().slice(0, 19)}Z`;
}

/** One row of a table or of JSON. */
export function trafficRow(traffic: Traffic) {
  const instant = (time: number | undefined) => (time === undefined ? null : timeInWords(time));
  return {
    from: endName(traffic.from, traffic),
    to: endName(traffic.to, traffic),
    port: portName(traffic),
    count: traffic.count,
    firstSeen: instant(traffic.first),
    lastSeen: instant(traffic.last),
  };
}

export type TrafficRow = ReturnType<typeof trafficRow>;
