import { isDeepStrictEqual } from "node:util";
import { claimOn, isMarkedDeletable, newClaimId } from "../../../cluster/claiming/claim-id.ts";
import type { ClaimTerms } from "../../../cluster/claiming/claim-terms.ts";
import { MayExist } from "../../../cluster/claiming/create-namespace.ts";
import { hasFieldsAtRisk } from "../../../cluster/claiming/field-managers.ts";
import { isHeld, stateFault, takeNamespace } from "../../../cluster/claiming/take-namespace.ts";
import { hasMetadataToRemove } from "../../../cluster/contents/membership.ts";
import { forgetCommand, hubMessage } from "../../../cluster/removal/delete-or-release.ts";
import { removeFromStack } from "../../../cluster/removal/remove-from-stack.ts";
import { Teardown } from "../../../cluster/removal/teardown.ts";
import { Failure } from "../../../failure.ts";
import type { NamespaceObject } from "../../../kube/objects.ts";
import { namespacePath } from "../../../kube/paths.ts";
import { changedKeys } from "../../../stack/lifecycle/drift.ts";
import { fateOnLeaving } from "../../../stack/lifecycle/leaving.ts";
import { KEEP_NAMESPACE } from "../../../stack/model/labels.ts";
import { migratedClaim, type SavedClaim } from "../migrations.ts";
import type { ProviderRun } from "../provider-run.ts";
import { PartialFailure } from "../provider-run.ts";
import type { ClaimInputs, ClaimState, ResourceType } from "../types.ts";

let hasExplainedMove = false;

/**
 * A stack's hold on one namespace in the separate form. It is created before the Namespace and its policies, and
 * deleted after them. It alone takes, releases and deletes the live namespace, and stays in the state until that is done.
 */
export const claim = (run: ProviderRun): ResourceType<ClaimInputs, SavedClaim> => ({
  async check(inputs, earlier) {
    run.held.add(inputs.name);
    if (earlier) return;
    // The program cannot make this check, because it cannot see which claims the state records.
    const live = await (await run.connect(inputs)).client.get<NamespaceObject>(namespacePath(inputs.name));
    const fault = live && !live.metadata.deletionTimestamp && (await stateFault(live, inputs, run));
    if (fault) throw new Failure(fault);
    if (!live || hasExplainedMove || run.recorded.get(claimOn(live) ?? "") !== "compact") return;
    hasExplainedMove = true;
    await run.engine.info(
      "Namespaces move to the separate form. Deleting their old resource deletes nothing in the cluster.",
    );
  },

  async read(id, saved) {
    const { state } = migratedClaim(id, saved);
    if (run.engine.config.hub) throw new Failure(hubMessage(`"${state.name}"`));
    run.recorded.set(state.claim, "separate");
    if (state.reclaim === "delete") await warnIfHalfRemoved(run, state);
    return saved;
  },

  async needsUpdate(id, saved, inputs) {
    const { state, isOutdated } = migratedClaim(id, saved);
    const { uid, cluster, claim, ...earlier } = state;
    const client = await run.sameCluster({ ...inputs, cluster });
    const live = await client.get<NamespaceObject>(namespacePath(inputs.name));
    const record = { claim, recordedUid: uid };
    const fault = live && !live.metadata.deletionTimestamp && (await stateFault(live, inputs, run, record));
    if (fault) throw new Failure(fault);
    if (isOutdated || !isDeepStrictEqual(earlier, inputs)) return true;
    if (live?.metadata.uid !== uid || !isHeld(live, claim, inputs.owner)) return true;
    if (hasMetadataToRemove(live, inputs.declared)) return true;
    // The Namespace resource is about to undo drift, and would remove the fields that are at risk.
    return hasFieldsAtRisk(live) && changedKeys(live, { metadata: inputs.declared }).length > 0;
  },

  async create(inputs) {
    const id = await newClaimId(run, inputs);
    return { id, outs: await takeAndRecord(run, id, id, inputs) };
  },

  update: (id, inputs, saved) => takeAndRecord(run, id, migratedClaim(id, saved).state.claim, inputs, saved.uid),

  async delete(id, saved, urn) {
    const { state, isOutdated } = migratedClaim(id, saved);
    if (run.held.has(state.name)) return;
    const client = await run.sameCluster(state);
    const teardown = new Teardown(client, state.teardownTimeout);
    const claimed = { ...termsOf(state), uid: state.uid, claim: state.claim };
    const outcome = await removeFromStack(
      client,
      { claimed, form: "separate", needsMark: !isOutdated, urn },
      teardown,
      run,
    );
    if (outcome.action === "refuse") throw new Failure(outcome.why);
    if (outcome.action === "foreign") {
      throw new Failure(`${outcome.why} To make this stack forget it, run:\n  ${forgetCommand(urn)}`);
    }
    if (outcome.action === "release" && state.reclaim === "delete") {
      await run.engine.warn(
        `"${state.name}" was released and not deleted, because its annotations or pulumi state delete said to keep it.`,
      );
    }
    if (outcome.terminating) await teardown.awaitGone(outcome.terminating);
  },
});

/** A run that stopped half way may have taken the namespace's Notice out of the state, and a preview must still say this. */
async function warnIfHalfRemoved(run: ProviderRun, state: ClaimState): Promise<void> {
  const live = await (await run.sameCluster(state)).get<NamespaceObject>(namespacePath(state.name));
  if (!live || live.metadata.deletionTimestamp || !isMarkedDeletable(live)) return;
  if (fateOnLeaving(live, state.declared.annotations ?? {}).action !== "deleted") return;
  await run.engine.warn(
    `An earlier run stopped half way, and deleting the Claim deletes ${state.name} and everything in it. ` +
      `To keep the namespace, declare it or annotate it ${KEEP_NAMESPACE}=true.`,
  );
}

function termsOf({ onRelease, ...rest }: ClaimInputs): ClaimTerms {
  return { ...rest, onRelease: JSON.parse(onRelease) };
}

async function takeAndRecord(
  run: ProviderRun,
  id: string,
  claim: string,
  inputs: ClaimInputs,
  recordedUid?: string,
): Promise<ClaimState> {
  const { client, cluster } = await run.connect(inputs);
  const taken = await takeNamespace(client, termsOf(inputs), { claim, form: "separate", recordedUid }, run).catch(
    (error) => {
      if (!(error instanceof MayExist)) throw error;
      throw new PartialFailure(id, { ...inputs, uid: "", cluster, claim }, [error.message]);
    },
  );
  return { ...inputs, uid: taken.uid, cluster, claim: taken.claim };
}
