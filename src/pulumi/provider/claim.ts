import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../failure.ts";
import type { Labels, NamespaceObject } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath } from "../../kube/paths.ts";
import { settledNamespace } from "../../sources/cluster/termination.ts";
import { changedKeys } from "../../stack/lifecycle/drift.ts";
import { mustBeKept, ownershipFault } from "../../stack/lifecycle/ownership.ts";
import {
  CLAIM,
  DRAINING,
  EXPIRES,
  HAND_TO,
  LIFETIME_LABEL,
  MANAGED,
  OWNER,
  RELEASED,
  TTL,
} from "../../stack/model/labels.ts";
import { lifetimeOf } from "../../stack/model/lifetime.ts";
import { quote } from "../../wording.ts";
import { connect, nulls, retryOnConflict, sameCluster } from "./connection.ts";
import { hasFieldsAtRisk, shieldingFields } from "./field-managers.ts";
import { hasMetadataToRemove, metadataToRemove, unbind } from "./membership.ts";
import { release } from "./release.ts";
import { Teardown, undrain } from "./teardown.ts";
import type { ClaimInputs, ClaimState, ResourceType } from "./types.ts";

/**
 * A stack's hold on one namespace. It is created before the Namespace and its policies, and they are deleted with it,
 * so it alone takes, releases and deletes the live namespace, and it stays in the state until that is done.
 */
export const claim: ResourceType<ClaimInputs, ClaimState> = {
  async needsUpdate(id, { uid, cluster, ...earlier }, inputs) {
    const client = await sameCluster(inputs.context, cluster);
    const live = await client.get<NamespaceObject>(namespacePath(inputs.name));
    if (!isDeepStrictEqual(earlier, inputs) || live?.metadata.uid !== uid || !isHeld(live, id, inputs.owner))
      return true;
    if (hasMetadataToRemove(live, inputs.declared)) return true;
    // The Namespace resource is about to undo drift.
    return hasFieldsAtRisk(live) && changedKeys(live, { metadata: inputs.declared }).length > 0;
  },

  async create(inputs) {
    const id = randomUUID();
    return { id, outs: await take(id, inputs) };
  },

  update: take,

  async delete(id, state, urn) {
    const client = await sameCluster(state.context, state.cluster);
    const teardown = new Teardown(client, state.teardownTimeout);
    // Draining takes time, so the namespace is read and judged again before each step.
    for (let done = false; !done; ) {
      done = await retryOnConflict(async () => {
        const live = await client.get<NamespaceObject>(namespacePath(state.name));
        if (!live || !isStillOurs(live, id, state, urn)) return true;
        if (state.reclaim === "delete" && !mustBeKept(live.metadata.annotations)) return teardown.step(live);
        await release(client, live, state);
        return true;
      });
    }
  },
};

function isHeld({ metadata: { annotations = {}, deletionTimestamp } }: NamespaceObject, id: string, owner: string) {
  const isClean = !(RELEASED in annotations || DRAINING in annotations || deletionTimestamp);
  return annotations[OWNER] === owner && annotations[CLAIM] === id && isClean;
}

/** Creates the namespace or marks it as ours. Of two stacks that race for a name, the API server lets only one win. */
async function take(id: string, inputs: ClaimInputs): Promise<ClaimState> {
  const { name, owner, declared } = inputs;
  const { client, cluster } = await connect(inputs.context);
  const annotations = { [OWNER]: owner, [CLAIM]: id };
  const { metadata } = await retryOnConflict(async () => {
    const { live, stuck } = await settledNamespace(client, name);
    const fault = stuck ?? (live && ownershipFault(live, owner, inputs));
    if (fault) throw new Failure(fault);
    if (!live) {
      // Only keys that never go: a create's fields have a manager of their own, so an apply could not remove them.
      const labels = { ...MANAGED, [LIFETIME_LABEL]: lifetimeOf(declared.labels) };
      // With its expiry, `nsjoin expired` finds even a namespace whose run died here. The repair can remove these.
      const expiry = { [EXPIRES]: declared.annotations?.[EXPIRES], [TTL]: declared.annotations?.[TTL] };
      const metadata = { name, labels, annotations: { ...(expiry as Labels), ...annotations } };
      return client.create<NamespaceObject>(NAMESPACES, { apiVersion: "v1", kind: "Namespace", metadata });
    }
    if (isHeld(live, id, owner) && !hasFieldsAtRisk(live) && !hasMetadataToRemove(live, declared)) return live;
    await undrain(client, live);
    const removed = metadataToRemove(live.metadata, declared);
    await unbind(client, name, removed);
    const ended = nulls([RELEASED, DRAINING, ...removed.annotations, ...(inputs.handTo ? [] : [HAND_TO])]);
    return client.patch<NamespaceObject>(namespacePath(name), {
      metadata: {
        resourceVersion: live.metadata.resourceVersion,
        labels: nulls(removed.labels),
        annotations: { ...annotations, ...ended },
        ...shieldingFields(live),
      },
    });
  });
  return { ...inputs, uid: metadata.uid ?? "", cluster };
}

/** False if the claim has nothing left to do. Throws if the namespace has become someone else's. */
function isStillOurs({ metadata }: NamespaceObject, id: string, state: ClaimState, urn: string): boolean {
  const { [OWNER]: holder, [RELEASED]: lastOwner, [CLAIM]: latestClaim = id } = metadata.annotations ?? {};
  const isSame = metadata.uid === state.uid;
  if (state.handTo && (holder ?? lastOwner) === state.handTo) return false;
  if (isSame && !holder && lastOwner === state.owner) return false;
  // A resource that was renamed or moved in code is created under its new name before it is deleted under its old.
  if (isSame && holder === state.owner && latestClaim !== id) return false;
  if (!isSame || holder !== state.owner) {
    const now = holder ? `belongs to ${quote(holder)}` : "has no owner";
    throw new Failure(
      `"${state.name}" ${isSame ? "now" : "has been deleted and made again, and"} ${now}, so nothing in it was touched. ` +
        `To make this stack forget it, run:\n  pulumi state delete --stack ${state.owner.split("/")[1]} --target-dependents '${urn}'`,
    );
  }
  if (state.handTo) {
    throw new Failure(
      `"${state.name}" is offered to ${state.handTo}, which has not taken it yet, so it was left as it is. ` +
        "Apply that stack and run this again, or put the namespace back without handTo.",
    );
  }
  return true;
}
