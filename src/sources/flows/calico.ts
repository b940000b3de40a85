import { protocolCalled } from "../../reach/connections/ports.ts";
import type { RecordedOutsider } from "../../reach/traffic/recording.ts";
import type { RecordingBuilder } from "./recording-builder.ts";
import {
  CERTAIN,
  type JsonRecord,
  labelsFrom,
  portField,
  type Socket,
  textOf,
  timeOf,
  workloadName,
} from "./sighting.ts";

const OUTSIDERS: Record<string, RecordedOutsider["kind"]> = {
  "PUBLIC NETWORK": "world",
  pub: "world",
  "PRIVATE NETWORK": "private-network",
  pvt: "private-network",
};
const CALICO_LABEL = /^(projectcalico\.org\/|pcns\.|pcsa\.)/;

export function isCalico(record: JsonRecord): boolean {
  const flow = record.flow ?? record;
  const key = flow.Key ?? flow.key ?? flow;
  return field(key, "source_name") !== undefined && field(key, "dest_name") !== undefined;
}

/** Goldmane's JSON names a field either way, depending on the tool that printed it. */
function field(record: JsonRecord, name: string) {
  return record[name] ?? record[name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())];
}

/** Reads a record of Calico's Whisker or Goldmane, which sums up the connections from client to server over 15 seconds. */
export function readCalico(record: JsonRecord, builder: RecordingBuilder): void {
  const flow = record.flow ?? record;
  const key = flow.Key ?? flow.key ?? flow;
  const [first, last] = [timeOf(field(flow, "start_time")), timeOf(field(flow, "end_time"))];
  builder.record(first, last);
  const protocol = protocolCalled(String(key.protocol ?? key.proto));
  const port = portField(field(key, "dest_port"));
  if (!protocol || !port) return;
  // A staged policy's verdict is under policies.pending, and `action` is what really happened.
  const isDenied = /^(deny|2)$/i.test(String(key.action));
  const socket = (side: "source" | "dest", port: number): Socket => {
    const [name, namespace] = [textOf(field(key, `${side}_name`)), textOf(field(key, `${side}_namespace`))];
    const type = field(key, `${side}_type`);
    const isPod = /^[a-z0-9]/.test(namespace) && (type === undefined || type === 1 || type === "WorkloadEndpoint");
    const written = field(flow, `${side}_labels`);
    const entries: string[] = Array.isArray(written) ? written.map(textOf) : String(written ?? "").split(" | ");
    const labels = labelsFrom(entries.filter((entry) => entry && !CALICO_LABEL.test(entry)));
    const outsider = Object.hasOwn(OUTSIDERS, name) ? OUTSIDERS[name] : undefined;
    return {
      end: isPod
        ? { kind: "pod", namespace, name: workloadName(name), labels: written?.length ? labels : undefined }
        : { kind: outsider ?? (type === 2 || type === "HostEndpoint" ? "node" : "unknown") },
      // There are no addresses. With the time and the verdict in this one, the reports of both ends count once.
      address: `${namespace}/${name}${side === "source" ? ` ${first} ${isDenied}` : ""}`,
      port,
    };
  };
  const destination = socket("dest", port);
  builder.see({
    source: socket("source", 0),
    destination,
    protocol,
    sourceIsClient: CERTAIN,
    isDenied,
    // The client's node knows only the egress verdict, and the server's node may yet deny the connection.
    isAttempt: !isDenied && destination.end.kind === "pod" && /^(src|1)$/i.test(String(key.reporter)),
    count: Number(field(flow, "num_connections_started")) || 1,
    first,
    last,
  });
}
