import type { NetworkPolicy, Peer, PolicySpec, Requirement } from "../../kube/objects.ts";
import { NAME_LABEL, namespaceNamed } from "../../kube/selector.ts";
import { isPattern } from "../model/consent.ts";
import { gateLabel, PART } from "../model/labels.ts";
import { gatePolicyName, joinPolicyName } from "../model/names.ts";
import type { Direction, Gate, Join, Namespace } from "../model/stack.ts";
import { podSelector, policy, portsField } from "./policy.ts";
import type { TargetMark } from "./target-mark.ts";
import { targetSelector } from "./target-mark.ts";

/** The values of a gate label that the gate lets in. */
export const ADMITTED: Direction[] = ["outbound", "both"];

/** The one policy that admits every joiner of a gate, however many there are. */
export function gatePolicy(target: Namespace, gate: Gate): NetworkPolicy {
  const deniedNames = gate.deny.filter((name) => !isPattern(name)).sort();
  const denied: Requirement[] =
    deniedNames.length > 0 ? [{ key: NAME_LABEL, operator: "NotIn", values: deniedNames }] : [];
  const joiners = (values: Direction[], pods?: Gate["from"]): Peer[] => [
    {
      namespaceSelector: {
        matchExpressions: [{ key: gateLabel(target.name, gate.name), operator: "In", values }, ...denied],
      },
      ...(pods && { podSelector: pods }),
    },
  ];
  // An Egress type on a namespace whose egress is open would cut the gate's pods off from everything else.
  const reachesOut = gate.reachJoiners && target.egress.kind === "restricted";
  const spec: PolicySpec = {
    podSelector: podSelector(gate.pods),
    policyTypes: reachesOut ? ["Ingress", "Egress"] : ["Ingress"],
    ingress: [{ from: joiners(ADMITTED, gate.from), ...portsField(gate.ports) }],
    ...(reachesOut && { egress: [{ to: joiners(["inbound", "both"]) }] }),
  };
  return policy(target.name, gatePolicyName(gate.name), spec, {
    labels: { "kor/used": "true" },
    annotations: { [PART]: "gate" },
  });
}

/** What a join puts in its joiner, beside the label: up to one policy for each direction. */
export function joinPolicies(
  joiner: Pick<Namespace, "name" | "egress">,
  join: Join,
  mark?: TargetMark,
): NetworkPolicy[] {
  const { to, gate, direction, strategy, pods, ports, targetPods } = join;
  // Tower's targets need no gate, and so have no mark.
  const target = { namespaceSelector: strategy === "tower" ? namespaceNamed(to) : targetSelector(to, mark) };
  const make = (prefix: "allow-from" | "allow-to", spec: PolicySpec) =>
    policy(
      joiner.name,
      joinPolicyName(prefix, to, gate),
      { podSelector: podSelector(pods), ...spec },
      { annotations: { [PART]: "join" } },
    );
  const policies: NetworkPolicy[] = [];
  if (direction !== "outbound" && strategy === "native") {
    policies.push(
      make("allow-from", { policyTypes: ["Ingress"], ingress: [{ from: [target], ...portsField(ports) }] }),
    );
  }
  if (direction !== "inbound" && joiner.egress.kind === "restricted") {
    // On a join in both directions, `ports` are the joiner's own, and the gate alone limits the way out.
    const destination = { ...target, ...(targetPods && { podSelector: targetPods }) };
    const egress = [{ to: [destination], ...portsField(direction === "outbound" ? ports : undefined) }];
    policies.push(make("allow-to", { policyTypes: ["Egress"], egress }));
  }
  return policies;
}

/** The value of the annotation in which a joiner records that it has a join, until when, why, and to which mark. */
export function joinRecord({ expires, reason }: Pick<Join, "expires" | "reason">, mark?: string): string {
  return JSON.stringify({ expires, reason, mark });
}
