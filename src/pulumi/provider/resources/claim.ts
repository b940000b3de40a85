import { isDeepStrictEqual } from "node:util";
import { info, warn } from "@pulumi/pulumi/log/index.js";
import { Failure } from "../../../failure.ts";
import type { NamespaceObject } from "../../../kube/objects.ts";
import { namespacePath } from "../../../kube/paths.ts";
import { changedKeys } from "../../../stack/lifecycle/drift.ts";
import { KEEP_NAMESPACE } from "../../../stack/model/labels.ts";
import { claimOn, isMarkedDeletable, newClaimId } from "../claiming/claim-id.ts";
import { MayExist } from "../claiming/create-namespace.ts";
import { hasFieldsAtRisk } from "../claiming/field-managers.ts";
import { backendFault, isHeld, takeNamespace } from "../claiming/take-namespace.ts";
import { connect, sameCluster } from "../connection.ts";
import { hasMetadataToRemove } from "../contents/membership.ts";
import { agreesToDeletion, forgetCommand, hubMessage } from "../removal/delete-or-release.ts";
import { removeFromStack } from "../removal/remove-from-stack.ts";
import { Teardown } from "../removal/teardown.ts";
import { PartialFailure } from "../saved-state.ts";
import { thisRun } from "../this-run.ts";
import type { ClaimInputs, ClaimState, ClaimTerms, ResourceType } from "../types.ts";

let hasExplainedMove = false;

/**
 * A stack's hold on one namespace in the separate form. It is created before the Namespace and its policies, and
 * deleted after them. It alone takes, releases and deletes the live namespace, and stays in the state until that is done.
 */
export const claim: ResourceType<ClaimInputs, ClaimState> = {
  async check(inputs, earlier) {
    thisRun.held.add(inputs.name);
    if (earlier) return;
    // The program cannot make this check, because it cannot see which claims the state records.
    const live = await (await connect(inputs)).client.get<NamespaceObject>(namespacePath(inputs.name));
    const fault = live && (await backendFault(live, termsOf(inputs)));
    if (fault) throw new Failure(fault);
    if (!live || hasExplainedMove || thisRun.recorded.get(claimOn(live) ?? "") !== "compact") return;
    hasExplainedMove = true;
    await info("Namespaces move to the separate form. Deleting their old resource deletes nothing in the cluster.");
  },

  async read(id, state) {
    if (thisRun.config.hub) throw new Failure(hubMessage(`"${state.name}"`));
    thisRun.recorded.set(state.claim ?? id, "separate");
    if (state.reclaim === "delete") await warnIfHalfRemoved(state);
    return state;
  },

  async needsUpdate(_id, { uid, cluster, claim, ...earlier }, inputs) {
    const client = await sameCluster({ ...inputs, cluster });
    if (!claim || !isDeepStrictEqual(earlier, inputs)) return true;
    const live = await client.get<NamespaceObject>(namespacePath(inputs.name));
    if (live?.metadata.uid !== uid || !isHeld(live, claim, inputs.owner)) return true;
    if (hasMetadataToRemove(live, inputs.declared)) return true;
    // The Namespace resource is about to undo drift, and would remove the fields that are at risk.
    return hasFieldsAtRisk(live) && changedKeys(live, { metadata: inputs.declared }).length > 0;
  },

  async create(inputs) {
    const id = await newClaimId(inputs.organization);
    return { id, outs: await takeAndRecord(id, id, inputs) };
  },

  update: (id, inputs, state) => takeAndRecord(id, state.claim ?? id, inputs, state.uid),

  async delete(id, state, urn) {
    if (thisRun.held.has(state.name)) return;
    const client = await sameCluster(state);
    const teardown = new Teardown(client, state.teardownTimeout);
    const claimed = { ...termsOf(state), uid: state.uid, claim: state.claim ?? id };
    const outcome = await removeFromStack(
      client,
      { claimed, form: "separate", needsMark: Boolean(state.claim), urn },
      teardown,
    );
    if (outcome.action === "refuse") throw new Failure(outcome.why);
    if (outcome.action === "foreign") {
      throw new Failure(`${outcome.why} To make this stack forget it, run:\n  ${forgetCommand(urn)}`);
    }
    if (outcome.action === "release" && state.reclaim === "delete") {
      await warn(
        `"${state.name}" was released and not deleted, because its annotations or pulumi state delete said to keep it.`,
      );
    }
    if (outcome.terminating) await teardown.awaitGone(outcome.terminating);
  },
};

/** A run that stopped half way may have taken the namespace's Notice out of the state, and a preview must still say this. */
async function warnIfHalfRemoved(state: ClaimState): Promise<void> {
  const live = await (await sameCluster(state)).get<NamespaceObject>(namespacePath(state.name));
  if (!live || live.metadata.deletionTimestamp || !isMarkedDeletable(live)) return;
  if (!agreesToDeletion(live, state.reclaim)) return;
  await warn(
    `An earlier run stopped half way, and deleting the Claim deletes ${state.name} and everything in it. ` +
      `To keep the namespace, declare it or annotate it ${KEEP_NAMESPACE}=true.`,
  );
}

function termsOf({ onRelease, ...rest }: ClaimInputs): ClaimTerms {
  return { ...rest, onRelease: typeof onRelease === "string" ? JSON.parse(onRelease) : onRelease };
}

async function takeAndRecord(id: string, claim: string, inputs: ClaimInputs, earlierUid?: string): Promise<ClaimState> {
  const { client, cluster } = await connect(inputs);
  const taken = await takeNamespace(client, termsOf(inputs), { claim, form: "separate", earlierUid }).catch((error) => {
    if (!(error instanceof MayExist)) throw error;
    throw new PartialFailure(id, { ...inputs, uid: "", cluster, claim }, [error.message]);
  });
  return { ...inputs, uid: taken.uid, cluster, claim: taken.claim };
}
