import type { NetworkPolicy, Peer, PolicyPort, PolicyType } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { rulesOf } from "../../reach/evaluator/openings.ts";

/** A rule that is in force, with its place in its policy. An empty `peers` or `ports` means all of them. */
export interface LocatedRule {
  readonly policy: NetworkPolicy;
  readonly type: PolicyType;
  readonly index: number;
  /** Such as `ingress[0]`. */
  readonly place: string;
  readonly peers: readonly Peer[];
  readonly ports: readonly PolicyPort[];
}

export function locatedRules(policy: NetworkPolicy): LocatedRule[] {
  return policyTypes(policy.spec).flatMap((type) =>
    rulesOf(policy, type).map((rule, index) => ({
      ...rule,
      policy,
      type,
      index,
      place: `${type.toLowerCase()}[${index}]`,
    })),
  );
}

export function portsInWords(ports: readonly PolicyPort[]): string {
  return ports
    .map(({ protocol = "TCP", port = "1-65535", endPort }) => `${protocol}/${port}${endPort ? `-${endPort}` : ""}`)
    .join(", ");
}
