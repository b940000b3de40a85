import { authenticatedName, type Subject, subjectKey } from "../../kube/rbac.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { overlap } from "../model/glob-overlap.ts";
import { PROJECT_PREFIX, SWEEP_NAMESPACE, splitGate } from "../model/names.ts";
import { CREATOR_ID, PROJECT_ID } from "../model/rancher-ids.ts";
import { DEFAULT_GATE } from "../model/stack.ts";
import type { ConfigOutline, ProjectOutline } from "./outline.ts";
import { type KeyPath, type Problem, under } from "./problem.ts";
import { missingGateIn } from "./references.ts";
import { isMap } from "./shapes.ts";

const PLATFORM_NAMES = [
  "default",
  "kube-*",
  "openshift",
  "openshift-*",
  "cattle-*",
  SWEEP_NAMESPACE,
  `${PROJECT_PREFIX}*`,
];

const PREVIEWS_KEYS = ["labels", "annotations", "profile"] as const;
const MEMBER_KEYS = ["namespaces", "joins", "enforceJoins", "explain"] as const;

/** Checks a stack's projects against each other, its namespaces and its guard. */
export function* projectProblems(stack: ConfigOutline): Generator<Problem> {
  for (const [name, project] of stack.projects) yield* under(["projects", name], ownProblems(name, project, stack));
  yield* memberProblems(stack);
  yield* accountProblems(stack);
}

function idleKeys({ role }: ProjectOutline): readonly (keyof ProjectOutline)[] {
  if (!role || role === "previews") return [];
  const isExternal = role === "external" || (isMap(role) && role.external);
  return isExternal || role === "review" ? [...PREVIEWS_KEYS, ...MEMBER_KEYS] : PREVIEWS_KEYS;
}

/** The first of a project's patterns that overlaps a name, or another pattern. */
function overlapping({ namespaces }: ProjectOutline, glob: string): string | undefined {
  return namespaces?.find((own) => own && overlap(own, glob)) ?? undefined;
}

function isWhole(subject: Partial<Record<"kind" | "name", unknown>> | null): subject is Subject {
  return Boolean(subject?.kind && subject.name);
}

function* ownProblems(name: string, project: ProjectOutline, stack: ConfigOutline): Generator<Problem> {
  const { role, profile, namespaces = [], joins, subjects } = project;
  const others = [...stack.projects].filter(([other]) => other !== name);
  for (const key of idleKeys(project)) {
    const isSet = [project[key]].flat().some(Boolean);
    if (isSet) yield { path: [key], message: "This key has no effect with this role. Remove it." };
  }
  const profiles = Object.keys(stack.profiles ?? {});
  if (role === "previews" && profile && !profiles.includes(profile)) {
    const hint = didYouMean(profile, profiles);
    yield {
      path: ["profile"],
      message: `There is no profile ${quote(profile)}.${hint} Declare it under nsjoin:profiles.`,
    };
  }
  if (role === "previews" && namespaces?.length === 0) {
    yield { path: ["namespaces"], message: 'previews needs the patterns of its namespaces, such as ["pr-*"].' };
  }
  for (const [index, glob] of namespaces?.entries() ?? []) {
    if (!glob) continue;
    const path = ["namespaces", index];
    const report = (what: string) => ({ path, message: `${quote(glob)} overlaps ${what}.` });
    const platform = PLATFORM_NAMES.filter((other) => overlap(glob, other));
    if (platform.length > 0) yield report(`the reserved ${someOf(platform)}`);
    for (const [other, theirs] of others) {
      const shared = overlapping(theirs, glob);
      if (shared) yield report(`${quote(shared)} of the project ${quote(other)}`);
    }
    const lasting = role === "previews" ? longLivedNames(stack, joins).filter((other) => overlap(glob, other)) : [];
    if (lasting.length > 0) yield report(`the long-lived ${someOf(lasting)}`);
  }
  for (const [index, join] of joins?.entries() ?? []) {
    const { to, gate = DEFAULT_GATE } = splitGate(join ?? "");
    const message =
      stack.namespaces.get(to)?.lifetime === "short-lived"
        ? `${quote(to)} is short-lived, so only its own stack can join it.`
        : missingGateIn(stack, to, gate);
    if (message) yield { path: ["joins", index], message };
  }
  for (const [index, held] of subjects?.entries() ?? []) {
    if (!isWhole(held) || role !== "previews") continue;
    const [other] =
      others.find(
        ([, it]) =>
          it.role === "previews" && it.subjects?.some((s) => isWhole(s) && subjectKey(s) === subjectKey(held)),
      ) ?? [];
    const message = `It also holds the previews project ${quote(other)}, and each would confine it out of the other.`;
    if (other) yield { path: ["subjects", index], message };
  }
}

/** `previews` can make any namespace that matches its patterns, and run a pod as any ServiceAccount in it. */
function* accountProblems({ guard, projects }: ConfigOutline): Generator<Problem> {
  const callers = guard instanceof Object ? guard : {};
  const lists = [
    ...(["admins", "exempt"] as const).map((key) => ({ path: ["guard", key], entries: callers[key], holder: "" })),
    ...[...projects].map(([holder, it]) => ({ path: ["projects", holder, "subjects"], entries: it.subjects, holder })),
  ];
  for (const { path, entries, holder } of lists) {
    for (const [index, entry] of entries?.entries() ?? []) {
      const caller = typeof entry === "string" ? entry : isWhole(entry) ? authenticatedName(entry) : "";
      const [, namespace] = /^system:serviceaccounts?:([^:]+)/.exec(caller) ?? [];
      if (!namespace) continue;
      for (const [name, project] of projects) {
        if (project.role !== "previews" || name === holder || !overlapping(project, namespace)) continue;
        yield {
          path: [...path, index],
          message: `The project ${quote(name)} can run pods in ${quote(namespace)}, and so act as its ServiceAccounts. Use another namespace.`,
        };
      }
    }
  }
}

function longLivedNames(
  { namespaces, external, systemPeers }: ConfigOutline,
  joins: ProjectOutline["joins"],
): string[] {
  const names = [
    ...[...namespaces].flatMap(([name, { lifetime }]) => (lifetime === "long-lived" ? name : [])),
    external,
    systemPeers?.map((peer) => peer?.namespace),
    joins?.map((join) => join && splitGate(join).to),
  ];
  return [...new Set(names.flat().flatMap((name) => name ?? []))];
}

/** Checks each namespace against the projects that it names, and the project whose patterns it matches. */
function* memberProblems(stack: ConfigOutline): Generator<Problem> {
  const { namespaces, projects, rancher } = stack;
  for (const [name, { project: written = [], profile = [], annotations }] of namespaces) {
    const named = [written].flat();
    const at = (message: string, ...path: KeyPath) => ({ path: ["namespaces", name, ...path], message });
    if (name.startsWith(PROJECT_PREFIX)) {
      yield at(`Names that start with ${PROJECT_PREFIX} hold projects' ServiceAccounts.`);
    }
    if (name === SWEEP_NAMESPACE) yield at(`${SWEEP_NAMESPACE} holds the sweep's ServiceAccount. Choose another name.`);
    const [holder, held] = [...projects].find(([, it]) => overlapping(it, name)) ?? [];
    for (const key of rancher && (named[0] ?? holder) ? [PROJECT_ID, CREATOR_ID] : []) {
      if (annotations?.[key] === undefined) continue;
      yield at("nsjoin decides this for a project's namespace. Remove it.", "annotations", key);
    }
    if (held?.role === "previews" && held.profile && profile?.includes(held.profile) === false) {
      yield at(`The project ${quote(holder)} requires a profile of ${quote(name)}. Write profile: ${held.profile}.`);
    }
    for (const [index, project] of named.entries()) {
      if (!project) continue;
      const fault =
        roleFault(name, project, holder, stack) ?? (index === 0 ? homeFault(name, project, holder, stack) : undefined);
      if (fault) yield at(fault, "project", ...(named.length > 1 ? [index] : []));
    }
  }
}

/** Why a project may have no role in a namespace. `holder` is the project whose patterns match the namespace. */
function roleFault(name: string, project: string, holder: string | undefined, { projects }: ConfigOutline) {
  const role = projects.get(project)?.role;
  if (!projects.has(project) && projects.size > 0) {
    const hint = didYouMean(project, [...projects.keys()]);
    return `There is no project ${quote(project)}.${hint} If another stack declares it, list it with role: external.`;
  }
  if (role === "review") return `${quote(project)} reads the whole cluster, and has no namespaces.`;
  if (role !== "previews" || holder === project) return undefined;
  return `${quote(name)} does not match the namespaces of ${quote(project)}.`;
}

/** Why a namespace may not belong to the first project that it names. */
function homeFault(name: string, project: string, holder: string | undefined, { projects, rancher }: ConfigOutline) {
  if (!holder || holder === project) return undefined;
  const held = projects.get(holder);
  const isLent = held?.role === "previews" && !held.profile && projects.get(project)?.role === "deploy";
  if (!isLent) {
    return `${quote(name)} matches the namespaces of the project ${quote(holder)}. To give both their roles, write project: [${holder}, ${project}].`;
  }
  return rancher
    ? `${quote(holder)} controls ${quote(name)}, and Rancher would give it the Secrets and network of ${quote(project)}. Remove this key.`
    : undefined;
}
