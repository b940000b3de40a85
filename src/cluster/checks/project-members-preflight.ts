import { collectionPath } from "../../kube/paths.ts";
import { type ClusterRole, RBAC_VERSION, subjectKey } from "../../kube/rbac.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import { OWNER } from "../../stack/model/labels.ts";
import { projectObjectName } from "../../stack/model/names.ts";
import { joinsBeyondProjects, membersOfExternalProjects } from "../../stack/model/project-joins.ts";
import type { Project } from "../../stack/model/projects.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { grantedGates } from "../../tenancy/guard/rights.ts";
import { type ProjectRecord, projectRecord, recordOf } from "../../tenancy/projects/manifests.ts";
import { profileFault } from "../../tenancy/projects/required-profile.ts";
import { joinsRoleName } from "../../tenancy/projects/roles.ts";
import { quote, someOf } from "../../wording.ts";
import { type Client, ifForbidden } from "../client/client.ts";

export const CLUSTER_ROLES = collectionPath({ apiVersion: RBAC_VERSION, kind: "ClusterRole" });

/** A project as its own stack declares it, or why this stack cannot use it. */
type Declared = { readonly project: Project } & ({ readonly record: ProjectRecord } | { readonly fault: string });

/** A stack's manifests depend on its file alone, so what it assumes of other stacks' projects is checked here. */
export async function membersPreflight(stack: Stack, client: Client) {
  const used = new Set(stack.namespaces.flatMap(({ projects }) => projects));
  const declared = await Promise.all(
    stack.projects
      .filter(({ name }) => used.has(name))
      .map((project) =>
        project.role === "external"
          ? readProject(project, stack, client)
          : { project, record: projectRecord(project, stack) },
      ),
  );
  const problems: Problem[] = declared.flatMap((it) =>
    stack.namespaces
      .filter(({ projects }) => projects.includes(it.project.name))
      .flatMap((member) => {
        const message = "fault" in it ? it.fault : memberFault(member, it.project, it.record, stack);
        return message ? { path: ["namespaces", member.name, "project"], message } : [];
      }),
  );
  // The rules have judged the namespaces that have only this stack's projects.
  const namespaces = membersOfExternalProjects(stack);
  const warnings: string[] = [];
  for (const beyond of joinsBeyondProjects({ namespaces, projects: declared.map(({ project }) => project) })) {
    const { namespace, index, isError, message } = beyond;
    if (isError) problems.push({ path: ["namespaces", namespace, "joins", index], message });
    else warnings.push(`${namespace}: ${message}`);
  }
  return { problems, warnings };
}

async function readProject(project: Project, stack: Stack, client: Client): Promise<Declared> {
  // `previews` may read only the roles that it may bind, so it gets a 403 for a misspelt name too.
  const read = (role: string) =>
    client.get<ClusterRole>(`${CLUSTER_ROLES}/${role}`).catch(ifForbidden("forbidden" as const));
  const [name, role] = [quote(project.name), projectObjectName(project.name)];
  const [live, joinsRole] = await Promise.all([read(role), read(joinsRoleName(project.name))]);
  if (live === "forbidden") {
    const fault = `The cluster has no project ${name}, or this login may not use it: that needs get and bind on the ClusterRole ${role}.`;
    return { project, fault };
  }
  const record = live && recordOf(live);
  if (!record) {
    return {
      project,
      fault: `The cluster has no project ${name}. Declare it under projects, or apply the stack that does.`,
    };
  }
  if (live.metadata.annotations?.[OWNER] === stack.owner) {
    return { project, fault: `The project ${name} is leaving this stack.` };
  }
  // A `previews` project has no role for its joins, since its confinement holds it to them.
  if (record.role === "previews") return { project, record };
  if (joinsRole !== "forbidden") {
    const joins = grantedGates(joinsRole?.rules ?? []);
    return { project: { ...project, joins, enforceJoins: record.enforceJoins ?? false }, record };
  }
  const fault = `The project ${name} enforces its joins. To read them, this login needs get on the ClusterRole ${joinsRoleName(project.name)}.`;
  return record.enforceJoins ? { project, fault } : { project, record };
}

function memberFault(member: Namespace, project: Project, record: ProjectRecord, stack: Stack): string | undefined {
  const name = quote(project.name);
  if (record.role === "review") return `${name} reads the whole cluster, and has no namespaces.`;
  if (record.role === "previews" && !record.namespaces.some((glob) => overlap(glob, member.name))) {
    return `${quote(member.name)} does not match the namespaces of ${name}: ${someOf(record.namespaces)}.`;
  }
  if (record.clusterId !== stack.rancher?.clusterId) {
    return `Give this stack the same rancher key as the stack that declares ${name}, or none if that has none.`;
  }
  const { subjects, clusterRole, profile } = record;
  const [held, assumed] = [subjects, project.subjects].map((list) => list.map(subjectKey).sort().join("\n"));
  if (held === assumed && clusterRole === project.clusterRole)
    return profile && profileFault(member, project.name, profile);
  const role = clusterRole ? { clusterRole, external: true } : "external";
  const entry = JSON.stringify({ [project.name]: { role, subjects } });
  return `${name} has ${held === assumed ? "another role" : "other subjects"} than this stack would bind. Under projects, write: ${entry}`;
}
