import type { Protocol } from "../../kube/objects.ts";
import { PROTOCOLS } from "../../reach/ports.ts";
import type { OutsideEnd, TrafficEnd } from "../../reach/traffic/recording.ts";
import {
  CERTAIN,
  type JsonRecord,
  type Listener,
  labelsFrom,
  MalformedRecord,
  portOf,
  type Socket,
  TRACKED,
  textOf,
  timeOf,
  workloadName,
} from "./sighting.ts";

const NAMESPACE_LABEL = "k8s:io.kubernetes.pod.namespace=";
const CLUSTER_LABEL = "k8s:io.cilium.k8s.policy.cluster=";
const HOST = 1;
const POLICY_VERDICT_EVENT = 5;
const RESERVED: Record<number, OutsideEnd["kind"]> = {
  1: "node",
  2: "world",
  6: "node",
  7: "api-server",
  // Cilium's own ingress is a proxy on each node, and no address block matches it either.
  8: "node",
  9: "world",
  10: "world",
};
/** The numbers of POLICY_DENIED and POLICY_DENY, for logs that have no names. */
const POLICY_DROPS = [133, 181];
const MAX_KNOWN_ENDS = 20_000;

export function isHubble(record: JsonRecord): boolean {
  const flow = record.flow ?? record;
  const isEvent = record.lost_events || record.node_status || record.agent_event || record.debug_event;
  return Boolean(isEvent || flow.l4 || (flow.verdict && (flow.source || flow.event_type || flow.Type)));
}

/** Reads Cilium Hubble's JSON, with or without the `flow` wrapper. */
export class HubbleReader {
  readonly #listener: Listener;
  /** A pod is in thousands of records, and reading its labels anew for each would take most of the time. */
  readonly #known = new Map<string, { end: TrafficEnd; cluster: string }>();

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  read(record: JsonRecord): void {
    if (record.lost_events) this.#listener.lost(Number(record.lost_events.num_events_lost) || undefined);
    if (record.lost_events || record.node_status || record.agent_event || record.debug_event) return;
    const flow = record.flow ?? record;
    const time = timeOf(flow.time ?? record.time);
    this.#listener.record(time);
    const protocol = PROTOCOLS.find((name) => flow.l4?.[name]);
    if (lacksPorts(flow, protocol)) throw new MalformedRecord("a pod's flow has no destination_port under l4");
    const isDenied = flow.verdict === "DROPPED" && isPolicyDrop(flow);
    const isAttempt = flow.Type === "SOCK";
    // Any other drop shows neither that a connection passed nor that a policy refused it.
    const isIrrelevant = (flow.verdict === "DROPPED" && !isDenied) || flow.verdict === "ERROR";
    if (!protocol || isIrrelevant || (isAttempt && /REV$/.test(flow.sock_xlate_point ?? ""))) return;

    const { source_port, destination_port, flags } = flow.l4[protocol];
    const node = textOf(flow.node_name ?? record.node_name);
    const here = node.includes("/") ? node.slice(0, node.indexOf("/")) : "";
    if (here) this.#listener.observedIn(here);
    const socket = (side: "source" | "destination", port: unknown): Socket => {
      const endpoint: JsonRecord = flow[side] ?? {};
      const pod = textOf(endpoint.pod_name);
      const isDelivered = side === "destination" && flow.trace_observation_point === "TO_ENDPOINT";
      return {
        end: this.#end(endpoint, flow[`${side}_service`], here),
        // An exporter may mask the addresses, and then the pod's name tells the ends apart.
        address: textOf(flow.IP?.[side]) || `${endpoint.namespace}/${pod}/${endpoint.identity}`,
        port: portOf(port),
        pod,
        node: endpoint.ID || isDelivered || isHost(endpoint) ? node : undefined,
      };
    };
    const source = socket("source", source_port);
    this.#listener.see({
      // The cookie ties a call's Service address to its back end, as a client's port would.
      source: isAttempt ? { ...source, address: `${source.address}#${flow.socket_cookie}` } : source,
      destination: socket("destination", destination_port),
      protocol,
      sourceIsClient: isAttempt ? CERTAIN : sourceIsClient(flow, flags),
      isDenied,
      isAttempt,
      first: time,
      last: time,
    });
  }

  #end(endpoint: JsonRecord, service: JsonRecord | undefined, here: string): TrafficEnd {
    const key = `${endpoint.identity} ${endpoint.cluster_name} ${endpoint.namespace}/${endpoint.pod_name} ${endpoint.labels?.length} ${endpoint.namespace ? "" : endpoint.labels?.[0]} ${endpoint.workloads?.length}`;
    let known = endpoint.identity ? this.#known.get(key) : undefined;
    if (!known) {
      if (this.#known.size >= MAX_KNOWN_ENDS) this.#known.clear();
      known = readEndpoint(endpoint);
      this.#known.set(key, known);
    }
    const { end, cluster } = known;
    if (end.kind === "pod") {
      const isElsewhere = here && cluster && cluster !== here;
      return isElsewhere ? { kind: "other-cluster", cluster, namespace: end.namespace, name: end.name } : end;
    }
    if (!service?.name || end.kind === "node" || end.kind === "api-server") return end;
    return { kind: "service", namespace: textOf(service.namespace), name: textOf(service.name) };
  }
}

function readEndpoint(endpoint: JsonRecord): { end: TrafficEnd; cluster: string } {
  const all: string[] = [...(endpoint.labels ?? [])].map(textOf);
  const labelValue = (prefix: string) => all.find((label) => label.startsWith(prefix))?.slice(prefix.length) ?? "";
  // Behind Cilium's proxy a client has the node's address and no namespace, and only its labels say whose it is.
  const namespace = textOf(endpoint.namespace) || labelValue(NAMESPACE_LABEL);
  const cluster = textOf(endpoint.cluster_name) || labelValue(CLUSTER_LABEL);
  if (!namespace) return { end: { kind: outsideKind(endpoint, all) }, cluster };
  const own = all.filter((label) => /^k8s:(?!io\.cilium\.|io\.kubernetes\.pod\.namespace=)/.test(label));
  const labels =
    own.length > 0 || labelValue(NAMESPACE_LABEL)
      ? labelsFrom(own.map((label) => label.slice("k8s:".length)))
      : undefined;
  const name = textOf(endpoint.workloads?.[0]?.name) || workloadName(textOf(endpoint.pod_name));
  return { end: { kind: "pod", namespace, name, labels }, cluster };
}

/** An exporter's field mask can leave out the ports, and such a log must not pass for that of a quiet cluster. */
function lacksPorts(flow: JsonRecord, protocol: Protocol | undefined): boolean {
  if (flow.Type === "SOCK" || flow.verdict === "DROPPED") return false;
  const hasPod = Boolean(flow.source?.namespace || flow.destination?.namespace);
  return hasPod && (protocol ? !flow.l4[protocol].destination_port : !flow.l4);
}

/** Whether this is the node that wrote the record. A field mask may keep either the identity or the labels. */
function isHost({ identity, labels }: JsonRecord): boolean {
  return identity ? identity === HOST : Boolean(labels?.includes("reserved:host"));
}

function outsideKind(endpoint: JsonRecord, labels: readonly string[]): OutsideEnd["kind"] {
  if (!isHost(endpoint) && labels.includes("reserved:kube-apiserver")) return "api-server";
  if (labels.some((label) => /^reserved:(host|remote-node|ingress)$/.test(label))) return "node";
  return (
    RESERVED[endpoint.identity] ??
    (labels.some((label) => /^(reserved:world|cidr:|fqdn:)/.test(label)) ? "world" : "unknown")
  );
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
