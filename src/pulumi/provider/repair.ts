import { isDeepStrictEqual } from "node:util";
import { warn } from "@pulumi/pulumi/log/index.js";
import { Failure } from "../../failure.ts";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { namespacePath, policiesPath, policyPath } from "../../kube/paths.ts";
import type { Client } from "../../sources/cluster/client.ts";
import {
  type Contents,
  describeDeletion,
  describeDrift,
  endsOnRelease,
  findDrift,
} from "../../stack/lifecycle/drift.ts";
import { OWNER } from "../../stack/model/labels.ts";
import { connect, nulls, retryOnConflict } from "./connection.ts";
import { restorePolicy } from "./restore.ts";
import type { RepairInputs, ResourceType } from "./types.ts";

/**
 * Runs after a namespace's other resources and does what the Kubernetes provider cannot: that one sees only the keys
 * that it declared, so never an added rule, label or policy, and cannot remove what another manager also wrote.
 */
export const repair: ResourceType<RepairInputs, RepairInputs> = {
  async needsUpdate(_id, earlier, inputs) {
    const live = await readContents((await connect(inputs.context)).client, inputs);
    if (!live) return true;
    const drift = findDrift(live, inputs, earlier);
    const fixes = describeDrift(drift);
    // The change itself shows in the other resources. Only drift does not, and the deletion of a policy marked "retain".
    const hidden = [
      ...describeDrift(findDrift(live, earlier)),
      ...drift.strayPolicies.filter((policy) => !endsOnRelease(policy)).map(describeDeletion),
    ];
    for (const fix of fixes.filter((fix) => hidden.includes(fix))) {
      await warn(`${inputs.namespace.metadata.name}: nsjoin will ${fix}`);
    }
    return fixes.length > 0 || !isDeepStrictEqual(earlier, inputs);
  },

  create: async (inputs) => ({ id: inputs.namespace.metadata.name, outs: await converge(inputs) }),

  update: (_id, inputs, earlier) => converge(inputs, earlier),
};

/** Undefined unless the namespace exists and belongs to the declared owner. */
async function readContents(client: Client, declared: Contents): Promise<Contents | undefined> {
  const { name, annotations } = declared.namespace.metadata;
  const [namespace, policies] = await Promise.all([
    client.get<NamespaceObject>(namespacePath(name)),
    client.list<NetworkPolicy>(policiesPath(name)),
  ]);
  return namespace && namespace.metadata.annotations?.[OWNER] === annotations?.[OWNER]
    ? { namespace, policies }
    : undefined;
}

async function converge(inputs: RepairInputs, earlier?: Contents): Promise<RepairInputs> {
  const { client } = await connect(inputs.context);
  const { name } = inputs.namespace.metadata;
  await retryOnConflict(async () => {
    const live = await readContents(client, inputs);
    if (!live) throw new Failure(`"${name}" was deleted or changed hands during this run. Run it again.`);
    const drift = findDrift(live, inputs, earlier);
    // With the UID, neither write can create the namespace or land on another of the same name.
    const { uid } = live.namespace.metadata;
    // What is declared goes in before anything is taken out, so that no pod is ever without its policies.
    for (const policy of drift.changedPolicies) await restorePolicy(client, policy);
    if (drift.changedKeys.length > 0) {
      await client.apply(namespacePath(name), { ...inputs.namespace, metadata: { ...inputs.namespace.metadata, uid } });
    }
    if (drift.strayLabels.length + drift.strayAnnotations.length > 0) {
      const metadata = { uid, labels: nulls(drift.strayLabels), annotations: nulls(drift.strayAnnotations) };
      await client.patch(namespacePath(name), { metadata });
    }
    for (const { metadata } of drift.strayPolicies) await client.delete(policyPath(metadata), { uid: metadata.uid });
  });
  return inputs;
}
