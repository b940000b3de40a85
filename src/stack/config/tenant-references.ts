import { z } from "zod";
import { authenticatedName, type Subject, subjectKey } from "../../kube/rbac.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { overlap } from "../model/glob-overlap.ts";
import { PROJECT_PREFIX } from "../model/names.ts";
import { CREATOR_ID, PROJECT_ID } from "../model/rancher-ids.ts";
import { subject } from "./guard-schema.ts";
import type { KeyPath, Problem } from "./problem.ts";
import { missingGate } from "./references.ts";
import { lifetime } from "./schema.ts";
import { text } from "./shapes.ts";

/** The checks of projects that span keys. Whatever is malformed is absent here, and is the schema's to report. */

const ifValid = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const listOf = <Schema extends z.ZodType>(item: Schema) => z.array(ifValid(item)).catch([]);
const mapOf = <Schema extends z.ZodType>(value: Schema) =>
  z
    .record(z.string(), ifValid(value))
    .catch({})
    .transform((map) => new Map(Object.entries(map).flatMap(([key, item]) => (item ? [[key, item] as const] : []))));
const keys = z.record(z.string(), z.unknown()).catch({}).transform(Object.keys);

const projectOutline = z.object({
  role: z.string().toLowerCase().catch("rules"),
  subjects: listOf(subject),
  namespaces: listOf(text.refine((glob) => /^[a-z0-9].{0,62}$/.test(glob))),
  joins: listOf(text),
  labels: listOf(text),
  annotations: listOf(text),
});

const callers = listOf(z.union([text, subject]));

const outline = z.object({
  guard: ifValid(z.object({ admins: callers, exempt: callers })),
  projects: mapOf(projectOutline),
  namespaces: mapOf(
    z.object({
      lifetime: ifValid(lifetime),
      project: ifValid(z.preprocess((project) => [project].flat()[0], text)),
      gates: keys,
      annotations: keys,
    }),
  ),
  external: listOf(text),
  systemPeers: listOf(z.object({ namespace: text })),
  rancher: z.unknown().optional(),
});

type Outline = z.output<typeof outline>;
type ProjectOutline = z.output<typeof projectOutline>;

const PLATFORM_NAMES = ["default", "kube-*", "openshift", "openshift-*", "cattle-*", `${PROJECT_PREFIX}*`];

const UNUSED_KEYS: Record<string, readonly (keyof ProjectOutline)[]> = {
  previews: [],
  review: ["namespaces", "joins", "labels", "annotations"],
  external: ["namespaces", "joins", "labels", "annotations"],
};

export function projectProblems(config: unknown): Problem[] {
  const stack = outline.parse(config);
  return [
    ...[...stack.projects].flatMap(([name, project]) =>
      [...ownProblems(name, project, stack)].map(({ path, message }) => ({
        path: ["projects", name, ...path],
        message,
      })),
    ),
    ...memberProblems(stack),
    ...accountProblems(stack),
  ];
}

function* ownProblems(name: string, project: ProjectOutline, stack: Outline): Generator<Problem> {
  const { role, namespaces, joins, subjects } = project;
  const others = [...stack.projects].filter(([other]) => other !== name);
  for (const key of UNUSED_KEYS[role] ?? (["labels", "annotations"] as const)) {
    if (project[key].length > 0) yield { path: [key], message: "This key has no effect with this role. Remove it." };
  }
  if (role === "previews" && namespaces.length === 0) {
    yield { path: ["namespaces"], message: 'previews needs the patterns of its namespaces, such as ["pr-*"].' };
  }
  for (const [index, glob] of namespaces.entries()) {
    if (!glob) continue;
    const path = ["namespaces", index];
    const report = (what: string) => ({ path, message: `${quote(glob)} overlaps ${what}.` });
    const platform = PLATFORM_NAMES.filter((other) => overlap(glob, other));
    if (platform.length > 0) yield report(`the reserved ${someOf(platform)}`);
    for (const [other, { namespaces }] of others) {
      const shared = namespaces.find((theirs) => theirs && overlap(glob, theirs));
      if (shared) yield report(`${quote(shared)} of the project ${quote(other)}`);
    }
    const lasting = role === "previews" ? longLivedNames(stack, joins).filter((other) => overlap(glob, other)) : [];
    if (lasting.length > 0) yield report(`the long-lived ${someOf(lasting)}`);
  }
  for (const [index, join] of joins.entries()) {
    const [to = "", gate = "default"] = join?.split("/") ?? [];
    const target = stack.namespaces.get(to);
    const message =
      target?.lifetime === "short-lived"
        ? `${quote(to)} is short-lived, so only its own stack can join it.`
        : target && missingGate(to, gate, target.gates);
    if (message) yield { path: ["joins", index], message };
  }
  for (const [index, held] of subjects.entries()) {
    if (!held || role !== "previews") continue;
    const [other] =
      others.find(
        ([, it]) => it.role === "previews" && it.subjects.some((s) => s && subjectKey(s) === subjectKey(held)),
      ) ?? [];
    const message = `It also holds the previews project ${quote(other)}, and each would confine it out of the other.`;
    if (other) yield { path: ["subjects", index], message };
  }
}

/** `previews` can make any namespace that matches its patterns, and run a pod as any ServiceAccount in it. */
function* accountProblems({ guard, projects }: Outline): Generator<Problem> {
  const lists: { path: KeyPath; entries: (string | Subject | undefined)[]; holder?: string }[] = [
    ...(["admins", "exempt"] as const).map((key) => ({ path: ["guard", key], entries: guard?.[key] ?? [] })),
    ...[...projects].map(([holder, it]) => ({ path: ["projects", holder, "subjects"], entries: it.subjects, holder })),
  ];
  for (const { path, entries, holder } of lists) {
    for (const [index, entry = ""] of entries.entries()) {
      const caller = typeof entry === "string" ? entry : authenticatedName(entry);
      const [, namespace] = /^system:serviceaccounts?:([^:]+)/.exec(caller) ?? [];
      if (!namespace) continue;
      for (const [name, { role, namespaces }] of projects) {
        if (role !== "previews" || name === holder || !namespaces.some((glob) => glob && overlap(glob, namespace)))
          continue;
        yield {
          path: [...path, index],
          message: `The project ${quote(name)} can run pods in ${quote(namespace)}, and so act as its ServiceAccounts. Use another namespace.`,
        };
      }
    }
  }
}

function longLivedNames({ namespaces, external, systemPeers }: Outline, joins: ProjectOutline["joins"]): string[] {
  const names = [
    ...[...namespaces].flatMap(([name, { lifetime }]) => (lifetime === "long-lived" ? name : [])),
    ...external,
    ...systemPeers.map((peer) => peer?.namespace),
    ...joins.map((join) => join?.split("/")[0]),
  ];
  return [...new Set(names.filter((name) => name !== undefined))];
}

function* memberProblems({ namespaces, projects, rancher }: Outline): Generator<Problem> {
  for (const [name, { project, annotations }] of namespaces) {
    const at = (message: string, ...path: string[]) => ({ path: ["namespaces", name, ...path], message });
    if (name.startsWith(PROJECT_PREFIX))
      yield at(`Names that start with ${PROJECT_PREFIX} hold projects' ServiceAccounts.`);
    const [holder, held] =
      [...projects].find(([, it]) => it.namespaces.some((glob) => glob && overlap(glob, name))) ?? [];
    for (const key of rancher && (project ?? holder) ? [PROJECT_ID, CREATOR_ID] : []) {
      if (annotations.includes(key))
        yield at("nsjoin decides this for a project's namespace. Remove it.", "annotations", key);
    }
    if (project === undefined) continue;
    const role = projects.get(project)?.role;
    if (!role && projects.size > 0) {
      const hint = didYouMean(project, [...projects.keys()]);
      yield at(
        `There is no project ${quote(project)}.${hint} If another stack declares it, list it with role: external.`,
        "project",
      );
    } else if (role === "review") {
      yield at(`${quote(project)} reads the whole cluster, and has no namespaces.`, "project");
    } else if (holder && holder !== project && !(held?.role === "previews" && role === "deploy")) {
      yield at(`${quote(name)} matches the namespaces of the project ${quote(holder)}.`, "project");
    } else if (holder && holder !== project && rancher) {
      yield at(
        `${quote(holder)} controls ${quote(name)}, and Rancher would give it the Secrets and network of ${quote(project)}. Remove this key.`,
        "project",
      );
    } else if (role === "previews" && holder !== project) {
      yield at(`${quote(name)} does not match the namespaces of ${quote(project)}.`, "project");
    }
  }
}
