import pMap from "p-map";
import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath } from "../../kube/paths.ts";
import type { Client } from "../../sources/cluster/client.ts";
import { findExpired } from "../../stack/lifecycle/expired.ts";

export interface SweptPreviews {
  readonly deleted: string[];
  readonly failed: { readonly namespace: string; readonly reason: string }[];
}

/** Deletes a namespace step by step, so that its pods go before its policies. A step says whether it is gone. */
type Deletion = { step(live: NamespaceObject): Promise<boolean> };

/** Deletes the expired previews that no stack owns. A preview that cannot be deleted does not stop the others. */
export async function deleteExpiredUnowned(
  client: Client,
  isWanted: (namespace: string) => boolean,
  startDeletion: () => Deletion,
  now = Date.now(),
): Promise<SweptPreviews> {
  const isDue = (live: NamespaceObject) => findExpired([live], now).unowned?.some(({ kept }) => !kept) ?? false;
  const due = (await client.list<NamespaceObject>(NAMESPACES)).filter(
    (live) => isWanted(live.metadata.name) && isDue(live),
  );
  const swept: SweptPreviews = { deleted: [], failed: [] };
  const remove = async ({ metadata: { name } }: NamespaceObject) => {
    const deletion = startDeletion();
    try {
      // Each step reads the namespace again, which spares one that has been renewed, adopted or marked to be kept.
      for (;;) {
        const live = await client.get<NamespaceObject>(namespacePath(name));
        if (!live || !isDue(live)) return;
        if (await deletion.step(live)) return void swept.deleted.push(name);
      }
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      swept.failed.push({ namespace: name, reason: error.message });
    }
  };
  await pMap(due, remove, { concurrency: 8 });
  return swept;
}
