import pMap from "p-map";
import { type Client, hasStatus } from "../../cluster/client/client.ts";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAMESPACES, objectPath } from "../../kube/paths.ts";
import { LABEL_VALUE, requirements } from "../../kube/selector.ts";
import { peersOf } from "../../reach/evaluator/openings.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { isOpenEnded, NamespaceDirectory } from "../../rules/recognition/named-peers.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { kindAndHome } from "./covered.ts";
import { type Deletion, isNetworkPolicy, type Kept, type Plan, type Prunable, planPrune, supportOf } from "./plan.ts";

/** Deletions between two rechecks. */
const BATCH = 200;
/** Names in one label selector. A hundred of the longest keep a URL under the 8 KiB that proxies allow. */
const NAMES_IN_QUERY = 100;
const AT_ONCE = { concurrency: 16 };

export type PruneClient = Pick<Client, "get" | "list" | "delete">;

/** Carries out a plan. What it has done stays readable if `run` throws. */
export class Pruning {
  readonly deleted: Deletion[] = [];
  /** Planned, and left because the cluster had changed. */
  readonly skipped: Kept[] = [];
  readonly #client: PruneClient;
  readonly #plan: Plan;
  readonly #snapshot: Snapshot;
  readonly #directory: NamespaceDirectory;
  readonly #support: Map<string, Prunable[]>;

  constructor(client: PruneClient, snapshot: Snapshot, plan: Plan) {
    this.#client = client;
    this.#plan = plan;
    this.#snapshot = snapshot;
    this.#directory = new NamespaceDirectory(snapshot);
    const going = new Set(plan.deletions.map(({ policy }) => policy));
    const support = supportOf(snapshot.policies.filter((policy) => !going.has(policy)));
    this.#support = Map.groupBy([...support, ...snapshot.limits.filter(isManaged)], kindAndHome);
  }

  async run(onProgress: (done: number) => void): Promise<void> {
    for (const batch of chunks(this.#plan.deletions, BATCH)) {
      const stillSafe = await this.#recheck(batch);
      const failures: unknown[] = [];
      // Requests under way are waited for, so that the count of what was deleted is true.
      const attempt = async (deletion: Deletion) => {
        if (failures.length === 0) await this.#delete(deletion).catch((error) => failures.push(error));
      };
      await pMap(stillSafe, attempt, AT_ONCE);
      if (failures.length > 0) throw failures[0];
      onProgress(this.deleted.length + this.skipped.length);
    }
  }

  /** The policies deleted as stale whose namespace exists by now. No precondition can span two objects. */
  async overtaken(): Promise<NetworkPolicy[]> {
    const namespaces = await this.#client.list<NamespaceObject>(NAMESPACES);
    const directory = new NamespaceDirectory(snapshotOf({ namespaces }), this.#directory.namingLabels);
    const stale = this.deleted.filter(({ reason }) => reason === "stale").map(({ policy }) => policy);
    return stale.filter(isNetworkPolicy).filter((policy) => !directory.isStale(policy));
  }

  /** Plans a batch again, on a fresh reading of the namespaces that it selects and the policies that it relies on. */
  async #recheck(batch: readonly Deletion[]): Promise<readonly Deletion[]> {
    const planned = new Set(batch.map(({ policy }) => policy));
    const support = await pMap(
      [...new Set([...planned].map(kindAndHome))].flatMap((each) => this.#support.get(each) ?? []),
      (policy) => this.#client.get<Prunable>(objectPath(policy)),
      AT_ONCE,
    );
    const policies = [...support.flatMap((policy) => policy ?? []), ...planned];
    const fresh = snapshotOf({
      namespaces: await this.#namespacesBearingOn([...planned]),
      policies: policies.filter(isNetworkPolicy),
      limits: policies.filter((policy) => !isNetworkPolicy(policy)),
      otherPolicies: this.#snapshot.otherPolicies,
    });
    const { deletions, kept } = planPrune(fresh, (policy) => planned.has(policy), this.#directory.namingLabels);
    const safe = new Set(deletions.map(({ policy }) => policy));
    for (const { policy, reason } of batch.filter(({ policy }) => !safe.has(policy))) {
      const change = reason === "stale" ? "A namespace that it names has appeared." : "The stack no longer covers it.";
      this.skipped.push(kept.find((entry) => entry.policy === policy) ?? { policy, why: change });
    }
    return deletions;
  }

  /** The policies' own namespaces, and every namespace that they could select. */
  async #namespacesBearingOn(policies: readonly Prunable[]): Promise<NamespaceObject[]> {
    const peers = policies.filter(isNetworkPolicy).flatMap(peersOf);
    if (peers.some(isOpenEnded)) return this.#client.list<NamespaceObject>(NAMESPACES);
    const names = [
      ...policies.map(({ metadata }) => metadata.namespace),
      ...peers.flatMap((peer) => this.#directory.naming(peer)?.names ?? []),
    ];
    const possible = [...new Set(names)].filter((name) => LABEL_VALUE.test(name));
    const byName = chunks(possible, NAMES_IN_QUERY).flatMap((some) =>
      this.#directory.namingLabels.map((key) => `${key} in (${some.join(",")})`),
    );
    const byKey = peers
      .filter((peer) => !this.#directory.naming(peer))
      .flatMap(({ namespaceSelector }) => requirements(namespaceSelector))
      .filter(({ operator }) => operator === "In" || operator === "Exists")
      .map(({ key }) => key);
    const list = (labelSelector: string) =>
      this.#client.list<NamespaceObject>(NAMESPACES, { labelSelector, pageSize: 0 });
    return (await pMap([...byName, ...new Set(byKey)], list, AT_ONCE)).flat();
  }

  async #delete(deletion: Deletion): Promise<void> {
    const { policy } = deletion;
    const { uid, resourceVersion } = policy.metadata;
    try {
      await this.#client.delete(objectPath(policy), { uid, resourceVersion });
      this.deleted.push(deletion);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      this.skipped.push({ policy, why: "It has been changed or replaced since it was read." });
    }
  }
}

function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}
