import type { NamespaceConfig, StackConfig } from "../config/schema.ts";
import type { RbacRule, Subject } from "../kube/rbac.ts";
import { overlap } from "./glob-overlap.ts";
import { projectObjectName } from "./names.ts";
import { type Rancher, rancherUserId } from "./rancher-ids.ts";

export type Preset = "monitoring" | "deploy" | "previews" | "review";

export interface Project {
  readonly name: string;
  /** `external` if another stack declares the project, and this one only gives it namespaces. */
  readonly role: Preset | "external" | readonly RbacRule[];
  readonly subjects: readonly Subject[];
  /** Whether its one subject is the ServiceAccount or Rancher user that nsjoin makes for it. */
  readonly hasOwnIdentity: boolean;
  readonly namespaces: readonly string[];
  readonly joins: readonly { readonly to: string; readonly gate: string }[];
  readonly labels: readonly string[];
  readonly annotations: readonly string[];
}

export interface Guard {
  readonly admins: readonly Subject[];
  readonly exempt: readonly Subject[];
}

/** Who may do what on a stack's cluster. */
export interface Tenancy {
  readonly guard?: Guard;
  readonly projects: readonly Project[];
  readonly rancher?: Rancher;
}

export function tenancyModel({ guard, projects = {}, namespaces = {}, rancher }: StackConfig): Tenancy {
  const named = Object.values(namespaces).flatMap(({ project }) => project ?? []);
  const declared = new Map(Object.entries(projects));
  const { admins, exempt } = typeof guard === "object" ? guard : {};
  return {
    guard: guard ? { admins: callers(admins), exempt: callers(exempt) } : undefined,
    rancher,
    projects: [...new Set([...declared.keys(), ...named])].sort().map((name) => {
      const { role, subjects, joins = [], ...lists } = declared.get(name) ?? { role: "external" as const };
      return {
        ...{ name, role, namespaces: [], labels: [], annotations: [], ...lists },
        subjects: subjects ?? [ownIdentity(name, rancher)],
        hasOwnIdentity: !subjects,
        joins: joins.map((join) => join.split("/")).map(([to = "", gate = "default"]) => ({ to, gate })),
      };
    }),
  };
}

function callers(entries: readonly (string | Subject)[] = []): Subject[] {
  return entries.flatMap((entry) =>
    typeof entry === "string" ? (["User", "Group"] as const).map((kind) => ({ kind, name: entry })) : entry,
  );
}

function ownIdentity(project: string, rancher: Rancher | undefined): Subject {
  return rancher
    ? { kind: "User", name: rancherUserId(rancher, project) }
    : { kind: "ServiceAccount", namespace: projectObjectName(project), name: project };
}

/** The projects that a stack declares, and so creates. */
export function ownProjects({ projects }: Tenancy): Project[] {
  return projects.filter(({ role }) => role !== "external");
}

/** The projects for which a stack makes a ServiceAccount. */
export function accountProjects(tenancy: Tenancy): Project[] {
  return tenancy.rancher ? [] : ownProjects(tenancy).filter(({ hasOwnIdentity }) => hasOwnIdentity);
}

/**
 * A stack's namespaces with their projects filled in, and one more for each project's ServiceAccount: whoever can run
 * a pod beside a ServiceAccount can use it.
 */
export function withProjects(
  namespaces: StackConfig["namespaces"] = {},
  tenancy: Tenancy,
): Record<string, NamespaceConfig> {
  const byPattern = (name: string) =>
    tenancy.projects.find((project) => project.namespaces.some((glob) => overlap(glob, name)))?.name;
  const home: NamespaceConfig = { lifetime: "long-lived", reclaim: "delete", egress: "open" };
  return Object.fromEntries([
    ...Object.entries(namespaces).map(([name, entry]) => [
      name,
      { ...entry, project: entry.project ?? byPattern(name) },
    ]),
    ...accountProjects(tenancy).map(({ name }) => [projectObjectName(name), home]),
  ]);
}
