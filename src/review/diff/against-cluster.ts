import { preflight } from "../../cluster/checks/preflight.ts";
import { Client, hasStatus, ifForbidden, NOT_SERVED } from "../../cluster/client/client.ts";
import { ejectVerdict } from "../../cluster/eject.ts";
import { withApiServer } from "../../cluster/read/api-server.ts";
import { readOutsiders } from "../../cluster/read/outsiders.ts";
import { readCluster } from "../../cluster/read/snapshot.ts";
import { Failure } from "../../failure.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath, namespacedName } from "../../kube/paths.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import { appliedStack } from "../../reach/applied-stack.ts";
import { type Caveat, type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { shutOutFindings } from "../../rules/mistakes/shut-out.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import { isManaged, MANAGED, MANAGED_BY_LABEL, OWNER, TOWER_LABEL } from "../../stack/model/labels.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { SWEEP_PATH } from "../../tenancy/sweep/manifests.ts";
import type { Circumstances } from "../verdict.ts";
import type { DeclaredNetwork } from "./access/causes.ts";
import { accessLost, compare } from "./access/compare.ts";
import { changesToCluster, snapshotAfterRemovals } from "./namespace-changes.ts";
import { placedVerdict } from "./refusals.ts";
import { caveatOn, type Environment, type Review } from "./review.ts";
import { environmentCaveats } from "./revisions.ts";
import {
  CLUSTER_KINDS,
  ejection,
  type Kinds,
  liveSettingChanges,
  RANCHER_KINDS,
  sweepChanges,
  tenancyChanges,
  withoutRemovedLabels,
} from "./settings/live.ts";

const NO_ROLES = "This login may not list admission policies and roles, so the guard and the projects are not compared";
const NO_CRON_JOB = "This login may not read the sweep's CronJob, so its schedule and image are not compared";
const NO_RANCHER = "The objects in this stack's Rancher cannot be read, so they are not compared";
const NO_CHECK =
  "This login cannot make the checks by which pulumi up may refuse the stack, such as those of the guard and the projects";

/** Reviews stacks against their own clusters, each of which is an environment, or all against that of `context`. */
export function environmentsAgainstClusters(
  stacks: readonly LoadedStack[],
  context: string | undefined,
): Promise<Environment[]> {
  const byContext = Map.groupBy(stacks, (stack) => context ?? stack.context);
  return Promise.all([...byContext].map(([name, together]) => readAndReview(together, new Client(name))));
}

async function readAndReview(stacks: readonly LoadedStack[], client: Client): Promise<Environment> {
  const caveats: Caveat[] = [];
  const note = (message: string, name: string) => caveats.push(...caveatOn([name], message));
  const [parts, tenancy, sweep] = await Promise.all([
    readCluster(client, { limits: true, services: true, workloads: "if-allowed" }),
    readManaged(client, CLUSTER_KINDS).catch(ifForbidden(undefined)),
    client.get<KubeObject>(SWEEP_PATH).catch(ifForbidden(null)),
  ]);
  const rancher = new Map<string, KubeObject[]>();
  const circumstances = new Map<string, Circumstances>();
  const complete: LoadedStack[] = [];
  for (const loaded of stacks) {
    const { name, stack } = loaded;
    complete.push({ ...loaded, stack: await withApiServer(stack, client) });
    if (!tenancy) note(NO_ROLES, name);
    if (stack.sweep && sweep === null) note(NO_CRON_JOB, name);
    if (stack.hub) continue;
    if (stack.rancher) {
      const objects = await ifPossible(() => readManaged(new Client(stack.rancher?.context), RANCHER_KINDS));
      if (objects) rancher.set(name, objects);
      else note(NO_RANCHER, name);
    }
    const found = await ifPossible<Circumstances>(() => (stack.eject ? ejectVerdict : preflight)(stack, client));
    if (!found) note(NO_CHECK, name);
    circumstances.set(name, found ?? { outsiders: await readOutsiders(stack, client) });
  }
  const review = reviewAgainstCluster(snapshotOf(parts), complete, {
    tenancy,
    sweep: sweep ?? undefined,
    rancher,
    circumstances,
  });
  return {
    review: { ...review, caveats: [...review.caveats, ...caveats] },
    context: client.context,
    stacks: stacks.map(({ name }) => name),
  };
}

/** A reviewer's login often has fewer rights and contexts than the one that runs `up`. */
async function ifPossible<Result>(read: () => Promise<Result>): Promise<Result | undefined> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return undefined;
  }
}

/** The objects of these kinds that any stack manages. */
async function readManaged(client: Client, kinds: Kinds): Promise<KubeObject[]> {
  const labelSelector = `${MANAGED_BY_LABEL}=${MANAGED[MANAGED_BY_LABEL]}`;
  const list = (kind: Kinds[number]) =>
    client
      .list(collectionPath(kind), { labelSelector })
      .catch((error) => (hasStatus(error, 404, NOT_SERVED) ? [] : Promise.reject(error)));
  return (await Promise.all(kinds.map(list))).flat();
}

/** What a review reads beside the cluster's snapshot. What is absent is not compared. */
interface LiveDetails {
  /** The admission policies and roles that nsjoin manages in the cluster. */
  readonly tenancy?: readonly KubeObject[];
  /** The sweep's CronJob. */
  readonly sweep?: KubeObject;
  /** By stack name, the objects that nsjoin manages in the stack's Rancher. */
  readonly rancher?: ReadonlyMap<string, readonly KubeObject[]>;
  /** By stack name, what the checks before an apply have found. */
  readonly circumstances?: ReadonlyMap<string, Circumstances>;
}

export function reviewAgainstCluster(
  cluster: Snapshot,
  declared: readonly LoadedStack[],
  { tenancy, sweep, rancher, circumstances }: LiveDetails = {},
  now = Date.now(),
): Review {
  const checked = declared.map((loaded) =>
    placedVerdict(loaded, { cluster, problems: [], ...circumstances?.get(loaded.name) }),
  );
  // A stack that ejects leaves the cluster's access as it is.
  const allowed = checked.map(({ loaded }) => loaded).filter(({ stack }) => !stack.eject);
  const outcomes = allowed.map((loaded) => ({ loaded, ...appliedStack(loaded.stack, cluster, now) }));
  const applied = outcomes.map(({ loaded, stack }) => ({ ...loaded, stack }));
  const namespaces = applied.flatMap(({ stack }) => changesToCluster(cluster, stack));
  const left = snapshotAfterRemovals(withoutRemovedLabels(cluster, applied), namespaces, () => true);
  const network = (stacks: readonly LoadedStack[]): DeclaredNetwork => ({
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
    refusals: checked.flatMap(({ problems, errors }) => [...problems, ...errors]),
    warnings: [],
    settings: [
      ...declared.flatMap((loaded) => ejection(loaded, cluster, tenancy)),
      ...applied.flatMap((loaded) => [
        ...(loaded.stack.hub ? [] : tenancyChanges(loaded, tenancy, rancher?.get(loaded.name))),
        ...sweepChanges(loaded, sweep),
        ...liveSettingChanges(loaded, cluster),
      ]),
    ],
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
      ...caveatOn(subjects, message),
    ],
  };
}

function newlyShutOut(before: Snapshot, after: Snapshot): Review["shutOut"] {
  const known = new Set(shutOutFindings(before).map(({ namespace, message }) => `${namespace} ${message}`));
  return shutOutFindings(after)
    .filter(({ namespace, message }) => !known.has(`${namespace} ${message}`))
    .map(({ namespace, message }) => ({ namespace, message }));
}

/** The keys that steer a run and leave no object behind. */
const UNRECORDED_KEYS = ["waivers", "expect", "closeGates", "tower"] as const;

/** What a comparison with a cluster cannot show, because the cluster keeps no record of it. */
function unrecordedCaveats(stacks: readonly LoadedStack[], cluster: Snapshot): Caveat[] {
  return [
    ...caveatOn(
      UNRECORDED_KEYS.filter((key) => stacks.some(({ config }) => Object.keys(config[key] ?? {}).length > 0)),
      "The cluster keeps no record of these keys, so an edit of them is not shown. Compare with --base",
    ),
    ...caveatOn(
      undeclaredTowerPolicies(stacks, cluster),
      "No join declares these policies of Tower's. If an earlier Tower join made them, pulumi up removes them",
    ),
  ];
}

function undeclaredTowerPolicies(stacks: readonly LoadedStack[], { namespaces, policies }: Snapshot): string[] {
  const owners = new Set(stacks.map(({ stack }) => stack.owner));
  const isOwned = (name: string) => owners.has(namespaces.get(name)?.object?.metadata.annotations?.[OWNER] ?? "");
  const declared = new Set(stacks.flatMap(({ stack }) => stackTowerRules(stack).map(towerPolicy).map(namespacedName)));
  return policies
    .filter((policy) => {
      const from = policy.spec.ingress?.[0]?.from?.[0]?.namespaceSelector?.matchLabels?.[TOWER_LABEL];
      if (!from || isManaged(policy) || ![policy.metadata.namespace, from].some(isOwned)) return false;
      const towers = towerPolicy({ into: policy.metadata.namespace, from });
      return namespacedName(policy) === namespacedName(towers) && sameSpec(policy.spec, towers.spec);
    })
    .map(namespacedName)
    .filter((name) => !declared.has(name));
}
