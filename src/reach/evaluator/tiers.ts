import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { requirements } from "../../kube/selector.ts";
import { remembered } from "../../remembered.ts";
import type { OPENSHIFT_PEER_LABELS } from "../../stack/model/labels.ts";
import { blocksOf, singleAddress } from "../connections/address-blocks.ts";
import { type AllowedConnections, onPorts, podSubjects } from "../connections/allowed-connections.ts";
import {
  type Action,
  EVERY_OUTSIDE_KIND,
  NETWORK_POLICY_ORDER,
  NETWORK_POLICY_TIER,
  type OrderedPolicy,
  type PodChoice,
  type RulePeer,
  type Tier,
} from "../snapshot/ordered-policy.ts";
import type { Surroundings } from "../snapshot/surroundings.ts";
import { EVERY_PORT, EVERYONE, type OpenPorts, portsAt, type RuleReference, rulePorts, rulesOf } from "./openings.ts";
import { isOutside, nodeEnd } from "./outside.ts";
import {
  type FarEnd,
  isAnyPod,
  type Match,
  matchChoice,
  matchPeer,
  SURE,
  selectionFacts,
  type Unknown,
} from "./peer-match.ts";
import type { Endpoint } from "./population.ts";
import type { Side } from "./side.ts";

/** Names a rule of any API, or a policy's denial of whatever no rule of its tier matches. */
export interface RulePlace {
  readonly tier: string;
  readonly kind: string;
  readonly policy: string;
  /** Such as `ingress[0]`. Absent for the denial. */
  readonly place?: string;
  /** The rule itself, if it is a NetworkPolicy's. */
  readonly plain?: RuleReference;
}

/** A NetworkPolicy's rule or, without an `index`, its denial. */
export function plainPlace(policy: NetworkPolicy, type: PolicyType, index?: number): RulePlace {
  const name = { tier: NETWORK_POLICY_TIER.name, kind: policy.kind, policy: namespacedName(policy) };
  return index === undefined ? name : { ...name, place: `${type.toLowerCase()}[${index}]`, plain: { policy, index } };
}

export function ruleInWords({ kind, policy, place }: RulePlace): string {
  return [kind, policy, place].filter(Boolean).join(" ");
}

/** A rule with the connections that it matches between two given ends, provided that its `unknowns` are true. */
export interface MatchedRule {
  readonly name: RulePlace;
  readonly action: Action;
  readonly connections: readonly AllowedConnections[];
  readonly unknowns: readonly Unknown[];
}

/** Lists of rules with one priority. Each list is in order, and any list may come first. */
export type Rank = readonly (readonly MatchedRule[])[];

/** One side of a connection, with the policies that apply there. */
interface SideQuestion {
  readonly type: PolicyType;
  readonly own: Endpoint;
  readonly far: FarEnd;
  /** The NetworkPolicies of the own end's namespace, indexed by namespace. */
  readonly side: Side;
  readonly otherPolicies: readonly OrderedPolicy[];
  readonly source: Surroundings;
}

interface RuleList {
  readonly tier: Tier;
  readonly order: number;
  readonly rules: MatchedRule[];
}

/** The rules that match between two ends, tier by tier in the order in which they apply. */
export function matchedTiers(question: SideQuestion): Rank[][] {
  const lists = [...plainLists(question), ...orderedLists(question)].filter(({ rules }) => rules.length > 0);
  lists.sort((a, b) => a.tier.order - b.tier.order || compare(a.tier.name, b.tier.name) || a.order - b.order);
  return [...Map.groupBy(lists, ({ tier }) => tier.name).values()].map((tier) =>
    [...Map.groupBy(tier, ({ order }) => order).values()].map((rank) => rank.map(({ rules }) => rules)),
  );
}

/** A policy's denial comes after every rule of its tier. */
const LAST = Number.POSITIVE_INFINITY;

function plainLists(question: SideQuestion): RuleList[] {
  const { type, own, far, side, source } = question;
  const subjects = podSubjects(type);
  const ownFacts = (pods: readonly Requirement[]) => selectionFacts({ namespaces: [], pods }, own, subjects.own);
  const list = (policy: NetworkPolicy, index: number | undefined, ports: OpenPorts, match: Match | undefined) => {
    const facts = ownFacts(requirements(policy.spec.podSelector));
    if (!facts || !match) return [];
    const rule: MatchedRule = {
      name: plainPlace(policy, type, index),
      action: index === undefined ? "deny" : "allow",
      connections: connectionsOn(ports, [...facts, ...match.facts], question),
      unknowns: match.unknowns,
    };
    return [{ tier: NETWORK_POLICY_TIER, order: index === undefined ? LAST : NETWORK_POLICY_ORDER, rules: [rule] }];
  };

  const byPeers = (peersOf: (peers: readonly Peer[]) => RulePeer[]) =>
    side
      .isolating(own)
      .flatMap((policy) =>
        rulesOf(policy, type).flatMap(({ peers, ports }, index) =>
          peersOf(peers).flatMap((peer) =>
            list(policy, index, rulePorts(ports), matchPeer(peer, far, subjects.far, source.calico?.podBlocks)),
          ),
        ),
      );
  const allowing =
    !isAnyPod(far) && isOutside(far)
      ? byPeers((peers) => outsidePeers(peers, source))
      : [
          ...side.openings(own, isAnyPod(far) ? undefined : far).flatMap((opening) => {
            const match = matchPeer({ pods: opening.peer }, far, subjects.far);
            return opening.rule ? list(opening.rule.policy, opening.rule.index, opening, match) : [];
          }),
          ...(source.plugin === "calico" && side.hasAddressBlocks
            ? byPeers((peers) => podsByAddress(peers, source))
            : []),
        ];
  return [...allowing, ...side.oneForEachSelector.flatMap((policy) => list(policy, undefined, EVERY_PORT, SURE))];
}

/** Each block keeps one object, by which its comparison with the pods' addresses is remembered. */
const peersOfBlocks = new WeakMap<object, RulePeer>();

/** On Calico, an address block takes in the pods that have those addresses. */
function podsByAddress(peers: readonly Peer[], { apiServer }: Surroundings): RulePeer[] {
  return peers.flatMap(({ ipBlock }) => {
    // The API server's own address is private too, and is known to be no pod's.
    if (!ipBlock || apiServer?.addresses.some((address) => singleAddress(address) === ipBlock.cidr)) return [];
    return remembered(peersOfBlocks, ipBlock, () => ({ pods: EVERYONE, blocks: blocksOf(ipBlock) }));
  });
}

/** What the peers of a NetworkPolicy's rule take in beside pods. */
function outsidePeers(peers: readonly Peer[], { plugin }: Surroundings): RulePeer[] {
  if (peers.length === 0) return [{ outside: EVERY_OUTSIDE_KIND }];
  return peers.flatMap(({ ipBlock, namespaceSelector }): RulePeer[] => {
    if (!ipBlock) return requirements(namespaceSelector).some(admitsOpenShiftNodes) ? [{ outside: ["node"] }] : [];
    // Cilium knows a node by its identity, and never by its address.
    const outside = plugin === "cilium" ? (["world"] as const) : EVERY_OUTSIDE_KIND;
    return [{ outside, blocks: blocksOf(ipBlock) }];
  });
}

/** OpenShift treats traffic from the host network as coming from a namespace with this label. */
function admitsOpenShiftNodes({ key, operator }: Requirement): boolean {
  const label: keyof typeof OPENSHIFT_PEER_LABELS = "policy-group.network.openshift.io/host-network";
  return key === label && (operator === "In" || operator === "Exists");
}

function orderedLists(question: SideQuestion): RuleList[] {
  const { type, otherPolicies } = question;
  const byName = otherPolicies.toSorted((a, b) => compare(a.name, b.name));
  const sequences = Map.groupBy(byName, (policy) =>
    policy.sortedWith ? `${policy.tier.name} ${policy.order} ${policy.sortedWith}` : policy,
  );
  return [...sequences.values()].flatMap((policies) => {
    const { tier, order } = policies[0] as OrderedPolicy;
    const denials = policies.filter(({ isolates }) => isolates.includes(type)).flatMap((it) => denialOf(it, question));
    return [
      { tier, order, rules: inSequence(policies, question) },
      { tier, order: LAST, rules: denials },
    ];
  });
}

const NEWER_ORDER: Unknown = {
  key: "newer order",
  reason: "has the same order as a policy that decides otherwise, and Calico's versions sort their names differently",
};

/** The matching rules of policies that are sorted by name. If a newer order differs, it may come first instead. */
function inSequence(policies: readonly OrderedPolicy[], question: SideQuestion): MatchedRule[] {
  const matched = policies.map((policy) => ({ policy, rules: rulesMatching(policy, question) }));
  const older = matched.flatMap(({ rules }) => rules);
  if (matched.length === 1 || older.every(({ action }) => action === older[0]?.action)) return older;
  const newer = matched
    .toSorted((a, b) => compare(a.policy.newerSortKey ?? a.policy.name, b.policy.newerSortKey ?? b.policy.name))
    .flatMap(({ rules }) => rules);
  if (newer.every((rule, index) => rule === older[index])) return older;
  return [...newer.map((rule) => ({ ...rule, unknowns: [...rule.unknowns, NEWER_ORDER] })), ...older];
}

function denialOf(policy: OrderedPolicy, question: SideQuestion): MatchedRule[] {
  return ownMatches(policy.subjects, question).map(({ facts, unknowns }) => ({
    name: nameOf(policy),
    action: "deny",
    connections: connectionsOn(EVERY_PORT, facts, question),
    unknowns,
  }));
}

function rulesMatching(policy: OrderedPolicy, question: SideQuestion): MatchedRule[] {
  const { type, far, source } = question;
  // These APIs all treat a host-network pod as its node. NetworkPolicy leaves that to the network plugin.
  const pod = "pod" in far ? far.pod : undefined;
  const end = pod?.hostNetwork ? nodeEnd(source, pod) : far;
  const subjects = ownMatches(policy.subjects, question);
  return policy.rules[type].flatMap((rule) => {
    const parts = [
      rule.peers.flatMap((peer) => matchPeer(peer, end, podSubjects(type).far, source.calico?.podBlocks) ?? []),
      rule.own ? ownMatches(rule.own, question) : [SURE],
      [rule.doubt ? { facts: [], unknowns: [{ reason: rule.doubt }] } : SURE],
    ];
    return parts.reduce(combinations, subjects).map(({ facts, unknowns }) => ({
      name: { ...nameOf(policy), place: rule.place },
      action: rule.action,
      connections: connectionsOn(rule, facts, question),
      unknowns,
    }));
  });
}

function ownMatches(choices: readonly PodChoice[], { own, type }: SideQuestion): Match[] {
  return choices.flatMap((choice) => matchChoice(choice, own, podSubjects(type).own) ?? []);
}

function combinations(first: Match[], second: Match[]): Match[] {
  return first.flatMap((a) =>
    second.map((b) => ({ facts: [...a.facts, ...b.facts], unknowns: [...a.unknowns, ...b.unknowns] })),
  );
}

/** A port's name means a number on the destination's pod, and nothing outside the cluster. */
function connectionsOn(ports: OpenPorts, all: readonly Requirement[], { type, own, far }: SideQuestion) {
  const destination = type === "Ingress" ? own : far;
  const condition = { all, none: [] };
  if ("kinds" in destination) return onPorts(condition, { ports: ports.ports, namedPorts: [] });
  const pod = "pod" in destination ? destination.pod : undefined;
  return onPorts(condition, pod ? { ports: portsAt(ports, pod), namedPorts: [] } : ports);
}

function nameOf({ tier, kind, name }: OrderedPolicy): RulePlace {
  return { tier: tier.name, kind, policy: name };
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
