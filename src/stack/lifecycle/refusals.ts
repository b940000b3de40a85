import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { quote, someOf } from "../../wording.ts";
import type { Problem } from "../config/problem.ts";
import { missingGate } from "../config/references.ts";
import { liveMark } from "../manifests/target-mark.ts";
import { towerPolicy } from "../manifests/tower.ts";
import { advertisedConsent, joinConsentFaults } from "../model/consent.ts";
import {
  ADOPTED,
  advertisedGates,
  CONTACT,
  isManaged,
  joinRecordKey,
  lifetimeOf,
  OPENSHIFT_PEER_LABELS,
  OWNER,
  TOWER_LABEL,
} from "../model/labels.ts";
import { DEFAULT_DENY } from "../model/names.ts";
import type { Join, Lifetime, Namespace, Stack } from "../model/stack.ts";
import { stackTowerRules } from "../model/tower-rules.ts";
import { type ClosingGate, closingGates, closingVerdict } from "./closing-gates.ts";
import { isOpenShiftNamespace, isRevocable } from "./drift.ts";
import { recordFields } from "./grants.ts";
import { fateOnLeaving, leavingNamespaces } from "./leaving.ts";
import { ownerOf, ownershipFault } from "./ownership.ts";

/** The part of a cluster's snapshot that a stack is held against. */
export interface LiveCluster {
  readonly namespaces: ReadonlyMap<string, { readonly object?: NamespaceObject }>;
  readonly policies: readonly NetworkPolicy[];
}

/** What a cluster holds against a declared stack, apart from the rules, the guard and the projects. */
export function refusals(stack: Stack, cluster: LiveCluster): Problem[] {
  const managed = new Set(cluster.policies.filter(isManaged).map(namespacedName));
  return [
    ...stack.namespaces.flatMap((namespace) => {
      const isIsolated = managed.has(`${namespace.name}/${DEFAULT_DENY}`);
      return namespaceProblems(namespace, cluster.namespaces.get(namespace.name)?.object, isIsolated, stack.owner);
    }),
    ...externalJoinProblems(stack, cluster),
    // A job would write over a native join's policy, which the repair would then delete.
    ...stackTowerRules(stack)
      .map(({ at, ...rule }) => ({ path: at, id: namespacedName(towerPolicy(rule)) }))
      .filter(({ id }) => managed.has(id))
      .map(({ path, id }) => ({
        path,
        message: `${id} is a native join's policy. End that join before Tower makes it.`,
      })),
    ...closingVerdicts(stack, cluster)
      .filter(({ isAccepted }) => !isAccepted)
      .map(({ path, message }) => ({ path, message })),
    ...systemPeerProblems(stack, cluster),
  ];
}

function liveNamespaces({ namespaces }: Pick<LiveCluster, "namespaces">): NamespaceObject[] {
  return [...namespaces.values()].flatMap(({ object }) => object ?? []);
}

function namespaceProblems(
  namespace: Namespace,
  live: NamespaceObject | undefined,
  isIsolated: boolean,
  owner: string,
) {
  const { name } = namespace;
  const problems: Problem[] = [];
  const refuse = (message: string, ...key: string[]) => problems.push({ path: ["namespaces", name, ...key], message });
  // A run waits for a terminating namespace to go, and then creates it anew.
  if (!live || live.metadata.deletionTimestamp) {
    const message = `"${name}" does not exist, and a new namespace always gets its policies. Remove this key.`;
    if (!namespace.isolate) refuse(message, "isolate");
    return problems;
  }
  const { labels = {}, annotations = {} } = live.metadata;
  const fault = ownershipFault(live, owner, namespace);
  if (fault) {
    refuse(fault + renameAdvice(ownerOf(live), owner));
    return problems;
  }
  if (annotations[ADOPTED] && namespace.reclaim === "delete" && !namespace.isReclaimWritten) {
    const message = `"${name}" was adopted, and without adopt its default turns from retain to delete. Write which reclaim you mean.`;
    refuse(message, "reclaim");
  }
  if (!namespace.isolate && !namespace.reopen && isIsolated) {
    const message = `"${name}" is already isolated. To delete its policies and let everyone reach it, add reopen: true. Otherwise, remove this key.`;
    refuse(message, "isolate");
  }
  if (isOpenShiftNamespace(name) && namespace.adopt && namespace.reclaim === "delete") {
    refuse(`"${name}" is one of OpenShift's own namespaces, so nsjoin will not delete it. Remove this key.`, "reclaim");
  }
  const lost = Object.keys(OPENSHIFT_PEER_LABELS).filter((key) => Object.hasOwn(labels, key) && isRevocable(key, name));
  if (annotations[OWNER] !== owner && lost.length > 0) {
    refuse(
      `Adopting "${name}" would remove its label ${lost.join(", ")}, by which OpenShift's policies admit it to other namespaces. ` +
        "Leave the namespace out of the stack, or admit it through systemPeers and remove the label yourself.",
    );
  }
  return problems;
}

/** A program cannot see the state, so it cannot tell another stack from this stack under its earlier name. */
function renameAdvice(holder: string | undefined, owner: string): string {
  const [project, stack] = holder?.split("/") ?? [];
  if (project !== owner.split("/")[0] || !/^[\w.-]+$/.test(stack ?? "")) return "";
  return ` If ${stack} is this stack's earlier name, change nothing here and undo the rename: pulumi stack rename ${stack}.`;
}

function externalJoinProblems(stack: Stack, cluster: LiveCluster): Problem[] {
  const external = new Set(stack.external);
  let joinable: string | undefined;
  return stack.namespaces.flatMap(({ name, lifetime, joins }) =>
    joins.flatMap((join, position) => {
      if (!external.has(join.to)) return [];
      const path = ["namespaces", name, "joins", join.index ?? position];
      const target = cluster.namespaces.get(join.to)?.object;
      const fault = targetFault(join, lifetime, target, stack.owner);
      if (fault) {
        joinable ??= someOf(joinableGates(cluster, stack.owner), 50) || "nothing";
        return [{ path, message: `${fault} What can be joined: ${joinable}.` }];
      }
      const stranger = target && strangerFault(join, cluster.namespaces.get(name)?.object, target);
      if (stranger) return [{ path, message: stranger }];
      const { annotations } = target?.metadata ?? {};
      const gates = advertisedGates(annotations).map((gate) => ({
        name: gate,
        ...advertisedConsent(annotations, gate),
      }));
      return joinConsentFaults(name, join, gates, annotations?.[CONTACT]).map((message) => ({ path, message }));
    }),
  );
}

/** Without this, the next run would give a joiner's access to whichever stack had taken its target's name. */
function strangerFault({ to, gate }: Join, joiner: NamespaceObject | undefined, target: NamespaceObject) {
  const joined = recordFields(joiner?.metadata.annotations?.[joinRecordKey(to, gate)] ?? "{}").mark;
  if (!joined || joined === liveMark(target)) return undefined;
  return (
    `"${to}" is not the namespace that "${joiner?.metadata.name}" joined. That one is gone, and this one belongs to ${quote(ownerOf(target) ?? "no stack")}. ` +
    "Remove the join and apply. If the new namespace is the right one, then add the join again."
  );
}

function joinableGates(cluster: LiveCluster, owner: string): string[] {
  return liveNamespaces(cluster)
    .map(({ metadata }) => metadata)
    .filter(({ labels, deletionTimestamp }) => lifetimeOf(labels) === "long-lived" && !deletionTimestamp)
    .filter(({ annotations }) => annotations?.[OWNER] !== owner)
    .flatMap(({ name, annotations }) => advertisedGates(annotations).map((gate) => `${name}/${gate}`));
}

function targetFault(
  { to, gate, strategy }: Join,
  joiner: Lifetime,
  target: NamespaceObject | undefined,
  owner: string,
) {
  if (!target) return `The cluster has no namespace "${to}".`;
  const { labels, annotations, deletionTimestamp } = target.metadata;
  if (deletionTimestamp) return `"${to}" is being deleted.`;
  if (ownerOf(target) === owner) return `"${to}" is leaving this stack, and its gates close when it does.`;
  if (lifetimeOf(labels) === "short-lived" && joiner === "long-lived") {
    return `"${to}" is short-lived, so a long-lived namespace cannot join it.`;
  }
  if (strategy === "native") return missingGate(to, gate, advertisedGates(annotations));
  return labels?.[TOWER_LABEL] === to
    ? undefined
    : `Tower's policies select by the label ${TOWER_LABEL}: ${to}, which "${to}" lacks. Have its owner add it.`;
}

export const PEER_RISK = "whoever takes its name next will reach every namespace of this stack.";

function systemPeerProblems(stack: Stack, cluster: LiveCluster): Problem[] {
  return stack.systemPeers.flatMap(({ namespace }, index) => {
    const live = cluster.namespaces.get(namespace)?.object;
    if (lifetimeOf(live?.metadata.labels) !== "short-lived") return [];
    if (stack.namespaces.some(({ name }) => name === namespace)) return [];
    return [{ path: ["systemPeers", index, "namespace"], message: `"${namespace}" is short-lived, and ${PEER_RISK}` }];
  });
}

/** The gates that other stacks can join now, and cannot once the stack has been applied. */
export function stackClosingGates(stack: Stack, cluster: Pick<LiveCluster, "namespaces">): ClosingGate[] {
  const ofLeaving = leavingNamespaces(stack, cluster).flatMap((live) => closingGates(live, fateOnLeaving(live)));
  const ofDeclared = stack.namespaces.flatMap((namespace) => {
    const live = cluster.namespaces.get(namespace.name)?.object;
    if (!live || live.metadata.deletionTimestamp || ownershipFault(live, stack.owner, namespace)) return [];
    return closingGates(live, namespace);
  });
  return [...ofLeaving, ...ofDeclared];
}

/** A verdict on each closing gate that another stack has joined. */
export function closingVerdicts(stack: Stack, cluster: LiveCluster): (Problem & { isAccepted: boolean })[] {
  const declared = new Set(stack.namespaces.map(({ name }) => name));
  const others = liveNamespaces(cluster).filter(
    (live) => !declared.has(live.metadata.name) && ownerOf(live) !== stack.owner,
  );
  return stackClosingGates(stack, cluster).flatMap((closing) => {
    const verdict = closingVerdict(closing, others, stack);
    return verdict ? [{ ...verdict, path: ["namespaces", closing.target] }] : [];
  });
}
