import type { Protocol } from "../../kube/objects.ts";
import type { TrafficEnd } from "../../reach/traffic/recording.ts";
import {
  CERTAIN,
  type JsonRecord,
  type Listener,
  portOf,
  type Socket,
  textOf,
  timeOf,
  workloadName,
} from "./sighting.ts";

export const PROTOCOL_NUMBERS: Record<number, Protocol> = { 6: "TCP", 17: "UDP", 132: "SCTP" };
const FLAG_BITS = { SYN: 2, SYN_ACK: 256 };

export function isNetObserv(record: JsonRecord): boolean {
  return "SrcAddr" in record || "TimeFlowEndMs" in record;
}

/** Reads a record of OpenShift Network Observability. Each shows one direction, and none says that it is a reply. */
export function readNetObserv(record: JsonRecord, listener: Listener): void {
  const first = timeOf(record.TimeFlowStartMs ?? record.TimeReceived);
  const last = timeOf(record.TimeFlowEndMs) ?? first;
  listener.record(first, last);
  listener.sampled(record.Sampling === undefined ? undefined : Number(record.Sampling));
  const protocol = PROTOCOL_NUMBERS[Number(record.Proto)];
  if (!protocol || !record.SrcPort || !record.DstPort) return;
  const [source, destination] = [socketOf(record, "Src"), socketOf(record, "Dst")];
  const isTranslated =
    destination.end.kind === "service" && record.XlatDstAddr && record.XlatDstAddr !== record.DstAddr;
  const events: JsonRecord[] = Array.isArray(record.NetworkEvents) ? record.NetworkEvents : [];
  const has = (flag: keyof typeof FLAG_BITS) =>
    Array.isArray(record.Flags) ? record.Flags.includes(flag) : (Number(record.Flags) & FLAG_BITS[flag]) !== 0;
  listener.see({
    source,
    destination: isTranslated ? socketOf(record, "XlatDst", record.DstPort) : destination,
    protocol,
    sourceIsClient: isTranslated ? CERTAIN : CERTAIN * (Number(has("SYN")) - Number(has("SYN_ACK"))),
    // PktDrop fields also mark ordinary TCP discards, so only a network event shows that a policy refused.
    isDenied: events.some((event) => /^(drop|reject|deny)$/i.test(event?.Action)),
    first,
    last,
  });
}

function socketOf(record: JsonRecord, side: string, fallbackPort?: unknown): Socket {
  const field = (name: string) => textOf(record[`${side}K8S_${name}`]);
  const [type, namespace, name] = [field("Type") || field("OwnerType"), field("Namespace"), field("Name")];
  const owner = field("OwnerName");
  let end: TrafficEnd = { kind: type === "Node" ? "node" : "unknown" };
  if (type === "Service") end = { kind: "service", namespace, name: name || owner };
  else if (namespace && type !== "Node") end = { kind: "pod", namespace, name: owner || workloadName(name) };
  return {
    end,
    address: textOf(record[`${side}Addr`]),
    port: portOf(record[`${side}Port`] || fallbackPort),
    pod: name,
    node: field("HostName") || (type === "Node" ? name : undefined),
  };
}
