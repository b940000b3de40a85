import { isDeepStrictEqual } from "node:util";
import type { NetworkPolicy, Peer, PolicyType, Requirement } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import { type AllowedConnections, about, connectionsAllowedBy, isPassable } from "../../reach/allowed-connections.ts";
import { isolates, rulePorts, rulesOf, unisolatedOpening } from "../../reach/openings.ts";
import { ALL_PORTS, portsPhrase } from "../../reach/ports.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import { defaultSpecs } from "../../stack/manifests/base-policies.ts";
import { policy } from "../../stack/manifests/policy.ts";
import { GLOBAL_LABEL, parseGateLabel } from "../../stack/model/labels.ts";
import { type AccessChange, difference, isDenial, selectorInWords } from "./access-change.ts";

/** A passage on one namespace's own side, to or from the parties that `peer` describes. */
interface Door extends AllowedConnections {
  readonly peer: string;
}

interface Party {
  readonly peer: string;
  readonly facts: Requirement[];
}

const ANYWHERE: Party = { peer: "(anywhere)", facts: [] };

/**
 * How the `touched` namespaces change towards parties that neither snapshot holds: addresses, the joiners that other
 * stacks have or may add, and namespaces that a rule names. Only the namespace's own side can be judged.
 */
export function changesBeyond(before: Snapshot, after: Snapshot, touched: ReadonlySet<string>): AccessChange[] {
  const isHeld = (name: string) => before.namespaces.has(name) || after.namespaces.has(name);
  const [earlier, later] = [policiesByNamespace(before), policiesByNamespace(after)];
  return [...touched].flatMap((name) => {
    const [existed, exists] = [before.namespaces.has(name), after.namespaces.has(name)];
    const changes = (["Ingress", "Egress"] as const).flatMap((type) =>
      sideChanges(name, type, doors(earlier(name), type, isHeld), doors(later(name), type, isHeld)),
    );
    // A namespace that comes can only open, and one that goes can only close its ways in.
    const meant = changes.flatMap((change): AccessChange[] => {
      if (!existed) return change.kind === "opened" ? [{ ...change, before: [] }] : [];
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

function sideChanges(name: string, type: PolicyType, before: Door[], after: Door[]): AccessChange[] {
  const [was, is] = [Map.groupBy(before, ({ peer }) => peer), Map.groupBy(after, ({ peer }) => peer)];
  return [...new Set([...was.keys(), ...is.keys()])].flatMap((peer) => {
    const [earlier = [], later = []] = [was.get(peer), is.get(peer)];
    if (isDeepStrictEqual(earlier, later)) return [];
    const found = difference({ routes: earlier, sides: [before] }, { routes: later, sides: [after] });
    return found ? [{ ...(type === "Ingress" ? { from: peer, to: name } : { from: name, to: peer }), ...found }] : [];
  });
}

function doors(policies: NetworkPolicy[], type: PolicyType, isHeld: (name: string) => boolean): Door[] {
  const isolating = policies.filter((each) => isolates(each, type));
  const selectors = new Map(isolating.map(({ spec }) => [JSON.stringify(spec.podSelector), spec.podSelector]));
  const unisolated = connectionsAllowedBy(unisolatedOpening([...selectors.values()].map(requirements)), type);
  const leadingTo = ({ peer, facts }: Party, passages: AllowedConnections[]) =>
    passages.map((passage) => ({ ...passage, peer, all: [...passage.all, ...about("peer", facts)] }));
  const ruled = isolating.flatMap((each) =>
    rulesOf(each, type).flatMap(({ peers, ports }) => {
      const own = { all: requirements(each.spec.podSelector), none: [] };
      const passages = (pods: Requirement[]) =>
        connectionsAllowedBy({ own, peer: { namespaces: [], pods }, ...rulePorts(ports) }, type);
      if (peers.length === 0) return leadingTo(ANYWHERE, passages([]));
      return peers.flatMap((peer) =>
        parties(peer, isHeld).flatMap((party) => leadingTo(party, passages(requirements(peer.podSelector)))),
      );
    }),
  );
  return [...leadingTo(ANYWHERE, unisolated), ...ruled].filter(isPassable);
}

function parties({ ipBlock, namespaceSelector }: Peer, isHeld: (name: string) => boolean): Party[] {
  // No label's key holds a space, so no selector can speak of this one.
  const place = (value: string): Requirement => ({ key: "is in", operator: "In", values: [value] });
  if (ipBlock) {
    const block = [ipBlock.cidr, ...(ipBlock.except ?? []).toSorted()].join(" except ");
    return [{ peer: `(addresses ${block})`, facts: [place(block)] }];
  }
  if (!namespaceSelector) return [];
  const facts = [place("a namespace"), ...requirements(namespaceSelector)];
  const names = pinnedValues(namespaceSelector, NAME_LABEL);
  if (!names) return [{ peer: namespacesInWords(requirements(namespaceSelector)), facts }];
  return names
    .filter((name) => !isHeld(name))
    .map((name) => ({ peer: name, facts: [...facts, { key: NAME_LABEL, operator: "In", values: [name] }] }));
}

function namespacesInWords(selector: Requirement[]): string {
  const [first, ...rest] = selector.filter((requirement) => !isDenial(requirement));
  if (!first) return "(any namespace)";
  const gate = rest.length === 0 && first.operator === "In" && parseGateLabel(first.key);
  if (gate) return `(joiners of ${gate.target}/${gate.gate})`;
  const words = selectorInWords([first, ...rest]);
  return words === `${GLOBAL_LABEL}=true` ? "(global namespaces)" : `(namespaces with ${words})`;
}

/** The label works on the namespaces of every other stack too, through a default policy that each of them holds. */
function globalChange(name: string, before: Snapshot, after: Snapshot): AccessChange[] {
  const ways = ({ namespaces }: Snapshot) =>
    namespaces.get(name)?.labels[GLOBAL_LABEL] === "true" ? [portsPhrase(ALL_PORTS)] : [];
  const [was, is] = [ways(before), ways(after)];
  if (was.length === is.length) return [];
  const kind = is.length > 0 ? "opened" : "closed";
  return [{ kind, from: name, to: "(every namespace)", ports: ALL_PORTS, before: was, after: is }];
}
