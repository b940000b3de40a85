import type { Port } from "./agent.ts";
import { type Network, probeName, type Sweep } from "./network.ts";

interface Row {
  readonly from: string;
  readonly to: string;
  readonly ports: "all" | string[];
}

/** What `nsjoin reach --workloads` says that a sweep of all pods would find, going by the source that `flags` name. */
export async function predictedSweep({ world, pods, ports }: Network, ...flags: string[]): Promise<Sweep> {
  const { stdout } = await world.sandbox.run("nsjoin", ["reach", "--workloads", "--json", ...flags]);
  const rows = new Map((JSON.parse(stdout) as Row[]).map((row) => [`${row.from} ${row.to}`, row.ports]));
  return Object.fromEntries(
    pods.flatMap((from) =>
      pods
        .filter((to) => to !== from)
        .flatMap((to) => ports.map((port) => [probeName(from, to, port), includes(rows.get(`${from} ${to}`), port)])),
    ),
  );
}

/** Reads the printed form by itself, so that a fault in the evaluator's port sets cannot hide here too. */
function includes(ranges: Row["ports"] | undefined, port: Port): boolean {
  if (ranges === "all") return true;
  const [protocol, number] = port.split("/");
  return (ranges ?? []).some((range) => {
    const [its, first, last = first] = range.split(/[/-]/);
    return its === protocol && Number(first) <= Number(number) && Number(number) <= Number(last);
  });
}
