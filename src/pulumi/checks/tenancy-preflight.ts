import pMap from "p-map";
import type { KubeObject } from "../../kube/objects.ts";
import { NAMESPACES, objectPath } from "../../kube/paths.ts";
import { Client } from "../../sources/cluster/client.ts";
import type { KeyPath, Problem } from "../../stack/config/problem.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import { LIFETIME_LABEL, OWNER, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { ownProjects, type Project } from "../../stack/model/projects.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { admissionManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { recordOf, rightsManifests } from "../../tenancy/projects/manifests.ts";
import { rancherProjects } from "../../tenancy/rancher/manifests.ts";
import { quote, someOf } from "../../wording.ts";
import { CLUSTER_ROLES, membersPreflight } from "./project-members-preflight.ts";

/** Holds a stack's guard and projects against its clusters. A stack with neither makes no request. */
export async function tenancyPreflight(
  stack: Stack,
  client: Client,
): Promise<{ problems: Problem[]; warnings: string[] }> {
  const onRancher = rancherProjects(stack).flatMap(({ project, global }) => [project, ...global]);
  const [members, ...found] = await Promise.all([
    membersPreflight(stack, client),
    ownershipProblems([...admissionManifests(stack), ...rightsManifests(stack)], stack, client),
    onRancher.length > 0 ? ownershipProblems(onRancher, stack, new Client(stack.rancher?.context)) : [],
    overlapProblems(stack, client),
    missingRoleProblems(stack, client),
  ]);
  return { problems: [...found.flat(), ...members.problems], warnings: members.warnings };
}

/** Kubernetes accepts a binding to a role that does not exist, and whoever makes that role later decides what it grants. */
async function missingRoleProblems(stack: Stack, client: Client): Promise<Problem[]> {
  const check = async ({ name, clusterRole }: Project): Promise<Problem[]> => {
    if (!clusterRole || (await client.get(`${CLUSTER_ROLES}/${clusterRole}`))) return [];
    const message = `The cluster has no ClusterRole ${quote(clusterRole)}. Create it first.`;
    return [{ path: ["projects", name, "role", "clusterRole"], message }];
  };
  return (await pMap(ownProjects(stack), check, { concurrency: 16 })).flat();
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
