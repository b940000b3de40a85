import type { Protocol } from "../../kube/objects.ts";
import { PROTOCOLS } from "../../reach/connections/ports.ts";
import type { TrafficEnd } from "../../reach/traffic/recording.ts";
import { Endpoints, type HubbleEndpoint } from "./hubble-endpoint.ts";
import type { RecordingBuilder } from "./recording-builder.ts";
import {
  CERTAIN,
  type JsonRecord,
  MalformedRecord,
  portField,
  type Socket,
  TRACKED,
  textOf,
  timeOf,
} from "./sighting.ts";

const POLICY_VERDICT_EVENT = 5;
/** The numbers of POLICY_DENIED and POLICY_DENY, for logs that have no names. */
const POLICY_DROPS = [133, 181];

/** An object whose inner objects, such as an endpoint's workloads, hold no further ones. */
const SHALLOW_OBJECT = /\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}/.source;
const BOTH_ENDPOINTS = new RegExp(`,"source":(${SHALLOW_OBJECT}),"destination":(${SHALLOW_OBJECT})`);
const MAX_USUAL_LINE = 20_000;

export function isHubble(record: JsonRecord): boolean {
  const flow = record.flow ?? record;
  return Boolean(isEvent(record) || flow.l4 || (flow.verdict && (flow.source || flow.event_type || flow.Type)));
}

function isEvent(record: JsonRecord): boolean {
  return Boolean(record.lost_events || record.node_status || record.agent_event || record.debug_event);
}

/** Reads Cilium Hubble's JSON, with or without the `flow` wrapper. */
export class HubbleReader {
  readonly #builder: RecordingBuilder;
  readonly #endpoints = new Endpoints();

  constructor(builder: RecordingBuilder) {
    this.#builder = builder;
  }

  /**
   * Reads one flow in the layout that Hubble prints, without parsing the endpoints that it knows, which halves the time.
   * False for any other line, which then has to be parsed whole and given to `read`.
   */
  readUsualLine(line: string): boolean {
    const match = line.length < MAX_USUAL_LINE && line.startsWith("{") && BOTH_ENDPOINTS.exec(line);
    if (!match) return false;
    const [both, source = "", destination = ""] = match;
    const record = JSON.parse(`${line.slice(0, match.index)},"source":true${line.slice(match.index + both.length)}`);
    if ((record.flow ?? record).source !== true || !isHubble(record)) return false;
    this.#readFlow(record, this.#endpoints.read(source), this.#endpoints.read(destination));
    return true;
  }

  read(record: JsonRecord): void {
    if (record.lost_events) this.#builder.lost(Number(record.lost_events.num_events_lost) || undefined);
    if (isEvent(record)) return;
    const endpoint = (side: string) => this.#endpoints.read(JSON.stringify((record.flow ?? record)[side] ?? {}));
    this.#readFlow(record, endpoint("source"), endpoint("destination"));
  }

  #readFlow(record: JsonRecord, from: HubbleEndpoint, to: HubbleEndpoint): void {
    const flow = record.flow ?? record;
    const time = timeOf(flow.time ?? record.time);
    this.#builder.record(time);
    const protocol = PROTOCOLS.find((name) => flow.l4?.[name]);
    if ((from.end.kind === "pod" || to.end.kind === "pod") && lacksPorts(flow, protocol))
      throw new MalformedRecord("a pod's flow has no destination_port under l4");
    const isDenied = flow.verdict === "DROPPED" && isPolicyDrop(flow);
    const isCall = flow.Type === "SOCK";
    // Any other drop shows neither that a connection passed nor that a policy refused it.
    const isIrrelevant = (flow.verdict === "DROPPED" && !isDenied) || flow.verdict === "ERROR";
    if (!protocol || isIrrelevant || (isCall && /REV$/.test(flow.sock_xlate_point ?? ""))) return;

    const { source_port, destination_port, flags } = flow.l4[protocol];
    const node = textOf(flow.node_name ?? record.node_name);
    // In a cluster mesh, a node's name starts with that of its cluster.
    const named = node.slice(0, Math.max(node.indexOf("/"), 0));
    if (named) this.#builder.observedIn(named);
    const cluster = named || (to.isLocal ? to : from).cluster;
    const isDelivered = flow.trace_observation_point === "TO_ENDPOINT";
    // The server's node may drop a SYN that the client's node let out, and say so far away in the logs.
    const isLeaving = flags?.SYN && !flags.ACK && !isDenied && from.isLocal && !to.isLocal && !isDelivered;
    const source: Socket = {
      end: endOf(from, flow.source_service, cluster),
      address: textOf(flow.IP?.source) || from.key,
      port: portField(source_port),
      pod: from.pod,
      node: from.isLocal ? node : undefined,
    };
    this.#builder.see({
      // The cookie ties a call's Service address to its back end, as a client's port would.
      source: isCall ? { ...source, address: `${source.address}#${flow.socket_cookie}` } : source,
      destination: {
        end: endOf(to, flow.destination_service, cluster),
        address: textOf(flow.IP?.destination) || to.key,
        port: portField(destination_port),
        pod: to.pod,
        node: to.isLocal || isDelivered ? node : undefined,
      },
      protocol,
      sourceIsClient: isCall ? CERTAIN : sourceIsClient(flow, flags),
      isDenied,
      isAttempt: isCall || isLeaving,
      first: time,
      last: time,
    });
  }
}

function endOf({ end, cluster }: HubbleEndpoint, service: JsonRecord | undefined, ownCluster: string): TrafficEnd {
  if (end.kind === "pod") {
    const isElsewhere = ownCluster && cluster && cluster !== ownCluster;
    return isElsewhere ? { kind: "other-cluster", cluster, namespace: end.namespace, name: end.name } : end;
  }
  if (!service?.name || end.kind === "node" || end.kind === "api-server") return end;
  return { kind: "service", namespace: textOf(service.namespace), name: textOf(service.name) };
}

/** An exporter's field mask can leave out the ports, and such a log must not pass for that of a quiet cluster. */
function lacksPorts(flow: JsonRecord, protocol: Protocol | undefined): boolean {
  if (flow.Type === "SOCK" || flow.verdict === "DROPPED") return false;
  return protocol ? !flow.l4[protocol].destination_port : !flow.l4;
}

function isPolicyDrop({ drop_reason_desc: name, drop_reason: number, event_type: event }: JsonRecord): boolean {
  if (name) return /^POLICY_DEN/.test(name);
  return number ? POLICY_DROPS.includes(number) : event?.type === POLICY_VERDICT_EVENT;
}

function sourceIsClient(flow: JsonRecord, flags: JsonRecord | undefined): number {
  if (flags?.SYN) return flags.ACK ? -CERTAIN : CERTAIN;
  if (flow.l7?.type === "REQUEST" || flow.l7?.type === "RESPONSE")
    return flow.l7.type === "REQUEST" ? CERTAIN : -CERTAIN;
  // An absent is_reply means that Cilium does not know. Old logs have only `reply`, and leave out a false one.
  if (flow.is_reply ?? flow.reply) return -TRACKED;
  return flow.is_reply === false ? TRACKED : 0;
}
