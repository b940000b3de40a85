import { placeName, portName, type Recording, type Traffic, trafficRow } from "./recording.ts";

export const KINDS_OF_TRAFFIC = [
  "connections",
  "outside",
  "serviceOnly",
  "denied",
  "serverUnknown",
  "byAddress",
] as const;

export type KindOfTraffic = (typeof KINDS_OF_TRAFFIC)[number];

function kindOf({ from, to, outcome }: Traffic): KindOfTraffic {
  if (outcome !== "passed") return outcome === "denied" ? "denied" : "serverUnknown";
  if ("address" in from) return "byAddress";
  if (to.kind === "service") return "serviceOnly";
  return from.kind === "pod" && to.kind === "pod" ? "connections" : "outside";
}

/** Each kind of traffic by namespace, and under `traffic` all of it by workload, with counts and times. */
export function summaryOf({ traffic }: Recording) {
  const byKind = Map.groupBy(traffic, kindOf);
  const byNamespace = (kind: KindOfTraffic) => {
    const rows = (byKind.get(kind) ?? []).map((it) => ({
      from: placeName(it.from),
      to: placeName(it.to),
      port: portName(it),
    }));
    const distinct = new Map(rows.map((row) => [`${row.from} ${row.to} ${row.port}`, row]));
    return [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row);
  };
  return {
    ...(Object.fromEntries(KINDS_OF_TRAFFIC.map((kind) => [kind, byNamespace(kind)])) as Record<
      KindOfTraffic,
      ReturnType<typeof byNamespace>
    >),
    traffic: traffic.map((it) => ({ kind: kindOf(it), ...trafficRow(it) })),
  };
}
