import ipaddr from "ipaddr.js";
import { blockAround, PRIVATE_BLOCKS, singleAddress } from "../../reach/connections/address-blocks.ts";

/** Up to this many addresses are listed one by one. */
const MAX_LISTED = 8;

type Address = ipaddr.IPv4 | ipaddr.IPv6;

const PRIVATE_RANGES = Object.fromEntries(PRIVATE_BLOCKS.map((block) => [block, ipaddr.parseCIDR(block)]));

/**
 * Addresses in constant memory: a few exactly, and more as the smallest blocks that hold them all. Each private range
 * gets a block of its own, since one block around a public and a private address would take in the cluster's pods.
 */
export class AddressSet {
  readonly #listed = new Set<string>();
  readonly #around = new Map<string, { sample: Address; length: number }>();

  /** Passes over text that is no address, which some formats have in place of one. */
  add(text: string): void {
    if (this.#listed.has(text) || !/^[\da-f.:]+$/i.test(text) || !ipaddr.isValid(text)) return;
    if (this.#listed.size <= MAX_LISTED) this.#listed.add(text);
    const address = ipaddr.parse(text);
    const range = ipaddr.subnetMatch(address, PRIVATE_RANGES, address.kind());
    const block = this.#around.get(range) ?? { sample: address, length: address.toByteArray().length * 8 };
    while (!address.match(block.sample, block.length)) block.length--;
    this.#around.set(range, block);
  }

  get blocks(): string[] {
    if (this.#listed.size <= MAX_LISTED) {
      return [...this.#listed].sort().map(singleAddress);
    }
    return [...this.#around.values()].map(({ sample, length }) => blockAround(String(sample), length));
  }
}
