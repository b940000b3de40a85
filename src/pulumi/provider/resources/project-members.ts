import { isDeepStrictEqual } from "node:util";
import { retryOnConflict } from "../../../cluster/client/api-error.ts";
import type { Client } from "../../../cluster/client/client.ts";
import { collectionPath, objectPath } from "../../../kube/paths.ts";
import { RBAC_VERSION, type RoleBinding } from "../../../kube/rbac.ts";
import { PROJECT_LABEL } from "../../../stack/model/labels.ts";
import { projectObjectName } from "../../../stack/model/names.ts";
import { excessBindings, type RoleHolders } from "../../../tenancy/projects/excess-bindings.ts";
import { someOf } from "../../../wording.ts";
import type { ProviderRun } from "../provider-run.ts";
import type { PinnedLogin, ProjectMembersInputs, ResourceType } from "../types.ts";

type ProjectMembersState = ProjectMembersInputs & PinnedLogin;

/**
 * Takes a project's role from those who no longer hold it, in the bindings that other stacks have made for the project.
 * Those stacks may not run again for weeks.
 */
export const projectMembers = (run: ProviderRun): ResourceType<ProjectMembersInputs, ProjectMembersState> => ({
  async needsUpdate(_id, { cluster, ...earlier }, inputs) {
    const outdated = excessBindings(await bindingsOf(await run.sameCluster({ ...inputs, cluster }), inputs), inputs);
    const namespaces = outdated.map(({ metadata }) => metadata.namespace ?? "");
    if (outdated.length > 0)
      await run.engine.warn(`Former subjects of ${inputs.name} will lose their role in ${someOf(namespaces)}.`);
    return outdated.length > 0 || !isDeepStrictEqual(earlier, inputs);
  },

  create: async (inputs) => ({ id: inputs.name, outs: await withdrawFormer(run, inputs) }),

  update: (_id, inputs) => withdrawFormer(run, inputs),

  async delete(_id, state) {
    const client = await run.sameCluster(state);
    // This is deleted after the project's ClusterRole. If that is still there, this was only renamed or replaced.
    const role = { apiVersion: RBAC_VERSION, kind: "ClusterRole", metadata: { name: projectObjectName(state.name) } };
    // A binding to that ClusterRole grants nothing now, but a binding to an existing one still does.
    if (state.clusterRole && !(await client.get(objectPath(role)))) await withdraw(client, { ...state, subjects: [] });
  },
});

function bindingsOf(client: Client, { name }: RoleHolders): Promise<RoleBinding[]> {
  const path = collectionPath({ apiVersion: RBAC_VERSION, kind: "RoleBinding" });
  return client.list(path, { labelSelector: `${PROJECT_LABEL}=${name}` });
}

async function withdrawFormer(run: ProviderRun, inputs: ProjectMembersInputs): Promise<ProjectMembersState> {
  const { client, cluster } = await run.connect(inputs);
  await withdraw(client, inputs);
  return { ...inputs, cluster };
}

function withdraw(client: Client, members: RoleHolders): Promise<void> {
  return retryOnConflict(async () => {
    for (const binding of excessBindings(await bindingsOf(client, members), members)) {
      const { metadata, subjects } = binding;
      await client.patch(objectPath(binding), { metadata: { resourceVersion: metadata.resourceVersion }, subjects });
    }
  });
}
