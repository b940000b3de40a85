import { isDeepStrictEqual } from "node:util";
import { warn } from "@pulumi/pulumi/log/index.js";
import { Failure } from "../../../failure.ts";
import type { NamespaceObject } from "../../../kube/objects.ts";
import { namespacePath } from "../../../kube/paths.ts";
import type { Contents } from "../../../stack/lifecycle/drift.ts";
import { CLAIM, OWNER, RECLAIM } from "../../../stack/model/labels.ts";
import { claimOn, DELETABLE, isFromThisRun, isMarkedDeletable } from "../claiming/claim-id.ts";
import { connect, currentLogin, retryOnConflict, sameCluster } from "../connection.ts";
import { converge, hasSameOwner, planConvergence } from "../contents/converge.ts";
import { readContents } from "../contents/live-contents.ts";
import { agreesToDeletion, runFault } from "../removal/delete-or-release.ts";
import { joinedGateFault } from "../removal/remove-from-stack.ts";
import { compress, decompress } from "../saved-state.ts";
import { thisRun } from "../this-run.ts";
import type { RepairInputs, RepairState, ResourceType } from "../types.ts";

/**
 * Runs after a namespace's other resources, and does what the Kubernetes provider cannot or may not do. That provider
 * never sees an added rule, label or policy, and is not allowed to delete anything in a namespace.
 */
export const repair: ResourceType<RepairInputs, RepairState> = {
  async needsUpdate(_id, state, inputs) {
    const earlier = savedContents(state);
    const live = await readContents((await connect(inputs)).client, inputs, earlier);
    if (!live || !hasSameOwner(live, inputs)) return true;
    const { all, repairs, deletions } = planConvergence(live, inputs, earlier);
    // The other resources show the rest of the change. They cannot show drift, and they say "retain" of a deletion.
    for (const step of new Set([...repairs, ...deletions])) {
      await warn(`${inputs.namespace.metadata.name}: nsjoin will ${step}`);
    }
    const { context, kubeconfig, ...contents } = inputs;
    const isSame = isDeepStrictEqual([state.context, state.kubeconfig, earlier], [context, kubeconfig, contents]);
    return all.length > 0 || !isSame || !("cluster" in state) || isMarkedDeletable(live.namespace);
  },

  create: async (inputs) => ({ id: inputs.namespace.metadata.name, outs: await apply(inputs) }),

  update: (_id, inputs, state) => apply(inputs, savedContents(state)),

  // A Repair is deleted first, so a refusal here leaves all of the namespace's resources in the state.
  async delete(_id, state, urn) {
    const { name, annotations: declared } = savedContents(state).namespace.metadata;
    const owner = declared?.[OWNER] ?? "";
    if (thisRun.held.has(name)) return;
    const client = "cluster" in state ? await sameCluster(state) : (await connect(currentLogin(state))).client;
    await retryOnConflict(async () => {
      const live = await client.get<NamespaceObject>(namespacePath(name));
      const { annotations = {}, resourceVersion } = live?.metadata ?? {};
      if (!live || annotations[OWNER] !== owner || isFromThisRun(claimOn(live))) return;
      const isDeleted = agreesToDeletion(live, declared?.[RECLAIM]);
      const fault =
        runFault(name, owner, { form: "separate", urn }, thisRun) ??
        (await joinedGateFault(client, live, owner, isDeleted));
      if (fault) throw new Failure(fault);
      if (!isDeleted || !claimOn(live) || isMarkedDeletable(live)) return;
      const metadata = { resourceVersion, annotations: { [CLAIM]: annotations[CLAIM] + DELETABLE } };
      await client.patch(namespacePath(name), { metadata });
    });
  },
};

async function apply({ context, kubeconfig, ...contents }: RepairInputs, earlier?: Contents): Promise<RepairState> {
  const { client, cluster } = await connect({ context, kubeconfig });
  await converge(client, contents, { earlier });
  return { context, kubeconfig, cluster, contents: compress(contents) };
}

function savedContents(state: RepairState): Contents {
  return "contents" in state ? decompress(state.contents) : { namespace: state.namespace, policies: state.policies };
}
