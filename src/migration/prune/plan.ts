import type { NetworkPolicy } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { requirements } from "../../kube/selector.ts";
import { portsPhrase } from "../../reach/ports.ts";
import { type RemovalEffect, removalEffects } from "../../reach/removal.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { isGatePeer } from "../../rules/no-allow-from.ts";
import { Directory, isOldStyle, peersOf } from "../../rules/recognition/named-peers.ts";
import { otherOwner } from "../../rules/recognition/other-owner.ts";
import { isPlatformPolicy } from "../../rules/recognition/platforms.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { ALLOW_GLOBAL, ALLOW_SYSTEM, DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";

export interface Deletion {
  readonly policy: NetworkPolicy;
  readonly reason: "stale" | "covered";
}

/** A policy that is stale or covered, and stays all the same. */
export interface Kept {
  readonly policy: NetworkPolicy;
  readonly why: string;
}

export interface Plan {
  /** Proved to change nothing together. Policies only add up, so any part of them changes nothing either. */
  readonly deletions: readonly Deletion[];
  readonly kept: readonly Kept[];
}

/** Which of the `wanted` policies can go. The proof rests on the others, whether they are wanted or not. */
export function planPrune(
  snapshot: Snapshot,
  wanted: (policy: NetworkPolicy) => boolean,
  namingLabels?: readonly string[],
): Plan {
  const directory = new Directory(snapshot, namingLabels);
  const considered = snapshot.policies.filter((policy) => wanted(policy) && !policy.metadata.deletionTimestamp);
  const covered = coveredByGates(snapshot, considered, directory);
  const kept: Kept[] = [];
  let deletions = considered.flatMap((policy): Deletion[] => {
    const reason = directory.isStale(policy) ? "stale" : covered.has(policy) && "covered";
    if (!reason) return [];
    const owner = otherOwner(policy) ?? (isPlatformPolicy(policy) ? "the platform" : undefined);
    if (owner) kept.push({ policy, why: `It belongs to ${owner}.` });
    return owner ? [] : [{ policy, reason }];
  });

  // A policy that is being deleted cannot be relied on.
  const lasting = { ...snapshot, policies: snapshot.policies.filter(({ metadata }) => !metadata.deletionTimestamp) };
  for (;;) {
    const going = deletions.map(({ policy }) => policy);
    const effects = removalEffects(lasting, going);
    if (effects.length === 0) return { deletions, kept };
    // One policy keeps its pods isolated as well as a thousand, so the others with its selector get another try.
    const needed = new Map(
      widest(effects)
        .toReversed()
        .map((effect) => [role(effect.policy), effect]),
    );
    const staying = new Set([...needed.values()].map(({ policy }) => policy));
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

/** The old-style policies whose every opening is also made by a gate, or by another policy that a stack declares. */
function coveredByGates(snapshot: Snapshot, considered: NetworkPolicy[], directory: Directory): Set<NetworkPolicy> {
  const covering = snapshot.policies.filter((policy) => canCover(policy) && !policy.metadata.deletionTimestamp);
  const admitsAnother = (policy: NetworkPolicy) =>
    peersOf(policy).some((peer) => directory.members(peer).some(({ name }) => name !== policy.metadata.namespace));
  const old = considered.filter((policy) => !canCover(policy) && !isManaged(policy));
  const inUse = old.filter((policy) => isOldStyle(policy) && admitsAnother(policy));
  const effects = removalEffects({ ...snapshot, policies: [...covering, ...inUse] }, inUse);
  return new Set(inUse).difference(new Set(effects.map(({ policy }) => policy)));
}

/** Being global or a system peer is no join, and may end without a thought for the policy that it made needless. */
function canCover(policy: NetworkPolicy): boolean {
  const { name, namespace } = policy.metadata;
  if (name === ALLOW_GLOBAL || name === ALLOW_SYSTEM) return false;
  const peers = peersOf(policy);
  const isGate = peers.length > 0 && peers.every((peer) => isGatePeer(peer, namespace));
  return isGate || isManaged(policy) || DEFAULT_POLICY_NAMES.includes(name);
}

/** The few policies among `staying` that a proof can rest on: gates and the like, and one for each pod selector. */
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
