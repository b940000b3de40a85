import type { RecordedOutsider, TrafficEnd } from "../../reach/traffic/recording.ts";
import { type JsonRecord, labelsFrom, textOf, workloadName } from "./sighting.ts";

const NAMESPACE_LABEL = "k8s:io.kubernetes.pod.namespace=";
const CLUSTER_LABEL = "k8s:io.cilium.k8s.policy.cluster=";
const HOST = 1;
const RESERVED: Record<number, RecordedOutsider["kind"]> = {
  1: "node",
  2: "world",
  6: "node",
  7: "api-server",
  // Cilium's own ingress is a proxy on each node, and no address block matches it either.
  8: "node",
  9: "world",
  10: "world",
};
const MAX_KNOWN = 20_000;

/** What the `source` or `destination` of a Hubble record says. */
export interface HubbleEndpoint {
  readonly end: TrafficEnd;
  readonly cluster: string;
  readonly pod: string;
  /** Tells endpoints apart where an exporter has masked the addresses. */
  readonly key: string;
  /** Whether the endpoint is on the node that wrote the record, or is that node. */
  readonly isLocal: boolean;
}

/** A pod is in thousands of records and is most of their text, so each endpoint's JSON is parsed only once. */
export class Endpoints {
  readonly #known = new Map<string, HubbleEndpoint>();

  read(json: string): HubbleEndpoint {
    const known = this.#known.get(json);
    if (known) return known;
    if (this.#known.size >= MAX_KNOWN) this.#known.clear();
    const endpoint = endpointOf(JSON.parse(json));
    // A part of a string keeps the whole string in memory, and a copy does not.
    this.#known.set(structuredClone(json), endpoint);
    return endpoint;
  }
}

function endpointOf(record: JsonRecord): HubbleEndpoint {
  const labels: string[] = [...(record.labels ?? [])].map(textOf);
  const labelValue = (prefix: string) => labels.find((label) => label.startsWith(prefix))?.slice(prefix.length) ?? "";
  // Behind Cilium's proxy a client has the node's address and no namespace, and only its labels say whose it is.
  const namespace = textOf(record.namespace) || labelValue(NAMESPACE_LABEL);
  const pod = textOf(record.pod_name);
  // A field mask may keep either the identity or the labels.
  const isHost = record.identity ? record.identity === HOST : labels.includes("reserved:host");
  const name = textOf(record.workloads?.[0]?.name) || workloadName(pod);
  return {
    end: namespace
      ? { kind: "pod", namespace, name, labels: podLabels(labels) }
      : { kind: outsideKind(record.identity, labels, isHost) },
    cluster: textOf(record.cluster_name) || labelValue(CLUSTER_LABEL),
    pod,
    key: `${namespace}/${pod}/${record.identity}`,
    isLocal: Boolean(record.ID) || isHost,
  };
}

/** Undefined if the record does not show them. */
function podLabels(all: readonly string[]) {
  const own = all.filter((label) => /^k8s:(?!io\.cilium\.|io\.kubernetes\.pod\.namespace=)/.test(label));
  const areShown = own.length > 0 || all.some((label) => label.startsWith(NAMESPACE_LABEL));
  return areShown ? labelsFrom(own.map((label) => label.slice("k8s:".length))) : undefined;
}

function outsideKind(identity: number, labels: readonly string[], isHost: boolean): RecordedOutsider["kind"] {
  if (!isHost && labels.includes("reserved:kube-apiserver")) return "api-server";
  if (labels.some((label) => /^reserved:(host|remote-node|ingress)$/.test(label))) return "node";
  const isWorld = labels.some((label) => /^(reserved:world|cidr:|fqdn:)/.test(label));
  return RESERVED[identity] ?? (isWorld ? "world" : "unknown");
}
