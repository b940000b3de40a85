import type { IngressRule, NetworkPolicy, Peer, PolicyPort } from "../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../kube/selector.ts";
import { ADMITTED } from "../stack/manifests/gates-and-joins.ts";
import { parseGateLabel } from "../stack/model/labels.ts";
import { rule } from "./catalogue.ts";
import { isDefaultSpec } from "./default-policies.ts";
import { admitsAddresses, isPartOfEveryPort, listsPorts } from "./listed-ports.ts";
import type { PolicyRule, Surroundings } from "./rule.ts";

export const DEFAULT_SYSTEM_PEERS = ["kube-system"];

export const noAllowFromInLongLived: PolicyRule = {
  ...rule("no-allow-from-in-long-lived"),
  check(policy, surroundings) {
    const { namespace } = policy.metadata;
    if (surroundings.lifetime(namespace) === "short-lived" || isDefaultSpec(policy.spec)) return [];
    // Rules count even while policyTypes leaves Ingress out, since one patch would bring them to life.
    return (policy.spec.ingress ?? []).flatMap((rule, index) => {
      const fault = ruleFault(rule, policy, surroundings);
      return fault ? [`ingress[${index}] of a policy in the long-lived "${namespace}" ${fault(policy)}`] : [];
    });
  },
};

function ruleFault(rule: IngressRule, policy: NetworkPolicy, { systemPeers, neighbours = [] }: Surroundings) {
  const { namespace } = policy.metadata;
  const trusted = [namespace, ...systemPeers];
  const strangers = (rule.from ?? []).filter((peer) => !isOwnOrTrusted(peer, trusted) && !isGatePeer(peer, namespace));
  if (strangers.length > 0) {
    const names = strangers.flatMap(namesOf).filter((name) => !trusted.includes(name));
    const whom = names.length > 0 ? names.map((name) => `"${name}"`).join(", ") : "other namespaces";
    return (policy: NetworkPolicy) =>
      `admits pods of ${whom}. It would outlive them, and admit whoever comes next. ${gateInstead(policy, rule, names)}`;
  }
  if (admitsAddresses(rule) && (!listsPorts([rule]) || isPartOfEveryPort(rule, policy, neighbours))) {
    const whom = rule.from?.length ? "an address block" : "everyone";
    return () => `admits ${whom} on every port. List the ports that are needed, under expose.`;
  }
  return undefined;
}

function isOwnOrTrusted({ namespaceSelector, podSelector, ipBlock }: Peer, trusted: readonly string[]): boolean {
  if (!namespaceSelector) return Boolean(podSelector ?? ipBlock);
  return pinnedValues(namespaceSelector, NAME_LABEL)?.every((name) => trusted.includes(name)) ?? false;
}

/** Whether a peer admits only bearers of one of this namespace's gate labels. Further requirements only narrow it. */
export function isGatePeer({ namespaceSelector }: Peer, namespace: string): boolean {
  return requirements(namespaceSelector).some(
    ({ key, operator, values = [] }) =>
      parseGateLabel(key)?.target === namespace &&
      operator === "In" &&
      values.every((value) => ADMITTED.some((admitted) => admitted === value)),
  );
}

function namesOf({ namespaceSelector }: Peer): string[] {
  return pinnedValues(namespaceSelector, NAME_LABEL) ?? pinnedValues(namespaceSelector, "name") ?? [];
}

function gateInstead({ metadata, spec }: NetworkPolicy, { ports }: IngressRule, joiners: readonly string[]): string {
  const pods = Object.entries(spec.podSelector?.matchLabels ?? {}).map(([key, value]) => `${key}: ${value}`);
  const limits = [
    ...(pods.length > 0 ? [`pods: { ${pods.join(", ")} }`] : []),
    ...(ports?.length ? [`ports: [${ports.map(portText).join(", ")}]`] : []),
  ];
  return [
    "Write a gate and a join instead:",
    `  ${metadata.namespace}:`,
    `    gates: { default: ${limits.length > 0 ? `{ ${limits.join(", ")} }` : "{}"} }`,
    `  ${joiners[0] ?? "<joiner>"}:`,
    `    joins: [${metadata.namespace}]`,
  ].join("\n");
}

function portText({ protocol = "TCP", port = "1-65535", endPort }: PolicyPort): string {
  return `${port}${endPort ? `-${endPort}` : ""}${protocol === "TCP" ? "" : `/${protocol}`}`;
}
