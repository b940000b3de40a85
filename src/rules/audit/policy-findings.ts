import type { NetworkPolicy, Peer, PolicyPort, PolicyType } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { ALL_PORTS, equal } from "../../reach/connections/ports.ts";
import { isolates, rulePorts, rulesOf } from "../../reach/evaluator/openings.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { RESTRICT_EGRESS } from "../../stack/model/names.ts";
import { quote, someOf } from "../../wording.ts";
import { finding } from "../catalogue.ts";
import { listsPorts } from "../listed-ports.ts";
import { locatedRules } from "../mistakes/located-rules.ts";
import { type NamespaceDirectory, peersOf, rulesInForce } from "../recognition/named-peers.ts";

/** The dead names in a policy, as `stale-join` if they are all that it has, and otherwise as `stale-peer`. */
export function deadNameFindings(policy: NetworkPolicy, directory: NamespaceDirectory): Finding[] {
  const dead = [...new Set(peersOf(policy).flatMap((peer) => directory.dead(peer)))];
  if (dead.length === 0) return [];
  const gone = `${someOf(dead.map(quote))}, which no longer ${dead.length === 1 ? "exists" : "exist"}`;
  return directory.isStale(policy)
    ? [finding("stale-join", policy.metadata, `It names only ${gone}.`)]
    : [finding("stale-peer", policy.metadata, `It names ${gone}.`)];
}

export function missedNamespaceFindings(policy: NetworkPolicy, directory: NamespaceDirectory): Finding[] {
  const isEmpty = (peer: Peer) => peer.namespaceSelector && directory.selected(peer).length === 0;
  const outcome = () =>
    rulesInForce(policy).every(({ peers }) => peers.length > 0 && peers.every(isEmpty))
      ? " The policy allows nothing at all."
      : "";
  const messages = peersOf(policy)
    .flatMap((peer) => directory.missed(peer))
    .map(({ namespace, key, name }) => {
      const other = directory.namingLabels.find((it) => it !== NAME_LABEL && namespace.labels[it] === name);
      const value = namespace.labels[key];
      const has = value !== undefined ? `has ${quote(value)} there` : other ? `has only ${other}` : "lacks that label";
      return `It selects ${key}: ${quote(name)}, and the namespace ${quote(namespace.name)} ${has}.${outcome()}`;
    });
  return [...new Set(messages)].map((message) => finding("selector-misses-namespace", policy.metadata, message));
}

/** Among the policies of one namespace, those that allow everything in a direction that another denies by default. */
export function allowAllFindings(policies: readonly NetworkPolicy[]): Finding[] {
  return (["Ingress", "Egress"] as const).flatMap((type) => {
    const deny = policies.find((policy) => deniesByDefault(policy, type));
    if (!deny) return [];
    return policies.flatMap((policy): Finding[] => {
      const everyone = policy !== deny && allowedOnEveryPort(policy, type);
      if (!everyone) return [];
      const isTotal = requirements(policy.spec.podSelector).length === 0;
      const pods = isTotal ? "every pod" : "its pods";
      const what = type === "Ingress" ? `lets ${everyone} reach ${pods}` : `lets ${pods} reach ${everyone}`;
      const message = `It ${what} on every port, whatever ${deny.metadata.name} says.`;
      return [
        { ...finding("allow-all-voids-deny", policy.metadata, message), severity: isTotal ? "error" : "warning" },
      ];
    });
  });
}

/** The rules that are open to everyone on every port. In a long-lived namespace, another rule refuses those of ingress. */
export function openRuleFindings(policy: NetworkPolicy): Finding[] {
  return locatedRules(policy).flatMap(({ type, place, peers, ports }) => {
    const whom = everyoneIn(peers, type);
    if (!whom || listsPorts([{ ports: [...ports] }]) || isOneProtocol(ports, type)) return [];
    const what = type === "Ingress" ? `admits ${whom}` : `lets its pods out to ${whom}`;
    return [finding("open-rule", policy.metadata, `${place} ${what} on every port.`)];
  });
}

/** Voice calls and games need every UDP port on egress, and a rule for UDP alone has left TCP closed on purpose. */
function isOneProtocol(ports: readonly PolicyPort[], type: PolicyType): boolean {
  return type === "Egress" && ports.length > 0 && ports.every(({ protocol }) => protocol === "UDP");
}

function deniesByDefault(policy: NetworkPolicy, type: PolicyType): boolean {
  const isDeny = rulesOf(policy, type).length === 0 || policy.metadata.name === RESTRICT_EGRESS;
  return isolates(policy, type) && isDeny && requirements(policy.spec.podSelector).length === 0;
}

function allowedOnEveryPort(policy: NetworkPolicy, type: PolicyType): string | undefined {
  const rules = rulesOf(policy, type).filter(({ ports }) => equal(rulePorts(ports).ports, ALL_PORTS));
  return rules.map(({ peers }) => everyoneIn(peers, type)).find(Boolean);
}

function everyoneIn(peers: readonly Peer[], type: PolicyType): string | undefined {
  if (peers.length === 0 || peers.some(isEveryNamespace)) return "every namespace";
  // Going out to every address is the usual way to allow the internet.
  return type === "Ingress" && peers.some(isEveryAddress) ? "every address" : undefined;
}

function isEveryNamespace({ namespaceSelector, podSelector }: Peer): boolean {
  return (
    namespaceSelector !== undefined &&
    requirements(namespaceSelector).every(({ key, operator }) => key === NAME_LABEL && operator === "Exists") &&
    requirements(podSelector).length === 0
  );
}

function isEveryAddress({ ipBlock }: Peer): boolean {
  return Boolean(ipBlock?.cidr.endsWith("/0") && !ipBlock.except?.length);
}
