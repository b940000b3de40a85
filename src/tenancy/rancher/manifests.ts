import type { KubeObject } from "../../kube/objects.ts";
import { type Subject, subjectKey } from "../../kube/rbac.ts";
import { withHash } from "../../stack/model/names.ts";
import { ownProjects, type Project } from "../../stack/model/projects.ts";
import {
  RANCHER_VERSION,
  type Rancher,
  rancherMembership,
  rancherProjectId,
  rancherUserId,
} from "../../stack/model/rancher-ids.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { projectMetadata } from "../projects/manifests.ts";
import { memberRules } from "../projects/roles.ts";

/** What one project is on Rancher's management cluster. */
interface RancherProject {
  /** The value of its members' annotation. */
  readonly membership: string;
  readonly project: KubeObject;
  /** The RoleTemplate and, unless the project lists its subjects, the user. */
  readonly global: KubeObject[];
  /** In the namespace that a current Rancher makes for the project. The program asks the Project instead. */
  readonly bindings: KubeObject[];
}

export function rancherProjects(stack: Stack): RancherProject[] {
  const { rancher } = stack;
  return rancher ? ownProjects(stack).map((project) => rancherProject(project, rancher, stack)) : [];
}

export function rancherManifests(stack: Stack): KubeObject[] {
  return rancherProjects(stack).flatMap(({ project, global, bindings }) => [project, ...global, ...bindings]);
}

function rancherProject(project: Project, rancher: Rancher, stack: Stack): RancherProject {
  const { clusterId } = rancher;
  const object = (kind: string, name: string, fields: object, namespace?: string): KubeObject => ({
    apiVersion: RANCHER_VERSION,
    kind,
    metadata: { ...projectMetadata(name, project, stack), ...(namespace && { namespace }) },
    ...fields,
  });
  const [id, membership] = [rancherProjectId(project.name), rancherMembership(rancher, project.name)];
  const [displayName, description] = [`${project.name} (${clusterId})`, `Managed by the Pulumi stack ${stack.owner}`];
  const roleTemplateName = withHash(`nsjoin-${project.name}`, membership, 40);
  const userId = rancherUserId(rancher, project.name);
  const rules = memberRules(project);
  // When Rancher refreshes a local user that has no username, it disables that user's tokens.
  const user = {
    username: userId,
    displayName: `CI of ${displayName}`,
    description,
    principalIds: [`local://${userId}`],
  };
  return {
    membership,
    project: object(
      "Project",
      id,
      { spec: { clusterName: clusterId, displayName: project.name, description } },
      clusterId,
    ),
    global: [
      object("RoleTemplate", roleTemplateName, {
        displayName,
        description,
        context: "project",
        ...(rules.length > 0 && { rules }),
      }),
      ...(project.hasOwnIdentity ? [object("User", userId, user)] : []),
    ],
    // Rancher has no use for a ServiceAccount of the cluster, which has its RoleBindings like any subject.
    bindings: project.subjects
      .filter(({ kind }) => kind !== "ServiceAccount")
      .filter((subject, index, all) => all.findIndex((other) => subjectKey(other) === subjectKey(subject)) === index)
      .map((subject) => {
        // A binding cannot change, so its name follows its subject.
        const name = withHash("nsjoin", subjectKey(subject), 30);
        const fields = { projectName: membership, roleTemplateName, ...subjectField(subject) };
        return object("ProjectRoleTemplateBinding", name, fields, `${clusterId}-${id}`);
      }),
  };
}

function subjectField({ kind, name }: Subject): object {
  return kind === "Group" ? { groupPrincipalName: name } : { userName: name };
}
