import type { Labels, Protocol } from "../../kube/objects.ts";
import { lastingLabels } from "../../reach/snapshot/controllers.ts";
import type { TrafficEnd } from "../../reach/traffic/recording.ts";

/** One side of a sighting. */
export interface Socket {
  readonly end: TrafficEnd;
  readonly address: string;
  /** 0 where the record has none. */
  readonly port: number;
  /** The name of the pod, and of the node that the pod is on or that the end is. */
  readonly pod?: string;
  readonly node?: string;
}

/** How surely the source is the client. A negative value says as surely that it is the server. */
export const CERTAIN = 2;
/** The certainty of a connection tracker, which gets a connection backwards if the first packet it sees is a reply. */
export const TRACKED = 1;

/** Linux gives clients their ports from here up. Some servers listen there too, such as gRPC's on 50051. */
export const FIRST_EPHEMERAL = 32768;

/** What one record says about one connection, in the direction of the packet. */
export interface Sighting {
  readonly source: Socket;
  readonly destination: Socket;
  readonly protocol: Protocol;
  readonly sourceIsClient: number;
  readonly isDenied?: boolean;
  /** Seen before the server's policies have judged it, as a call of `connect` is. */
  readonly isAttempt?: boolean;
  /** For a record that sums up several connections, their number. */
  readonly count?: number;
  readonly first?: number;
  readonly last?: number;
}

/** Thrown for a record that is in a known format and cannot be read. */
export class MalformedRecord extends Error {}

// biome-ignore lint/suspicious/noExplicitAny: a schema for each record would take longer than all the rest of the reading.
export type JsonRecord = Record<string, any>;

export function portField(value: unknown): number {
  const port = Number(value ?? 0);
  if (!Number.isInteger(port) || port < 0 || port > 65535) throw new MalformedRecord("a port is out of range");
  return port;
}

export function textOf(value: unknown): string {
  if (value === undefined || value === null) return "";
  if (typeof value !== "string" || value.length > 1000)
    throw new MalformedRecord("a name or address is not short text");
  return value;
}

/** Takes a time as text, or as seconds or milliseconds since 1970. */
export function timeOf(value: unknown): number | undefined {
  const number = Number(value);
  const time = Number.isNaN(number) ? Date.parse(String(value)) : number * (number < 1e11 ? 1000 : 1);
  return time > 0 && time < 1e13 ? time : undefined;
}

/** Labels from `key=value` entries, without those that change with each pod, rollout or run. */
export function labelsFrom(entries: readonly string[]): Labels {
  const labels = Object.fromEntries(entries.map((entry) => [entry.split("=", 1)[0], /=(.*)/.exec(entry)?.[1] ?? ""]));
  return lastingLabels({ labels, kind: /-\d{8}$/.test(labels["job-name"] ?? "") ? "CronJob" : "Pod" });
}

/** Controllers end a pod's name in a hash, a run's number or an index, and then in five random characters. */
export function workloadName(pod: string): string {
  return pod.replace(/(-[b-df-hj-np-tv-z0-9]{6,10})?-([b-df-hj-np-tv-z2-9]{5}|\*)$|-\d+$/, "");
}
