import ipaddr from "ipaddr.js";
import type { Peer, PolicyType } from "../kube/objects.ts";
import { shareOfAddresses } from "./connections/address-blocks.ts";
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
    .flatMap(edgesOf);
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

interface Range {
  readonly bytes: number;
  readonly first: bigint;
  readonly last: bigint;
}

/** Parsing a block is slow, and each is compared with many others. */
const ranges = new Map<string, Range>();

function rangeOf(block: string): Range {
  const known = ranges.get(block);
  if (known) return known;
  const [address, length] = ipaddr.parseCIDR(block);
  const bytes = address.toByteArray();
  const size = 1n << BigInt(bytes.length * 8 - length);
  const first = (bytes.reduce((sum, byte) => sum * 256n + BigInt(byte), 0n) / size) * size;
  const range = { bytes: bytes.length, first, last: first + size - 1n };
  ranges.set(block, range);
  return range;
}

function meets({ cidrs }: AddressBlocks, block: string): boolean {
  const { bytes, first, last } = rangeOf(block);
  return cidrs.map(rangeOf).some((own) => own.bytes === bytes && own.first <= last && first <= own.last);
}

/** The first and the last address of a block, and their neighbours outside it. */
function edgesOf(block: string): string[] {
  const { bytes, first, last } = rangeOf(block);
  const bytesOf = (number: bigint) =>
    Array.from({ length: bytes }, (_, index) => Number((number >> BigInt(8 * (bytes - 1 - index))) & 255n));
  return [first - 1n, first, last, last + 1n].map((number) => String(ipaddr.fromByteArray(bytesOf(number))));
}
