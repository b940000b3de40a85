import { Client } from "../../cluster/client/client.ts";
import { readCluster } from "../../cluster/read/snapshot.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { clusterFindings, guardFindings } from "./cluster-findings.ts";
import { hubFindings } from "./hub-findings.ts";
import { readManagedClusters } from "./managed-clusters.ts";
import type { ManagedCluster, ValidStack } from "./status.ts";

/** Asks clusters about their stacks. Each is read once, however many stacks it has. */
export class LiveFleet {
  readonly #snapshots = new Map<string, Promise<Snapshot>>();

  /** Adds what a stack's cluster says to the `status` of its files. */
  async status({ context, stack }: LoadedStack, status: ValidStack, now: number): Promise<ValidStack> {
    const answered = (found: Finding[]): ValidStack => {
      // A policy that the stack declares, and has applied, is found in both places.
      const distinct = new Map(
        [...found, ...status.findings].map((f) => [[f.rule, f.namespace, f.name, f.message].join(" "), f]),
      );
      return { ...status, state: "live", findings: [...distinct.values()] };
    };
    try {
      const client = new Client(context);
      if (stack.hub) {
        const [managedClusters, ofHub] = await Promise.all([
          readManagedClusters(stack, stack.hub, client, now),
          hubFindings(stack, stack.hub, client),
        ]);
        return { ...answered([...ofHub, ...complianceFindings(managedClusters)]), managedClusters };
      }
      const [snapshot, ofGuard] = await Promise.all([this.#snapshot(client), guardFindings(stack, client)]);
      return answered([...ofGuard, ...clusterFindings(stack, snapshot, now)]);
    } catch (error) {
      // Whatever one cluster answers, it must not hide the others.
      return { ...status, state: "unreachable", error: (error as Error).message };
    }
  }

  #snapshot(client: Client): Promise<Snapshot> {
    const snapshot = this.#snapshots.get(client.context) ?? readCluster(client, {}).then(snapshotOf);
    this.#snapshots.set(client.context, snapshot);
    return snapshot;
  }
}

function complianceFindings(clusters: readonly ManagedCluster[]): Finding[] {
  const messages = clusters
    .filter(({ compliance }) => compliance !== "Compliant")
    .map(({ cluster, compliance, message }) => `"${cluster}" is ${compliance}.\n${message}`);
  if (clusters.length === 0) messages.push("The hub has placed this stack on no cluster.");
  return messages.map((message) => ({ rule: "hub-compliance", severity: "error", namespace: "", name: "", message }));
}
