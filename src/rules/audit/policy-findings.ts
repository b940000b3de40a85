import type { NetworkPolicy, PolicyPort, PolicyType } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import { ALL_PORTS, equal } from "../../reach/connections/ports.ts";
import { rulePorts, selectionOf } from "../../reach/evaluator/openings.ts";
import { ANYONE_OUTSIDE } from "../../reach/evaluator/outside.ts";
import { endpoint, selects } from "../../reach/evaluator/population.ts";
import { labelIn, type SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { RESTRICT_EGRESS } from "../../stack/model/names.ts";
import { counted, quote, someOf } from "../../wording.ts";
import {
  type AllowRule,
  type AnyPolicy,
  findingIn,
  fromNetworkPolicy,
  isEveryPodThere,
  type Party,
  rulesFor,
} from "../any-policy.ts";
import { listsPorts } from "../listed-ports.ts";
import type { Network } from "../network.ts";
import { type NamespaceDirectory, NEW_NAMESPACE } from "../recognition/named-peers.ts";

/** Whether all that a policy does is to allow namespaces that are gone. */
export function isStale(policy: AnyPolicy, directory: NamespaceDirectory): boolean {
  if (policy.plain) return directory.isStale(policy.plain);
  return policy.hasDenials.length === 0 && directory.allowsOnlyDead(policy.rules);
}

/** The dead names in a policy, as `stale-join` if they are all that it has, and otherwise as `stale-peer`. */
export function deadNameFindings(policy: AnyPolicy, directory: NamespaceDirectory): Finding[] {
  const dead = [...new Set(policy.rules.flatMap(({ peers }) => peers).flatMap((peer) => directory.dead(peer)))];
  if (dead.length === 0) return [];
  const gone = `${someOf(dead.map(quote))}, which no longer ${dead.length === 1 ? "exists" : "exist"}`;
  if (!isStale(policy, directory)) return [findingIn(policy, "stale-peer", `It names ${gone}.`)];
  const byHand = policy.plain
    ? ""
    : " prune leaves this kind to you. Before you delete it, see what else isolates its pods.";
  return [findingIn(policy, "stale-join", `It names only ${gone}.${byHand}`)];
}

export function missedNamespaceFindings(given: AnyPolicy | NetworkPolicy, directory: NamespaceDirectory): Finding[] {
  const policy = "rules" in given ? given : fromNetworkPolicy(given);
  const isEmpty = (peer: Party) => peer.namespaceSelector && directory.selected(peer).length === 0;
  const outcome = () =>
    policy.rules.every(({ peers }) => peers.length > 0 && peers.every(isEmpty))
      ? " The policy allows nothing at all."
      : "";
  const messages = policy.rules
    .flatMap(({ peers }) => peers)
    .flatMap((peer) => directory.missed(peer))
    .map(({ namespace, key, name }) => {
      const other = directory.namingLabels.find((it) => it !== NAME_LABEL && namespace.labels[it] === name);
      const value = labelIn(namespace, key);
      const has = value !== undefined ? `has ${quote(value)} there` : other ? `has only ${other}` : "lacks that label";
      return `It selects ${key}: ${quote(name)}, and the namespace ${quote(namespace.name)} ${has}.${outcome()}`;
    });
  return [...new Set(messages)].map((message) => findingIn(policy, "selector-misses-namespace", message));
}

/** Whether a policy allows everything in a direction that another denies by default. */
export function allowAllFindings(policy: AnyPolicy, network: Network): Finding[] {
  return (["Ingress", "Egress"] as const).flatMap((type) => {
    const voided = rulesFor(policy, type)
      .filter(({ ports, peers }) => everyoneIn(peers, type) && equal(rulePorts(ports).ports, ALL_PORTS))
      .flatMap((rule) =>
        rule.own.flatMap((own) =>
          network.namespacesOf(own, policy.metadata.namespace).flatMap((namespace) => {
            const deny = defaultDenyIn(namespace, type, network, policy);
            return deny && takesEffect(rule, namespace, network) ? [{ rule, own, namespace, deny }] : [];
          }),
        ),
      );
    const widest = voided.find(({ own }) => isEveryPodThere(own)) ?? voided[0];
    if (!widest) return [];
    const [everyone, isTotal] = [everyoneIn(widest.rule.peers, type), isEveryPodThere(widest.own)];
    const namespaces = new Set(voided.map(({ namespace }) => namespace)).size;
    const where = policy.metadata.namespace ? "" : ` in ${counted(namespaces, "namespace")}`;
    const pods = `${isTotal ? "every pod" : "its pods"}${where}`;
    const what = type === "Ingress" ? `lets ${everyone} reach ${pods}` : `lets ${pods} reach ${everyone}`;
    const { name, namespace } = widest.deny.metadata;
    const deny = namespace && where ? `${namespace}/${name}` : name;
    const found = findingIn(policy, "allow-all-voids-deny", `It ${what} on every port, whatever ${deny} says.`);
    return [{ ...found, severity: isTotal ? "error" : "warning" }];
  });
}

function defaultDenyIn(namespace: SnapshotNamespace, type: PolicyType, network: Network, other: AnyPolicy) {
  const whole = endpoint(namespace);
  return network.policiesFor(whole).find((policy) => {
    const isDeny = rulesFor(policy, type).length === 0 || policy.metadata.name === RESTRICT_EGRESS;
    const isForAll = policy.subjects.some((it) => isEveryPodThere(it) && selects(selectionOf(it, policy), whole));
    return policy !== other && policy.isolates.includes(type) && isDeny && isForAll;
  });
}

/** Whether a rule for everyone surely admits a stranger, and no denial comes before it. */
function takesEffect({ policy, type, place }: AllowRule, namespace: SnapshotNamespace, network: Network): boolean {
  if (network.otherPolicies.length === 0) return true;
  const id = [policy.metadata.namespace, policy.metadata.name].filter(Boolean).join("/");
  return [endpoint(NEW_NAMESPACE), ...(type === "Ingress" ? [ANYONE_OUTSIDE] : [])].some((stranger) =>
    network.evaluator
      .allowed(type, endpoint(namespace), stranger)
      .decisions.some(
        ({ rule, doubts }) =>
          rule?.policy === id && rule.kind === policy.kind && rule.place === place && !doubts.length,
      ),
  );
}

/** The rules of a namespace's own policy, in these directions, that are open to everyone on every port. */
export function openRuleFindings(policy: AnyPolicy, types: readonly PolicyType[], network: Network): Finding[] {
  return policy.rules.flatMap((rule) => {
    const { type, place, peers, ports } = rule;
    const whom = types.includes(type) && everyoneIn(peers, type);
    if (!whom || listsPorts([{ ports: [...ports] }]) || isOneProtocol(ports, type)) return [];
    if (!takesEffect(rule, network.namespace(policy.metadata.namespace), network)) return [];
    const what = type === "Ingress" ? `admits ${whom}` : `lets its pods out to ${whom}`;
    return [findingIn(policy, "open-rule", `${place} ${what} on every port.`)];
  });
}

/** Voice calls and games need every UDP port on egress, and a rule for UDP alone has left TCP closed on purpose. */
function isOneProtocol(ports: readonly PolicyPort[], type: PolicyType): boolean {
  return type === "Egress" && ports.length > 0 && ports.every(({ protocol }) => protocol === "UDP");
}

function everyoneIn(peers: readonly Party[], type: PolicyType): string | undefined {
  if (peers.length === 0 || peers.some(isEveryNamespace)) return "every namespace";
  // Going out to every address is the usual way to allow the internet.
  return type === "Ingress" && peers.some(isEveryAddress) ? "every address" : undefined;
}

function isEveryNamespace(peer: Party): boolean {
  return (
    peer.namespaceSelector !== undefined &&
    requirements(peer.namespaceSelector).every(({ key, operator }) => key === NAME_LABEL && operator === "Exists") &&
    isEveryPodThere(peer)
  );
}

function isEveryAddress({ ipBlock }: Party): boolean {
  return Boolean(ipBlock?.cidr.endsWith("/0") && !ipBlock.except?.length);
}
