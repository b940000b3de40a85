import { portsJson } from "../../../reach/connections/ports.ts";
import {
  type AccessRow,
  type Environment,
  type Explained,
  environmentName,
  everyPair,
  type JoinChange,
  type Review,
  type SettingChange,
} from "../review.ts";
import { hazardOf } from "../settings/config-keys.ts";

/** The lists that are there even when they are empty. */
const ALWAYS = ["namespaces", "access", "externalJoins", "caveats"];

/** With several environments, each list holds the rows of them all, and each row names its environment. */
export function environmentsJson(environments: readonly Environment[]) {
  const [first] = environments;
  const lists = new Map<string, object[]>();
  for (const environment of environments) {
    const mark = environments.length > 1 && { environment: environmentName(environment) };
    for (const [key, rows] of Object.entries<readonly object[]>(reviewJson(environment.review))) {
      lists.set(key, [...(lists.get(key) ?? []), ...rows.map((row) => ({ ...mark, ...row }))]);
    }
  }
  const described = environments.map(({ stacks, context, flows }) => ({
    name: environmentName({ stacks }),
    context,
    stacks,
    flows,
  }));
  return {
    ...(environments.length > 1 ? { environments: described } : { flows: first?.flows }),
    ...Object.fromEntries([...lists].filter(([key, rows]) => rows.length > 0 || ALWAYS.includes(key))),
  };
}

export function reviewJson(review: Review) {
  const { namespaces, caveats, refusals, warnings, modes, shutOut, grants, revocations } = review;
  return {
    namespaces,
    access: everyPair(review.access).map(accessJson),
    externalJoins: review.externalJoins.map(joinJson),
    caveats,
    refusals,
    warnings,
    settings: review.settings.map(settingJson),
    modes,
    enforcingCloses: everyPair(review.enforcingCloses).map(accessJson),
    enforcingWouldClose: everyPair(review.enforcingWouldClose).map(accessJson),
    shutOut,
    grants,
    revocations,
  };
}

export function accessJson(row: AccessRow) {
  const { kind, from, to, ports, before, after, doubts } = row;
  return { kind, from, to, ports: portsJson(ports), before, after, ...causesJson(row), ...(doubts && { doubts }) };
}

export function joinJson(join: Explained<JoinChange>) {
  return { ...join, ...causesJson(join) };
}

function causesJson({ causes, breaks }: Explained<unknown>) {
  return {
    causes: causes.map(({ whereBefore: _, where, ...cause }) => ({ ...cause, where: where?.toString() })),
    breaks: breaks.map(({ text, where }) => `${text} (${where ?? "removed by this change"})`),
  };
}

function settingJson(change: SettingChange) {
  const { scope, name, key, before, after, where, usedBy } = change;
  return { scope, name, key, before, after, where: where?.toString(), usedBy, unsafe: hazardOf(change) };
}
