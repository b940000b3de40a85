import type { NetworkPolicy } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import type { ResourceLimit } from "../../kube/resource-limits.ts";
import { requirements } from "../../kube/selector.ts";
import { portsPhrase } from "../../reach/connections/ports.ts";
import { type RemovalEffect, removalEffects } from "../../reach/removal.ts";
import { doubtInWords } from "../../reach/snapshot/ordered-policy.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { NamespaceDirectory } from "../../rules/recognition/named-peers.ts";
import { otherOwner } from "../../rules/recognition/other-owner.ts";
import { isPlatformPolicy } from "../../rules/recognition/platforms.ts";
import { applicationRuleTest, canCover, coveredLimits, coveredPolicies, lastingPart } from "./covered.ts";

/** Kubernetes counts ResourceQuotas and LimitRanges among its policies, and so does prune. */
export type Prunable = NetworkPolicy | ResourceLimit;

export interface Deletion {
  readonly policy: Prunable;
  readonly reason: "stale" | "covered";
}

/** A policy that is stale or covered, and stays all the same. */
export interface Kept {
  readonly policy: Prunable;
  readonly why: string;
}

export interface Plan {
  /** Proved to change nothing together. Policies only add up, so any part of them changes nothing either. */
  readonly deletions: readonly Deletion[];
  readonly kept: readonly Kept[];
}

/**
 * Which of the `wanted` policies can go. The proof rests on the others, whether they are wanted or not. Pass
 * `namingLabels` with a snapshot that holds only a part of the cluster.
 */
export function planPrune(
  snapshot: Snapshot,
  wanted: (policy: Prunable) => boolean,
  namingLabels?: readonly string[],
): Plan {
  const directory = new NamespaceDirectory(snapshot, namingLabels);
  const considered = snapshot.policies.filter((policy) => wanted(policy) && !policy.metadata.deletionTimestamp);
  const lasting = lastingPart(snapshot);
  const covered = coveredPolicies(lasting, considered);
  const needless = [
    ...considered.flatMap((policy): Deletion[] => {
      const reason = directory.isStale(policy) ? "stale" : covered.has(policy) && "covered";
      return reason ? [{ policy, reason }] : [];
    }),
    ...coveredLimits(snapshot)
      .filter(wanted)
      .map((policy): Deletion => ({ policy, reason: "covered" })),
  ];
  const kept: Kept[] = [];
  const isApplicationRule = applicationRuleTest(lasting);
  let deletions = needless.filter(({ policy, reason }) => {
    const isPlatforms = reason === "stale" && isNetworkPolicy(policy) && isPlatformPolicy(policy);
    const isApplications = isNetworkPolicy(policy) && isApplicationRule(policy);
    const owner = otherOwner(policy) ?? (isPlatforms ? "the platform" : isApplications && "an application");
    if (owner) kept.push({ policy, why: `It belongs to ${owner}.` });
    return !owner;
  });

  for (;;) {
    const going = deletions.map(({ policy }) => policy).filter(isNetworkPolicy);
    const effects = removalEffects(lasting, going);
    if (effects.length === 0) return { deletions, kept };
    // One policy keeps its pods isolated as well as a thousand, so the others with its selector get another try.
    const needed = new Map(
      widest(effects)
        .toReversed()
        .map((effect) => [role(effect.policy), effect]),
    );
    const staying = new Set<Prunable>([...needed.values()].map(({ policy }) => policy));
    for (const effect of needed.values()) kept.push({ policy: effect.policy, why: consequence(effect) });
    deletions = deletions.filter(({ policy }) => !staying.has(policy));
  }
}

/** In each namespace, the effects of the policies that ask least of their pods. Keeping those may settle the others. */
function widest(effects: readonly RemovalEffect[]): RemovalEffect[] {
  const demands = ({ policy }: RemovalEffect) => requirements(policy.spec.podSelector).length;
  return [...Map.groupBy(effects, ({ policy }) => policy.metadata.namespace).values()].flatMap((own) => {
    const least = own.map(demands).reduce((a, b) => Math.min(a, b));
    return own.filter((effect) => demands(effect) === least);
  });
}

export function isNetworkPolicy(policy: Prunable): policy is NetworkPolicy {
  return policy.kind === "NetworkPolicy";
}

/** The few policies among `staying` that a proof can rest on: the stack's own, and one for each pod selector. */
export function supportOf(staying: readonly NetworkPolicy[]): NetworkPolicy[] {
  const lasting = staying.filter(({ metadata }) => !metadata.deletionTimestamp);
  const covering = lasting.filter(canCover);
  const isolating = new Map([...lasting, ...covering].map((policy) => [role(policy), policy]));
  return [...new Set([...covering, ...isolating.values()])];
}

/** The same for policies that isolate the same pods in the same directions. */
function role({ metadata, spec }: NetworkPolicy): string {
  return JSON.stringify([metadata.namespace, policyTypes(spec), spec.podSelector]);
}

function consequence(effect: RemovalEffect): string {
  if (effect.doubt) return `Deleting it may change access: ${doubtInWords(effect.doubt)}.`;
  const [way, side] = effect.direction === "Ingress" ? ["from", "ingress"] : ["to", "egress"];
  switch (effect.kind) {
    case "unisolates":
      return `It is the last policy to restrict its pods' ${side}. Without it they ${way === "from" ? "would be open to" : "could reach"} everyone.`;
    case "closes":
      return `Without it, traffic ${way} ${effect.peer} would stop on ${portsPhrase(effect.ports)}.`;
    case "closes-addresses":
      return `Without it, traffic ${way} the addresses ${effect.cidr} would stop.`;
  }
}
