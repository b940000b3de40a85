import { loadFlows } from "../cluster/read/flows.ts";
import { coverageInWords, coverageOf } from "../reach/traffic/coverage.ts";
import { KINDS_OF_TRAFFIC, type KindOfTraffic, summaryOf } from "../reach/traffic/summary.ts";
import { columns, printable } from "../wording.ts";
import type { SourceOptions } from "./command.ts";
import { print } from "./command.ts";

const TITLES: Record<KindOfTraffic, string> = {
  connections: "Between pods",
  outside: "Between a pod and something else",
  serviceOnly: "Seen only at a Service, so the pod and its port are not known",
  denied: "Refused by a policy",
  serverUnknown: "Server not known, so listed both ways",
  byAddress: "Between addresses that are not those of known pods",
};

export async function flows(options: SourceOptions & { flows: string[] }): Promise<void> {
  const { recording } = await loadFlows(options);
  const [coverage, summary] = [coverageOf(recording), summaryOf(recording)];
  print(options, { ...coverage, ...summary }, () => {
    const tables = KINDS_OF_TRAFFIC.flatMap((kind) => {
      const rows = summary.traffic
        .filter((row) => row.kind === kind)
        .map((row) => [row.from, row.to, row.port, String(row.count), row.firstSeen ?? "-", row.lastSeen ?? "-"]);
      return rows.length > 0
        ? `${TITLES[kind]}:\n${columns([["FROM", "TO", "PORT", "COUNT", "FIRST SEEN", "LAST SEEN"], ...rows])}`
        : [];
    });
    const found = tables.length > 0 ? tables : ["The flows show no TCP, UDP or SCTP connection of a pod."];
    return printable([...found, coverageInWords(coverage).join("\n")].join("\n\n"));
  });
}
