import { Failure } from "../../failure.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { NAMESPACES } from "../../kube/paths.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import type { LapsedJoin } from "../../stack/lifecycle/expired.ts";
import { lapsedJoins, lapsedRecordKeys } from "../../stack/lifecycle/expired.ts";
import { withoutJoins, withoutRevokedJoins } from "../../stack/lifecycle/granted-contents.ts";
import { grantKey, revocationsInForce } from "../../stack/lifecycle/grants.ts";
import type { JoinerClient } from "../grants/joiner.ts";
import { annotated, changeJoiner, isEnforcedByHub } from "../grants/joiner.ts";

interface SweptJoins {
  readonly ended: LapsedJoin[];
  readonly failed: { readonly namespace: string; readonly reason: string }[];
}

type IsWanted = (namespace: string) => boolean;

/**
 * Ends the joins and grants of a cluster that are past their time, and whatever is left of a revoked join. It only ever
 * takes joins away. A joiner that cannot be changed is reported, and does not stop the others.
 */
export function endLapsedJoins(client: JoinerClient, isWanted?: IsWanted, now = Date.now()): Promise<SweptJoins> {
  const isDue = (live: NamespaceObject) => lapsedJoins(live, now).length + revocationsInForce(live, now).length > 0;
  return sweep(client, isWanted, isDue, (live) => planSweep(live, now));
}

/** Removes the grants and revocations that have run out. The guard lets fewer logins do this than end a join. */
export function removeLapsedRecords(client: JoinerClient, isWanted?: IsWanted, now = Date.now()): Promise<SweptJoins> {
  return sweep(
    client,
    isWanted,
    (live) => lapsedRecordKeys(live, now).length > 0,
    (live) => ({ wanted: annotated(live, {}, lapsedRecordKeys(live.namespace, now)), ended: [] }),
  );
}

export function planSweep(live: Contents, now: number): { wanted: Contents; ended: LapsedJoin[] } {
  const ended = lapsedJoins(live.namespace, now);
  return { wanted: annotated(withoutRevokedJoins(withoutJoins(live, ended), now), {}, ended.map(grantKey)), ended };
}

async function sweep(
  client: JoinerClient,
  isWanted: IsWanted | undefined,
  isDue: (live: NamespaceObject) => boolean,
  plan: (live: Contents) => ReturnType<typeof planSweep>,
): Promise<SweptJoins> {
  const swept: SweptJoins = { ended: [], failed: [] };
  for (const live of await client.list<NamespaceObject>(NAMESPACES)) {
    const { name, deletionTimestamp } = live.metadata;
    if (isWanted?.(name) === false || deletionTimestamp || isEnforcedByHub(live) || !isDue(live)) continue;
    try {
      swept.ended.push(...(await changeJoiner(client, name, plan)).ended);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      swept.failed.push({ namespace: name, reason: error.message });
    }
  }
  return swept;
}
