import { medianOf, timedNsjoin } from "./measure.ts";
import { openPairs, writeCluster } from "./old-way-cluster.ts";
import { megabytes, type Section, seconds, times } from "./section.ts";

export const scale: Section = {
  name: "scale",
  description: "reach --workloads at 1,000 and at 10,000 previews",
  run(scratch) {
    const measure = (previews: number) => {
      const folder = writeCluster(scratch, previews);
      const run = medianOf(3, () => timedNsjoin(["reach", "--workloads", "--json", "--files", folder]));
      const pairs = JSON.parse(run.stdout).length;
      if (pairs !== openPairs(previews)) throw new Error(`Found ${pairs} pairs, not ${openPairs(previews)}.`);
      return { ...run, value: `${seconds(run.seconds)}, ${pairs} pairs` };
    };
    const [small, large] = [measure(1000), measure(10_000)];
    const ratio = large.seconds / small.seconds;
    return [
      { name: "1,000 previews", value: small.value },
      { name: "10,000 previews", value: large.value },
      { name: "slower by", value: times(ratio), target: { text: "at most 12", met: ratio <= 12 } },
      {
        name: "peak memory at 10,000",
        value: megabytes(large.peakBytes),
        target: { text: "under 1500 MB", met: large.peakBytes < 1.5e9 },
      },
    ];
  },
};
