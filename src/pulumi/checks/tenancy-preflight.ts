import pMap from "p-map";
import type { KubeObject } from "../../kube/objects.ts";
import { collectionPath, NAMESPACES, objectPath } from "../../kube/paths.ts";
import { RBAC_VERSION, subjectKey } from "../../kube/rbac.ts";
import { Client, hasStatus } from "../../sources/cluster/client.ts";
import type { KeyPath, Problem } from "../../stack/config/problem.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import { LIFETIME_LABEL, OWNER, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { projectObjectName } from "../../stack/model/names.ts";
import { ownProjects, type Project } from "../../stack/model/projects.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { admissionManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { PROJECT_RECORD, type ProjectRecord, rightsManifests } from "../../tenancy/projects/manifests.ts";
import { rancherProjects } from "../../tenancy/rancher/manifests.ts";
import { quote, someOf } from "../../wording.ts";

const CLUSTER_ROLES = collectionPath({ apiVersion: RBAC_VERSION, kind: "ClusterRole" });

/** Holds a stack's guard and projects against its clusters. A stack with neither makes no request. */
export async function tenancyProblems(stack: Stack, client: Client): Promise<Problem[]> {
  const onRancher = rancherProjects(stack).flatMap(({ project, global }) => [project, ...global]);
  const found = await Promise.all([
    ownershipProblems([...admissionManifests(stack), ...rightsManifests(stack)], stack, client),
    onRancher.length > 0 ? ownershipProblems(onRancher, stack, new Client(stack.rancher?.context)) : [],
    overlapProblems(stack, client),
    ...stack.projects.filter(({ role }) => role === "external").map((it) => externalProblems(it, stack, client)),
  ]);
  return found.flat();
}

/** The Kubernetes provider would take over an object that exists, and a destroy would then delete it. */
async function ownershipProblems(objects: KubeObject[], { owner }: Stack, client: Client): Promise<Problem[]> {
  const check = async (object: KubeObject): Promise<Problem[]> => {
    const live = await client.get<KubeObject>(objectPath(object));
    const holder = live?.metadata.annotations?.[OWNER];
    if (!live || holder === owner) return [];
    const { name, labels } = object.metadata;
    const project = labels?.[PROJECT_LABEL];
    const path: KeyPath = project ? ["projects", project] : ["guard"];
    const advice = project
      ? "Choose another name, or use that project with role: external."
      : "A cluster has one guard.";
    const fault = holder ? `belongs to ${quote(holder)}. ${advice}` : "already exists, and nsjoin did not make it.";
    return [{ path, message: `The ${object.kind} ${name} ${fault}` }];
  };
  const problems = (await pMap(objects, check, { concurrency: 16 })).flat();
  // One object is enough to say that a guard or a project is taken.
  return [...Map.groupBy(problems, ({ path }) => path.join()).values()].flatMap((same) => same.slice(0, 1));
}

function recordOf({ metadata }: KubeObject): ProjectRecord | undefined {
  const text = metadata.annotations?.[PROJECT_RECORD];
  return text ? JSON.parse(text) : undefined;
}

async function overlapProblems(stack: Stack, client: Client): Promise<Problem[]> {
  const projects = ownProjects(stack).filter(({ namespaces }) => namespaces.length > 0);
  if (projects.length === 0) return [];
  const roles = await client.list(CLUSTER_ROLES, { labelSelector: PROJECT_LABEL });
  const theirs = roles.filter(({ metadata }) => metadata.annotations?.[OWNER] !== stack.owner);
  const lasting = (await client.list(NAMESPACES, { labelSelector: `${LIFETIME_LABEL}!=short-lived` }))
    .map(({ metadata }) => metadata.name)
    .filter((name) => !stack.namespaces.some((own) => own.name === name));
  return projects.flatMap(({ name, role, namespaces }) =>
    namespaces.flatMap((glob, index) => {
      const names = role === "previews" ? lasting.filter((other) => overlap(glob, other)) : [];
      const overlaps = theirs
        .filter((it) => recordOf(it)?.namespaces.some((other) => overlap(glob, other)))
        .map(
          ({ metadata: { labels, annotations } }) =>
            `the project ${quote(labels?.[PROJECT_LABEL])} of ${quote(annotations?.[OWNER])}`,
        );
      if (names.length > 0) overlaps.push(`the cluster's ${someOf(names)}, not labelled short-lived`);
      return overlaps.map((what) => ({
        path: ["projects", name, "namespaces", index],
        message: `${quote(glob)} overlaps ${what}.`,
      }));
    }),
  );
}

/** A stack's manifests depend on its file alone, so what it assumes of another stack's project is checked here. */
async function externalProblems(project: Project, stack: Stack, client: Client): Promise<Problem[]> {
  const members = stack.namespaces.filter((namespace) => namespace.project === project.name);
  if (members.length === 0) return [];
  const role = projectObjectName(project.name);
  // `previews` may read only the roles that it may bind, so it gets a 403 for a misspelt name too.
  const answer = await client
    .get<KubeObject>(`${CLUSTER_ROLES}/${role}`)
    .catch((error) => (hasStatus(error, 403) ? ("forbidden" as const) : Promise.reject(error)));
  const live = answer === "forbidden" ? undefined : answer;
  const record = live && recordOf(live);
  const name = quote(project.name);
  const fault = (member: string): string | undefined => {
    if (answer === "forbidden") {
      return `The cluster has no project ${name}, or this login may not use it: that needs get and bind on the ClusterRole ${role}.`;
    }
    if (!record) return `The cluster has no project ${name}. Declare it under projects, or apply the stack that does.`;
    if (live.metadata.annotations?.[OWNER] === stack.owner) return `The project ${name} is leaving this stack.`;
    if (record.role === "review") return `${name} reads the whole cluster, and has no namespaces.`;
    if (record.role === "previews" && !record.namespaces.some((glob) => overlap(glob, member))) {
      return `${quote(member)} does not match the namespaces of ${name}: ${someOf(record.namespaces)}.`;
    }
    if (record.clusterId !== stack.rancher?.clusterId) {
      return `Give this stack the same rancher key as the stack that declares ${name}, or none if that has none.`;
    }
    const [held, assumed] = [record, project].map(({ subjects }) => subjects.map(subjectKey).sort().join("\n"));
    if (held === assumed) return undefined;
    const entry = JSON.stringify({ [project.name]: { role: "external", subjects: record.subjects } });
    return `${name} has other subjects than this stack would bind. Under projects, write: ${entry}`;
  };
  return members.flatMap((member) => {
    const message = fault(member.name);
    return message ? [{ path: ["namespaces", member.name, "project"], message }] : [];
  });
}
