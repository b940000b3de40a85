import { type RoleBinding, subjectKey } from "../../kube/rbac.ts";
import { OWNER } from "../../stack/model/labels.ts";
import { projectObjectName } from "../../stack/model/names.ts";
import type { Project } from "../../stack/model/projects.ts";
import { memberBindingName } from "./manifests.ts";

/** Who holds a project's role, according to the stack that declares the project. */
export interface RoleHolders extends Pick<Project, "name" | "subjects" | "clusterRole"> {
  readonly owner: string;
}

/** The project's bindings that others have made and that grant too much, each with only the subjects that may stay. */
export function excessBindings(live: readonly RoleBinding[], members: RoleHolders): RoleBinding[] {
  const holders = new Set(members.subjects.map(subjectKey));
  return live
    .filter(({ metadata }) => metadata.annotations?.[OWNER] !== members.owner)
    .filter(({ metadata }) => metadata.name.split(".")[0] === projectObjectName(members.name))
    .flatMap((binding) => {
      const isOfFormerRole = binding.metadata.name !== memberBindingName(members);
      const { subjects: bound = [] } = binding;
      const subjects = isOfFormerRole ? [] : bound.filter((subject) => holders.has(subjectKey(subject)));
      return subjects.length < bound.length ? { ...binding, subjects } : [];
    });
}
