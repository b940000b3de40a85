import type { KubeObject } from "../../kube/objects.ts";
import { appliedStack } from "../../reach/applied-stack.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { shutOutFindings } from "../../rules/mistakes/shut-out.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { accessLost, compare, type Network } from "./compare.ts";
import { ruleVerdict } from "./findings.ts";
import { liveSettingChanges, withoutRemovedLabels } from "./live-settings.ts";
import { changesToCluster, snapshotAfterRemovals } from "./namespace-changes.ts";
import { refusalsOnCluster } from "./refusals.ts";
import type { Review } from "./review.ts";
import { environmentCaveats } from "./revisions.ts";
import { tenancyChanges } from "./tenancy-changes.ts";
import { unrecordedCaveats } from "./unrecorded.ts";

/** What a review reads beside the cluster's snapshot. What is absent is not compared. */
export interface LiveDetails {
  /** The admission policies and roles that nsjoin manages in the cluster. */
  readonly tenancy?: readonly KubeObject[];
  /** By stack name, the objects that nsjoin manages in the stack's Rancher. */
  readonly rancher?: ReadonlyMap<string, readonly KubeObject[]>;
  /** By stack name, what `up` takes into account when it checks the stack's expectations. */
  readonly outsiders?: ReadonlyMap<string, Snapshot>;
}

export function reviewAgainstCluster(
  cluster: Snapshot,
  declared: readonly LoadedStack[],
  { tenancy, rancher, outsiders }: LiveDetails = {},
  now = Date.now(),
): Review {
  const checked = declared.map((loaded) => refusalsOnCluster(loaded, cluster));
  const allowed = checked.map(({ loaded }) => loaded);
  const outcomes = allowed.map((loaded) => ({ loaded, ...appliedStack(loaded.stack, cluster, now) }));
  const applied = outcomes.map(({ loaded, stack }) => ({ ...loaded, stack }));
  const namespaces = applied.flatMap(({ stack }) => changesToCluster(cluster, stack));
  const left = snapshotAfterRemovals(withoutRemovedLabels(cluster, applied), namespaces, () => true);
  const network = (stacks: readonly LoadedStack[]): Network => ({
    snapshot: stackSnapshot(
      stacks.map(({ stack }) => stack),
      left,
    ),
    stacks,
  });
  const later = network(applied);
  const found = compare({ snapshot: cluster, stacks: [] }, later, namespaces);
  const enforced = () =>
    network(
      allowed.map((loaded) => ({
        ...loaded,
        stack: appliedStack({ ...loaded.stack, enforcement: undefined }, cluster, now).stack,
      })),
    );
  const subjects = declared.filter(({ stack }) => stack.hub).map(({ stack }) => stack.owner);
  const message = "This is what a hub would enforce on the cluster that was read. Name a managed one with --context";
  return {
    ...found,
    refusals: [
      ...checked.flatMap(({ refusals }) => refusals),
      ...declared.flatMap(
        (loaded) => ruleVerdict(loaded, cluster, { outsiders: outsiders?.get(loaded.name) }).refusals,
      ),
    ],
    warnings: [],
    settings: applied.flatMap((loaded) => [
      ...(loaded.stack.hub ? [] : tenancyChanges(loaded, tenancy, rancher?.get(loaded.name))),
      ...liveSettingChanges(loaded, cluster),
    ]),
    modes: [],
    enforcingCloses: [],
    enforcingWouldClose: outcomes.some(({ open }) => open.length > 0) ? accessLost(later, enforced()) : [],
    shutOut: newlyShutOut(cluster, later.snapshot),
    grants: outcomes.flatMap(({ grants }) => grants),
    revocations: outcomes.flatMap(({ revocations }) => revocations),
    caveats: [
      ...environmentCaveats(declared),
      ...unrecordedCaveats(declared, cluster),
      ...found.caveats,
      ...(subjects.length > 0 ? [{ kind: "input" as const, message, subjects }] : []),
    ],
  };
}

function newlyShutOut(before: Snapshot, after: Snapshot): Review["shutOut"] {
  const known = new Set(shutOutFindings(before).map(({ namespace, message }) => `${namespace} ${message}`));
  return shutOutFindings(after)
    .filter(({ namespace, message }) => !known.has(`${namespace} ${message}`))
    .map(({ namespace, message }) => ({ namespace, message }));
}
