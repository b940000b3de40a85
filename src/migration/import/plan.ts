import type { NetworkPolicy } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { lifetimeOf } from "../../stack/model/labels.ts";
import type { Stack, Waiver } from "../../stack/model/stack.ts";
import type { AdoptionOptions } from "./adoption.ts";
import { type Draft, draftStack } from "./draft.ts";
import { type Note, note } from "./notes.ts";
import { contestedPolicies, overwriteNotes } from "./overwritten.ts";
import { accessDifferences, type Difference } from "./proof.ts";
import { importLimits } from "./resource-limits.ts";
import { type Service, serviceOf } from "./service.ts";
import { type Survey, surveyCluster } from "./survey.ts";
import { waiversFor } from "./waivers.ts";

export interface ImportPlan {
  readonly settings: Draft["settings"];
  /** Each with all of its keys. Profiles are factored out when the files are written. */
  readonly namespaces: ReadonlyMap<string, NamespaceConfig>;
  readonly service?: Service;
  readonly waivers: readonly Waiver[];
  readonly notes: readonly Note[];
  /** How access would differ from today's, once a stack is applied and the policies that it replaces are gone. */
  differences(stack: Stack): Difference[];
}

/**
 * Config that gives a cluster's namespaces the access that they have today. Each draft is proved, and a namespace that
 * fails the proof falls back: first to raw egress policies, and then to `isolate: false`, which changes nothing.
 */
export function planImport(source: Snapshot, options: AdoptionOptions & { readonly now: number }): ImportPlan {
  const survey = surveyCluster(source, options);
  const differences = (stack: Stack) => differencesFrom(survey, stack);

  let draft = draftStack(survey, {});
  let changes = differences(modelOf(draft));
  const rawEgress = namespacesOf(changes.filter(({ direction }) => direction === "Egress"));
  if (rawEgress.size > 0) {
    draft = draftStack(survey, { rawEgress });
    changes = differences(modelOf(draft));
  }
  const obstacles = [...contestedPolicies(survey.today, modelOf(draft)), ...changes];
  if (obstacles.length > 0) draft = draftStack(survey, { rawEgress, notIsolated: namespacesOf(obstacles) });

  const { settings, namespaces } = draft;
  const notes = [...survey.notes, ...draft.notes];
  for (const [name, own] of Map.groupBy(obstacles, ({ namespace }) => namespace)) {
    if (!namespaces.has(name)) continue;
    const messages = [...new Set(own.map(({ message }) => message))];
    notes.push(note("not-isolated", { name }, `With nsjoin's policies: ${messages.join(" ")}`));
  }

  for (const [name, objects] of Map.groupBy(source.limits, ({ metadata }) => metadata.namespace)) {
    const config = namespaces.get(name);
    if (!config) continue;
    const { notes: own, ...keys } = importLimits(objects);
    namespaces.set(name, { ...config, ...keys });
    notes.push(...own);
  }

  const stack = modelOf(draft);
  const { waivers, notes: waiverNotes } = waiversFor(stack, options.now);
  const only = (areGroups: boolean) =>
    new Map([...namespaces].filter(([name]) => survey.groups.has(name) === areGroups));
  const isLongLived = (name: string) =>
    (namespaces.get(name)?.lifetime ?? lifetimeOf(source.namespaces.get(name)?.labels)) === "long-lived";
  const service = options.unowned && serviceOf(options.unowned, only(true), draft.formerJoins, isLongLived);
  return {
    settings,
    namespaces: only(false),
    service,
    waivers,
    notes: [...notes, ...(service?.notes ?? []), ...overwriteNotes(survey.today, stack), ...waiverNotes],
    differences,
  };
}

function namespacesOf(differences: readonly Difference[]): Set<string> {
  return new Set(differences.map(({ namespace }) => namespace));
}

function modelOf({ settings, namespaces }: Draft): Stack {
  return stackModel("nsjoin/import", { ...settings, namespaces: Object.fromEntries(namespaces) });
}

function differencesFrom({ today, allowances, stillNeeded }: Survey, stack: Stack): Difference[] {
  const isolated = new Set(stack.namespaces.filter(({ isolate }) => isolate).map(({ name }) => name));
  const isReplaced = (policy: NetworkPolicy) =>
    isolated.has(policy.metadata.namespace) && allowances.has(policy) && !stillNeeded.has(policy);
  const staying = today.policies.filter((policy) => !isReplaced(policy));
  return accessDifferences(today, stackSnapshot([stack], { ...today, policies: staying }));
}
