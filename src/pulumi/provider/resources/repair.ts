import { isDeepStrictEqual } from "node:util";
import {
  claimOn,
  DELETABLE,
  isFromThisRun,
  isMarkedDeletable,
  isOwnClaim,
} from "../../../cluster/claiming/claim-id.ts";
import { retryOnConflict } from "../../../cluster/client/api-error.ts";
import { compress } from "../../../cluster/compact/compress.ts";
import { converge, hasSameOwner, needsFinishing, planConvergence } from "../../../cluster/contents/converge.ts";
import { readContents } from "../../../cluster/contents/live-contents.ts";
import { runFault } from "../../../cluster/removal/delete-or-release.ts";
import { joinedGateFault } from "../../../cluster/removal/remove-from-stack.ts";
import { Failure } from "../../../failure.ts";
import type { NamespaceObject } from "../../../kube/objects.ts";
import { namespacePath } from "../../../kube/paths.ts";
import type { Contents } from "../../../stack/lifecycle/drift.ts";
import { fateOnLeaving } from "../../../stack/lifecycle/leaving.ts";
import { ownerOf } from "../../../stack/lifecycle/ownership.ts";
import { CLAIM, OWNER } from "../../../stack/model/labels.ts";
import { migratedRepair, type SavedRepair } from "../migrations.ts";
import type { ProviderRun } from "../provider-run.ts";
import type { Login, RepairInputs, RepairState, ResourceType } from "../types.ts";

/**
 * Runs after a namespace's other resources, and does what the Kubernetes provider cannot or may not do. That provider
 * never sees an added rule, label or policy, and is not allowed to delete anything in a namespace.
 */
export const repair = (run: ProviderRun): ResourceType<RepairInputs, SavedRepair> => ({
  async needsUpdate(_id, saved, inputs) {
    const { state, isOutdated } = migratedRepair(saved);
    const [earlier, contents] = [state.contents, contentsOf(inputs)];
    const live = await readContents((await run.connect(inputs)).client, contents, earlier);
    if (!live || !hasSameOwner(live, contents)) return true;
    const { all, repairs, deletions } = planConvergence(live, contents, earlier, run);
    // The other resources show the rest of the change. They cannot show drift, and they say "retain" of a deletion.
    for (const step of new Set([...repairs, ...deletions])) {
      await run.engine.warn(`${contents.namespace.metadata.name}: nsjoin will ${step}`);
    }
    const { context, kubeconfig } = inputs;
    const isSame = isDeepStrictEqual([state.context, state.kubeconfig, earlier], [context, kubeconfig, contents]);
    return all.length > 0 || !isSame || isOutdated || needsFinishing(live.namespace);
  },

  async create(inputs) {
    const contents = contentsOf(inputs);
    return { id: contents.namespace.metadata.name, outs: await apply(run, inputs, contents) };
  },

  update: (_id, inputs, saved) => apply(run, inputs, contentsOf(inputs), migratedRepair(saved).state.contents),

  // A Repair is deleted first, so a refusal here leaves all of the namespace's resources in the state.
  async delete(_id, saved, urn) {
    const { state, isOutdated } = migratedRepair(saved);
    const { name, annotations: declared } = state.contents.namespace.metadata;
    const owner = declared?.[OWNER] ?? "";
    if (run.held.has(name) || run.ejects(name)) return;
    const { cluster } = state;
    const client =
      cluster === undefined
        ? (await run.connect(run.currentLogin(state))).client
        : await run.sameCluster({ ...state, cluster });
    await retryOnConflict(async () => {
      const live = await client.get<NamespaceObject>(namespacePath(name));
      const { annotations = {}, resourceVersion } = live?.metadata ?? {};
      if (!live || ownerOf(live) !== owner || isFromThisRun(claimOn(live), run)) return;
      // A stack of the same name on another machine may have the namespace by now.
      const isSameClaim = isOutdated || state.claim === claimOn(live);
      if (!isSameClaim && !(await isOwnClaim(claimOn(live), run, { owner }))) return;
      const isDeleted = fateOnLeaving(live, declared ?? {}).action === "deleted";
      const fault =
        runFault(name, owner, { form: "separate", urn }, run) ?? (await joinedGateFault(client, live, owner, run));
      if (fault) throw new Failure(fault);
      if (!isDeleted || !claimOn(live) || isMarkedDeletable(live)) return;
      const metadata = { resourceVersion, annotations: { [CLAIM]: annotations[CLAIM] + DELETABLE } };
      await client.patch(namespacePath(name), { metadata });
    });
  },
});

function contentsOf({ declared }: RepairInputs): Contents {
  return JSON.parse(declared);
}

async function apply(
  run: ProviderRun,
  { context, kubeconfig }: Login,
  contents: Contents,
  earlier?: Contents,
): Promise<RepairState> {
  const { client, cluster } = await run.connect({ context, kubeconfig });
  const claim = await converge(client, contents, { earlier }, run);
  return { context, kubeconfig, cluster, claim, contents: compress(contents) };
}
