import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import type { ResourceLimit } from "../../kube/resource-limits.ts";
import { withServerDefaults } from "../../kube/resource-limits.ts";
import { checkedConsent } from "../model/consent.ts";
import {
  ADOPTED,
  CONSENT,
  CONSENT_LABEL,
  CONTACT,
  EXPIRES,
  GATES,
  GLOBAL_LABEL,
  gateLabel,
  HAND_TO,
  INSIDE,
  ISOLATE,
  joinRecordKey,
  LIFETIME_LABEL,
  MANAGED,
  OWNER,
  PROJECT_LABEL,
  RECLAIM,
  TARGET_LABEL,
  TTL,
} from "../model/labels.ts";
import { LIMITS_NAME, QUOTA_NAME } from "../model/names.ts";
import { PROJECT_ID, rancherMembership } from "../model/rancher-ids.ts";
import type { Gate, Join, Namespace, Stack } from "../model/stack.ts";
import { basePolicies } from "./base-policies.ts";
import { gatePolicy, joinPolicies, joinRecord } from "./gates-and-joins.ts";

import { firstMark, targetMark } from "./target-mark.ts";

/** Everything that one namespace is made of, with each policy under what it belongs to. */
export interface NamespaceManifests {
  readonly namespace: NamespaceObject;
  readonly base: NetworkPolicy[];
  readonly limits: ResourceLimit[];
  readonly gates: { readonly gate: Gate; readonly policies: NetworkPolicy[] }[];
  readonly joins: { readonly join: Join; readonly policies: NetworkPolicy[] }[];
}

export function namespaceManifests(namespace: Namespace, stack: Stack): NamespaceManifests {
  // Any policy closes the pods that it selects to everything it does not admit.
  const ifIsolated = (policies: NetworkPolicy[]) => (namespace.isolate ? policies : []);
  return {
    namespace: namespaceObject(namespace, stack),
    base: ifIsolated(basePolicies(namespace, stack)),
    limits: resourceLimits(namespace),
    gates: namespace.gates.map((gate) => ({ gate, policies: ifIsolated([gatePolicy(namespace, gate)]) })),
    joins: namespace.joins.map((join) => ({
      join,
      policies: ifIsolated(joinPolicies(namespace, join, targetMark(stack, join.to))),
    })),
  };
}

export function allPolicies({ base, gates, joins }: NamespaceManifests): NetworkPolicy[] {
  return [...base, ...[...gates, ...joins].flatMap(({ policies }) => policies)];
}

/** Every object of a stack, each namespace ahead of its policies. */
export function stackManifests(stack: Stack): (NamespaceObject | NetworkPolicy | ResourceLimit)[] {
  return stack.namespaces.flatMap((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    return [manifests.namespace, ...allPolicies(manifests), ...manifests.limits];
  });
}

export function namespaceObject(namespace: Namespace, stack: Stack): NamespaceObject {
  const { owner, rancher } = stack;
  const { name, gates, joins, expires, ttl, handTo, project } = namespace;
  const consent = gates.map((gate) => [gate.name, checkedConsent(gate)]).filter(([, consent]) => consent);
  const records = joins
    .filter(({ strategy, expires, reason }) => strategy === "native" || expires || reason)
    .map((join) => [joinRecordKey(join.to, join.gate), joinRecord(join, pinnedMark(namespace, join, stack))]);
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: {
      name,
      labels: {
        ...namespace.labels,
        ...MANAGED,
        [LIFETIME_LABEL]: namespace.lifetime,
        ...(project && { [PROJECT_LABEL]: project }),
        ...(gates.length > 0 && { [TARGET_LABEL]: targetMark(stack, name) ?? firstMark(owner) }),
        ...(consent.length > 0 && { [CONSENT_LABEL]: "true" }),
        ...(namespace.global && { [GLOBAL_LABEL]: "true" }),
        ...Object.fromEntries(
          joins
            .filter(({ strategy }) => strategy === "native")
            .map(({ to, gate, direction }) => [gateLabel(to, gate), direction]),
        ),
      },
      annotations: {
        ...namespace.annotations,
        [OWNER]: owner,
        [RECLAIM]: namespace.reclaim,
        ...(gates.length > 0 && { [GATES]: gates.map((gate) => gate.name).join(",") }),
        ...(consent.length > 0 && { [CONSENT]: JSON.stringify(Object.fromEntries(consent)) }),
        ...Object.fromEntries(records),
        ...(namespace.inside === "closed" && { [INSIDE]: "closed" }),
        ...(namespace.adopt && { [ADOPTED]: "true" }),
        ...(expires && { [EXPIRES]: expires }),
        ...(ttl && { [TTL]: ttl }),
        ...(project && rancher && { [PROJECT_ID]: rancherMembership(rancher, project) }),
        ...(namespace.contact && { [CONTACT]: namespace.contact }),
        ...(handTo && { [HAND_TO]: handTo }),
        ...(!namespace.isolate && { [ISOLATE]: "false" }),
      },
    },
  };
}

/** The targets that a policy of the stack's native joins selects by their mark. */
export function selectedTargets({ namespaces }: Stack): Set<string> {
  return new Set(
    namespaces.flatMap((joiner) => joiner.joins.flatMap((join) => (selectsMark(joiner, join) ? join.to : []))),
  );
}

function selectsMark(joiner: Namespace, join: Join): boolean {
  return join.strategy === "native" && joinPolicies(joiner, join).length > 0;
}

/** A declared join remembers the mark of another stack's target, so that a later run notices a stranger in its place. */
function pinnedMark(joiner: Namespace, join: Join, stack: Stack): string | undefined {
  const mark = stack.targetMarks?.get(join.to);
  return mark && join.index !== undefined && stack.external.includes(join.to) && selectsMark(joiner, join)
    ? mark
    : undefined;
}

/** A namespace's ResourceQuota and LimitRange, of which it may have either, both or neither. */
export function resourceLimits({ name: namespace, quota, limits }: Namespace): ResourceLimit[] {
  const metadata = (name: string) => ({ name, namespace, labels: { ...MANAGED } });
  const objects: ResourceLimit[] = [];
  if (quota) {
    objects.push({ apiVersion: "v1", kind: "ResourceQuota", metadata: metadata(QUOTA_NAME), spec: { hard: quota } });
  }
  if (limits) {
    const spec = { limits: [{ type: "Container", ...withServerDefaults(limits) }] };
    objects.push({ apiVersion: "v1", kind: "LimitRange", metadata: metadata(LIMITS_NAME), spec });
  }
  return objects;
}
