import type { Peer, PolicyType } from "../kube/objects.ts";
import { blocksOverlap, edgesOf, shareOfAddresses } from "./connections/address-blocks.ts";
import { withPeers } from "./evaluator/openings.ts";
import type { AddressBlocks } from "./snapshot/ordered-policy.ts";
import type { Snapshot } from "./snapshot/snapshot.ts";

/** What it takes to ask the evaluator, whose ends have addresses, about a whole block of them. */

export type Policies = Pick<Snapshot, "policies" | "otherPolicies">;

/** Addresses of `own` such that each of the `others` holds all of them, some or none, just as it holds `own`. */
export function tellingAddresses(own: AddressBlocks, others: readonly AddressBlocks[]): string[] {
  const edges = [own, ...others]
    .flatMap(({ cidrs, except }) => [...cidrs, ...except])
    .filter((block) => meets(own, block))
    .flatMap((block) => [...edgesOf(block), ...edgesOf(block, 1n)]);
  return [...new Set(edges)].filter((address) => shareOfAddresses(own, [address]) === "all");
}

/** The same policies, without the blocks that have no address in common with `own`. Each rule keeps its place. */
export function withOnlyBlocksNear(
  own: AddressBlocks,
  { policies, otherPolicies }: Policies,
  type: PolicyType,
): Policies {
  const near = (peers: Peer[]): Peer[] => {
    const kept = peers.filter(({ ipBlock }) => !ipBlock || meets(own, ipBlock.cidr));
    // A rule without peers would take in everyone, and one for its own pods takes in no address.
    return kept.length > 0 ? kept : [{ podSelector: {} }];
  };
  return {
    policies: policies.map((policy) => withPeers(policy, near)),
    otherPolicies: otherPolicies.map((policy) => {
      const rules = policy.rules[type].map((rule) => ({
        ...rule,
        peers: rule.peers.flatMap((peer) => {
          if (!peer.blocks) return peer;
          const cidrs = peer.blocks.cidrs.filter((cidr) => meets(own, cidr));
          return cidrs.length > 0 ? { ...peer, blocks: { ...peer.blocks, cidrs } } : [];
        }),
      }));
      return { ...policy, rules: { ...policy.rules, [type]: rules.filter(({ peers }) => peers.length > 0) } };
    }),
  };
}

function meets({ cidrs }: AddressBlocks, block: string): boolean {
  return cidrs.some((own) => blocksOverlap(own, block));
}
