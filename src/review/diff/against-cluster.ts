import type { KubeObject } from "../../kube/objects.ts";
import { appliedStack } from "../../reach/applied-stack.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { stackSnapshot } from "../../reach/stack-snapshot.ts";
import { shutOutFindings } from "../../rules/mistakes/shut-out.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { accessLost, compare, type Network } from "./compare.ts";
import { liveSettingChanges } from "./live-settings.ts";
import { changesToCluster, remainder } from "./namespace-changes.ts";
import { ruleRefusals, vettedByCluster } from "./refusals.ts";
import { isEmpty, type Review } from "./review.ts";
import { environmentCaveats } from "./revisions.ts";
import { tenancyChanges } from "./tenancy-changes.ts";

/** Reviews stacks against a cluster. `tenancy` is the cluster's admission policies and roles that nsjoin manages. */
export function reviewAgainstCluster(
  cluster: Snapshot,
  declared: readonly LoadedStack[],
  tenancy?: readonly KubeObject[],
  now = Date.now(),
): Review {
  const vetted = declared.map((loaded) => vettedByCluster(loaded, cluster));
  const allowed = vetted.map(({ loaded }) => loaded);
  const outcomes = allowed.map((loaded) => ({ loaded, ...appliedStack(loaded.stack, cluster, now) }));
  const applied = outcomes.map(({ loaded, stack }) => ({ ...loaded, stack }));
  const namespaces = applied.flatMap(({ stack }) => changesToCluster(cluster, stack));
  const left = remainder(cluster, namespaces, () => true);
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
  const review: Review = {
    ...found,
    refusals: vetted.flatMap(({ refusals }) => refusals),
    settings: applied.flatMap((loaded) => [
      ...(tenancy && !loaded.stack.hub ? tenancyChanges(loaded, tenancy) : []),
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
      ...found.caveats,
      ...(subjects.length > 0 ? [{ kind: "input" as const, message, subjects }] : []),
    ],
  };
  return isEmpty(review) ? review : { ...review, refusals: [...review.refusals, ...declared.flatMap(ruleRefusals)] };
}

function newlyShutOut(before: Snapshot, after: Snapshot): Review["shutOut"] {
  const known = new Set(shutOutFindings(before).map(({ namespace, message }) => `${namespace} ${message}`));
  return shutOutFindings(after)
    .filter(({ namespace, message }) => !known.has(`${namespace} ${message}`))
    .map(({ namespace, message }) => ({ namespace, message }));
}
