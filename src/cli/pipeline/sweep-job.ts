import { text } from "node:stream/consumers";
import { Client } from "../../cluster/client/client.ts";
import { forgetLapsedRevocations } from "../../cluster/grants/revoke.ts";
import { cancelDrain, Teardown } from "../../cluster/removal/teardown.ts";
import { endLapsedJoins, removeLapsedRecords } from "../../cluster/sweep/lapsed-joins.ts";
import { deleteExpiredUnowned } from "../../cluster/sweep/lapsed-previews.ts";
import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { describeLapsedJoin } from "../../stack/lifecycle/expired.ts";
import { printable, quote } from "../../wording.ts";
import { EXIT_FAILURE, print, printNote } from "../command.ts";
import { type PreviewOptions, prefixOf } from "./jobs.ts";
import { Interrupted } from "./process.ts";
import { Pulumi } from "./pulumi.ts";

interface SweepOptions extends PreviewOptions {
  readonly context?: string;
  readonly onlyPreviews?: boolean;
}

const TEARDOWN_TIMEOUT = "10m";

/** Joins come first, since ending one takes a moment and deleting a namespace can take minutes. */
export async function sweepJob(options: SweepOptions): Promise<void> {
  const prefix = prefixOf(options);
  const isPreview = (name: string) => name.startsWith(prefix);
  const names = stackNames(process.stdin.isTTY ? "" : await text(process.stdin));
  const client = clusterToSweep(options, names);
  const isWanted = options.onlyPreviews ? isPreview : undefined;
  const joins = client && (await endLapsedJoins(client, isWanted));
  const records = client && (await removeLapsedRecords(client, isWanted));
  if (client && !options.onlyPreviews) await forgetLapsedRevocations(client);
  // They are said at once, so that the log has them even if the job is cut short.
  const say = (line: string) => (options.json ? console.error : console.log)(printable(line));
  for (const join of joins?.ended ?? []) say(`Ended ${describeLapsedJoin(join)}`);

  const kept = names.filter((name) => !isPreview(name));
  const { removed, failed } = await removeStacks(names.filter(isPreview), new Pulumi(options.cwd, options.org));
  const unowned = client && (await deleteExpiredUnowned(client, isPreview, () => deletionIn(client)));
  // A previews login may not remove a revocation, even one that has run out. That record goes with its preview.
  const steps = options.onlyPreviews ? [joins, unowned] : [joins, records, unowned];
  const failedNamespaces = steps.flatMap((step) => step?.failed ?? []);
  const lines = [
    ...removed.map((stack) => `Removed ${stack}`),
    ...(unowned?.deleted ?? []).map((name) => `Deleted ${name}, which no stack owned`),
    ...kept.map((stack) => `Kept ${stack}: it does not start with ${prefix}`),
    ...(unowned?.passedOver ?? []).map((name) => `Kept the namespace ${name}: it does not start with ${prefix}`),
    ...failed.map(({ stack, reason }) => `Could not remove ${stack}: ${reason}`),
    ...failedNamespaces.map(({ namespace, reason }) => `Could not sweep the namespace ${namespace}: ${reason}`),
  ];
  const inCluster = client && {
    context: client.context,
    ended: joins?.ended,
    deleted: unowned?.deleted,
    keptNamespaces: unowned?.passedOver,
    failedNamespaces,
  };
  print(options, { removed, kept, failed, ...inCluster }, () => printable(lines.join("\n")) || "No stack to remove.");
  if (failed.length + failedNamespaces.length > 0) process.exitCode = EXIT_FAILURE;
}

function deletionIn(client: Client) {
  const teardown = new Teardown(client, TEARDOWN_TIMEOUT);
  return {
    step: (live: NamespaceObject) => teardown.step(live),
    callOff: (live: NamespaceObject) => cancelDrain(client, live),
  };
}

/** A stack's state names its own context, so stacks can be removed on a machine that has no current one. */
function clusterToSweep({ context }: SweepOptions, stacks: readonly string[]): Client | undefined {
  try {
    return new Client(context);
  } catch (error) {
    if (!(error instanceof Failure) || context !== undefined || stacks.length === 0) throw error;
    printNote(`Only the named stacks are swept, and no lapsed join is ended. ${error.message}`);
    return undefined;
  }
}

/** One stack that is locked or stuck must not keep the others alive. */
async function removeStacks(stacks: readonly string[], pulumi: Pulumi) {
  const known = stacks.length > 0 ? await pulumi.stacks() : [];
  const removed: string[] = [];
  const failed: { stack: string; reason: string }[] = [];
  for (const stack of stacks) {
    if (!known.includes(stack)) {
      failed.push({ stack, reason: "The backend has no such stack. If its state is lost, delete its namespaces." });
      continue;
    }
    try {
      await pulumi.remove(stack);
      removed.push(stack);
    } catch (error) {
      if (!(error instanceof Failure) || error instanceof Interrupted) throw error;
      failed.push({ stack, reason: error.message });
    }
  }
  return { removed, failed };
}

export function stackNames(input: string): string[] {
  const lines = input.split("\n").map((line) => line.trim());
  const index = lines.findIndex((line) => !/^(\w[\w.-]*)?$/.test(line));
  if (index >= 0) {
    throw new Failure(
      `Line ${index + 1} of standard input, ${quote(lines[index])}, is not a stack's own name. ` +
        "Give it the output of nsjoin expired --cluster --stacks, and name an organization with --org. Nothing was removed.",
    );
  }
  return [...new Set(lines.filter(Boolean))];
}
