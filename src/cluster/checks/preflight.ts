import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Problem } from "../../stack/config/problem.ts";
import type { LiveCluster } from "../../stack/lifecycle/refusals.ts";
import { withLiveMarks } from "../../stack/manifests/target-mark.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { Client } from "../client/client.ts";
import { withApiServer } from "../read/api-server.ts";
import { readOutsiders } from "../read/outsiders.ts";
import { consentPreflight } from "./consent.ts";
import { dnsProblems } from "./dns.ts";
import { guardPreflight } from "./guard.ts";
import { readLiveCluster } from "./live-cluster.ts";
import { pluginWarning } from "./plugin.ts";
import { rancherUserProblems, tenancyPreflight } from "./tenancy-preflight.ts";
import { applyWarnings, cutWarnings } from "./warnings.ts";

/** What the checks before an apply have read of a stack's cluster, and what those that make their own requests found. */
interface Preflight {
  /** The stack, with what only the cluster knows: where its API server listens, and the marks of its targets. */
  readonly stack: Stack;
  readonly cluster: LiveCluster;
  readonly outsiders: Snapshot;
  readonly problems: Problem[];
  readonly warnings: string[];
}

/** Reads what a verdict on a stack needs, and changes nothing. */
export async function preflight(written: Stack, client: Client): Promise<Preflight> {
  const { cluster, stuck } = await readLiveCluster(written, client);
  const stack = withLiveMarks(await withApiServer(written, client), (name) => cluster.namespaces.get(name)?.object);
  const [tenancy, guard, consent, rancher, dns, cuts, ignored, outsiders] = await Promise.all([
    tenancyPreflight(stack, client),
    guardPreflight(stack, client),
    consentPreflight(stack, client),
    rancherUserProblems(stack),
    dnsProblems(stack, client),
    cutWarnings(stack, cluster, client),
    pluginWarning(client),
    readOutsiders(stack, client),
  ]);
  return {
    stack,
    cluster,
    outsiders,
    problems: [
      ...[...stuck].map(([name, message]) => ({ path: ["namespaces", name], message })),
      ...tenancy.problems,
      ...guard.problems,
      ...consent,
      ...rancher,
      ...dns,
    ],
    warnings: [
      ...applyWarnings(stack, cluster, Date.now()),
      ...cuts,
      ...tenancy.warnings,
      ...guard.warnings,
      ...(ignored ? [`plugin-does-not-enforce: ${ignored}`] : []),
    ],
  };
}
