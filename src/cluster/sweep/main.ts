import { describeLapsedJoin } from "../../stack/lifecycle/expired.ts";
import { printable } from "../../wording.ts";
import { endLapsedJoins } from "./lapsed-joins.ts";
import { podClient } from "./pod-client.ts";

/** The program of the sweep's CronJob. `npm run generate` bundles it, and it may use no package. */

const { ended, failed } = await endLapsedJoins(podClient);
for (const join of ended) console.log(printable(`Ended ${describeLapsedJoin(join)}`));
for (const { namespace, reason } of failed) {
  console.error(printable(`Could not sweep the namespace ${namespace}: ${reason}`));
  process.exitCode = 1;
}
