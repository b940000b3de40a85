import pMap from "p-map";
import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAMESPACES, namespacePath, policyPath } from "../../kube/paths.ts";
import { departure } from "../../review/diff/namespace-changes.ts";
import type { Client } from "../../sources/cluster/client.ts";
import { settledNamespace } from "../../sources/cluster/termination.ts";
import type { Problem } from "../../stack/config/problem.ts";
import { missingGate } from "../../stack/config/references.ts";
import { mustBeKept, ownershipFault } from "../../stack/lifecycle/ownership.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import {
  ADOPTED,
  advertisedGates,
  GLOBAL_LABEL,
  gateLabel,
  HAND_TO,
  isManaged,
  KEEP_NAMESPACE,
  LIFETIME_LABEL,
  OWNER,
  TOWER_LABEL,
} from "../../stack/model/labels.ts";
import { lifetimeOf } from "../../stack/model/lifetime.ts";
import { DEFAULT_DENY } from "../../stack/model/names.ts";
import type { Join, Namespace, Stack } from "../../stack/model/stack.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { quote, someOf } from "../../wording.ts";
import { tenancyProblems } from "./tenancy-preflight.ts";

export interface Preflight {
  readonly problems: Problem[];
  readonly warnings: string[];
  /** The stack's namespaces that exist, by name. */
  readonly live: ReadonlyMap<string, NamespaceObject>;
}

const AT_ONCE = { concurrency: 32 };

/**
 * Holds a stack against its cluster, and changes nothing. It makes one request for the namespaces that have a lifetime, and then
 * only requests about the stack's own namespaces, targets and closing gates, so other stacks never add to their number.
 */
export async function preflight(stack: Stack, client: Client): Promise<Preflight> {
  const result = { problems: [] as Problem[], warnings: [] as string[], live: new Map<string, NamespaceObject>() };
  const managed = await labelled(client, LIFETIME_LABEL);
  const longLived = managed.filter(({ metadata }) => lifetimeOf(metadata.labels) === "long-lived");
  await pMap(stack.namespaces, (namespace) => checkNamespace(namespace, stack, client, result), AT_ONCE);
  await checkExternalJoins(stack, client, longLived, result);
  await checkTowerRules(stack, client, result);
  result.problems.push(...(await tenancyProblems(stack, client)));
  const declared = new Set(stack.namespaces.map(({ name }) => name));
  const leaving = managed.filter(
    ({ metadata }) =>
      metadata.annotations?.[OWNER] === stack.owner && !declared.has(metadata.name) && !metadata.deletionTimestamp,
  );
  await checkClosingGates(stack, client, leaving, result);
  await checkSystemPeers(stack, client, declared, result);
  result.warnings.push(...departureWarnings(leaving));
  return result;
}

/** A program cannot see the state, so it cannot tell a removal from a namespace that the state has lost. */
function departureWarnings(leaving: NamespaceObject[]): string[] {
  if (leaving.length === 0) return [];
  const outcomes = [...Map.groupBy(leaving.map(departure), ({ detail }) => detail)].map(
    ([detail, alike]) => `  ${someOf(alike.map(({ name }) => name))}: ${detail}.`,
  );
  const lost =
    "If Pulumi's plan does not list one of them, nothing happens to it: declare it again, apply, and then remove it.";
  return [["Leaving the stack:", ...outcomes, lost].join("\n")];
}

function labelled(client: Client, labelSelector: string): Promise<NamespaceObject[]> {
  return client.list(NAMESPACES, { labelSelector, pageSize: 0 });
}

async function checkNamespace(
  namespace: Namespace,
  stack: Stack,
  client: Client,
  result: Preflight & { live: Map<string, NamespaceObject> },
): Promise<void> {
  const { name } = namespace;
  const path = ["namespaces", name];
  const { live, stuck } = await settledNamespace(client, name);
  const fault = stuck ?? (live && ownershipFault(live, stack.owner, namespace));
  if (fault) result.problems.push({ path, message: fault });
  const refuse = (key: string, message: string) => result.problems.push({ path: [...path, key], message });
  if (namespace.handTo === stack.owner)
    refuse("handTo", "That is this stack. Name the one that is to take the namespace.");
  if (!live && !fault && !namespace.isolate) {
    refuse("isolate", `"${name}" does not exist, and a new namespace always gets its policies. Remove this key.`);
  }
  if (!live || fault) return;
  if (live.metadata.annotations?.[ADOPTED] && namespace.reclaim === "delete" && !namespace.isReclaimWritten) {
    refuse(
      "reclaim",
      `"${name}" was adopted, and without adopt its default turns from retain to delete. Write which reclaim you mean.`,
    );
  }
  result.live.set(name, live);
  if (!namespace.isolate) {
    const defaultDeny = await client.get<NetworkPolicy>(policyPath({ namespace: name, name: DEFAULT_DENY }));
    if (defaultDeny && isManaged(defaultDeny)) {
      refuse(
        "isolate",
        `"${name}" is already isolated, and nsjoin never takes a namespace's policies away. Remove this key.`,
      );
    }
  }
  if (live.metadata.labels?.[GLOBAL_LABEL] === "true" && !namespace.global) {
    result.warnings.push(`"${name}" will stop being global. To keep ${GLOBAL_LABEL}, write global: true.`);
  }
  if (namespace.reclaim === "delete" && mustBeKept(live.metadata.annotations)) {
    result.warnings.push(`"${name}" is annotated ${KEEP_NAMESPACE}, so it will be retained and never deleted.`);
  }
}

/** Whoever has a system peer's name reaches every namespace of the stack. */
async function checkSystemPeers(
  stack: Stack,
  client: Client,
  declared: Set<string>,
  { problems, warnings }: Preflight,
) {
  for (const [index, { namespace }] of stack.systemPeers.entries()) {
    if (declared.has(namespace)) continue;
    const live = await client.get<NamespaceObject>(namespacePath(namespace));
    const risk = "whoever takes its name next will reach every namespace of this stack.";
    if (!live) warnings.push(`The system peer "${namespace}" does not exist, and ${risk}`);
    else if (lifetimeOf(live.metadata.labels) === "short-lived") {
      problems.push({
        path: ["systemPeers", index, "namespace"],
        message: `"${namespace}" is short-lived, and ${risk}`,
      });
    }
  }
}

async function checkExternalJoins(stack: Stack, client: Client, longLived: NamespaceObject[], { problems }: Preflight) {
  const external = new Set(stack.external);
  const targets = new Map<string, NamespaceObject | undefined>(longLived.map((live) => [live.metadata.name, live]));
  const joinable = longLived
    .filter(({ metadata }) => metadata.annotations?.[OWNER] !== stack.owner && !metadata.deletionTimestamp)
    .flatMap(({ metadata }) => advertisedGates(metadata.annotations).map((gate) => `${metadata.name}/${gate}`));
  for (const { name, joins } of stack.namespaces) {
    for (const [index, join] of joins.entries()) {
      if (!external.has(join.to)) continue;
      if (!targets.has(join.to)) targets.set(join.to, await client.get(namespacePath(join.to)));
      const fault = targetFault(join, targets.get(join.to), stack.owner);
      if (!fault) continue;
      const message = `${fault} What can be joined: ${someOf(joinable, 50) || "nothing"}.`;
      problems.push({ path: ["namespaces", name, "joins", index], message });
    }
  }
}

function targetFault(
  { to, gate, strategy }: Join,
  target: NamespaceObject | undefined,
  owner: string,
): string | undefined {
  if (!target) return `The cluster has no namespace "${to}".`;
  const { labels, annotations, deletionTimestamp } = target.metadata;
  if (deletionTimestamp) return `"${to}" is being deleted.`;
  if (annotations?.[OWNER] === owner) return `"${to}" is leaving this stack, and its gates close when it does.`;
  if (lifetimeOf(labels) === "short-lived") return `"${to}" is short-lived, so only its own stack can join it.`;
  if (strategy === "native") return missingGate(to, gate, advertisedGates(annotations));
  return labels?.[TOWER_LABEL] === to
    ? undefined
    : `Tower's policies select by the label ${TOWER_LABEL}: ${to}, which "${to}" lacks. Have its owner add it.`;
}

/** A job would write over a native join's policy, which Pulumi would then delete. */
async function checkTowerRules(stack: Stack, client: Client, { problems }: Preflight) {
  const check = async ({ at, ...rule }: ReturnType<typeof stackTowerRules>[number]) => {
    const { metadata } = towerPolicy(rule);
    const live = await client.get<NetworkPolicy>(policyPath(metadata));
    if (!live || !isManaged(live)) return;
    const message = `${metadata.namespace}/${metadata.name} is a native join's policy. End that join before Tower makes it.`;
    problems.push({ path: at, message });
  };
  await pMap(stackTowerRules(stack), check, AT_ONCE);
}

async function checkClosingGates(stack: Stack, client: Client, leaving: NamespaceObject[], result: Preflight) {
  const declared = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const closing = [...leaving, ...result.live.values()].flatMap(({ metadata: { name, labels, annotations } }) => {
    const namespace = declared.get(name);
    // The claim refuses to let go of a namespace that is still on offer, so its gates are not closing.
    if (lifetimeOf(labels) === "short-lived" || (!namespace && annotations?.[HAND_TO])) return [];
    const staysOpen = (gate: string) =>
      namespace?.lifetime === "long-lived" && namespace.gates.some((open) => open.name === gate);
    return advertisedGates(annotations)
      .filter((gate) => !staysOpen(gate))
      .map((gate) => ({ name, gate, id: `${name}/${gate}` }));
  });
  const check = async ({ name, gate, id }: (typeof closing)[number]) => {
    const joiners = (await labelled(client, gateLabel(name, gate)))
      .filter(({ metadata }) => metadata.annotations?.[OWNER] !== stack.owner && !metadata.deletionTimestamp)
      .filter(({ metadata }) => !declared.has(metadata.name))
      .map(({ metadata }) => `${metadata.name} (${quote(metadata.annotations?.[OWNER] ?? "no owner")})`);
    if (joiners.length === 0) return;
    const turnsShort = declared.get(name)?.gates.some((open) => open.name === gate);
    const change = turnsShort ? `"${name}" cannot become short-lived` : `The gate ${id} would close`;
    const message = `${change} while other stacks have joined it: ${someOf(joiners, 50)}.`;
    const path = ["namespaces", name];
    if (turnsShort)
      result.problems.push({ path, message: `${message} End those joins, or close the gate ${id} first.` });
    else if (stack.closeGates.includes(id)) result.warnings.push(message);
    else result.problems.push({ path, message: `${message} End those joins, or accept it with closeGates: [${id}].` });
  };
  await pMap(closing, check, AT_ONCE);
  for (const id of stack.closeGates.filter((id) => !closing.some((gate) => gate.id === id))) {
    result.warnings.push(`The gate ${id} is not closing. Remove it from closeGates, or it will excuse a later change.`);
  }
}
