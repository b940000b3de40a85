import {
  groupOf,
  isPolicyKind,
  type Kind,
  NAMESPACE,
  OTHER_POLICY_GROUPS,
  POLICY,
  WORKLOAD_KINDS,
} from "../../kube/kinds.ts";
import type { SnapshotParts } from "../../reach/snapshot.ts";
import { Inventory } from "../inventory.ts";
import type { Client } from "./client.ts";

/** A log gets a line of progress for each this many objects, where a terminal gets one for each page. */
const LOG_EVERY = 5000;

/** Lists what bears on reach, page by page. Any list that fails is an error. */
export async function readCluster(client: Client, options: { workloads?: boolean }): Promise<SnapshotParts> {
  const inventory = new Inventory(options);
  // Namespaces come last, so that one made meanwhile is not missing beside the policies that name it.
  const kinds = [POLICY, ...(await otherPolicyKinds(client)), ...(options.workloads ? WORKLOAD_KINDS : []), NAMESPACE];
  for (const { apiVersion, plural } of kinds) {
    const progress = (count: number) => `Reading ${client.context}: ${count} ${plural}`;
    const onPage = (count: number) => {
      if (process.stderr.isTTY) process.stderr.write(`${progress(count)}\r`);
      else if (count > 0 && count % LOG_EVERY === 0) console.error(`${progress(count)} so far`);
    };
    const objects = await client.list(`${groupOf(apiVersion) ? "/apis" : "/api"}/${apiVersion}/${plural}`, { onPage });
    console.error(progress(objects.length));
    inventory.add(objects, `context ${client.context} ${plural}`);
  }
  return inventory.parts();
}

interface Groups {
  readonly groups: { readonly name: string; readonly versions: { readonly groupVersion: string }[] }[];
}

interface Resources {
  readonly resources: { readonly name: string; readonly kind: string }[];
}

/** Asks the server what it serves, since the versions of these APIs vary. */
async function otherPolicyKinds(client: Client): Promise<Kind[]> {
  const { groups } = await client.request<Groups>("GET", "/apis");
  const kinds = new Map<string, Kind>();
  for (const { name: group, versions } of groups.filter(({ name }) => OTHER_POLICY_GROUPS.includes(name))) {
    for (const { groupVersion: apiVersion } of versions) {
      const { resources } = await client.request<Resources>("GET", `/apis/${apiVersion}`);
      for (const { name: plural, kind } of resources) {
        const isSubresource = plural.includes("/");
        if (isPolicyKind(kind) && !isSubresource) kinds.set(`${group} ${kind}`, { apiVersion, kind, plural });
      }
    }
  }
  return [...kinds.values()];
}
