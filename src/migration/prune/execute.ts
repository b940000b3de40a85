import pMap from "p-map";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAMESPACES, policyPath } from "../../kube/paths.ts";
import { LABEL_VALUE } from "../../kube/selector.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot.ts";
import { Directory, peersOf } from "../../rules/recognition/named-peers.ts";
import { type Client, hasStatus } from "../../sources/cluster/client.ts";
import { type Deletion, type Kept, type Plan, planPrune, supportOf } from "./plan.ts";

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
  readonly #directory: Directory;
  readonly #support: Map<string, NetworkPolicy[]>;

  constructor(client: PruneClient, snapshot: Snapshot, plan: Plan) {
    this.#client = client;
    this.#plan = plan;
    this.#directory = new Directory(snapshot);
    const going = new Set(plan.deletions.map(({ policy }) => policy));
    const support = supportOf(snapshot.policies.filter((policy) => !going.has(policy)));
    this.#support = Map.groupBy(support, ({ metadata }) => metadata.namespace);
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
    const directory = new Directory(snapshotOf({ namespaces: await this.#client.list<NamespaceObject>(NAMESPACES) }));
    return this.deleted
      .filter(({ policy, reason }) => reason === "stale" && !directory.isStale(policy))
      .map((d) => d.policy);
  }

  /** Plans a batch again, on a fresh reading of the namespaces that it names and the policies that it relies on. */
  async #recheck(batch: readonly Deletion[]): Promise<readonly Deletion[]> {
    const policies = batch.map(({ policy }) => policy);
    const homes = [...new Set(policies.map(({ metadata }) => metadata.namespace))];
    const support = await pMap(
      homes.flatMap((home) => this.#support.get(home) ?? []),
      ({ metadata }) => this.#client.get<NetworkPolicy>(policyPath(metadata)),
      AT_ONCE,
    );
    const named = policies.flatMap(peersOf).flatMap((peer) => this.#directory.naming(peer)?.names ?? []);
    const namespaces = await this.#namespacesCalled([...new Set([...homes, ...named])]);
    const fresh = snapshotOf({ namespaces, policies: [...support.flatMap((policy) => policy ?? []), ...policies] });
    const planned = new Set(policies);
    const { deletions, kept } = planPrune(fresh, (policy) => planned.has(policy), this.#directory.namingLabels);
    const safe = new Set(deletions.map(({ policy }) => policy));
    for (const { policy, reason } of batch.filter(({ policy }) => !safe.has(policy))) {
      const change = reason === "stale" ? "A namespace that it names has appeared." : "No gate covers it any more.";
      this.skipped.push(kept.find((entry) => entry.policy === policy) ?? { policy, why: change });
    }
    return deletions;
  }

  async #namespacesCalled(names: readonly string[]): Promise<NamespaceObject[]> {
    const possible = names.filter((name) => LABEL_VALUE.test(name));
    const selectors = chunks(possible, NAMES_IN_QUERY).flatMap((some) =>
      this.#directory.namingLabels.map((key) => `${key} in (${some.join(",")})`),
    );
    const list = (labelSelector: string) =>
      this.#client.list<NamespaceObject>(NAMESPACES, { labelSelector, pageSize: 0 });
    return (await pMap(selectors, list, AT_ONCE)).flat();
  }

  async #delete(deletion: Deletion): Promise<void> {
    const { policy } = deletion;
    const { uid, resourceVersion } = policy.metadata;
    try {
      await this.#client.delete(policyPath(policy.metadata), { uid, resourceVersion });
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
