import { PROTOCOL_NUMBERS } from "../../reach/connections/ports.ts";
import type { TrafficEnd } from "../../reach/traffic/recording.ts";
import type { RecordingBuilder } from "./recording-builder.ts";
import { CERTAIN, type JsonRecord, portField, type Socket, TRACKED, textOf, timeOf, workloadName } from "./sighting.ts";

const FLAG_BITS = { SYN: 2, ACK: 16, SYN_ACK: 256 };
/** The causes that Open vSwitch gives when a rule drops a packet. */
const DROPPED_BY_RULE = /^OVS_DROP_(LAST_ACTION|EXPLICIT)$/;

export function isNetObserv(record: JsonRecord): boolean {
  return "SrcAddr" in record || "TimeFlowEndMs" in record;
}

/** Reads a record of OpenShift Network Observability. Each shows one direction, and none says that it is a reply. */
export function readNetObserv(record: JsonRecord, builder: RecordingBuilder): void {
  const first = timeOf(record.TimeFlowStartMs ?? record.TimeReceived);
  const last = timeOf(record.TimeFlowEndMs) ?? first;
  builder.record(first, last);
  builder.sampled(record.Sampling === undefined ? undefined : Number(record.Sampling));
  if (record.K8S_ClusterName) builder.observedIn(textOf(record.K8S_ClusterName));
  const protocol = PROTOCOL_NUMBERS[Number(record.Proto)];
  if (!protocol || !record.SrcPort || !record.DstPort) return;
  const [source, destination] = [socketOf(record, "Src"), socketOf(record, "Dst")];
  const backend = backendOf(record, destination);
  builder.see({
    source,
    destination: backend ?? destination,
    protocol,
    sourceIsClient: backend ? CERTAIN : sourceIsClient(record.Flags),
    isDenied: isDenied(record),
    first,
    last,
  });
}

/** Where address translation sent a packet that was meant for a Service, a node's port or a load balancer. */
function backendOf(record: JsonRecord, asked: Socket): Socket | undefined {
  if (!record.XlatDstAddr || record.XlatDstAddr === record.DstAddr || asked.end.kind === "pod") return undefined;
  const backend = socketOf(record, "XlatDst", record.DstPort);
  return asked.end.kind === "service" || backend.end.kind === "pod" ? backend : undefined;
}

function sourceIsClient(flags: unknown): number {
  const has = (flag: keyof typeof FLAG_BITS) =>
    Array.isArray(flags) ? flags.includes(flag) : (Number(flags) & FLAG_BITS[flag]) !== 0;
  if (has("SYN_ACK")) return has("SYN") ? 0 : -CERTAIN;
  // A record joins the flags of its packets. Only the eBPF agent has SYN_ACK, so elsewhere SYN with ACK fits both ends.
  return has("SYN") ? (has("ACK") ? TRACKED : CERTAIN) : 0;
}

function isDenied(record: JsonRecord): boolean {
  const events = [record.NetworkEvents ?? []].flat();
  if (events.some((event) => /^(drop|reject|deny)/i.test(event?.Action ?? event))) return true;
  // PktDrop fields also mark ordinary discards, so only a rule's drop of the opening packet counts.
  return DROPPED_BY_RULE.test(record.PktDropLatestDropCause) && Number(record.PktDropLatestFlags) === FLAG_BITS.SYN;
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
    port: portField(record[`${side}Port`] || fallbackPort),
    pod: name,
    node: field("HostName") || (type === "Node" ? name : undefined),
  };
}
