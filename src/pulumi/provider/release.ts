import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { namespacePath, policiesPath, policyPath } from "../../kube/paths.ts";
import type { Client } from "../../sources/cluster/client.ts";
import { changedObjects, endsOnRelease } from "../../stack/lifecycle/drift.ts";
import {
  ADOPTED,
  CLAIM,
  DRAINING,
  EXPIRES,
  GATES,
  grantsAccess,
  OWNER,
  RECLAIM,
  RELEASED,
  TTL,
} from "../../stack/model/labels.ts";
import { nulls } from "./connection.ts";
import { metadataToRemove, unbind } from "./membership.ts";
import { restorePolicy } from "./restore.ts";
import { undrain } from "./teardown.ts";
import type { ClaimState } from "./types.ts";

/** Ends a namespace's joins, gates and project, and leaves the rest. The owner goes last, so that a rerun finishes the job. */
export async function release(
  client: Client,
  live: NamespaceObject,
  { owner, declared, onRelease }: ClaimState,
): Promise<void> {
  const { name, labels = {}, resourceVersion } = live.metadata;
  const policies = await client.list<NetworkPolicy>(policiesPath(name));
  // No stack will repair the namespace after this.
  const toRestore = live.metadata.deletionTimestamp ? [] : changedObjects(policies, onRelease.keep);
  for (const policy of toRestore) await restorePolicy(client, policy);
  const ending = policies.filter((policy) => endsOnRelease(policy) || onRelease.end.includes(policy.metadata.name));
  for (const { metadata } of ending) {
    await client.delete(policyPath(metadata), { uid: metadata.uid });
  }
  await undrain(client, live);
  // The declared label counts too, or removing the live one would keep the binding.
  const removed = metadataToRemove({ ...live.metadata, labels: { ...labels, ...declared.labels } }, {});
  await unbind(client, name, removed);
  await client.patch(namespacePath(name), {
    metadata: {
      resourceVersion,
      labels: nulls([...Object.keys(labels).filter(grantsAccess), ...removed.labels]),
      annotations: {
        ...nulls([OWNER, ADOPTED, RECLAIM, CLAIM, GATES, EXPIRES, TTL, DRAINING, ...removed.annotations]),
        [RELEASED]: owner,
      },
    },
  });
}
