import type { Client } from "../cluster/client.ts";
import { namespacePath, policiesPath, policyPath } from "../cluster/paths.ts";
import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import { endsOnRelease } from "../lifecycle/drift.ts";
import { CLAIM, DRAINING, EXPIRES, GATES, grantsAccess, OWNER, RECLAIM, RELEASED, TTL } from "../model/labels.ts";
import { nulls } from "./connection.ts";
import { undrain } from "./teardown.ts";

/** Ends a namespace's joins and gates and leaves the rest. The owner goes last, so that a rerun finishes the job. */
export async function release(client: Client, live: NamespaceObject, owner: string): Promise<void> {
  const { name, labels = {}, resourceVersion } = live.metadata;
  const policies = await client.list<NetworkPolicy>(policiesPath(name));
  for (const { metadata } of policies.filter(endsOnRelease)) {
    await client.delete(policyPath(metadata), { uid: metadata.uid });
  }
  await undrain(client, live);
  await client.patch(namespacePath(name), {
    metadata: {
      resourceVersion,
      labels: nulls(Object.keys(labels).filter(grantsAccess)),
      annotations: { ...nulls([OWNER, RECLAIM, CLAIM, GATES, EXPIRES, TTL, DRAINING]), [RELEASED]: owner },
    },
  });
}
