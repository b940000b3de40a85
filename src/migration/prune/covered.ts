import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { parseQuantity } from "../../kube/quantity.ts";
import { type ResourceLimit, sameBounds, withServerDefaults } from "../../kube/resource-limits.ts";
import { selectorKey } from "../../kube/selector.ts";
import { peersOf, rulesInForce } from "../../reach/evaluator/openings.ts";
import { removalEffects } from "../../reach/removal.ts";
import { impliedNamespace, type Snapshot } from "../../reach/snapshot/snapshot.ts";
import { isApplicationPolicy, narrows } from "../../rules/audit/application-policies.ts";
import { isGatePeer } from "../../rules/no-allow-from.ts";
import { NamespaceDirectory, NEW_NAMESPACE } from "../../rules/recognition/named-peers.ts";
import { recordedExpiry } from "../../stack/lifecycle/expired.ts";
import { isJoinPolicy, isJoinPolicyName, joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import { type GateName, recordedGrants, recordedRevocations, revocationOf } from "../../stack/lifecycle/grants.ts";
import {
  GATE_DOMAIN,
  GLOBAL_LABEL,
  gateLabel,
  isManaged,
  JOIN_RECORD_DOMAIN,
  parseGateLabel,
} from "../../stack/model/labels.ts";
import { ALLOW_GLOBAL, DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";

/** Finds the old objects whose whole work a stack's objects do now. */

const NEW_GLOBAL = impliedNamespace("a new global namespace");

/** A policy for every namespace, or for every global one, is also about those that are made later. */
const FUTURE_NAMESPACES = [NEW_NAMESPACE, { ...NEW_GLOBAL, labels: { ...NEW_GLOBAL.labels, [GLOBAL_LABEL]: "true" } }];

/** The snapshot without what no proof may rest on: policies that are being deleted, and joins that are due to end. */
export function lastingPart(snapshot: Snapshot): Snapshot {
  const ending = new Map<string, GateName[]>();
  const namespaces = new Map(snapshot.namespaces);
  for (const [name, namespace] of snapshot.namespaces) {
    const gates = namespace.object ? endingJoins(namespace.object) : [];
    if (gates.length === 0) continue;
    ending.set(name, gates);
    const keys = new Set(gates.map(({ target, gate }) => gateLabel(target, gate)));
    const labels = Object.fromEntries(Object.entries(namespace.labels).filter(([key]) => !keys.has(key)));
    namespaces.set(name, { ...namespace, labels });
  }
  const lasts = (policy: NetworkPolicy) => {
    const { name, namespace, deletionTimestamp } = policy.metadata;
    const isEnding = isJoinPolicy(policy) && ending.get(namespace)?.some((gate) => isJoinPolicyName(name, gate));
    return !deletionTimestamp && !isEnding;
  };
  return { ...snapshot, namespaces, policies: snapshot.policies.filter(lasts) };
}

/** A joiner's grants, its joins with an end, and its revoked joins, whether or not their labels are still there. */
function endingJoins(namespace: NamespaceObject): GateName[] {
  const recorded = Object.keys(namespace.metadata.annotations ?? {}).flatMap(
    (key) => parseGateLabel(key.replace(JOIN_RECORD_DOMAIN, GATE_DOMAIN)) ?? [],
  );
  const revocations = recordedRevocations(namespace);
  return [
    ...recordedGrants(namespace),
    ...recorded.filter((gate) => recordedExpiry(namespace, gate) !== undefined),
    ...joinedGates({ namespace }).filter((gate) => revocationOf(gate, revocations)),
  ];
}

/** Those of `considered` whose every opening, and whose isolation, the stack's policies provide too. */
export function coveredPolicies(today: Snapshot, considered: readonly NetworkPolicy[]): Set<NetworkPolicy> {
  const future = FUTURE_NAMESPACES.map((namespace) => [namespace.name, namespace] as const);
  const snapshot = { ...today, namespaces: new Map([...today.namespaces, ...future]) };
  const directory = new NamespaceDirectory(snapshot);
  const covering = snapshot.policies.filter(canCover);
  const migrated = new Set(covering.filter(isOfStack).map(({ metadata }) => metadata.namespace));
  // A policy that waits for a namespace to get a label has been replaced by nothing, though it does nothing today.
  const isWaiting = (policy: NetworkPolicy) => {
    const rules = rulesInForce(policy);
    const selectsNobody = ({ peers }: (typeof rules)[number]) =>
      peers.length > 0 && peers.every((peer) => peer.namespaceSelector && directory.selected(peer).length === 0);
    return rules.length > 0 && rules.every(selectsNobody);
  };
  const old = considered.filter(
    (policy) => migrated.has(policy.metadata.namespace) && !canCover(policy) && !isWaiting(policy),
  );
  const effects = removalEffects({ ...snapshot, policies: [...covering, ...old] }, old);
  return new Set(old).difference(new Set(effects.map(({ policy }) => policy)));
}

/** Tells an application's own rule for some pods, which only a default policy covers. With `inside: closed` it counts again. */
export function applicationRuleTest({ policies }: Snapshot): (policy: NetworkPolicy) => boolean {
  const podsOf = ({ metadata, spec }: NetworkPolicy) => `${metadata.namespace} ${selectorKey(spec.podSelector)}`;
  const ruled = new Set(policies.filter(canCover).map(podsOf));
  return (policy) => isApplicationPolicy(policy) && narrows(policy, "Ingress") && !ruled.has(podsOf(policy));
}

/** Until a stack owns the namespace, being global is no join, and may end without a thought for what it covered. */
export function canCover(policy: NetworkPolicy): boolean {
  const { name } = policy.metadata;
  return isOfStack(policy) || (DEFAULT_POLICY_NAMES.includes(name) && name !== ALLOW_GLOBAL);
}

function isOfStack(policy: NetworkPolicy): boolean {
  const peers = peersOf(policy);
  return isManaged(policy) || (peers.length > 0 && peers.every((peer) => isGatePeer(peer, policy.metadata.namespace)));
}

/** The old quotas and limit ranges that set no bound which nsjoin's own in the same namespace does not set. */
export function coveredLimits({ limits }: Snapshot): ResourceLimit[] {
  const lasting = limits.filter(({ metadata }) => !metadata.deletionTimestamp);
  const managed = Map.groupBy(lasting.filter(isManaged), kindAndHome);
  return lasting.filter((old) => !isManaged(old) && managed.get(kindAndHome(old))?.some((own) => isAsStrict(own, old)));
}

export function kindAndHome({ kind, metadata }: NetworkPolicy | ResourceLimit): string {
  return `${kind} ${metadata.namespace}`;
}

function isAsStrict(own: ResourceLimit, old: ResourceLimit): boolean {
  if (own.kind !== "ResourceQuota" || old.kind !== "ResourceQuota") return sameBounds(asServed(own), asServed(old));
  // A quota with scopes can also be what allows a priority class in its namespace.
  if ([own, old].some(({ spec }) => spec.scopes?.length || spec.scopeSelector)) return false;
  const bounds = Object.entries(old.spec.hard ?? {});
  const holds = ([resource, amount]: [string, string]) => {
    const [ownBound, oldBound] = [parseQuantity(own.spec.hard?.[resource] ?? ""), parseQuantity(amount)];
    return ownBound !== undefined && oldBound !== undefined && ownBound <= oldBound;
  };
  return bounds.length > 0 && bounds.every(holds);
}

function asServed(object: ResourceLimit): ResourceLimit {
  if (object.kind !== "LimitRange") return object;
  const limits = object.spec.limits.map((entry) => ({ ...withServerDefaults(entry), type: entry.type }));
  return { ...object, spec: { limits } };
}
