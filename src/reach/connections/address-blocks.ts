import ipaddr from "ipaddr.js";
import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { withPeers } from "../evaluator/openings.ts";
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
  const { ingress = [], egress = [] } = policy.spec;
  if (!ingress.some(({ from }) => from?.some(mayHoldPods)) && !egress.some(({ to }) => to?.some(mayHoldPods))) {
    return policy;
  }
  return withPeers(policy, (peers) => peers.map((peer) => (mayHoldPods(peer) ? { namespaceSelector: {} } : peer)));
}

export function mayHoldPods({ ipBlock }: Peer): boolean {
  return ipBlock !== undefined && shareOfPods({ cidrs: [ipBlock.cidr], except: ipBlock.except ?? [] }) !== "none";
}

export function blockHolds(outer: string, inner: string): boolean {
  const [outerAddress, outerBits] = ipaddr.parseCIDR(outer);
  const [innerAddress, innerBits] = ipaddr.parseCIDR(inner);
  return (
    outerAddress.kind() === innerAddress.kind() && outerBits <= innerBits && innerAddress.match(outerAddress, outerBits)
  );
}

export function blocksOverlap(a: string, b: string): boolean {
  return blockHolds(a, b) || blockHolds(b, a);
}

export function singleAddress(address: string): string {
  return `${address}/${address.includes(":") ? 128 : 32}`;
}

/** An IPv6 address has many spellings. */
export function sameAddress(a: string, b: string): boolean {
  return a === b || (a.includes(":") && ipaddr.IPv6.isValid(a) && blockHolds(singleAddress(a), singleAddress(b)));
}
