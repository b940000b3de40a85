import { isDeepStrictEqual } from "node:util";
import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../../../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../../kube/selector.ts";
import { distinctBy } from "../../../multimap.ts";
import { compareAccess, exactPassage, passageThrough } from "../../../reach/change.ts";
import {
  type AllowedConnections,
  about,
  addressCondition,
  connectionsAllowedBy,
  isPassable,
  throughBoth,
} from "../../../reach/connections/allowed-connections.ts";
import { exampleLabels, type PodCondition } from "../../../reach/connections/pod-condition.ts";
import { ALL_PORTS, portsPhrase } from "../../../reach/connections/ports.ts";
import type { SideAccess } from "../../../reach/evaluator/decisions.ts";
import { Evaluator } from "../../../reach/evaluator/evaluator.ts";
import { isolates, rulePorts, rulesOf, unisolatedOpening } from "../../../reach/evaluator/openings.ts";
import { ANYONE_OUTSIDE, type OutsideEnd } from "../../../reach/evaluator/outside.ts";
import { type Endpoint, endpoint } from "../../../reach/evaluator/population.ts";
import type { RulePlace } from "../../../reach/evaluator/tiers.ts";
import { ANYWHERE, namespacesInWords } from "../../../reach/other-parties.ts";
import type { Snapshot } from "../../../reach/snapshot/snapshot.ts";
import { defaultSpecs } from "../../../stack/manifests/default-policies.ts";
import { policy } from "../../../stack/manifests/policy.ts";
import { GLOBAL_LABEL } from "../../../stack/model/labels.ts";
import { ALLOW_GLOBAL } from "../../../stack/model/names.ts";
import { type AccessChange, EVERY_NAMESPACE } from "../review.ts";
import { inWords, type WordedDifference, worded } from "./between-namespaces.ts";

/** A far end that no snapshot holds: some addresses, or the namespaces that a selector takes in. */
interface Party {
  readonly name: string;
  readonly facts: PodCondition;
  /** The selector of its namespaces. Absent if it is not made of namespaces. */
  readonly selector?: readonly Requirement[];
}

/** Connections that one namespace's own side allows, to or from a party. */
interface PartyConnections extends AllowedConnections {
  readonly party: Party;
  readonly policy?: string;
}

const EVERYONE: Party = { name: ANYWHERE, facts: { all: [], none: [] } };

/**
 * How the `touched` namespaces change towards parties that neither snapshot holds: addresses, the joiners that other
 * stacks have or may add, and namespaces that a rule names. Only the namespace's own side can be judged.
 */
export function changesBeyond(before: Snapshot, after: Snapshot, touched: ReadonlySet<string>): AccessChange[] {
  const isHeld = (name: string) => before.namespaces.has(name) || after.namespaces.has(name);
  const [earlier, later] = [policiesByNamespace(before), policiesByNamespace(after)];
  const evaluators = before.otherPolicies.length > 0 ? [new Evaluator(before), new Evaluator(after)] : [];
  return [...touched].flatMap((name) => {
    const [existed, exists] = [before.namespaces.has(name), after.namespaces.has(name)];
    const changes = (["Ingress", "Egress"] as const).flatMap((type) =>
      sideChanges(
        name,
        type,
        partyConnections(earlier(name), type, isHeld),
        partyConnections(later(name), type, isHeld),
        underTiers(evaluators, name, type),
      ),
    );
    // A new namespace can only open access. For a removed namespace, only the loss of access into it is reported.
    const meant = changes.flatMap((change): AccessChange[] => {
      if (!existed) return change.kind === "opened" || change.kind === "unknown" ? [{ ...change, before: [] }] : [];
      if (exists) return [change];
      return change.kind !== "opened" && change.to === name ? [{ ...change, kind: "closed", after: [] }] : [];
    });
    return [...meant, ...globalChange(name, before, after)];
  });
}

/** A namespace that is absent counts as one with the default policies, so that these are not listed for each new one. */
function policiesByNamespace({ namespaces, policies }: Snapshot): (name: string) => NetworkPolicy[] {
  const grouped = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const defaults = Object.entries(defaultSpecs("openshift"));
  return (name) =>
    namespaces.has(name) ? (grouped.get(name) ?? []) : defaults.map(([id, spec]) => policy(name, id, spec));
}

/** How a party's access changes under every tier. Undefined where NetworkPolicies alone decide it. */
type Tiered = (party: Party) => WordedDifference[] | undefined;

function sideChanges(
  name: string,
  type: PolicyType,
  before: PartyConnections[],
  after: PartyConnections[],
  tiered: Tiered,
): AccessChange[] {
  const [was, is] = [Map.groupBy(before, ({ party }) => party.name), Map.groupBy(after, ({ party }) => party.name)];
  const parties = new Map([EVERYONE, ...[...before, ...after].map(({ party }) => party)].map((it) => [it.name, it]));
  const uses = (allowed: PartyConnections[]) => allowed.map(({ policy }) => ({ namespace: name, type, policy }));
  return [...parties.values()].flatMap((party) => {
    const [earlier = [], later = []] = [was.get(party.name), is.get(party.name)];
    const plain = () =>
      isDeepStrictEqual(earlier, later)
        ? []
        : worded(compareAccess(exactPassage(earlier, before), exactPassage(later, after)));
    const pair = type === "Ingress" ? { from: party.name, to: name } : { from: name, to: party.name };
    const policies = { before: uses(earlier), after: uses(later) };
    return (tiered(party) ?? plain().map((difference) => withOverlap(difference, earlier, after))).map(
      (difference) => ({ ...pair, policies, ...difference }),
    );
  });
}

/** Access to everyone, or to an address block, that gives way to a smaller block has narrowed and has not closed. */
function withOverlap(
  difference: WordedDifference,
  lost: PartyConnections[],
  after: PartyConnections[],
): WordedDifference {
  const isBlockGone = lost.every(({ party }) => !party.selector) && difference.after.length === 0;
  if (difference.kind !== "closed" || !isBlockGone) return difference;
  const left = after.filter(
    (each) => each.party !== EVERYONE && !each.party.selector && throughBoth(lost, [each]).length > 0,
  );
  if (left.length === 0) return difference;
  const ways = [...Map.groupBy(left, ({ party }) => party.name)].map(
    ([name, routes]) => `${inWords(routes).join("; ")} for ${name}`,
  );
  return { ...difference, kind: "narrowed", after: ways };
}

function underTiers(evaluators: readonly Evaluator[], name: string, type: PolicyType): Tiered {
  return (party) => {
    if (evaluators.length === 0) return undefined;
    const judged = representatives(party).map((peer) =>
      evaluators.map((evaluator) =>
        evaluator.snapshot.namespaces.has(name)
          ? evaluator.endpoints(name).map((own) => evaluator.allowed(type, own, peer))
          : [],
      ),
    );
    if (!judged.flat(2).some(involvesOtherPolicies)) return undefined;
    const found = judged.flatMap(([before = [], after = []]) =>
      worded(compareAccess(passageThrough(before), passageThrough(after))),
    );
    return distinctBy(found, (difference) => JSON.stringify(difference));
  };
}

/** Whether a policy of another API than NetworkPolicy decides, or passes on, any of the side's connections. */
function involvesOtherPolicies({ decisions }: SideAccess): boolean {
  return decisions.some(({ rule, passedBy }) => passedBy.length > 0 || (rule && !isNetworkPolicy(rule)));
}

/** Calico has a kind of the same name, whose rules are not `plain`. Either kind's denial has no place. */
function isNetworkPolicy({ kind, plain, place }: RulePlace): boolean {
  return plain !== undefined || (kind === "NetworkPolicy" && place === undefined);
}

/** The label works on the namespaces of every other stack too, through a default policy that each of them holds. */
function globalChange(name: string, before: Snapshot, after: Snapshot): AccessChange[] {
  const ways = ({ namespaces }: Snapshot) =>
    namespaces.get(name)?.labels[GLOBAL_LABEL] === "true" ? [portsPhrase(ALL_PORTS)] : [];
  const [was, is] = [ways(before), ways(after)];
  if (was.length === is.length) return [];
  const kind = is.length > 0 ? "opened" : "closed";
  const use = { namespace: EVERY_NAMESPACE, type: "Ingress", policy: ALLOW_GLOBAL } as const;
  const policies = { before: was.map(() => use), after: is.map(() => use) };
  return [{ kind, from: name, to: EVERY_NAMESPACE, ports: ALL_PORTS, before: was, after: is, policies }];
}

/** The ends that stand for a party under the policies of other APIs. A namespace gets only the labels that it needs. */
function representatives({ name, selector }: Party): (Endpoint | OutsideEnd)[] {
  const bearing = (wanted: readonly Requirement[]) => {
    const labels = { [NAME_LABEL]: "(another)", ...exampleLabels({ all: wanted, none: [] }) };
    return endpoint({ name: labels[NAME_LABEL], labels });
  };
  if (selector) return [bearing(selector)];
  return name === ANYWHERE ? [ANYONE_OUTSIDE, bearing([])] : [ANYONE_OUTSIDE];
}

function partyConnections(
  policies: NetworkPolicy[],
  type: PolicyType,
  isHeld: (name: string) => boolean,
): PartyConnections[] {
  const isolating = policies.filter((each) => isolates(each, type));
  const selectors = new Map(isolating.map(({ spec }) => [JSON.stringify(spec.podSelector), spec.podSelector]));
  const unisolated = connectionsAllowedBy(unisolatedOpening([...selectors.values()].map(requirements)), type);
  const withParty = (party: Party, allowed: AllowedConnections[], policy?: string) =>
    allowed.map((each) => ({
      ...each,
      party,
      policy,
      all: [...each.all, ...party.facts.all],
      none: [...each.none, ...party.facts.none],
    }));
  const ruled = isolating.flatMap((each) =>
    rulesOf(each, type).flatMap(({ peers, ports }) => {
      const own = { all: requirements(each.spec.podSelector), none: [] };
      const allowed = (pods: Requirement[]) =>
        connectionsAllowedBy({ own, peer: { namespaces: [], pods }, ...rulePorts(ports) }, type);
      const { name } = each.metadata;
      if (peers.length === 0) return withParty(EVERYONE, allowed([]), name);
      return peers.flatMap((peer) =>
        parties(peer, isHeld).flatMap((party) => withParty(party, allowed(requirements(peer.podSelector)), name)),
      );
    }),
  );
  return [...withParty(EVERYONE, unisolated), ...ruled].filter(isPassable);
}

function parties({ ipBlock, namespaceSelector }: Peer, isHeld: (name: string) => boolean): Party[] {
  // No label's key holds a space, so no selector can speak of this one.
  const place = (value: string): Requirement => ({ key: "is in", operator: "In", values: [value] });
  if (ipBlock) {
    const block = [ipBlock.cidr, ...(ipBlock.except ?? []).toSorted()].join(" except ");
    const { all, none } = addressCondition(ipBlock);
    return [
      { name: `(addresses ${block})`, facts: { all: [...about("peer", [place("an address block")]), ...all], none } },
    ];
  }
  if (!namespaceSelector) return [];
  const party = (name: string, selector: Requirement[]): Party => ({
    name,
    selector,
    facts: { all: about("peer", [place("a namespace"), ...selector]), none: [] },
  });
  const selector = requirements(namespaceSelector);
  const names = pinnedValues(namespaceSelector, NAME_LABEL);
  if (!names) return [party(namespacesInWords(selector), selector)];
  return names
    .filter((name) => !isHeld(name))
    .map((name) => party(name, [...selector, { key: NAME_LABEL, operator: "In", values: [name] }]));
}
