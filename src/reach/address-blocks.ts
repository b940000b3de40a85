import ipaddr from "ipaddr.js";
import type { NetworkPolicy, Peer } from "../kube/objects.ts";
import type { Snapshot } from "./snapshot.ts";

/** Where clusters take their pods' addresses from. */
const PRIVATE_BLOCKS = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];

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
  const widen = (peers?: Peer[]) => peers?.map((peer) => (mayHoldPods(peer) ? { namespaceSelector: {} } : peer));
  const spec = {
    ...policy.spec,
    ingress: ingress.map((rule) => ({ ...rule, from: widen(rule.from) })),
    egress: egress.map((rule) => ({ ...rule, to: widen(rule.to) })),
  };
  return { ...policy, spec };
}

function mayHoldPods({ ipBlock }: Peer): boolean {
  if (!ipBlock) return false;
  return PRIVATE_BLOCKS.some((block) => {
    const overlap = blockHolds(block, ipBlock.cidr) ? ipBlock.cidr : blockHolds(ipBlock.cidr, block) && block;
    return overlap && !ipBlock.except?.some((excepted) => blockHolds(excepted, overlap));
  });
}

export function blockHolds(outer: string, inner: string): boolean {
  const [outerAddress, outerBits] = ipaddr.parseCIDR(outer);
  const [innerAddress, innerBits] = ipaddr.parseCIDR(inner);
  return (
    outerAddress.kind() === innerAddress.kind() && outerBits <= innerBits && innerAddress.match(outerAddress, outerBits)
  );
}
