import type { Labels, PolicyType, Requirement } from "../../kube/objects.ts";
import { type PortSet, portsJson } from "../connections/ports.ts";
import type { OpenPorts } from "../evaluator/openings.ts";
import type { Selection } from "../evaluator/population.ts";

/**
 * A policy of an API whose rules have an order, and can deny: Kubernetes' cluster-wide policies, Cilium's and Calico's.
 * The readers in `sources/policies` bring them all to this one form. A part that has a `doubt` may match more than the
 * real policy does, and the doubt says what nsjoin could not read.
 */
export interface OrderedPolicy {
  readonly kind: string;
  /** `namespace/name`, or `name` for a cluster-wide policy. */
  readonly name: string;
  readonly tier: Tier;
  /** Lower comes first within the tier. */
  readonly order: number;
  /** Policies of equal order apply by name if they share this key. Otherwise any of them may come first. */
  readonly sortedWith?: string;
  /** What Calico sorts by from its version 3.32. Where that gives another order than `name`, either may hold. */
  readonly newerSortKey?: string;
  /** Why the network plugin ignores the policy, which then has no subjects and no rules. */
  readonly rejection?: string;
  /** The pods that it applies to: those that any of these selections takes in. */
  readonly subjects: readonly PodChoice[];
  /** The directions in which its pods are denied whatever no rule of the tier matches. */
  readonly isolates: readonly PolicyType[];
  readonly rules: Readonly<Record<PolicyType, readonly OrderedRule[]>>;
}

export interface Tier {
  readonly name: string;
  /** Lower comes first. */
  readonly order: number;
}

/** The numbers are those that Calico gives these tiers, so that its own tiers fall into place between them. */
export const ADMIN_TIER: Tier = { name: "Admin", order: 1000 };
export const NETWORK_POLICY_TIER: Tier = { name: "NetworkPolicy", order: 1_000_000 };
export const BASELINE_TIER: Tier = { name: "Baseline", order: 10_000_000 };

/** Nothing is known of where an unread policy stands, so it is put where it could overrule every other. */
export const UNKNOWN_TIER: Tier = { name: "unknown", order: Number.NEGATIVE_INFINITY };

/** Where Calico puts Kubernetes' NetworkPolicies among the other policies of their tier. */
export const NETWORK_POLICY_ORDER = 1000;

/** `pass` skips the rest of the tier. */
export type Action = "allow" | "deny" | "pass";

export interface OrderedRule extends OpenPorts {
  /** Its place in the policy, such as `ingress[0]`, with its name if it has one. */
  readonly place: string;
  readonly action: Action;
  /** If given, the rule applies only to the policy's pods that one of these takes in. */
  readonly own?: readonly PodChoice[];
  /** The rule matches a far end that any of these takes in. */
  readonly peers: readonly RulePeer[];
  readonly doubt?: string;
}

export interface PodChoice extends Selection {
  /** Further tests of labels, which a Kubernetes selector cannot express. */
  readonly patterns?: readonly LabelPattern[];
  /** Whether it may mean the pods of another cluster in a mesh, whose namespaces the source does not show. */
  readonly mayBeRemote?: boolean;
  readonly doubt?: string;
}

/** The pods that both choices take in. */
export function narrowedChoice(subject: PodChoice, by: PodChoice): PodChoice {
  return {
    namespaces: [...subject.namespaces, ...by.namespaces],
    pods: [...subject.pods, ...by.pods],
    patterns: [...(subject.patterns ?? []), ...(by.patterns ?? [])],
    doubt: subject.doubt ?? by.doubt,
  };
}

export interface LabelPattern {
  readonly of: "namespace" | "pod";
  readonly key: string;
  readonly test: "includes" | "startsWith" | "endsWith";
  readonly text: string;
  /** Whether the test must succeed or fail. It fails for a label that is absent. */
  readonly holds: boolean;
}

export function fitsPattern(labels: Labels, { key, test, text, holds }: LabelPattern): boolean {
  return (Object.hasOwn(labels, key) && labels[key]?.[test](text) === true) === holds;
}

/** The far ends that are not on the pod network. A host-network pod counts as its node. */
export type OutsideKind = "world" | "node" | "apiServer";
export const EVERY_OUTSIDE_KIND: readonly OutsideKind[] = ["world", "node", "apiServer"];

export interface RulePeer {
  /** The pods that it takes in, if any. */
  readonly pods?: PodChoice;
  /** The other ends that it takes in, if any. */
  readonly outside?: readonly OutsideKind[];
  /** If given, the end must also be a node with these labels. */
  readonly nodeLabels?: readonly Requirement[];
  /** If given, the end must also have an address in these blocks. */
  readonly blocks?: AddressBlocks;
  readonly doubt?: string;
}

export interface AddressBlocks {
  readonly cidrs: readonly string[];
  readonly except: readonly string[];
}

/** A rule that makes an answer unknown, and why. */
export interface Doubt {
  /** Such as `CiliumNetworkPolicy shop/api egress[1]`. */
  readonly rule: string;
  /** A clause that follows the rule's name, such as "matches domain names". */
  readonly reason: string;
}

/** How the reason ends if a rule has a variable where an address belongs. */
export const FOR_AN_ADDRESS = "in place of an address";

export function doubtInWords({ rule, reason }: Doubt): string {
  return `${rule} ${reason}`;
}

/** The form in which --json prints the unknown part of an answer. */
export function unknownJson(ports: PortSet, doubts: readonly Doubt[]) {
  return { ports: portsJson(ports), rules: doubts };
}

/** A policy that was not read has a rule for each direction, and is named once. */
export function distinctDoubts(doubts: readonly Doubt[]): Doubt[] {
  const whole = doubts.map(({ rule, reason }) => ({ rule: rule.replace(/ (in|e)gress$/, ""), reason }));
  return [...new Map(whole.map((doubt) => [doubtInWords(doubt), doubt])).values()];
}

/** Every selection of pods in a policy, be it of the policy's own pods or of peers. */
export function selectionsIn({ subjects, rules }: OrderedPolicy): PodChoice[] {
  const inRules = [...rules.Ingress, ...rules.Egress].flatMap(({ own = [], peers }) => [
    ...own,
    ...peers.flatMap(({ pods }) => pods ?? []),
  ]);
  return [...subjects, ...inRules];
}

/** The namespace labels that these policies select by, each with one policy that does. */
export function namespaceKeysRead(policies: readonly OrderedPolicy[]): Map<string, string> {
  return new Map(
    policies.flatMap((policy) =>
      selectionsIn(policy)
        .flatMap(({ namespaces, patterns = [] }) => [...namespaces, ...patterns.filter(({ of }) => of === "namespace")])
        .map(({ key }) => [key, `${policy.kind} ${policy.name}`] as const),
    ),
  );
}
