export const PROJECT_PREFIX = "nsjoin-project-";

/** The name of a project's ClusterRole, of its RoleBindings, and of the namespace that holds its ServiceAccount. */
export function projectObjectName(project: string): string {
  return `${PROJECT_PREFIX}${project}`;
}
