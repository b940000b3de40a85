import type { NetworkPolicy, Peer } from "../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../kube/selector.ts";
import { ADMITTED } from "../stack/manifests/gates-and-joins.ts";
import { parseGateLabel } from "../stack/model/labels.ts";
import { quote, someOf } from "../wording.ts";
import { type AnyPolicy, rulesFor } from "./any-policy.ts";
import { rule } from "./catalogue.ts";
import { admittedBy, gateAdvice } from "./gate-advice.ts";
import { admitsAddresses, isPartOfEveryPort, listsPorts } from "./listed-ports.ts";
import { isOpenEnded } from "./recognition/named-peers.ts";
import { isDefaultSpec } from "./recognition/own-policies.ts";
import type { PolicyRule, RuleContext } from "./rule.ts";

export const DEFAULT_SYSTEM_PEERS = ["kube-system"];

export const noAllowFromInLongLived: PolicyRule = {
  ...rule("no-allow-from-in-long-lived"),
  check: (policy, ruleContext) => allowFromFaults(policy, ruleContext).map(({ fault, fix }) => `${fault} ${fix()}`),
};

/** Each ingress rule that a long-lived namespace may not have. Its `fix` is worked out only if it is asked for. */
export function allowFromFaults(policy: NetworkPolicy, ruleContext: RuleContext) {
  const { namespace } = policy.metadata;
  if (ruleContext.lifetime(namespace) === "short-lived" || isDefaultSpec(policy.spec)) return [];
  // Rules count even while policyTypes leaves Ingress out, since one patch would bring them to life.
  return (policy.spec.ingress ?? []).flatMap((rule, index) => {
    const subject = `ingress[${index}] of a policy in the long-lived "${namespace}"`;
    const strangers = strangersAmong(rule.from ?? [], namespace, ruleContext);
    if (strangers.length > 0) {
      const fault = `${subject} ${whomItAdmits(strangers, namespace, ruleContext)}`;
      return [{ fault, fix: () => gateAdvice(policy, index, strangers, ruleContext) }];
    }
    if (!admitsAddresses(rule)) return [];
    if (listsPorts([rule]) && !isPartOfEveryPort(rule, policy, ruleContext.neighbours ?? [])) return [];
    const fault = `${subject} admits ${rule.from?.length ? "an address block" : "everyone"} on every port.`;
    return [{ fault, fix: () => "List only the ports that are needed, under expose." }];
  });
}

/** The same faults in a namespace's policy of another API, which only `audit` sees. */
export function otherApiAllowFromFaults(policy: AnyPolicy, ruleContext: RuleContext): string[] {
  const { namespace } = policy.metadata;
  if (ruleContext.lifetime(namespace) === "short-lived") return [];
  return rulesFor(policy, "Ingress").flatMap(({ place, peers }) => {
    const ofNamespaces = peers.filter((peer) => peer.namespaceSelector && !(peer.isVague && isOpenEnded(peer)));
    const strangers = strangersAmong(ofNamespaces, namespace, ruleContext);
    if (strangers.length === 0) return [];
    return `${place} of a policy in the long-lived "${namespace}" ${whomItAdmits(strangers, namespace, ruleContext)}`;
  });
}

function strangersAmong(peers: readonly Peer[], home: string, { systemPeers }: RuleContext): Peer[] {
  return peers.filter((peer) => !isOwnOrTrusted(peer, [home, ...systemPeers]) && !isGatePeer(peer, home));
}

function whomItAdmits(strangers: readonly Peer[], home: string, ruleContext: RuleContext): string {
  const trusted = [home, ...ruleContext.systemPeers];
  const admitted = strangers.map((peer) => admittedBy(peer, ruleContext));
  const names = [...new Set(admitted.flatMap((each) => each ?? []))].filter((name) => !trusted.includes(name));
  const whom = admitted.includes(undefined) ? "other namespaces" : someOf(names.map(quote), 5);
  return whom
    ? `admits pods of ${whom}. It would outlive them, and admit whoever comes next.`
    : "will admit whichever namespace gets the labels that it selects.";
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
