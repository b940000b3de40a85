import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import {
  type AllowedConnections,
  about,
  addressCondition,
  connectionsAllowedBy,
  isPassable,
} from "../../reach/connections/allowed-connections.ts";
import { selectorInWords } from "../../reach/connections/connection-words.ts";
import { exampleLabels, type PodCondition } from "../../reach/connections/pod-condition.ts";
import { isolates, rulePorts, rulesOf, unisolatedOpening } from "../../reach/evaluator/openings.ts";
import { ANYONE_OUTSIDE, type OutsideEnd } from "../../reach/evaluator/outside.ts";
import { type Endpoint, endpoint } from "../../reach/evaluator/population.ts";
import { GLOBAL_LABEL, parseGateLabel } from "../../stack/model/labels.ts";
import { ANY_NAMESPACE, ANYWHERE, isDenial } from "./access-change.ts";

/** A far end that no snapshot holds: some addresses, or the namespaces that a selector takes in. */
export interface Party {
  readonly name: string;
  readonly facts: PodCondition;
  /** The selector of its namespaces. Absent if it is not made of namespaces. */
  readonly selector?: readonly Requirement[];
}

/** Connections that one namespace's own side allows, to or from a party. */
export interface PartyConnections extends AllowedConnections {
  readonly party: Party;
  readonly policy?: string;
}

export const EVERYONE: Party = { name: ANYWHERE, facts: { all: [], none: [] } };

export function isAddressBlock(party: Party): boolean {
  return party !== EVERYONE && !party.selector;
}

/** The ends that stand for a party under the policies of other APIs. A namespace gets only the labels that it needs. */
export function representatives({ name, selector }: Party): (Endpoint | OutsideEnd)[] {
  const bearing = (wanted: readonly Requirement[]) => {
    const labels = { [NAME_LABEL]: "(another)", ...exampleLabels({ all: wanted, none: [] }) };
    return endpoint({ name: labels[NAME_LABEL], labels });
  };
  if (selector) return [bearing(selector)];
  return name === ANYWHERE ? [ANYONE_OUTSIDE, bearing([])] : [ANYONE_OUTSIDE];
}

export function partyConnections(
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

function namespacesInWords(selector: Requirement[]): string {
  const [first, ...rest] = selector.filter((requirement) => !isDenial(requirement));
  if (!first) return ANY_NAMESPACE;
  const gate = rest.length === 0 && first.operator === "In" && parseGateLabel(first.key);
  if (gate) return `(joiners of ${gate.target}/${gate.gate})`;
  const words = selectorInWords([first, ...rest]);
  return words === `${GLOBAL_LABEL}=true` ? "(global namespaces)" : `(namespaces with ${words})`;
}
