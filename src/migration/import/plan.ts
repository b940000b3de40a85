import type { NetworkPolicy } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { stackFindings } from "../../rules/stack-findings.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { DAY_MS } from "../../stack/model/expiry.ts";
import { type Finding, isError } from "../../stack/model/finding.ts";
import { lifetimeOf } from "../../stack/model/labels.ts";
import type { Stack, Waiver } from "../../stack/model/stack.ts";
import type { AdoptionOptions } from "./adoption.ts";
import { type Draft, draftStack } from "./draft.ts";
import { type Note, note } from "./notes.ts";
import { accessDifferences, contestedPolicies, overwriteNotes, type PolicyDifference } from "./proof.ts";
import { importLimits } from "./resource-limits.ts";
import { type GroupService, serviceOf } from "./service.ts";
import { type Survey, surveyCluster } from "./survey.ts";

export interface ImportPlan {
  readonly settings: Draft["settings"];
  /** Each with all of its keys. Profiles are factored out when the files are written. */
  readonly namespaces: ReadonlyMap<string, NamespaceConfig>;
  readonly service?: GroupService;
  readonly waivers: readonly Waiver[];
  readonly notes: readonly Note[];
  /** How access would differ from today's, once a stack is applied and the policies that it replaces are gone. */
  differences(stack: Stack): PolicyDifference[];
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

function namespacesOf(differences: readonly PolicyDifference[]): Set<string> {
  return new Set(differences.map(({ namespace }) => namespace));
}

function modelOf({ settings, namespaces }: Draft): Stack {
  return stackModel("nsjoin/import", { ...settings, namespaces: Object.fromEntries(namespaces) });
}

function differencesFrom({ today, allowances, stillNeeded }: Survey, stack: Stack): PolicyDifference[] {
  const isolated = new Set(stack.namespaces.filter(({ isolate }) => isolate).map(({ name }) => name));
  const isReplaced = (policy: NetworkPolicy) =>
    isolated.has(policy.metadata.namespace) && allowances.has(policy) && !stillNeeded.has(policy);
  const staying = today.policies.filter((policy) => !isReplaced(policy));
  return accessDifferences(today, stackSnapshot([stack], { ...today, policies: staying }));
}

const WAIVER_DAYS = 90;
const WAIVER_REASON = "Imported as it was. Replace it with a gate, or say here why it stays.";
/** Waivers cannot go in included files, and Pulumi cannot start a program with 128 KiB of config. */
const MOST_WAIVER_BYTES = 24 * 1024;
const LONGEST_GLOB = 253;

/** Waives what the rules object to in the imported policies, as narrowly as the stack's own file has room for. */
function waiversFor(stack: Stack, now: number): { waivers: Waiver[]; notes: Note[] } {
  const expires = new Date(now + WAIVER_DAYS * DAY_MS).toISOString().slice(0, 10);
  const found = stackFindings(stack, now).filter(isError);
  const errors = [...new Map(found.map((error) => [`${error.rule} ${error.namespace} ${error.name}`, error])).values()];
  const terms = { reason: WAIVER_REASON, expires };
  const waiversBy = (nameOf: (error: Finding) => string | undefined) =>
    [...Map.groupBy(errors, (error) => `${error.rule} ${nameOf(error)}`).values()].flatMap((own) => {
      const first = own[0] as Finding;
      return namespaceGlobs(own).map((namespace) => ({ rule: first.rule, namespace, name: nameOf(first), ...terms }));
    });
  const [byPolicyName, byRule] = [waiversBy(({ name }) => name), waiversBy(() => undefined)];
  const waivers =
    [byPolicyName, byRule].find((choice) => JSON.stringify(choice).length <= MOST_WAIVER_BYTES) ??
    [...new Set(errors.map(({ rule }) => rule))].map((rule) => ({ rule, namespace: "*", ...terms }));

  const notes = errors.map((error) => note("waiver", error, `${error.rule}, until ${expires}.`));
  const tooMany = "There are too many to name, so they also let pass policies that you add later.";
  if (waivers !== byPolicyName) notes.unshift(note("waiver", { namespace: "", name: "nsjoin:waivers" }, tooMany));
  return { waivers, notes };
}

/** Patterns such as `{a,b}` that match just the namespaces of these findings. */
function namespaceGlobs(findings: readonly Finding[]): string[] {
  const lists: string[][] = [];
  for (const name of new Set(findings.map(({ namespace }) => namespace))) {
    const last = lists.at(-1);
    if (last && `{${last},${name}}`.length <= LONGEST_GLOB) last.push(name);
    else lists.push([name]);
  }
  return lists.map((names) => (names.length > 1 ? `{${names}}` : `${names}`));
}
