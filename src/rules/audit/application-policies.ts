import type { LabelSelector, NetworkPolicy, PolicyType } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { exampleLabels } from "../../reach/connections/pod-condition.ts";
import { ALL_PORTS, equal, sharePort } from "../../reach/connections/ports.ts";
import { isolates, rulePorts, rulesInForce, rulesOf } from "../../reach/evaluator/openings.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { isManaged, PART } from "../../stack/model/labels.ts";
import { ALLOW_SAME_NAMESPACE, DEFAULT_POLICY_NAMES, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import { finding } from "../catalogue.ts";

/** Whether a policy is a team's own: it is not nsjoin's, and its every peer is a pod of its own namespace. */
export function isApplicationPolicy(policy: NetworkPolicy): boolean {
  const selectsSome = requirements(policy.spec.podSelector).length > 0;
  return (
    !isManaged(policy) &&
    !DEFAULT_POLICY_NAMES.includes(policy.metadata.name) &&
    (selectsSome || !isolates(policy, "Egress")) &&
    rulesInForce(policy).every(
      ({ peers }) => peers.length > 0 && peers.every((peer) => !peer.namespaceSelector && !peer.ipBlock),
    )
  );
}

/** Among the policies of one namespace, the applications' own that one of nsjoin's policies cancels. */
export function cancelledPolicyFindings(policies: readonly NetworkPolicy[]): Finding[] {
  const managed = policies.filter(isManaged);
  const has = (name: string) => managed.some(({ metadata }) => metadata.name === name);
  const gates = managed.filter(({ metadata }) => metadata.annotations?.[PART] === "gate");
  return policies.filter(isApplicationPolicy).flatMap((policy) => {
    const messages = [
      has(ALLOW_SAME_NAMESPACE) &&
        narrows(policy, "Ingress") &&
        `${ALLOW_SAME_NAMESPACE} lets every pod of the namespace reach its pods anyway. Write inside: closed on the namespace.`,
      has(RESTRICT_EGRESS) &&
        narrows(policy, "Egress") &&
        `${RESTRICT_EGRESS} lets its pods out to their whole namespace, DNS and global namespaces anyway.`,
      ...gates
        .filter((gate) => narrows(policy, "Ingress") && opensTheSame(gate, policy))
        .map(
          ({ metadata }) =>
            `${metadata.name} lets its joiners reach the same pods. Narrow the gate with pods or ports.`,
        ),
    ];
    return messages.flatMap((message) => (message ? finding("policy-cancelled", policy.metadata, message) : []));
  });
}

/** Whether a policy keeps some pods of its namespace, or some ports, out. */
export function narrows(policy: NetworkPolicy, type: PolicyType): boolean {
  const allowsAll = rulesOf(policy, type).some(
    ({ peers, ports }) =>
      peers.some(({ podSelector }) => requirements(podSelector).length === 0) &&
      equal(rulePorts(ports).ports, ALL_PORTS),
  );
  return isolates(policy, type) && !allowsAll;
}

/** A gate for other pods, or for other ports than those which the policy protects, is taken to be meant. */
function opensTheSame(gate: NetworkPolicy, policy: NetworkPolicy): boolean {
  const portsOf = (it: NetworkPolicy) => rulesOf(it, "Ingress").map(({ ports }) => rulePorts(ports).ports);
  const [opened, protectedPorts] = [portsOf(gate), portsOf(policy)];
  const sharesPort =
    opened.some((ports) => equal(ports, ALL_PORTS)) ||
    protectedPorts.length === 0 ||
    protectedPorts.some((ports) => opened.some((other) => sharePort(ports, other)));
  const selectsSome = requirements(policy.spec.podSelector).length > 0;
  return selectsSome && sharesPort && takesIn(gate.spec.podSelector, policy.spec.podSelector);
}

/** Whether a gate selects the policy's pods by their own labels, or selects every pod. */
function takesIn(gate: LabelSelector | undefined, pods: LabelSelector | undefined): boolean {
  const [ofGate, ofPods] = [requirements(gate), requirements(pods)];
  const isRelated = ofGate.length === 0 || ofGate.some(({ key }) => ofPods.some((other) => other.key === key));
  return isRelated && exampleLabels({ all: [...ofGate, ...ofPods], none: [] }) !== undefined;
}
