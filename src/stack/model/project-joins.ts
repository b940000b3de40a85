import { quote, someOf } from "../../wording.ts";
import { overlap } from "./glob-overlap.ts";
import type { Project } from "./projects.ts";
import type { Join, Namespace, Stack } from "./stack.ts";

/** A declared join that none of its namespace's projects lists. */
interface JoinBeyondProjects {
  readonly namespace: string;
  /** The join's index in the config. */
  readonly index: number;
  /** Whether one of the projects has `enforceJoins`. */
  readonly isError: boolean;
  readonly message: string;
}

/** The namespaces whose joins cannot be judged without a project that another stack declares. */
export function membersOfExternalProjects({ namespaces, projects }: Stack): Namespace[] {
  const external = new Set(projects.filter(({ role }) => role === "external").map(({ name }) => name));
  return namespaces.filter((namespace) => namespace.projects.some((name) => external.has(name)));
}

/** A project that lists no joins and does not enforce them has no say. Among the others, any one may permit a join. */
export function joinsBeyondProjects({ namespaces, projects }: Pick<Stack, "namespaces" | "projects">) {
  const listing = projects.filter(({ joins, enforceJoins }) => joins.length > 0 || enforceJoins);
  return namespaces.flatMap((namespace) => {
    const own = listing.filter(({ name }) => namespace.projects.includes(name));
    return own.length > 0 ? joinsBeyond(namespace, own) : [];
  });
}

function joinsBeyond({ name, joins }: Namespace, projects: readonly Project[]): JoinBeyondProjects[] {
  const isError = projects.some(({ enforceJoins }) => enforceJoins);
  const listed = [...new Set(projects.flatMap(({ joins }) => joins.map(({ to, gate }) => `${to}/${gate}`)))];
  const whose = projects.map(({ name }) => quote(name)).join(" and ");
  const advice = `Add it to projects.${projects[0]?.name}.joins, or end the join.`;
  return joins.flatMap((join) => {
    const { to, gate, index } = join;
    if (index === undefined || projects.some((project) => permits(project, join))) return [];
    const message = `${to}/${gate} is not among the joins of the project ${whose}: ${someOf(listed) || "none"}. ${advice}`;
    return { namespace: name, index, isError, message };
  });
}

/** The namespaces of a `previews` project may join each other, since nobody can list them beforehand. */
function permits({ role, namespaces, joins }: Project, { to, gate }: Join): boolean {
  if (role === "previews" && namespaces.some((glob) => overlap(glob, to))) return true;
  return joins.some((listed) => listed.to === to && listed.gate === gate);
}
