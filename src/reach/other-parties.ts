import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../kube/objects.ts";
import { NAME_LABEL, requirements, satisfies } from "../kube/selector.ts";
import { append } from "../multimap.ts";
import { GLOBAL_LABEL, parseGateLabel } from "../stack/model/labels.ts";
import { blocksOf, blocksOverlap, edgesOf, shareOfAddresses } from "./connections/address-blocks.ts";
import {
  about,
  concerning,
  connectionsAllowedBy,
  isPassable,
  podSubjects,
  portsOf,
} from "./connections/allowed-connections.ts";
import { selectorInWords } from "./connections/connection-words.ts";
import { exampleLabels } from "./connections/pod-condition.ts";
import { ALL_PORTS, NO_PORTS, type PortSet } from "./connections/ports.ts";
import { type Decision, NO_POLICY, sideAccess } from "./evaluator/decisions.ts";
import { type Connection, Evaluator } from "./evaluator/evaluator.ts";
import { isolates, portsAt, rulePorts, rulesOf, unisolatedOpening, withPeers } from "./evaluator/openings.ts";
import { ANYONE_OUTSIDE, apiServerEnd, type OutsideEnd } from "./evaluator/outside.ts";
import { type Endpoint, endpoint, policyFinder } from "./evaluator/population.ts";
import { plainPlace, type RulePlace, ruleInWords } from "./evaluator/tiers.ts";
import { accessOf } from "./evaluator/verdict.ts";
import { mayLack } from "./snapshot/gaps.ts";
import { type AddressBlocks, FOR_AN_ADDRESS, type OrderedPolicy, type RulePeer } from "./snapshot/ordered-policy.ts";
import type { Snapshot } from "./snapshot/snapshot.ts";

export const ANYWHERE = "(anywhere)";
export const ANY_NAMESPACE = "(any namespace)";

/** A far end that is none of the snapshot's namespaces. Its name is in brackets, unless it is one namespace. */
export type OtherParty = { readonly name: string } & (
  | { readonly kind: "anywhere" | "unfilled" | "nodes" | "api-server" }
  | { readonly kind: "addresses"; readonly blocks: AddressBlocks }
  | { readonly kind: "namespaces"; readonly selector: readonly Requirement[] }
);

export interface PartyConnection extends Connection {
  readonly party: OtherParty;
  /** What the rules that name the party allow. A decision without a rule is for pods that nothing isolates. */
  readonly allowedBy: readonly Decision[];
}

/** A rule that names a party. `allows` is known at once for a NetworkPolicy, and takes the tiers for the other APIs. */
interface Mention {
  readonly party: OtherParty;
  readonly rule?: RulePlace;
  readonly allows?: Decision[];
}

type Policies = Pick<Snapshot, "policies" | "otherPolicies">;

const EVERYONE: OtherParty = { kind: "anywhere", name: ANYWHERE };

/**
 * The access between a snapshot's namespaces and what it does not hold: addresses, system peers, and the namespaces of
 * other stacks. Only the namespace's own side can be judged. A party gets the ports of the rules that name it, and so
 * an address block does not repeat what `(anywhere)` has.
 */
export class OtherParties {
  readonly #evaluator: Evaluator;
  readonly #listsNamespaces: boolean;
  readonly #policies: Map<string, NetworkPolicy[]>;
  readonly #applyingTo: (own: Endpoint) => OrderedPolicy[];

  /** In a source that lists its cluster's namespaces, one that is absent does not exist, and is no party. */
  constructor(evaluator: Evaluator, listsNamespaces: boolean) {
    const { namespaces, policies, otherPolicies } = evaluator.snapshot;
    this.#evaluator = evaluator;
    this.#listsNamespaces = listsNamespaces;
    this.#policies = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
    this.#applyingTo = policyFinder(otherPolicies, namespaces, (subject) => subject);
  }

  /** The parties that reach one of the evaluator's names (`Ingress`), or that it reaches (`Egress`), sorted. */
  of(name: string, type: PolicyType): PartyConnection[] {
    const owns = this.#evaluator.endpoints(name);
    const plain = (this.#policies.get(owns[0]?.namespace.name ?? "") ?? []).filter((policy) => isolates(policy, type));
    const ordered = [...new Set(owns.flatMap(this.#applyingTo))].filter(
      ({ rules, isolates }) => rules[type].length > 0 || isolates.includes(type),
    );
    const byParty = new Map<string, Mention[]>();
    for (const mention of [...plainMentions(plain, type), ...orderedMentions(ordered, type)]) {
      if (this.#isAbsent(mention.party)) append(byParty, mention.party.name, mention);
    }
    return [...byParty.keys()].sort().flatMap((far): PartyConnection[] => {
      const mentions = byParty.get(far) ?? [];
      const { party = EVERYONE } = mentions[0] ?? {};
      const sides =
        ordered.length === 0
          ? owns.map((own) =>
              mentions
                .flatMap(({ allows = [] }) => allows)
                .flatMap((it) => forPod(it, type, own))
                .filter(isPassable),
            )
          : this.#underTiers(type, owns, party, mentions, { policies: plain, otherPolicies: ordered });
      const allowedBy = sides.flat().filter(({ action }) => action === "allow");
      if (allowedBy.length === 0) return [];
      const pair = type === "Ingress" ? { from: far, to: name } : { from: name, to: far };
      const row = { ...pair, ...this.#access(party, sides, allowedBy), party, allowedBy };
      const canDeny = ordered.some(({ rules }) => rules[type].some(({ action }) => action !== "allow"));
      return canDeny ? [row] : withUnfilledBlocks(row);
    });
  }

  #isAbsent(party: OtherParty): boolean {
    const { snapshot } = this.#evaluator;
    if (party.kind !== "namespaces" || snapshot.external.has(party.name)) return true;
    const name = party.name.startsWith("(") ? undefined : party.name;
    if (name !== undefined && snapshot.namespaces.has(name)) return false;
    return !this.#listsNamespaces || mayLack(snapshot, "Namespace", name) !== undefined;
  }

  #underTiers(type: PolicyType, owns: readonly Endpoint[], party: OtherParty, mentions: Mention[], applying: Policies) {
    const naming = new Set(mentions.map(({ rule }) => rule && ruleInWords(rule)));
    let [evaluator, blocks]: [Evaluator, AddressBlocks[]] = [this.#evaluator, []];
    // An allowlist can have hundreds of blocks, and each would otherwise be judged against all of the others.
    if (party.kind === "addresses") {
      const near = withOnlyBlocksNear(party.blocks, applying, type);
      const namespaces = new Map(owns.map(({ namespace }) => [namespace.name, namespace]));
      evaluator = new Evaluator({ ...evaluator.snapshot, ...near, namespaces, workloads: [] });
      blocks = near.otherPolicies
        .flatMap(({ rules }) => rules[type])
        .flatMap(({ peers }) => peers.flatMap((it) => it.blocks ?? []));
    }
    const far = this.#standIn(party, blocks);
    return owns.map((own) =>
      evaluator
        .allowed(type, own, far)
        .decisions.filter(({ action, rule }) => action === "deny" || naming.has(rule && ruleInWords(rule))),
    );
  }

  #standIn(party: OtherParty, blocksInRules: readonly AddressBlocks[]): Endpoint | OutsideEnd {
    const { snapshot } = this.#evaluator;
    switch (party.kind) {
      case "anywhere":
      case "unfilled":
        return ANYONE_OUTSIDE;
      case "api-server":
        return apiServerEnd(snapshot);
      case "nodes":
        return { name: party.name, kinds: ["node"], addresses: [], nodes: snapshot.nodes.map(({ labels }) => labels) };
      case "addresses":
        return { ...ANYONE_OUTSIDE, name: party.name, addresses: tellingAddresses(party.blocks, blocksInRules) };
      case "namespaces": {
        const labels = { [NAME_LABEL]: "(another)", ...exampleLabels({ all: party.selector, none: [] }) };
        return endpoint({ name: labels[NAME_LABEL], labels });
      }
    }
  }

  #access({ name }: OtherParty, sides: Decision[][], allowedBy: Decision[]): Pick<Connection, "ports" | "unknown"> {
    if (this.#evaluator.snapshot.external.has(name)) return externalAccess(name, portsOf(allowedBy));
    if (sides.flat().every(({ doubts }) => doubts.length === 0)) return { ports: portsOf(allowedBy) };
    const pairs = sides.map((decisions) => ({ ingress: sideAccess(decisions), egress: NO_POLICY, labels: {} }));
    const { ports, unknown, doubts } = accessOf(pairs, ALL_PORTS);
    return unknown.length > 0 ? { ports, unknown: { ports: unknown, doubts } } : { ports };
  }
}

/**
 * The evaluator's ends have addresses, so a whole block is asked about through some of its own. Each of the `others`
 * holds all of these, some or none, just as it holds `own`.
 */
function tellingAddresses(own: AddressBlocks, others: readonly AddressBlocks[]): string[] {
  const edges = [own, ...others]
    .flatMap(({ cidrs, except }) => [...cidrs, ...except])
    .filter((block) => meets(own, block))
    .flatMap((block) => [...edgesOf(block), ...edgesOf(block, 1n)]);
  return [...new Set(edges)].filter((address) => shareOfAddresses(own, [address]) === "all");
}

/** The same policies, without the blocks that have no address in common with `own`. Each rule keeps its place. */
function withOnlyBlocksNear(own: AddressBlocks, { policies, otherPolicies }: Policies, type: PolicyType): Policies {
  const near = (peers: Peer[]): Peer[] => {
    const kept = peers.filter(({ ipBlock }) => !ipBlock || meets(own, ipBlock.cidr));
    // A rule without peers would take in everyone, and one for its own pods takes in no address.
    return kept.length > 0 ? kept : [{ podSelector: {} }];
  };
  return {
    policies: policies.map((policy) => withPeers(policy, near)),
    otherPolicies: otherPolicies.map((policy) => {
      const rules = policy.rules[type].map((rule) => ({
        ...rule,
        peers: rule.peers.flatMap((peer) => {
          if (!peer.blocks) return peer;
          const cidrs = peer.blocks.cidrs.filter((cidr) => meets(own, cidr));
          return cidrs.length > 0 ? { ...peer, blocks: { ...peer.blocks, cidrs } } : [];
        }),
      }));
      return { ...policy, rules: { ...policy.rules, [type]: rules.filter(({ peers }) => peers.length > 0) } };
    }),
  };
}

function meets({ cidrs }: AddressBlocks, block: string): boolean {
  return cidrs.some((own) => blocksOverlap(own, block));
}

/** Where no rule denies, a block that is still a variable is surely open. Only which addresses it holds is unknown. */
function withUnfilledBlocks(row: PartyConnection): PartyConnection[] {
  const { unknown, ...known } = row;
  const isOnlyDoubt = unknown?.doubts.every(({ reason }) => reason.endsWith(FOR_AN_ADDRESS));
  if (row.party.kind !== "anywhere" || !unknown || !isOnlyDoubt) return [row];
  const party: OtherParty = { kind: "unfilled", name: "(addresses not filled in)" };
  const named = (end: string) => (end === ANYWHERE ? party.name : end);
  const { sure = [], unfilled = [] } = Object.groupBy(row.allowedBy, ({ doubts }) =>
    doubts.length > 0 ? "unfilled" : "sure",
  );
  return [
    ...(row.ports.length > 0 ? [{ ...known, allowedBy: sure }] : []),
    { from: named(row.from), to: named(row.to), ports: unknown.ports, party, allowedBy: unfilled },
  ];
}

/** Whatever the known side allows, an external namespace's own policies decide what passes. */
export function externalAccess(name: string, ports: PortSet): Pick<Connection, "ports" | "unknown"> {
  const doubts = [{ rule: `Namespace ${name}`, reason: "is external, and its policies are not in this source" }];
  return { ports: NO_PORTS, unknown: { ports, doubts } };
}

/** What is left of a namespace's allowance for one of its pods. Asking the tiers would compare every block with every other. */
function forPod(allowed: Decision, type: PolicyType, { pod }: Endpoint): Decision[] {
  if (!pod) return [allowed];
  const { own, far } = podSubjects(type);
  const selects = (facts: readonly Requirement[]) => concerning(own, facts).every((it) => satisfies(pod.labels, it));
  if (!selects(allowed.all) || allowed.none.some(selects)) return [];
  const namedPorts = concerning("port", allowed.all).flatMap(({ key: name }) =>
    allowed.ports.map(({ protocol }) => ({ name, protocol })),
  );
  const ports =
    namedPorts.length === 0
      ? allowed.ports
      : portsAt({ ports: NO_PORTS, namedPorts }, type === "Ingress" ? pod : undefined);
  return [{ ...allowed, all: about(far, concerning(far, allowed.all)), none: [], ports }];
}

function* plainMentions(policies: readonly NetworkPolicy[], type: PolicyType): Generator<Mention> {
  const allows = (opening: Parameters<typeof connectionsAllowedBy>[0], rule?: RulePlace) =>
    connectionsAllowedBy(opening, type).map(
      (it): Decision => ({ ...it, action: "allow", rule, passedBy: [], doubts: [] }),
    );
  const selectors = new Map(policies.map(({ spec }) => [JSON.stringify(spec.podSelector), spec.podSelector]));
  yield { party: EVERYONE, allows: allows(unisolatedOpening([...selectors.values()].map(requirements))) };
  for (const policy of policies) {
    const own = { all: requirements(policy.spec.podSelector), none: [] };
    for (const [index, { peers, ports }] of rulesOf(policy, type).entries()) {
      const rule = plainPlace(policy, type, index);
      for (const peer of peers.length > 0 ? peers : [undefined]) {
        const opening = { own, peer: { namespaces: [], pods: requirements(peer?.podSelector) }, ...rulePorts(ports) };
        for (const party of peer ? partiesOfPeer(peer) : [EVERYONE]) {
          // Only a pod gives a port a name, so on the way out a name opens nothing at an address.
          const namedPorts = type === "Egress" && party.kind !== "namespaces" ? [] : opening.namedPorts;
          yield { party, rule, allows: allows({ ...opening, namedPorts }, rule) };
        }
      }
    }
  }
}

function* orderedMentions(policies: readonly OrderedPolicy[], type: PolicyType): Generator<Mention> {
  for (const { tier, kind, name, rules } of policies) {
    for (const { action, place, peers } of rules[type]) {
      const rule = { tier: tier.name, kind, policy: name, place };
      for (const party of action === "allow" ? peers.flatMap(partiesOfRulePeer) : []) yield { party, rule };
    }
  }
}

function partiesOfPeer({ ipBlock, namespaceSelector }: Peer): OtherParty[] {
  if (ipBlock) return addressParties(blocksOf(ipBlock));
  return namespaceSelector ? namespaceParties(requirements(namespaceSelector)) : [];
}

function partiesOfRulePeer({ pods, outside = [], blocks }: RulePeer): OtherParty[] {
  if (blocks) return outside.length > 0 ? addressParties(blocks) : [];
  const beyondPods: OtherParty[] = outside.includes("world")
    ? [EVERYONE]
    : outside.map((kind) =>
        kind === "node" ? { kind: "nodes", name: "(nodes)" } : { kind: "api-server", name: "(api-server)" },
      );
  return [...beyondPods, ...(pods ? namespaceParties(pods.namespaces) : [])];
}

function addressParties({ cidrs, except }: AddressBlocks): OtherParty[] {
  return cidrs.map((cidr) => ({
    kind: "addresses",
    name: `(addresses ${[cidr, ...except.toSorted()].join(" except ")})`,
    blocks: { cidrs: [cidr], except },
  }));
}

function namespaceParties(selector: readonly Requirement[]): OtherParty[] {
  const names = selector.find(({ key, operator }) => key === NAME_LABEL && operator === "In")?.values;
  if (!names) return [{ kind: "namespaces", name: namespacesInWords(selector), selector }];
  return names.map((name) => ({
    kind: "namespaces",
    name,
    selector: [...selector, { key: NAME_LABEL, operator: "In", values: [name] }],
  }));
}

/** The names that a selector leaves out are left out of the words, so that a gate's `deny` does not rename its party. */
export function namespacesInWords(selector: readonly Requirement[]): string {
  const [first, ...rest] = selector.filter(({ key, operator }) => key !== NAME_LABEL || operator !== "NotIn");
  if (!first) return ANY_NAMESPACE;
  const gate = rest.length === 0 && first.operator === "In" && parseGateLabel(first.key);
  if (gate) return `(joiners of ${gate.target}/${gate.gate})`;
  const words = selectorInWords([first, ...rest]);
  return words === `${GLOBAL_LABEL}=true` ? "(global namespaces)" : `(namespaces with ${words})`;
}
