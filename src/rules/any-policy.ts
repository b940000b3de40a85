import type { NetworkPolicy, Peer, PolicyPort, PolicyType, Requirement } from "../kube/objects.ts";
import { policyTypes } from "../kube/policy-spec.ts";
import { NAME_LABEL, requirements } from "../kube/selector.ts";
import { ALL_PORTS, equal, MAX_PORT } from "../reach/connections/ports.ts";
import { type OpenPorts, rulesOf } from "../reach/evaluator/openings.ts";
import {
  narrowedChoice,
  type OrderedPolicy,
  type OrderedRule,
  type PodChoice,
  type RulePeer,
} from "../reach/snapshot/ordered-policy.ts";
import type { Finding } from "../stack/model/finding.ts";
import { finding, type RuleName } from "./catalogue.ts";

/**
 * A policy of any API, in the terms of a NetworkPolicy. Rules read it to learn what a policy names and allows, and ask
 * the evaluator what then passes, which also depends on the denials and on the order.
 */
export interface AnyPolicy {
  readonly kind: string;
  /** The namespace is empty for a cluster-wide policy. */
  readonly metadata: { readonly name: string; readonly namespace: string };
  /** The pods that it applies to. */
  readonly subjects: readonly Party[];
  /** The directions in which it denies its pods whatever nothing allows. */
  readonly isolates: readonly PolicyType[];
  /** The directions in which it has a rule that denies or passes less than everything. */
  readonly hasDenials: readonly PolicyType[];
  readonly rules: readonly AllowRule[];
  /** Why the network plugin ignores it. */
  readonly rejection?: string;
  /** The object itself, if it is a NetworkPolicy. */
  readonly plain?: NetworkPolicy;
}

/** A rule that is in force and allows. An empty `peers` or `ports` means all of them. */
export interface AllowRule {
  readonly policy: AnyPolicy;
  readonly type: PolicyType;
  /** Such as `ingress[0]`. */
  readonly place: string;
  /** Its place in a NetworkPolicy's list. */
  readonly index?: number;
  /** The policy's pods that it is for. */
  readonly own: readonly Party[];
  readonly peers: readonly Party[];
  readonly ports: readonly PolicyPort[];
}

/** As in a NetworkPolicy, pods without a `namespaceSelector` are those of the policy's own namespace. */
export interface Party extends Peer {
  /** Whether it is something that no NetworkPolicy can name, such as a node, a domain or another cluster's pods. */
  readonly isOther?: boolean;
  /** Whether it may take in less than its selectors say. */
  readonly isVague?: boolean;
}

const TYPES = ["Ingress", "Egress"] as const;
const converted = new WeakMap<NetworkPolicy, AnyPolicy>();

export function fromNetworkPolicy(plain: NetworkPolicy): AnyPolicy {
  const known = converted.get(plain);
  if (known) return known;
  const own = [{ podSelector: plain.spec.podSelector ?? {} }];
  const rules: AllowRule[] = [];
  const { kind, metadata } = plain;
  const policy = { kind, metadata, subjects: own, isolates: policyTypes(plain.spec), hasDenials: [], rules, plain };
  for (const type of policy.isolates) {
    for (const [index, rule] of rulesOf(plain, type).entries()) {
      rules.push({ ...rule, policy, type, index, own, place: `${type.toLowerCase()}[${index}]` });
    }
  }
  converted.set(plain, policy);
  return policy;
}

/** One policy for each object. A Cilium policy is several ordered ones, since its denials and allowances apply apart. */
export function fromOrderedPolicies(all: readonly OrderedPolicy[]): AnyPolicy[] {
  // What stands in for a policy that was not read says nothing that a rule could object to.
  const ordered = all.filter(({ sortedWith }) => sortedWith !== "unseen" && sortedWith !== "unread");
  return [...Map.groupBy(ordered, ({ kind, name }) => `${kind} ${name}`).values()].map((parts) => {
    const { kind, name: id, rejection } = parts[0] as OrderedPolicy;
    const [, namespace = "", name = id] = /^([a-z0-9-]+)\/(.*)$/.exec(id) ?? [];
    const stops = (type: PolicyType) => parts.flatMap(({ rules }) => rules[type]).filter((it) => it.action !== "allow");
    const isTotal = (rule: OrderedRule) => rule.action === "deny" && isForEverything(rule);
    const rules: AllowRule[] = [];
    const policy: AnyPolicy = {
      kind,
      metadata: { name, namespace },
      subjects: [...new Set(parts.flatMap(({ subjects }) => subjects))].map((it) => podParty(it, namespace)),
      isolates: TYPES.filter((type) => parts.some((it) => it.isolates.includes(type)) || stops(type).some(isTotal)),
      hasDenials: TYPES.filter((type) => !stops(type).every(isTotal)),
      rules,
      rejection,
    };
    for (const part of parts) {
      for (const type of TYPES) rules.push(...part.rules[type].flatMap((it) => allowRule(policy, part, type, it)));
    }
    return policy;
  });
}

function allowRule(policy: AnyPolicy, { subjects }: OrderedPolicy, type: PolicyType, rule: OrderedRule): AllowRule[] {
  if (rule.action !== "allow" || rule.ports.length + rule.namedPorts.length === 0) return [];
  const home = policy.metadata.namespace;
  const own = subjects.flatMap((subject) => rule.own?.map((choice) => narrowedChoice(subject, choice)) ?? [subject]);
  const peers = rule.peers.flatMap((peer) => partiesOf(peer, home));
  return [
    {
      policy,
      type,
      place: rule.place,
      own: own.map((choice) => podParty(choice, home)),
      peers: rule.peers.some(isEveryone) ? [] : peers.length > 0 ? peers : [{ isOther: true }],
      ports: portsOf(rule),
    },
  ];
}

function isEveryPod({ pods, blocks, doubt }: RulePeer): boolean {
  if (!pods || blocks || doubt || pods.doubt) return false;
  return pods.namespaces.length + pods.pods.length + (pods.patterns?.length ?? 0) === 0;
}

function isEveryone(peer: RulePeer): boolean {
  return isEveryPod(peer) && peer.outside?.includes("world") === true;
}

function isForEverything({ peers, ports, own, doubt }: OrderedRule): boolean {
  return !own && !doubt && equal(ports, ALL_PORTS) && peers.some(isEveryPod);
}

function partiesOf({ pods, outside, blocks, nodeLabels, doubt }: RulePeer, home: string): Party[] {
  const isVague = doubt !== undefined;
  if (pods?.mayBeRemote) return [{ isOther: true, isVague: true }];
  if (blocks && outside)
    return blocks.cidrs.map((cidr) => ({ ipBlock: { cidr, except: [...blocks.except] }, isVague }));
  const ofPods = pods && podParty(pods, home);
  const isWorld = outside?.length === 1 && outside[0] === "world" && !nodeLabels && !isVague;
  return [
    ...(ofPods ? [{ ...ofPods, isVague: ofPods.isVague || isVague || blocks !== undefined }] : []),
    ...(outside ? [isWorld ? { ipBlock: { cidr: "0.0.0.0/0" } } : { isOther: true, isVague }] : []),
  ];
}

function podParty({ namespaces, pods, patterns = [], doubt }: PodChoice, home: string): Party {
  const isHome = ({ key, operator, values }: Requirement) =>
    key === NAME_LABEL && operator === "In" && values?.join() === home;
  const staysHome = namespaces.length > 0 && namespaces.every(isHome);
  return {
    ...(!staysHome && { namespaceSelector: { matchExpressions: [...namespaces] } }),
    ...((staysHome || pods.length > 0) && { podSelector: { matchExpressions: [...pods] } }),
    isVague: doubt !== undefined || patterns.length > 0,
  };
}

function portsOf({ ports, namedPorts }: OpenPorts): PolicyPort[] {
  if (equal(ports, ALL_PORTS)) return [];
  // Neighbouring ports have been merged into a range, and a short range was most likely written as a list.
  const numbered = ports.flatMap(({ protocol, first, last }): PolicyPort[] => {
    if (last - first < 4) return Array.from({ length: last - first + 1 }, (_, n) => ({ protocol, port: first + n }));
    return [first === 1 && last === MAX_PORT ? { protocol } : { protocol, port: first, endPort: last }];
  });
  return [...numbered, ...namedPorts.map(({ name, protocol }) => ({ protocol, port: name }))];
}

export function isEveryPodThere({ podSelector, isVague }: Party): boolean {
  return requirements(podSelector).length === 0 && !isVague;
}

export function rulesFor({ rules }: AnyPolicy, type: PolicyType): AllowRule[] {
  return rules.filter((rule) => rule.type === type);
}

/** A finding about a policy. Its message says what kind of policy that is, unless it is a NetworkPolicy. */
export function findingIn({ kind, metadata, plain }: AnyPolicy, rule: RuleName, message: string): Finding {
  return finding(rule, metadata, plain ? message : `${kind}: ${message}`);
}

export function portsInWords(ports: readonly PolicyPort[]): string {
  return ports
    .map(({ protocol = "TCP", port = "1-65535", endPort }) => `${protocol}/${port}${endPort ? `-${endPort}` : ""}`)
    .join(", ");
}
