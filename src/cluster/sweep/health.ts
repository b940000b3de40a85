import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { finding } from "../../rules/catalogue.ts";
import { instant } from "../../stack/lifecycle/grants.ts";
import { durationMs } from "../../stack/model/expiry.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { OWNER } from "../../stack/model/labels.ts";
import { type CronJob, EVERY, LONGEST_RUN_MS, SWEEP_ACCOUNT, SWEEP_PATH } from "../../tenancy/sweep/manifests.ts";
import { ifForbidden } from "../client/api-error.ts";
import type { Client } from "../client/client.ts";

/** Whether the cluster's sweep is alive, going by its CronJob's status. */

type Health =
  | { readonly state: "alive" | "new"; readonly everyMs: number }
  | { readonly state: "stopped" | "absent" | "hidden"; readonly why: string };

const { name, namespace } = SWEEP_ACCOUNT;
const SWEEP = `the CronJob ${namespace}/${name}`;
/** The time that a sweep's pod usually has started and finished in. */
const USUAL_RUN_MS = 60_000;

async function sweepHealth(client: Pick<Client, "get">, now: number): Promise<Health> {
  const cronJob = await client.get<CronJob>(SWEEP_PATH).catch(ifForbidden("hidden" as const));
  if (cronJob === "hidden") return { state: "hidden", why: `this login may not get ${SWEEP}` };
  if (!cronJob) return { state: "absent", why: `${SWEEP} does not exist` };
  if (cronJob.spec?.suspend) return { state: "stopped", why: `${SWEEP} is suspended` };
  const { annotations, creationTimestamp = "" } = cronJob.metadata;
  const everyMs = durationMs(annotations?.[EVERY] ?? "") ?? 0;
  const succeeded = cronJob.status?.lastSuccessfulTime;
  // One failed run is forgiven.
  if (everyMs > 0 && now - Date.parse(succeeded ?? creationTimestamp) <= 2 * everyMs + LONGEST_RUN_MS) {
    return { state: succeeded ? "alive" : "new", everyMs };
  }
  const when = succeeded
    ? `last succeeded at ${succeeded}`
    : `has not succeeded since it was made at ${creationTimestamp}`;
  return { state: "stopped", why: `${SWEEP} ${when}, and the log of its last Job says why` };
}

/** For `audit`. A cluster whose stack has no sweep has no finding. */
export async function sweepFindings(
  client: Pick<Client, "get">,
  { namespaces }: Snapshot,
  now = Date.now(),
): Promise<Finding[]> {
  if (!namespaces.get(namespace)?.object?.metadata.annotations?.[OWNER]) return [];
  const health = await sweepHealth(client, now);
  if (health.state !== "stopped" && health.state !== "absent") return [];
  return [
    finding("sweep-not-running", { name, namespace }, `Lapsed joins and grants stay open, because ${health.why}.`),
  ];
}

interface RealEnd {
  /** Absent if no sweep is known to be alive. */
  readonly endsBy?: string;
  readonly sentence: string;
  readonly warnings: readonly string[];
}

/** For `grant`: by when access that lapses at `until` will really end. */
export async function realEnd(client: Pick<Client, "get">, until: string, now = Date.now()): Promise<RealEnd> {
  const health = await sweepHealth(client, now);
  if ("why" in health) {
    const doubt = health.state === "hidden" ? "No sweep is known to be alive" : "No sweep is alive";
    return {
      sentence: "The access ends at the first sweep or pulumi up after that time.",
      warnings: [`${doubt}: ${health.why}. Without one, end this access with nsjoin pipeline sweep after ${until}`],
    };
  }
  const endsBy = instant(Math.ceil(Date.parse(until) / health.everyMs) * health.everyMs + USUAL_RUN_MS);
  return {
    endsBy,
    sentence: `The cluster's sweep ends the access by ${endsBy}.`,
    warnings:
      health.state === "new" ? [`No sweep is known to be alive: ${SWEEP} is new, and has not succeeded yet`] : [],
  };
}
