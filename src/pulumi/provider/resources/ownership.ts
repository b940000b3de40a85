import { isDeepStrictEqual } from "node:util";
import { claimOn, hasIdentity, isFromThisRun, newIdentity } from "../../../cluster/claiming/claim-id.ts";
import { markTargets } from "../../../cluster/claiming/mark-targets.ts";
import { NamespaceBatch } from "../../../cluster/compact/namespace-batch.ts";
import { listNamespaces } from "../../../cluster/contents/live-contents.ts";
import { abandonedNamespaces } from "../../../cluster/removal/abandoned.ts";
import { forgetCommand } from "../../../cluster/removal/delete-or-release.ts";
import { Failure } from "../../../failure.ts";
import { fateOnLeaving } from "../../../stack/lifecycle/leaving.ts";
import { ownerOf } from "../../../stack/lifecycle/ownership.ts";
import { someOf } from "../../../wording.ts";
import type { SavedOwnership } from "../migrations.ts";
import type { ProviderRun } from "../provider-run.ts";
import type { OwnershipInputs, ResourceType } from "../types.ts";

/**
 * Is created before a stack's namespaces and deleted after them. It holds the state's identity, by which a later run
 * knows the namespaces that a killed run took and did not record. An update removes those that are not declared, and a
 * destroy does not report success while there are any.
 */
export const ownership = (run: ProviderRun): ResourceType<OwnershipInputs, SavedOwnership> => ({
  async needsUpdate(_id, { cluster, identity, ...earlier }, inputs) {
    const client = await run.sameCluster({ ...inputs, cluster });
    run.identity = identity;
    const abandoned = await abandonedNamespaces(client, inputs, run);
    for (const [name, { declared }] of abandoned) {
      const { action } = fateOnLeaving(declared.namespace);
      await run.engine.warn(`"${name}" is neither declared nor recorded in the state, and will be ${action}.`);
    }
    const hasWork = abandoned.size > 0 || Boolean(run.announcement?.unmarked.length);
    return hasWork || !identity || !isDeepStrictEqual(earlier, inputs);
  },

  async create(inputs) {
    const { client, cluster } = await run.connect(inputs);
    const identity = newIdentity();
    run.identity = identity;
    await markTargets(client, inputs, run);
    return { id: inputs.owner, outs: { ...inputs, cluster, identity } };
  },

  async update(_id, inputs, { cluster, identity = newIdentity() }, urn) {
    const client = await run.sameCluster({ ...inputs, cluster });
    run.identity = identity;
    await markTargets(client, inputs, run);
    const abandoned = await abandonedNamespaces(client, inputs, run);
    const settings = { ...inputs, teardownTimeout: run.announcement?.teardownTimeout ?? "" };
    const batch = new NamespaceBatch(client, settings, abandoned, run);
    await batch.remove(abandoned, urn);
    if (batch.failures.length > 0) throw new Failure(batch.failures.join("\n"));
    return { ...inputs, cluster, identity };
  },

  async delete(_id, state, urn) {
    // An update deletes this resource only to replace it.
    if (run.isUpdate) return;
    const left: string[] = [];
    for (const [name, live] of await listNamespaces(await run.sameCluster(state))) {
      const claim = claimOn(live);
      if (ownerOf(live) !== state.owner || !claim || live.metadata.deletionTimestamp) continue;
      // A destroy claims nothing, so this is an update that replaces the provider, and the old provider has no login.
      if (isFromThisRun(claim, run)) return;
      if (!state.identity || hasIdentity(claim, state.identity)) left.push(name);
    }
    if (left.length === 0) return;
    throw new Failure(
      `This stack still owns ${someOf(left)}, which its state does not record, so they were left as they are. ` +
        `To remove them, declare them, run pulumi up, and destroy again. To leave them, run:\n  ${forgetCommand(urn)}`,
    );
  },
});
