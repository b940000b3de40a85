import type { NetworkPolicy, PolicyType } from "../kube/objects.ts";
import { policyTypes } from "../kube/policy-spec.ts";
import { requirements, selectorKey } from "../kube/selector.ts";
import { blocksOverlap } from "./connections/address-blocks.ts";
import { addressConnections, addressRules } from "./connections/address-rules.ts";
import { connectionsAllowedBy, stoppedPorts } from "./connections/allowed-connections.ts";
import { exampleLabels } from "./connections/pod-condition.ts";
import type { PortSet } from "./connections/ports.ts";
import { isolates, type Opening, policyOpenings } from "./evaluator/openings.ts";
import { type Endpoint, type Population, selects, wholeNamespaces } from "./evaluator/population.ts";
import { Side } from "./evaluator/side.ts";
import {
  type Doubt,
  NETWORK_POLICY_ORDER,
  NETWORK_POLICY_TIER,
  type OrderedPolicy,
} from "./snapshot/ordered-policy.ts";
import type { Snapshot } from "./snapshot/snapshot.ts";

/** A way in which deleting `policy`, along with the others, would change what is allowed. With `doubt`, it only may. */
export type RemovalEffect = {
  readonly policy: NetworkPolicy;
  readonly direction: PolicyType;
  readonly doubt?: Doubt;
} & (
  | { readonly kind: "unisolates" }
  | { readonly kind: "closes"; readonly peer: string; readonly ports: PortSet }
  | { readonly kind: "closes-addresses"; readonly cidr: string }
);

/**
 * What deleting these policies together would change, with at most one effect for each policy and direction.
 *
 * No effects is a proof: on each side alone, every pod with any labels keeps exactly its access to every namespace of
 * the snapshot and to every address. That is stronger than an unchanged `reach`, which shows neither which pods
 * connect nor what one side allows while the other denies. A pod that loses its last policy counts as an effect even
 * if that policy allowed everything.
 *
 * The proof is about NetworkPolicies alone: they allow the same, and isolate the same pods. So it holds whatever other
 * tiers and APIs say, understood or not, and none of their rules ever stands in for a policy that is deleted.
 */
export function removalEffects(snapshot: Snapshot, removed: readonly NetworkPolicy[]): RemovalEffect[] {
  const population = wholeNamespaces(snapshot.namespaces);
  const byNamespace = (policies: readonly NetworkPolicy[]) =>
    Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const [all, going] = [byNamespace(snapshot.policies), byNamespace(removed)];
  const tied = snapshot.otherPolicies.filter(
    ({ tier, order }) => tier.name === NETWORK_POLICY_TIER.name && order === NETWORK_POLICY_ORDER,
  );
  return population.endpoints.flatMap((own) => {
    const leaving = going.get(own.name);
    if (!leaving) return [];
    const names = new Set(leaving.map(({ metadata }) => metadata.name));
    const staying = all.get(own.name)?.filter(({ metadata }) => !names.has(metadata.name)) ?? [];
    return (["Ingress", "Egress"] as const).flatMap((direction) => {
      const lossOf = lossFinder(own, staying, direction, population);
      const doubt = doubtAboutOrder(tied, own, direction);
      const lossIfNothingCovers = doubt && lossFinder(own, staying.map(withoutRules), direction, population);
      return leaving
        .filter((policy) => isolates(policy, direction))
        .flatMap((policy) => {
          const effect = lossOf(policy);
          if (effect) return effect;
          const feared = lossIfNothingCovers?.(policy);
          return feared ? { ...feared, doubt } : [];
        });
    });
  });
}

function withoutRules(policy: NetworkPolicy): NetworkPolicy {
  return { ...policy, spec: { podSelector: policy.spec.podSelector, policyTypes: policyTypes(policy.spec) } };
}

/**
 * Calico sorts policies of one order by name, so its denial can fall between two equivalent NetworkPolicies. Deleting
 * the first of the two would then change the answer.
 */
function doubtAboutOrder(tied: readonly OrderedPolicy[], own: Endpoint, direction: PolicyType): Doubt | undefined {
  for (const { kind, name, subjects, rules } of tied) {
    const rule = rules[direction].find(({ action }) => action !== "allow");
    if (rule && subjects.some((subject) => selects(subject, own))) {
      return {
        rule: `${kind} ${name} ${rule.place}`,
        reason: "has the same order as NetworkPolicies, so their names can matter",
      };
    }
  }
  return undefined;
}

/** Tells what a policy does on one side of a namespace, and the `policies` that would stay there do not. */
function lossFinder(own: Endpoint, policies: readonly NetworkPolicy[], direction: PolicyType, population: Population) {
  const side = new Side(policies, direction, population);
  const selectors = side.oneForEachSelector.map(({ spec }) => requirements(spec.podSelector));
  const openings = policies.flatMap((policy) => policyOpenings(policy, direction));
  const byNamespaces = Map.groupBy(openings, namespacesKey);
  const toAddresses = policies.flatMap((policy) => addressRules(policy, direction));
  return (policy: NetworkPolicy): RemovalEffect | undefined => {
    const pods = requirements(policy.spec.podSelector);
    if (exampleLabels({ all: pods, none: selectors })) return { policy, direction, kind: "unisolates" };
    for (const opening of policyOpenings(policy, direction)) {
      const wanted = connectionsAllowedBy(opening, direction);
      const uncovered = (staying: Opening[]) =>
        stoppedPorts(wanted, [staying.flatMap((each) => connectionsAllowedBy(each, direction))]);
      // Rules for the same namespaces, or for all, often settle it without a look at each namespace.
      const keys = [...new Set([selectorKey({}), namespacesKey(opening)])];
      if (uncovered(keys.flatMap((key) => byNamespaces.get(key) ?? [])).length === 0) continue;
      for (const peer of population.members(opening.peer)) {
        const ports = uncovered(side.openings(own, peer).filter(({ rule }) => rule));
        if (ports.length > 0) return { policy, direction, kind: "closes", peer: peer.name, ports };
      }
    }
    const lost = addressRules(policy, direction).find((rule) => {
      const near = toAddresses.filter(
        ({ block }) => !block || (rule.block && blocksOverlap(block.cidr, rule.block.cidr)),
      );
      return stoppedPorts(addressConnections(rule), [near.flatMap(addressConnections)]).length > 0;
    });
    return lost && { policy, direction, kind: "closes-addresses", cidr: lost.block?.cidr ?? "any" };
  };
}

function namespacesKey({ peer }: Opening): string {
  return selectorKey({ matchExpressions: [...peer.namespaces] });
}
