import type { KubeObject, ObjectMeta } from "../../kube/objects.ts";
import { type ClusterRole, RBAC_GROUP, RBAC_VERSION, type RbacRule, type RoleBinding } from "../../kube/rbac.ts";
import { MANAGED, OWNER, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { projectObjectName } from "../../stack/model/names.ts";
import { accountProjects, ownProjects, type Project } from "../../stack/model/projects.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { type AdmissionObject, admissionObjects } from "../guard/admission.ts";
import { joinRule } from "../guard/rights.ts";
import { confinementRules, previewsRules } from "./confinement.ts";
import { memberRules, REVIEW } from "./roles.ts";

/** On a project's ClusterRole: what other stacks need to know of the project, as JSON. */
export const PROJECT_RECORD = "nsjoin/project-record";

export type ProjectRecord = Pick<Project, "subjects" | "namespaces"> & {
  readonly role: string;
  readonly clusterId?: string;
};

/** These always deny, whatever the guard does: without them, `previews` could delete any namespace. */
export function confinementManifests(stack: Stack): AdmissionObject[] {
  return stack.projects
    .filter(({ role }) => role === "previews")
    .flatMap((project) =>
      confinementRules(project, stack)
        .flatMap((rules) => admissionObjects(rules, ["Deny"], stack.owner))
        .map((object) => ({ ...object, metadata: projectMetadata(object.metadata.name, project, stack) })),
    );
}

/** The roles of a stack's projects and their cluster-wide bindings. The confinement must be in force first. */
export function rightsManifests(stack: Stack): (ClusterRole | RoleBinding)[] {
  return ownProjects(stack).flatMap((project) => {
    const { name, role, subjects, namespaces } = project;
    const record: ProjectRecord = {
      role: typeof role === "string" ? role : "rules",
      subjects,
      namespaces,
      clusterId: stack.rancher?.clusterId,
    };
    const metadata = projectMetadata(projectObjectName(name), project, stack);
    const annotations = { ...metadata.annotations, [PROJECT_RECORD]: JSON.stringify(record) };
    const member = clusterRole({ ...metadata, annotations }, memberRules(project));
    const [purpose, rules] = clusterWideRules(project, stack);
    if (rules.length === 0) return [member];
    // Named by purpose, so that a change of role makes new objects and never widens one that is already bound.
    const wide = projectMetadata(`nsjoin-${purpose}-${name}`, project, stack);
    return [member, clusterRole(wide, rules), binding("ClusterRoleBinding", wide, project)];
  });
}

function clusterWideRules(project: Project, stack: Stack): [string, readonly RbacRule[]] {
  if (project.role === "previews") return ["previews", previewsRules(project, stack)];
  return project.role === "review" ? ["review", REVIEW] : ["joins", project.joins.map(joinRule)];
}

export function accountManifests(stack: Stack): KubeObject[] {
  return accountProjects(stack).map((project) => ({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { ...projectMetadata(project.name, project, stack), namespace: projectObjectName(project.name) },
    automountServiceAccountToken: false,
  }));
}

/** The binding that a namespace inherits from its project, if it has one. */
export function memberBindings(namespace: Namespace, stack: Stack): RoleBinding[] {
  return stack.projects
    .filter(({ name }) => name === namespace.project)
    .map((project) => {
      const metadata = projectMetadata(projectObjectName(project.name), project, stack);
      return binding("RoleBinding", { ...metadata, namespace: namespace.name }, project);
    });
}

export function projectMetadata(name: string, project: Project, { owner }: Stack): ObjectMeta {
  return { name, labels: { ...MANAGED, [PROJECT_LABEL]: project.name }, annotations: { [OWNER]: owner } };
}

function clusterRole(metadata: ObjectMeta, rules: readonly RbacRule[]): ClusterRole {
  return { apiVersion: RBAC_VERSION, kind: "ClusterRole", metadata, ...(rules.length > 0 && { rules }) };
}

/** Binds the ClusterRole of the same name. */
function binding(kind: RoleBinding["kind"], metadata: ObjectMeta, { subjects }: Project): RoleBinding {
  return {
    apiVersion: RBAC_VERSION,
    kind,
    metadata,
    roleRef: { apiGroup: RBAC_GROUP, kind: "ClusterRole", name: metadata.name },
    subjects: subjects.map((it) => (it.kind === "ServiceAccount" ? it : { ...it, apiGroup: RBAC_GROUP })),
  };
}
