import { Client } from "../cluster/client/client.ts";
import { readCluster } from "../cluster/read/snapshot.ts";
import { Failure } from "../failure.ts";
import { replaceBackup, saveBackup } from "../migration/prune/backup.ts";
import { Pruning } from "../migration/prune/execute.ts";
import { type Deletion, type Kept, type Prunable, planPrune } from "../migration/prune/plan.ts";
import { keptList, planReport, policyCount } from "../migration/prune/report.ts";
import { sourceCaveats } from "../reach/caveats.ts";
import { snapshotOf } from "../reach/snapshot/snapshot.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStackSettings } from "../stack/config/load.ts";
import { durationMs } from "../stack/model/expiry.ts";
import { printable, quote, shellWord } from "../wording.ts";
import { type ClusterOptions, EXIT_FINDINGS, print, printCaveats } from "./command.ts";
import { namespaceGlobs } from "./namespace-globs.ts";

interface PruneOptions extends ClusterOptions {
  readonly cluster?: boolean;
  readonly yes?: boolean;
  readonly namespace?: string[];
  readonly olderThan?: string;
  readonly backup?: string;
  readonly all?: boolean;
}

export async function prune(options: PruneOptions): Promise<void> {
  const { all = false } = options;
  const isOldEnough = ageFilter(options.olderThan);
  const client = new Client(contextOf(options));
  const snapshot = snapshotOf(await readCluster(client, { limits: true }));
  // A proxy may filter the list by tenant, and then every hidden namespace would look gone.
  if (!snapshot.namespaces.get("kube-system")?.object) {
    throw new Failure(
      "The list of namespaces lacks kube-system, so it is not the whole cluster's. Nothing was deleted.",
    );
  }
  const inScope = namespaceGlobs("--namespace", options.namespace, snapshot.namespaces.keys()) ?? (() => true);
  const plan = planPrune(snapshot, (policy) => inScope(policy.metadata.namespace) && isOldEnough(policy));
  printCaveats(sourceCaveats(snapshot));

  const { context } = client;
  const planned = { context, plan: plan.deletions.map(entry), kept: plan.kept.map(entry) };
  if (!options.json) process.stdout.write(`${planReport(plan, all)}\n`);
  if (!options.yes || plan.deletions.length === 0) {
    const next = `Nothing was deleted. Add --yes to carry this out on ${quote(context)}.`;
    return print(options, { ...planned, deleted: 0, skipped: [] }, () => (plan.deletions.length > 0 ? next : ""));
  }

  const backup = options.backup ?? `nsjoin-prune-${new Date().toISOString().replace(/[-:.]/g, "")}.json`;
  const policies = plan.deletions.map(({ policy }) => policy);
  saveBackup(backup, policies);
  const restore = `kubectl apply --context ${shellWord(context)} -f ${shellWord(backup)}`;
  console.error(printable(`Saved a backup. To restore it: ${restore}`));

  const pruning = new Pruning(client, snapshot, plan);
  const { deleted, skipped } = pruning;
  const overtaken = await pruning
    .run((done) => progress(done, policies.length))
    .then(() => pruning.overtaken())
    .catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      const state = `Stopped after deleting ${deleted.length} of ${policyCount(policies)}. Run it again to go on.`;
      throw new Failure(printable(`${error.message}\n${state}`));
    })
    .finally(() => {
      // Restoring a skipped policy would undo the edit for which it was skipped.
      const left = new Set(skipped.map(({ policy }) => policy));
      if (left.size > 0) replaceBackup(backup, [...new Set(policies).difference(left)]);
    });
  const late = overtaken.map((policy) => ({ policy, why: "Restore it from the backup if that join is wanted." }));
  const result = {
    ...planned,
    backup,
    deleted: deleted.length,
    skipped: skipped.map(entry),
    overtaken: late.map(entry),
  };
  print(options, result, () =>
    [
      `Deleted ${policyCount(deleted)}.`,
      keptList("Skipped, since the cluster changed", skipped, all),
      keptList("Deleted, and named a namespace that has appeared since", late, all),
    ]
      .filter(Boolean)
      .join("\n\n"),
  );
  if (skipped.length + late.length > 0) process.exitCode = EXIT_FINDINGS;
}

function contextOf({ cluster, stack, context, cwd }: PruneOptions): string | undefined {
  if (stack === undefined) {
    if (cluster) return context;
    throw new Failure("Name the cluster to prune: --stack NAME for that stack's, or --cluster for the current one.");
  }
  const loaded = loadStackSettings(projectOnDisk(cwd), stack);
  if (loaded.context && !loaded.stack.hub) return loaded.context;
  throw new Failure(`The stack ${quote(stack)} names no cluster of its own. Write --cluster --context NAME instead.`);
}

function ageFilter(olderThan: string | undefined): (policy: Prunable) => boolean {
  if (olderThan === undefined) return () => true;
  const age = durationMs(olderThan);
  if (!age) throw new Failure(`--older-than ${quote(olderThan)} is not a duration. Write it as 30m, 12h or 30d.`);
  const latest = Date.now() - age;
  return ({ metadata }) => Date.parse(metadata.creationTimestamp ?? "") <= latest;
}

function entry({ policy: { kind, metadata }, ...rest }: Deletion | Kept) {
  return { namespace: metadata.namespace, name: metadata.name, kind, ...rest };
}

function progress(done: number, total: number): void {
  process.stderr.write(`Pruning: ${done} of ${total}${process.stderr.isTTY && done < total ? "\r" : "\n"}`);
}
