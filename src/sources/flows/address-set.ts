import ipaddr from "ipaddr.js";

/** Up to this many addresses are listed one by one. */
const MAX_LISTED = 8;

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** Addresses in constant memory: a few exactly, and more as the smallest block of each family that holds them all. */
export class AddressSet {
  readonly #listed = new Set<string>();
  readonly #around = new Map<string, { sample: Address; length: number }>();

  /** Passes over text that is no address, which some formats have in place of one. */
  add(text: string): void {
    if (this.#listed.has(text) || !/^[\da-f.:]+$/i.test(text) || !ipaddr.isValid(text)) return;
    if (this.#listed.size <= MAX_LISTED) this.#listed.add(text);
    const address = ipaddr.parse(text);
    const block = this.#around.get(address.kind()) ?? { sample: address, length: bitsOf(address) };
    while (!address.match(block.sample, block.length)) block.length--;
    this.#around.set(address.kind(), block);
  }

  get blocks(): string[] {
    if (this.#listed.size <= MAX_LISTED) {
      return [...this.#listed].sort().map((text) => `${text}/${bitsOf(ipaddr.parse(text))}`);
    }
    return [...this.#around.values()].map(({ sample, length }) => {
      const family = sample.kind() === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6;
      return `${family.networkAddressFromCIDR(`${sample}/${length}`)}/${length}`;
    });
  }
}

function bitsOf(address: Address): number {
  return address.kind() === "ipv4" ? 32 : 128;
}
