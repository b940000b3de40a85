import pMap from "p-map";
import type { KubeObject, NamespaceObject } from "../../kube/objects.ts";
import { collectionPath, NAMESPACES, objectPath } from "../../kube/paths.ts";
import type { KeyPath, Problem } from "../../stack/config/problem.ts";
import { isCopy } from "../../stack/lifecycle/ownership.ts";
import { overlap } from "../../stack/model/glob-overlap.ts";
import { LIFETIME_LABEL, OWNER, PROJECT_LABEL } from "../../stack/model/labels.ts";
import { ownProjects, type Project } from "../../stack/model/projects.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { admissionManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { recordOf, rightsManifests } from "../../tenancy/projects/manifests.ts";
import { holdsPodsBack } from "../../tenancy/projects/required-profile.ts";
import { rancherManifests, rancherProjects } from "../../tenancy/rancher/manifests.ts";
import { quote, someOf } from "../../wording.ts";
import { ApiError, Client } from "../client/client.ts";
import { CLUSTER_ROLES, membersPreflight } from "./project-members-preflight.ts";

/** Holds a stack's guard and projects against its clusters. A stack with neither makes no request. */
export async function tenancyPreflight(
  stack: Stack,
  client: Client,
): Promise<{ problems: Problem[]; warnings: string[] }> {
  const onRancher = rancherProjects(stack).flatMap(({ project, global }) => [project, ...global]);
  const [members, patterns, ...found] = await Promise.all([
    membersPreflight(stack, client),
    patternPreflight(stack, client),
    ownershipProblems([...admissionManifests(stack), ...rightsManifests(stack)], stack, client),
    onRancher.length > 0 ? ownershipProblems(onRancher, stack, new Client(stack.rancher?.context)) : [],
    missingRoleProblems(stack, client),
  ]);
  return {
    problems: [...found.flat(), ...patterns.problems, ...members.problems],
    warnings: [...patterns.warnings, ...members.warnings],
  };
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
async function ownershipProblems(objects: KubeObject[], stack: Stack, client: Client): Promise<Problem[]> {
  const restored = new Map<string, Promise<boolean>>();
  const isRestored = (holder: string) => {
    restored.set(holder, restored.get(holder) ?? takesOverRestore(stack, holder, client));
    return restored.get(holder);
  };
  const check = async (object: KubeObject): Promise<Problem[]> => {
    const live = await client.get<KubeObject>(objectPath(object));
    const holder = live?.metadata.annotations?.[OWNER];
    if (!live || holder === stack.owner || (holder && (await isRestored(holder)))) return [];
    const { name, labels } = object.metadata;
    const project = labels?.[PROJECT_LABEL];
    const path: KeyPath = project ? ["projects", project] : ["guard"];
    const advice = project
      ? "Choose another name, or use that project with role: external."
      : "A cluster has one guard. Remove nsjoin:guard from this stack, which that guard then covers.";
    const fault = holder ? `belongs to ${quote(holder)}. ${advice}` : "already exists, and nsjoin did not make it.";
    return [{ path, message: `The ${object.kind} ${name} ${fault}` }];
  };
  const problems = (await pMap(objects, check, { concurrency: 16 })).flat();
  // One object is enough to say that a guard or a project is taken.
  return [...Map.groupBy(problems, ({ path }) => path.join()).values()].flatMap((same) => same.slice(0, 1));
}

/** Holds the patterns of the stack's projects against other stacks' projects, and against the cluster's namespaces. */
async function patternPreflight(stack: Stack, client: Client): Promise<{ problems: Problem[]; warnings: string[] }> {
  const problems: Problem[] = [];
  const warnings: string[] = [];
  const projects = ownProjects(stack).filter(({ namespaces }) => namespaces.length > 0);
  if (projects.length === 0) return { problems, warnings };
  const live = (await client.list(CLUSTER_ROLES, { labelSelector: PROJECT_LABEL })).map((role) => ({
    name: role.metadata.labels?.[PROJECT_LABEL],
    owner: role.metadata.annotations?.[OWNER],
    record: recordOf(role),
  }));
  const declared = new Set(stack.namespaces.map(({ name }) => name));
  const lasting = (await client.list(NAMESPACES, { labelSelector: `${LIFETIME_LABEL}!=short-lived` }))
    .map(({ metadata }) => metadata)
    .filter(({ name }) => !declared.has(name));
  for (const project of projects) {
    const { name, role, namespaces } = project;
    const applied = live.find((it) => it.name === name && it.record?.role === role)?.record?.namespaces ?? [];
    for (const [index, glob] of namespaces.entries()) {
      const refuse = (message: string) => problems.push({ path: ["projects", name, "namespaces", index], message });
      for (const other of live) {
        if (other.owner === stack.owner || !other.record?.namespaces.some((theirs) => overlap(glob, theirs))) continue;
        refuse(`${quote(glob)} overlaps the project ${quote(other.name)} of ${quote(other.owner)}.`);
      }
      const matching = role === "previews" ? lasting.filter((other) => overlap(glob, other.name)) : [];
      if (matching.length === 0) continue;
      const names = matching.map((other) => other.name);
      // A service's groups get their labels only after the first run, which must pass if that harms none of them.
      const isHarmful = holdsPodsBack(project, stack) || matching.some(({ labels }) => labels?.[LIFETIME_LABEL]);
      const message = `${quote(glob)} overlaps the cluster's ${someOf(names)}, not labelled short-lived.`;
      // Once the pattern is in force, a refusal would let whoever can create a namespace stop this stack.
      if (isHarmful && !applied.includes(glob)) refuse(message);
      else
        warnings.push(
          `${message} The project ${quote(name)} may join any gate there. Delete or label such namespaces.`,
        );
    }
  }
  return { problems, warnings };
}

/**
 * Whether the stack adopts from an owner that is in this cluster only as a restored backup. Every namespace with that
 * owner is then a copy, and nobody is left to hand over the guard and the projects.
 */
async function takesOverRestore({ namespaces }: Stack, holder: string, client: Client): Promise<boolean> {
  if (!namespaces.some(({ adopt }) => typeof adopt === "object" && adopt.from === holder)) return false;
  const all = await client.list<NamespaceObject>(NAMESPACES, { labelSelector: LIFETIME_LABEL });
  const marked = all.filter(({ metadata }) => metadata.annotations?.[OWNER] === holder);
  return marked.length > 0 && marked.every(isCopy);
}

/** The words of Rancher's webhook. */
const REFUSAL = "for disabled local provider";

const MESSAGE = [
  "Rancher refuses this project's CI user, because its feature hide-local-auth-provider forbids new local users.",
  "List a user or group of your own identity provider in its place, such as:",
  '  subjects: [{ kind: Group, name: "okta_group://ci" }]',
].join("\n");

/** The projects whose CI user Rancher would refuse to create. It asks in a dry run. */
export async function rancherUserProblems(stack: Stack): Promise<Problem[]> {
  const users = rancherManifests(stack).filter(({ kind }) => kind === "User");
  if (users.length === 0) return [];
  const client = new Client(stack.rancher?.context);
  const problems: Problem[] = [];
  for (const user of users) {
    if (await client.get(`${collectionPath(user)}/${user.metadata.name}`)) continue;
    await client.request("POST", collectionPath(user), { body: user, query: { dryRun: "All" } }).catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      // Any other refusal, such as that of a login which may only read, says nothing about the run itself.
      if (!error.message.includes(REFUSAL)) return;
      problems.push({ path: ["projects", user.metadata.labels?.[PROJECT_LABEL] ?? ""], message: MESSAGE });
    });
  }
  return problems;
}
