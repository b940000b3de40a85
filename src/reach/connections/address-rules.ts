import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { isolates, type OpenPorts, rulePorts, rulesOf, unisolatedOpening } from "../evaluator/openings.ts";
import {
  type AllowedConnections,
  about,
  addressCondition,
  connectionsAllowedBy,
  EVERY_POD,
  onPorts,
  podSubjects,
} from "./allowed-connections.ts";

/** What a NetworkPolicy's rule allows outside the cluster. Without a block, that is every address of either family. */
interface AddressRule extends OpenPorts {
  readonly pods: Requirement[];
  readonly block: Peer["ipBlock"];
}

export function addressRules(policy: NetworkPolicy, direction: PolicyType): AddressRule[] {
  return rulesOf(policy, direction).flatMap(({ peers, ports }) => {
    const blocks = peers.length === 0 ? [undefined] : peers.flatMap(({ ipBlock }) => ipBlock ?? []);
    return blocks.map((block) => ({
      ...rulePorts(ports),
      pods: about(podSubjects(direction).own, requirements(policy.spec.podSelector)),
      block,
    }));
  });
}

/**
 * Marks the connections that an address block can match. On Cilium no block matches a node, so only a rule without
 * peers allows the connections that lack this mark.
 */
const MATCHED_BY_ADDRESS = about("address", [{ key: "counts", operator: "Exists" }]);

export function addressConnections(rule: AddressRule): AllowedConnections[] {
  const { all, none } = rule.block ? addressCondition(rule.block) : EVERY_POD;
  return onPorts({ all: [...rule.pods, ...all, ...(rule.block ? MATCHED_BY_ADDRESS : [])], none }, rule);
}

/** Everything that one namespace's NetworkPolicies allow outside the cluster. Other policies isolate `isolated` pods. */
export function outsideConnections(
  policies: readonly NetworkPolicy[],
  direction: PolicyType,
  isolated: readonly Requirement[][] = [],
): AllowedConnections[] {
  const selectors = policies.filter((it) => isolates(it, direction)).map(({ spec }) => requirements(spec.podSelector));
  return [
    ...connectionsAllowedBy(unisolatedOpening([...selectors, ...isolated]), direction),
    ...policies.flatMap((policy) => addressRules(policy, direction)).flatMap(addressConnections),
  ];
}
