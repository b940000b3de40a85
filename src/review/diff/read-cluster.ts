import { Failure } from "../../failure.ts";
import { snapshotOf } from "../../reach/snapshot.ts";
import { withApiServer } from "../../sources/cluster/api-server.ts";
import { Client } from "../../sources/cluster/client.ts";
import { readCluster } from "../../sources/cluster/snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { reviewAgainstCluster } from "./against-cluster.ts";
import type { Review } from "./review.ts";
import { readTenancy } from "./tenancy-changes.ts";

/** Reads all that a review needs from the stacks' cluster, or from that of `context`, and makes the review. */
export async function reviewLiveCluster(
  stacks: readonly LoadedStack[],
  context: string | undefined,
): Promise<{ review: Review; context: string }> {
  const contexts = [...new Set(stacks.map((stack) => stack.context))];
  if (context === undefined && contexts.length > 1) {
    throw new Failure(`The stacks name different contexts: ${contexts.join(", ")}. Choose one with --context.`);
  }
  const client = new Client(context ?? contexts[0]);
  const [parts, tenancy, complete] = await Promise.all([
    readCluster(client, { limits: true, services: true, workloads: "if-allowed" }),
    readTenancy(client),
    Promise.all(stacks.map(async (loaded) => ({ ...loaded, stack: await withApiServer(loaded.stack, client) }))),
  ]);
  const review = reviewAgainstCluster(snapshotOf(parts), complete, tenancy);
  const message =
    "This login may not list admission policies and roles, so the guard and the projects are not compared";
  const unread = tenancy ? [] : [{ kind: "input" as const, message, subjects: stacks.map(({ name }) => name) }];
  return { review: { ...review, caveats: [...review.caveats, ...unread] }, context: client.context };
}
