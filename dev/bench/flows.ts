import { join } from "node:path";
import { NSJOIN, REPORT_MEMORY, ROOT, timed, timedNsjoin } from "./measure.ts";
import { atMost, megabytes, memoryUnder, number, type Section, seconds, sized } from "./section.ts";

const RECORDS = sized(1_000_000);
const LOG = join(import.meta.dirname, "hubble-log.ts");

/** Runs a shell command in which `$0` is Node, and the arguments are `$1` and so on. */
const shell = (script: string, ...args: string[]) =>
  timed("bash", ["-o", "pipefail", "-c", script, process.execPath, ...args]);

export const flows: Section = {
  name: "flows",
  description: `flows on ${number(RECORDS)} Hubble records against jq, and on ten times as many through a pipe`,
  run(scratch) {
    const file = join(scratch, "hubble.jsonl");
    shell('"$0" "$1" "$2" > "$3"', LOG, String(RECORDS), file);
    const jqPath = timed(join(ROOT, "dev/run"), ["--node-only", "--with", "jq", "which", "jq"]).stdout.trim();
    const jq = shell('"$1" -c .flow.verdict "$2" > /dev/null', jqPath, file);
    const ours = timedNsjoin(["flows", "--flows", file, "--json"]);
    const piped = shell(
      '"$0" "$1" "$2" | "$0" --import "$3" "$4" flows --flows - --json',
      LOG,
      String(10 * RECORDS),
      REPORT_MEMORY,
      NSJOIN,
    );
    const read = [ours, piped].map(({ stdout }) => JSON.parse(stdout).records);
    if (read[0] !== RECORDS || read[1] !== 10 * RECORDS) throw new Error(`flows read ${read.join(" and ")} records.`);
    return [
      { name: "jq -c .flow.verdict", value: seconds(jq.seconds) },
      { name: "flows", value: seconds(ours.seconds) },
      atMost("flows against jq", ours.seconds / jq.seconds, 1),
      memoryUnder("peak memory", ours.peakBytes, 300e6),
      { name: "peak memory for ten times as many, piped in", value: megabytes(Number(piped.report)) },
      atMost("that against the first", Number(piped.report) / ours.peakBytes, 1),
    ];
  },
};
