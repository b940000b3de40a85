import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import {
  EXPIRES,
  GATES,
  GLOBAL_LABEL,
  gateLabel,
  HAND_TO,
  ISOLATE,
  LIFETIME_LABEL,
  MANAGED,
  OWNER,
  RECLAIM,
  TTL,
} from "../model/labels.ts";
import type { Gate, Join, Namespace, Stack } from "../model/stack.ts";
import { basePolicies } from "./base-policies.ts";
import { gatePolicy, joinPolicies } from "./gates-and-joins.ts";

/** Everything that one namespace is made of, with each policy under what it belongs to. */
export interface NamespaceManifests {
  readonly namespace: NamespaceObject;
  readonly base: NetworkPolicy[];
  readonly gates: { readonly gate: Gate; readonly policies: NetworkPolicy[] }[];
  readonly joins: { readonly join: Join; readonly policies: NetworkPolicy[] }[];
}

export function namespaceManifests(namespace: Namespace, stack: Stack): NamespaceManifests {
  // Any policy closes the pods that it selects to everything it does not admit.
  const ifIsolated = (policies: NetworkPolicy[]) => (namespace.isolate ? policies : []);
  return {
    namespace: namespaceObject(namespace, stack.owner),
    base: ifIsolated(basePolicies(namespace, stack)),
    gates: namespace.gates.map((gate) => ({ gate, policies: ifIsolated([gatePolicy(namespace, gate)]) })),
    joins: namespace.joins.map((join) => ({ join, policies: ifIsolated(joinPolicies(namespace, join)) })),
  };
}

export function allPolicies({ base, gates, joins }: NamespaceManifests): NetworkPolicy[] {
  return [...base, ...[...gates, ...joins].flatMap(({ policies }) => policies)];
}

/** Every object of a stack, each namespace ahead of its policies. */
export function stackManifests(stack: Stack): (NamespaceObject | NetworkPolicy)[] {
  return stack.namespaces.flatMap((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    return [manifests.namespace, ...allPolicies(manifests)];
  });
}

function namespaceObject(namespace: Namespace, owner: string): NamespaceObject {
  const { name, gates, joins, expires, ttl, handTo } = namespace;
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: {
      name,
      labels: {
        ...namespace.labels,
        ...MANAGED,
        [LIFETIME_LABEL]: namespace.lifetime,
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
        ...(expires && { [EXPIRES]: expires }),
        ...(ttl && { [TTL]: ttl }),
        ...(handTo && { [HAND_TO]: handTo }),
        ...(!namespace.isolate && { [ISOLATE]: "false" }),
      },
    },
  };
}
