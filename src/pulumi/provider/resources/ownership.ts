import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../../failure.ts";
import { OWNER } from "../../../stack/model/labels.ts";
import { someOf } from "../../../wording.ts";
import { claimOn, isFromAnotherBackend, isFromThisRun } from "../claiming/claim-id.ts";
import { connect, sameCluster } from "../connection.ts";
import { listNamespaces } from "../contents/live-contents.ts";
import { forgetCommand } from "../removal/delete-or-release.ts";
import { thisRun } from "../this-run.ts";
import type { OwnershipInputs, PinnedLogin, ResourceType } from "../types.ts";

/**
 * Is created before a stack file's namespaces and deleted after them. A killed `up` can leave namespaces that the state
 * does not record, and this keeps a destroy from reporting success while they exist.
 */
export const ownership: ResourceType<OwnershipInputs, OwnershipInputs & PinnedLogin> = {
  async needsUpdate(_id, { cluster, ...earlier }, inputs) {
    await sameCluster({ ...inputs, cluster });
    return !isDeepStrictEqual(earlier, inputs);
  },

  create: async (inputs) => ({ id: inputs.owner, outs: { ...inputs, cluster: (await connect(inputs)).cluster } }),

  update: async (_id, inputs, { cluster }) => ({ ...inputs, cluster }),

  async delete(_id, state, urn) {
    // An update deletes this resource only to replace it, or when a program takes the namespaces over as components.
    if (thisRun.login) return;
    const left: string[] = [];
    for (const [name, live] of await listNamespaces(await sameCluster(state))) {
      const claim = claimOn(live);
      if (live.metadata.annotations?.[OWNER] !== state.owner || !claim || live.metadata.deletionTimestamp) continue;
      // A destroy claims nothing, so this is an update that replaces the provider, and the old provider has no login.
      if (isFromThisRun(claim)) return;
      if (!(await isFromAnotherBackend(claim, state.organization))) left.push(name);
    }
    if (left.length === 0) return;
    throw new Failure(
      `This stack still owns ${someOf(left)}, which its state does not record, so they were left as they are. ` +
        `To remove them, declare them, run pulumi up, and destroy again. To leave them, run:\n  ${forgetCommand(urn)}`,
    );
  },
};
