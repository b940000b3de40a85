import type { KubeObject, ObjectMeta } from "../../kube/objects.ts";
import { type ClusterRole, RBAC_GROUP, RBAC_VERSION, type RbacRule, type RoleBinding } from "../../kube/rbac.ts";
import { MANAGED, OWNER, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { projectObjectName, withHash } from "../../stack/model/names.ts";
import { accountProjects, ownProjects, type Project } from "../../stack/model/projects.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { type AdmissionObject, admissionObjects } from "../guard/admission.ts";
import { joinRule } from "../guard/rights.ts";
import { confinementRules, previewsRules } from "./confinement.ts";
import { profileRules } from "./profile-rules.ts";
import { profileOf, type RequiredProfile, requiredProfile } from "./required-profile.ts";
import { EXPLAIN, joinsRoleName, memberRules, REVIEW } from "./roles.ts";

/** On a project's ClusterRole: what other stacks need to know of the project, as JSON. */
const PROJECT_RECORD = "nsjoin/project-record";

export interface ProjectRecord extends Pick<Project, "subjects" | "namespaces" | "clusterRole"> {
  readonly role: string;
  readonly clusterId?: string;
  readonly enforceJoins?: true;
  readonly profile?: RequiredProfile;
}

export function recordOf({ metadata }: KubeObject): ProjectRecord | undefined {
  const text = metadata.annotations?.[PROJECT_RECORD];
  return text ? JSON.parse(text) : undefined;
}

/** These always deny, whatever the guard does: without them, `previews` could delete any namespace. */
export function confinementManifests(stack: Stack): AdmissionObject[] {
  return stack.projects
    .filter(({ role }) => role === "previews")
    .flatMap((project) =>
      [...confinementRules(project, stack, profileOf(project, stack)), ...profileRules(project, stack)]
        .flatMap((rules) => admissionObjects(rules, ["Deny"], stack.owner))
        .map((object) => ({ ...object, metadata: projectMetadata(object.metadata.name, project, stack) })),
    );
}

/** The roles of a stack's projects and their cluster-wide bindings. The confinement must be in force first. */
export function rightsManifests(stack: Stack): (ClusterRole | RoleBinding)[] {
  return ownProjects(stack).flatMap((project) => {
    const metadata = projectMetadata(projectObjectName(project.name), project, stack);
    const annotations = { ...metadata.annotations, [PROJECT_RECORD]: JSON.stringify(projectRecord(project, stack)) };
    return [
      clusterRole({ ...metadata, annotations }, memberRules(project)),
      ...clusterWideRules(project, stack).flatMap(([name, rules]) => {
        const wide = projectMetadata(name, project, stack);
        return rules.length > 0 ? [clusterRole(wide, rules), binding("ClusterRoleBinding", wide, name, project)] : [];
      }),
    ];
  });
}

export function projectRecord(project: Project, stack: Stack): ProjectRecord {
  const { role, subjects, namespaces, clusterRole, enforceJoins } = project;
  const profile = profileOf(project, stack);
  return {
    role: typeof role === "string" ? role : "rules",
    subjects,
    namespaces,
    clusterId: stack.rancher?.clusterId,
    clusterRole,
    enforceJoins: enforceJoins || undefined,
    profile: profile && requiredProfile(profile),
  };
}

/** Each role is named by its purpose, so that a change of role makes new objects and never widens one that is bound. */
function clusterWideRules(project: Project, stack: Stack): [name: string, rules: readonly RbacRule[]][] {
  const { name, role, joins, explain } = project;
  return [
    [`nsjoin-previews-${name}`, role === "previews" ? previewsRules(project, stack) : []],
    [`nsjoin-review-${name}`, role === "review" ? REVIEW : []],
    [joinsRoleName(name), role === "previews" ? [] : joins.map(joinRule)],
    [`nsjoin-explain-${name}`, explain ? EXPLAIN : []],
  ];
}

export function accountManifests(stack: Stack): KubeObject[] {
  return accountProjects(stack).map((project) => ({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { ...projectMetadata(project.name, project, stack), namespace: projectObjectName(project.name) },
    automountServiceAccountToken: false,
  }));
}

/** The bindings that a namespace inherits: one from each of its projects. */
export function memberBindings(namespace: Namespace, stack: Stack): RoleBinding[] {
  return stack.projects
    .filter(({ name }) => namespace.projects.includes(name))
    .map((project) => {
      const metadata = { ...projectMetadata(memberBindingName(project), project, stack), namespace: namespace.name };
      return binding("RoleBinding", metadata, project.clusterRole ?? projectObjectName(project.name), project);
    });
}

/** A binding's role cannot change, so its name follows the role. */
export function memberBindingName({ name, clusterRole }: Pick<Project, "name" | "clusterRole">): string {
  return clusterRole ? `${projectObjectName(name)}.${withHash("role", clusterRole, 63)}` : projectObjectName(name);
}

export function projectMetadata(name: string, project: Project, { owner }: Stack): ObjectMeta {
  return { name, labels: { ...MANAGED, [PROJECT_LABEL]: project.name }, annotations: { [OWNER]: owner } };
}

function clusterRole(metadata: ObjectMeta, rules: readonly RbacRule[]): ClusterRole {
  return { apiVersion: RBAC_VERSION, kind: "ClusterRole", metadata, ...(rules.length > 0 && { rules }) };
}

function binding(kind: RoleBinding["kind"], metadata: ObjectMeta, role: string, { subjects }: Project): RoleBinding {
  return {
    apiVersion: RBAC_VERSION,
    kind,
    metadata,
    roleRef: { apiGroup: RBAC_GROUP, kind: "ClusterRole", name: role },
    subjects: subjects.map((it) => (it.kind === "ServiceAccount" ? it : { ...it, apiGroup: RBAC_GROUP })),
  };
}
