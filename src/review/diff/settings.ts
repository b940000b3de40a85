import { isDeepStrictEqual } from "node:util";
import type { LoadedStack } from "../../stack/config/load.ts";
import { isMap } from "../../stack/config/shapes.ts";
import type { Namespace } from "../../stack/model/stack.ts";
import { NAMESPACE_KEYS, STACK_KEYS } from "./config-keys.ts";
import { allValues, asText, type ConfigValue, settingValues, type ValueChange, valueChanges } from "./config-values.ts";
import { fileAndLine, whereRemoved } from "./places.ts";
import type { Revision } from "./revisions.ts";

/** A change that is shown as a key's old and new values, because the connections that it allows do not tell all. */
export interface SettingChange {
  /** What has the key: a stack, a profile, a preview template or a namespace. */
  readonly scope: "stack" | "profile" | "template" | "namespace";
  readonly name: string;
  readonly key: string;
  /** Of a list, only the items that go and come. Both are empty where there is no value. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  readonly where?: string;
  /** The namespaces that a profile's edit changes. */
  readonly usedBy?: readonly string[];
}

/** Whether the access tables have a row for a joiner and its target, and so show a join that comes or goes. */
type IsShown = (joiner: string, target: string) => boolean;

export function settingChanges(revision: Revision, isShown: IsShown): SettingChange[] {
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

function placed({ key, removed, added }: ValueChange, { before, after }: Revision) {
  const texts = (values: readonly ConfigValue[]) => values.map(({ text }) => text);
  const [isAt, wasAt] = [added[0] && after?.locate(added[0].path), removed[0] && before?.locate(removed[0].path)];
  return {
    key,
    before: texts(removed),
    after: texts(added),
    where: isAt ? fileAndLine(isAt) : wasAt && whereRemoved(wasAt),
  };
}

function stackValues(loaded: LoadedStack | undefined): ConfigValue[] {
  const { guard, profiles: _, ...config } = loaded?.config ?? {};
  return [
    // `guard: true` and a map of admins both turn the guard on.
    { key: "guard", text: guard ? "on" : "off", path: ["guard"] },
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
function profileChanges(revision: Revision): SettingChange[] {
  const { before, after } = revision;
  const values = (loaded: LoadedStack | undefined, name: string) =>
    allValues(ownValue(loaded?.config.profiles, name) ?? {}, ["profiles", name]);
  const required = new Set(Object.values(after?.config.projects ?? {}).map(({ profile }) => profile));
  return Object.keys({ ...before?.config.profiles, ...after?.config.profiles }).flatMap((name) =>
    valueChanges(values(before, name), values(after, name)).flatMap((change) => {
      const [key = ""] = change.key.split(".");
      const outcome = (loaded: LoadedStack | undefined, namespace: string) =>
        ownValue(ownValue(loaded?.config.namespaces, namespace), key);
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

function ownValue(map: object | undefined, key: string): object | undefined {
  return map && Object.hasOwn(map, key) ? Reflect.get(map, key) : undefined;
}

function templateChanges(revision: Revision, name: string): SettingChange[] {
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

function namespaceChanges(revision: Revision, ofProfiles: readonly SettingChange[], isShown: IsShown): SettingChange[] {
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
    const earlierValues = was ? namespaceValues(wasWritten, was) : [];
    return valueChanges(
      // When a join is removed, its reason and its expiry are not listed as removed too.
      [
        ...earlierValues.filter(({ key }) => !key.startsWith("joins.") || stays.has(key.replace(/\.\w+$/, ""))),
        ...joinValues(was, isShown),
      ],
      [...namespaceValues(written, namespace), ...joins],
    )
      .map((change): SettingChange => ({ scope: "namespace", name, ...placed(change, revision) }))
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
