import { isDeepStrictEqual } from "node:util";
import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import { policyTypes, sameSpec } from "../kube/policy-spec.ts";
import { requirements } from "../kube/selector.ts";
import type { Contents } from "../stack/lifecycle/drift.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import { ISOLATE, isManaged } from "../stack/model/labels.ts";
import { decideMode } from "../stack/model/mode.ts";
import type { Namespace, Stack } from "../stack/model/stack.ts";
import type { Snapshot } from "./snapshot/snapshot.ts";

/** The namespaces that a stack which does not enforce leaves without policies, given what its cluster holds. */
export function namespacesLeftOpen(stack: Stack, { namespaces, policies }: Snapshot): string[] {
  if (decideMode(stack).mode === "enforce") return [];
  const policiesOf = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  return stack.namespaces
    .filter((model) => {
      const namespace = namespaces.get(model.name)?.object;
      return namespace && staysOpen(model, stack, { namespace, policies: policiesOf.get(model.name) ?? [] });
    })
    .map(({ name }) => name);
}

/** The stack as if these namespaces had `isolate: false`. */
export function withOpen(stack: Stack, names: readonly string[]): Stack {
  const open = new Set(names);
  const namespaces = stack.namespaces.map((model) => (open.has(model.name) ? { ...model, isolate: false } : model));
  return { ...stack, namespaces };
}

/**
 * Whether nsjoin has ever given a namespace its policies. The managed-by label and the isolate annotation are written in
 * one request, so a namespace that has lost its policies is repaired, and an interrupted adoption is not closed.
 */
export function wasIsolated(namespace: NamespaceObject): boolean {
  return isManaged(namespace) && namespace.metadata.annotations?.[ISOLATE] !== "false";
}

function staysOpen(model: Namespace, stack: Stack, { namespace, policies }: Contents): boolean {
  if (wasIsolated(namespace) || policies.some(isManaged)) return false;
  return allPolicies(namespaceManifests(model, stack)).some((declared) => mayClose(declared, policies));
}

/** Policies add up, so a new policy takes access away only by isolating more pods, or by replacing a live policy. */
function mayClose({ metadata, spec }: NetworkPolicy, live: readonly NetworkPolicy[]): boolean {
  const replaced = live.find((policy) => policy.metadata.name === metadata.name);
  if (replaced) return !sameSpec(replaced.spec, spec);
  const covering = live.filter(
    ({ spec: { podSelector } }) =>
      requirements(podSelector).length === 0 || isDeepStrictEqual(podSelector, spec.podSelector),
  );
  return policyTypes(spec).some((type) => !covering.some((policy) => policyTypes(policy.spec).includes(type)));
}
