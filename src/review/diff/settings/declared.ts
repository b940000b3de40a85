import { isDeepStrictEqual } from "node:util";
import { projectEntries, stackEntries } from "../../../stack/config/entries.ts";
import type { LoadedStack } from "../../../stack/config/load.ts";
import type { Place } from "../../../stack/config/problem.ts";
import type { PulumiProject } from "../../../stack/config/project.ts";
import { isMap, valueAt } from "../../../stack/config/shapes.ts";
import type { YamlFile } from "../../../stack/config/yaml-file.ts";
import type { Namespace } from "../../../stack/model/stack.ts";
import { type Review, type SettingChange, Where } from "../review.ts";
import {
  allValues,
  asText,
  type ConfigValue,
  isRoutine,
  NAMESPACE_KEYS,
  STACK_KEYS,
  settingValues,
  type ValueChange,
  valueChanges,
} from "./config-keys.ts";

/** Two versions of a stack, or two stacks. A side is absent if the stack does not exist. */
export interface Versions {
  readonly before?: LoadedStack;
  readonly after?: LoadedStack;
  /** The changes to Pulumi's own keys, which say where and how the stack is applied. */
  readonly pulumiChanges?: readonly PulumiChange[];
  /** The path of the preview template that the stack was made from, to stand for every preview. */
  readonly template?: string;
}

type PulumiChange = Omit<SettingChange, "scope" | "name">;

/** Whether there is a row of access for a joiner and its target, which then shows a join that comes or goes. */
type IsShown = (joiner: string, target: string) => boolean;

export function showsJoin({ access, externalJoins }: Pick<Review, "access" | "externalJoins">): IsShown {
  const pairs = new Set([
    ...access.flatMap(({ from, to }) => [`${from} ${to}`, `${to} ${from}`]),
    ...externalJoins.map(({ joiner, target }) => `${joiner} ${target}`),
  ]);
  const shared = Map.groupBy(
    access.filter(({ sources }) => sources),
    ({ to }) => to,
  );
  return (joiner, target) =>
    pairs.has(`${joiner} ${target}`) || (shared.get(target) ?? []).some(({ sources }) => sources?.has(joiner));
}

export function settingChanges(revision: Versions, isShown: IsShown): SettingChange[] {
  const { before, after, template } = revision;
  const name = template ?? (after ?? before)?.name ?? "";
  const scope = template ? "template" : "stack";
  const ofStack = [
    ...valueChanges(stackValues(before), stackValues(after)).map((change) => placed(change, revision)),
    ...(revision.pulumiChanges ?? []),
  ].map((change): SettingChange => ({ scope, name, ...change }));
  const ofProfiles = profileChanges(revision);
  // A template shares the profiles of Pulumi.yaml with the stacks, whose rows show them.
  if (template) return [...ofStack, ...templateChanges(revision, template)];
  return [...ofStack, ...ofProfiles, ...namespaceChanges(revision, ofProfiles, isShown)];
}

function placed({ key, removed, added }: ValueChange, { before, after }: Versions): PulumiChange {
  const texts = (values: readonly ConfigValue[]) => values.map(({ text }) => text);
  const is = after && added[0] && Where.in(after, added[0].path);
  const was = before && removed[0] && Where.in(before, removed[0].path);
  return {
    key,
    before: texts(removed),
    after: texts(added),
    isList: [...removed, ...added].some(({ path }) => typeof path.at(-1) === "number"),
    where: is ?? was?.earlier(),
    whereBefore: is && was,
  };
}

function stackValues(loaded: LoadedStack | undefined): ConfigValue[] {
  const { guard, include = [], profiles: _, ...config } = loaded?.config ?? {};
  return [
    // `guard: true` and a map of admins both turn the guard on.
    ...(guard === undefined ? [] : [{ key: "guard", text: guard ? "on" : "off", path: ["guard"] }]),
    ...include.flatMap((entry, index) =>
      typeof entry !== "string" && entry.trusted
        ? { key: "include.trusted", text: entry.files, path: ["include", index] }
        : [],
    ),
    ...settingValues(
      { ...config, guard: isMap(guard) && Object.keys(guard).length > 0 ? guard : undefined },
      STACK_KEYS,
    ),
  ];
}

/**
 * Every key of a profile is shown, with the namespaces in which it changes something. An edit that changes none, as
 * when keys move into a profile, is left out, unless a project requires the profile of namespaces that are yet to come.
 */
function profileChanges(revision: Versions): SettingChange[] {
  const { before, after } = revision;
  const values = (loaded: LoadedStack | undefined, name: string) =>
    allValues(valueAt(loaded?.config.profiles, [name]) ?? {}, ["profiles", name]);
  const required = new Set(Object.values(after?.config.projects ?? {}).map(({ profile }) => profile));
  return Object.keys({ ...before?.config.profiles, ...after?.config.profiles }).flatMap((name) =>
    valueChanges(values(before, name), values(after, name)).flatMap((change) => {
      const [key = ""] = change.key.split(".");
      const outcome = (loaded: LoadedStack | undefined, namespace: string) =>
        valueAt(loaded?.config.namespaces, [namespace, key]);
      const usedBy = (after?.stack.namespaces ?? [])
        .filter(
          (it) => it.profiles.includes(name) && !isDeepStrictEqual(outcome(before, it.name), outcome(after, it.name)),
        )
        .map((it) => it.name);
      if (usedBy.length === 0 && !required.has(name)) return [];
      return { scope: "profile" as const, name, ...placed(change, revision), usedBy };
    }),
  );
}

function templateChanges(revision: Versions, name: string): SettingChange[] {
  const values = (loaded: LoadedStack | undefined) =>
    Object.entries(loaded?.config.namespaces ?? {}).flatMap(([namespace, config]) =>
      allValues(config, ["namespaces", namespace]).map((value) => ({ ...value, key: `${namespace}: ${value.key}` })),
    );
  return valueChanges(values(revision.before), values(revision.after)).map((change) => ({
    scope: "template",
    name,
    ...placed(change, revision),
  }));
}

function namespaceChanges(revision: Versions, ofProfiles: readonly SettingChange[], isShown: IsShown): SettingChange[] {
  const { before, after } = revision;
  const earlier = new Map(before?.stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const signature = ({ key, before, after }: Pick<SettingChange, "key" | "before" | "after">, profile: string) =>
    JSON.stringify([profile, key, before, after]);
  const shownForProfile = new Set(ofProfiles.map((change) => signature(change, change.name)));
  return (after?.stack.namespaces ?? []).flatMap((namespace) => {
    const { name, profiles } = namespace;
    const was = earlier.get(name);
    const [written, wasWritten] = [after?.config.namespaces?.[name], was && before?.config.namespaces?.[name]];
    if (isDeepStrictEqual([written, namespace.projects], [wasWritten, was?.projects])) return [];
    const joins = joinValues(namespace, isShown);
    const stays = new Set(allJoins(namespace).map(({ to, gate }) => `joins.${to}/${gate}`));
    const had = new Set(was && allJoins(was).map(({ to, gate }) => `joins.${to}/${gate}`));
    const shown = namespace.joins.filter(({ to }) => isShown(name, to)).map(({ to, gate }) => `joins.${to}/${gate}`);
    const minor = ({ key, after }: PulumiChange): SettingChange["minor"] => {
      if (shown.some((join) => !had.has(join) && key.startsWith(`${join}.`))) return "repeated";
      return !was && isRoutine(key, after) ? "routine" : undefined;
    };
    const earlierValues = was ? namespaceValues(wasWritten, was) : [];
    return valueChanges(
      // When a join is removed, its reason and its expiry are not listed as removed too.
      [
        ...earlierValues.filter(({ key }) => !key.startsWith("joins.") || stays.has(key.replace(/\.\w+$/, ""))),
        ...joinValues(was, isShown),
      ],
      [...namespaceValues(written, namespace), ...joins],
    )
      .map((change) => placed(change, revision))
      .map((change): SettingChange => ({ scope: "namespace", name, ...change, minor: minor(change) }))
      .filter((change) => !profiles.some((profile) => shownForProfile.has(signature(change, profile))));
  });
}

/** The projects come from the model, because a project's pattern can give a namespace its project too. */
function namespaceValues(config: object | undefined, { name, projects }: Namespace): ConfigValue[] {
  const project = projects.length > 1 ? asText(projects) : projects[0];
  return settingValues({ ...config, project }, NAMESPACE_KEYS, ["namespaces", name]);
}

/** A join that opens nothing today, such as one that has lapsed or that other access hides, may do so tomorrow. */
function joinValues(namespace: Namespace | undefined, isShown: IsShown): ConfigValue[] {
  if (!namespace) return [];
  return allJoins(namespace)
    .filter(({ to }) => !isShown(namespace.name, to))
    .map(({ to, gate, index = 0 }) => ({
      key: "joins",
      text: `${to}/${gate}`,
      path: ["namespaces", namespace.name, "joins", index],
    }));
}

function allJoins({ joins, lapsedJoins }: Namespace) {
  return [...joins, ...lapsedJoins];
}

/** The keys outside `config` that decide who owns the namespaces, what code runs and how, and where config comes from. */
const PROJECT_KEYS = ["name", "main", "runtime", "backend", "plugins", "packages", "options"];
const STACK_FILE_KEYS = ["environment"];

/** The changes to what Pulumi and its Kubernetes provider read of a stack. */
export function pulumiChanges(
  base: PulumiProject,
  current: PulumiProject,
  stack: string,
  baseStack = stack,
): PulumiChange[] {
  const [was, is] = [pulumiKeys(base, baseStack), pulumiKeys(current, stack)];
  return [...new Set([...is.keys(), ...was.keys()])].flatMap((key) => {
    const [earlier, later] = [was.get(key), is.get(key)];
    if (isDeepStrictEqual(earlier?.value, later?.value)) return [];
    const [wasAt, isAt] = [earlier, later].map((entry) => entry && new Where(entry.place));
    const places = { where: isAt ?? wasAt?.earlier(), whereBefore: isAt && wasAt };
    return { key, before: shown(key, earlier), after: shown(key, later), ...places };
  });
}

function shown(key: string, entry: { value: unknown } | undefined): string[] {
  if (!entry) return [];
  // A backend's address can hold a password, and a comment is read by more people than the file is.
  const isSecret = key.endsWith(" backend") || (isMap(entry.value) && "secure" in entry.value);
  return [isSecret ? "(not shown)" : asText(entry.value)];
}

function pulumiKeys(project: PulumiProject, stack: string): Map<string, { value: unknown; place: Place }> {
  const file = project.stackFile(stack);
  const config = [...projectEntries(project), ...(file ? stackEntries(file, project) : [])]
    .filter(([key]) => /^(kubernetes|pulumi):/.test(key))
    .map(([key, { value, locate }]) => [key, { value, place: locate([]) }] as const);
  const topKeys = (of: YamlFile | undefined, keys: string[], label: string) =>
    Object.entries(isMap(of?.value) ? of.value : {}).flatMap(([key, value]) =>
      of && keys.includes(key) ? [[`${label} ${key}`, { value, place: of.locate([key]) }] as const] : [],
    );
  return new Map([
    ...topKeys(project.file, PROJECT_KEYS, "Pulumi project's"),
    ...topKeys(file, STACK_FILE_KEYS, "Pulumi"),
    ...config,
  ]);
}
