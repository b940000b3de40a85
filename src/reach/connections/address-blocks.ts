import ipaddr from "ipaddr.js";
import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import { withPeers, writtenPeers } from "../evaluator/openings.ts";
import type { AddressBlocks } from "../snapshot/ordered-policy.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";

/** Where clusters take their pods' addresses from. */
export const PRIVATE_IPV4 = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];
export const PRIVATE_BLOCKS = [...PRIVATE_IPV4, "fc00::/7"];

/** How many of the addresses that an end has, or may have, lie in some blocks. */
export type Share = "all" | "some" | "none";

export function shareOf<Item>(items: readonly Item[], test: (item: Item) => boolean): Share {
  return items.every(test) ? "all" : items.some(test) ? "some" : "none";
}

export function shareOfAddresses({ cidrs, except }: AddressBlocks, addresses: readonly string[]): Share {
  return shareOf(addresses, (address) => {
    const holds = (cidr: string) => blockHolds(cidr, singleAddress(address));
    return cidrs.some(holds) && !except.some(holds);
  });
}

/**
 * For a pod whose address is not known. It is in one of the cluster's `pools` or, without any, is taken to be private.
 * It is taken to be IPv4 if the blocks hold all of those.
 */
export function shareOfPods(blocks: AddressBlocks, pools: readonly string[] = []): Share {
  const ranges = pools.length > 0 ? pools : PRIVATE_BLOCKS;
  const ipv4 = ranges.filter((range) => !range.includes(":"));
  if ((ipv4.length > 0 ? ipv4 : ranges).every((range) => holdsWhole(blocks, range))) return "all";
  return ranges.some((range) => holdsPart(blocks, range)) ? "some" : "none";
}

/** For any other end whose address is not known. */
export function shareOfEveryone(blocks: AddressBlocks): Share {
  return holdsWhole(blocks, "0.0.0.0/0") ? "all" : "some";
}

function holdsWhole({ cidrs, except }: AddressBlocks, range: string): boolean {
  return cidrs.some((cidr) => blockHolds(cidr, range)) && !except.some((hole) => blocksOverlap(hole, range));
}

function holdsPart({ cidrs, except }: AddressBlocks, range: string): boolean {
  return cidrs.some((cidr) => {
    const overlap = blockHolds(range, cidr) ? cidr : blockHolds(cidr, range) && range;
    return overlap && !except.some((hole) => blockHolds(hole, overlap));
  });
}

/** The worst case: each address block that could hold a pod's address takes in every pod. Undefined if none could. */
export function withBlocksCoveringPods(snapshot: Snapshot): Snapshot | undefined {
  const policies = snapshot.policies.map(widened);
  return policies.some((policy, index) => policy !== snapshot.policies[index]) ? { ...snapshot, policies } : undefined;
}

function widened(policy: NetworkPolicy): NetworkPolicy {
  if (!writtenPeers(policy.spec).some(mayHoldPods)) return policy;
  return withPeers(policy, (peers) => peers.map((peer) => (mayHoldPods(peer) ? { namespaceSelector: {} } : peer)));
}

export function mayHoldPods({ ipBlock }: Peer): boolean {
  return ipBlock !== undefined && shareOfPods(blocksOf(ipBlock)) !== "none";
}

/** Parsing a block is slow, and each is compared with many others. */
const ranges = new Map<string, { bytes: number; first: bigint; last: bigint }>();

function rangeOf(block: string) {
  return remembered(ranges, block, () => {
    const [address, length] = ipaddr.parseCIDR(block);
    const bytes = address.toByteArray();
    const size = 1n << BigInt(bytes.length * 8 - length);
    const first = (bytes.reduce((sum, byte) => sum * 256n + BigInt(byte), 0n) / size) * size;
    return { bytes: bytes.length, first, last: first + size - 1n };
  });
}

export function blockHolds(outer: string, inner: string): boolean {
  const [wide, narrow] = [rangeOf(outer), rangeOf(inner)];
  return wide.bytes === narrow.bytes && wide.first <= narrow.first && narrow.last <= wide.last;
}

export function blocksOverlap(a: string, b: string): boolean {
  const [one, other] = [rangeOf(a), rangeOf(b)];
  return one.bytes === other.bytes && one.first <= other.last && other.first <= one.last;
}

/** The first and the last address of a block, or the two that lie this far `beyond` them. */
export function edgesOf(block: string, beyond = 0n): string[] {
  const { bytes, first, last } = rangeOf(block);
  const bytesOf = (number: bigint) =>
    Array.from({ length: bytes }, (_, index) => Number((number >> BigInt(8 * (bytes - 1 - index))) & 255n));
  return [first - beyond, last + beyond].map((number) => String(ipaddr.fromByteArray(bytesOf(number))));
}

/** The block of this length that holds an address. */
export function blockAround(address: string, length: number): string {
  return `${edgesOf(`${address}/${length}`)[0]}/${length}`;
}

/** A NetworkPolicy's `ipBlock` in the form that the other APIs have. */
export function blocksOf({ cidr, except = [] }: NonNullable<Peer["ipBlock"]>): AddressBlocks {
  return { cidrs: [cidr], except };
}

export function singleAddress(address: string): string {
  return `${address}/${address.includes(":") ? 128 : 32}`;
}

/** An IPv6 address has many spellings. */
export function sameAddress(a: string, b: string): boolean {
  return a === b || (a.includes(":") && ipaddr.IPv6.isValid(a) && blockHolds(singleAddress(a), singleAddress(b)));
}
