import type { Labels, NetworkPolicy, Peer } from "../../src/kube/objects.ts";
import { type Snapshot, snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { Inventory } from "../../src/sources/inventory.ts";

/** The objects as `--files` would read them. */
export function read(...objects: (object | readonly object[] | NetworkPolicy)[]): Snapshot {
  const inventory = new Inventory({ workloads: true });
  inventory.add(JSON.parse(JSON.stringify(objects.flat())), "test");
  return snapshotOf(inventory.parts());
}

/** `id` is `namespace/name`. */
export function manifest(apiVersion: string, kind: string, id: string, spec: object): object {
  const [namespace, name] = id.split("/");
  return { apiVersion, kind, metadata: { namespace, name }, spec };
}

/** A Deployment whose pods have the label `app` with its name, unless other labels are given. */
export function deployment(id: string, ports: object[] = [], labels: Labels = { app: id.split("/")[1] ?? "" }): object {
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", ports }] } };
  return manifest("apps/v1", "Deployment", id, { template });
}

export function service(id: string, ports: object[], type = "ClusterIP"): object {
  return manifest("v1", "Service", id, { type, selector: { app: id.split("/")[1] }, ports });
}

export function pods(app: string): Peer {
  return { podSelector: { matchLabels: { app } } };
}
