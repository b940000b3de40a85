import pMap from "p-map";
import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath } from "../../kube/paths.ts";
import { findExpired } from "../../stack/lifecycle/expired.ts";
import { type Client, hasStatus } from "../client/client.ts";

interface SweptPreviews {
  readonly deleted: string[];
  /** The expired previews that were not wanted. */
  readonly passedOver: string[];
  readonly failed: { readonly namespace: string; readonly reason: string }[];
}

/** Deletes a namespace step by step, so that its pods go before its policies. */
interface Deletion {
  /** Says whether the namespace is now terminating. */
  step(live: NamespaceObject): Promise<boolean>;
  /** Lets pods back in, if the steps so far have shut them out. */
  callOff(live: NamespaceObject): Promise<void>;
}

const MAX_CONFLICTS = 5;

/** Deletes the expired previews that no stack owns. A preview that cannot be deleted does not stop the others. */
export async function deleteExpiredUnowned(
  client: Pick<Client, "get" | "list">,
  isWanted: (namespace: string) => boolean,
  startDeletion: () => Deletion,
  now = Date.now(),
): Promise<SweptPreviews> {
  const isDue = (live: NamespaceObject) => findExpired([live], now).unowned?.some(({ kept }) => !kept) ?? false;
  const due = (await client.list<NamespaceObject>(NAMESPACES)).filter(isDue).map(({ metadata }) => metadata.name);
  const swept: SweptPreviews = { deleted: [], passedOver: due.filter((name) => !isWanted(name)), failed: [] };
  const remove = async (name: string) => {
    const deletion = startDeletion();
    // Each step reads the namespace again, which spares one that has been renewed, adopted or marked to be kept.
    for (let conflicts = 0; ; ) {
      const live = await client.get<NamespaceObject>(namespacePath(name));
      if (!live || live.metadata.deletionTimestamp) return;
      if (!isDue(live)) return deletion.callOff(live);
      try {
        if (await deletion.step(live)) return void swept.deleted.push(name);
      } catch (error) {
        if (!hasStatus(error, 409) || ++conflicts === MAX_CONFLICTS) throw error;
      }
    }
  };
  const removeOrReport = (name: string) =>
    remove(name).catch((error) => {
      if (!(error instanceof Failure)) throw error;
      swept.failed.push({ namespace: name, reason: error.message });
    });
  await pMap(due.filter(isWanted), removeOrReport, { concurrency: 8 });
  return swept;
}
