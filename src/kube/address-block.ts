import ipaddr from "ipaddr.js";

/** Whether `inner` is a smaller block inside `outer`, as Kubernetes requires of a block under `except`. */
export function isBlockInside(inner: string, outer: string): boolean {
  const [address, length] = ipaddr.parseCIDR(inner);
  const block = ipaddr.parseCIDR(outer);
  return address.kind() === block[0].kind() && length > block[1] && address.match(block);
}
