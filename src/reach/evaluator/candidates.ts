import { remembered } from "../../remembered.ts";
import type { Opening } from "./openings.ts";
import type { Endpoint, Population, Selection } from "./population.ts";

interface CandidateQuery {
  readonly sources: Population;
  readonly destinations: Population;
  /** The openings that can matter, out of a source and into a destination. */
  readonly egress: (source: Endpoint) => Opening[];
  readonly ingress: (destination: Endpoint) => Opening[];
  /** False only if no connection can use both openings. */
  readonly compatible: (egress: Opening, ingress: Opening) => boolean;
}

/** Equal openings, and the destinations that they lead to. */
interface OpeningGroup {
  readonly opening: Opening;
  readonly destinations: Set<Endpoint>;
}

/** The groups of ingress openings that admit one peer, and so the same sources. */
interface PeerGroup {
  readonly peer: Selection;
  readonly groups: readonly OpeningGroup[];
  readonly destinations: Set<Endpoint>;
}

/** Up to this many destinations are cheaper to judge one by one than to narrow down first. */
const NARROW = 8;

/**
 * For each source, a set that holds every destination it can reach and few others.
 *
 * A connection needs an egress opening and an ingress opening. If either leads to few destinations, these are all
 * candidates. Wide openings, such as "anywhere" or "from every preview", are shared by many sources, so the destinations
 * that two wide openings have in common are worked out only once.
 */
export function candidateFinder(query: CandidateQuery): (source: Endpoint) => Set<Endpoint> {
  const ingressGroups = new Map<string, OpeningGroup>();
  for (const destination of query.destinations.endpoints) {
    for (const opening of query.ingress(destination)) {
      groupOf(ingressGroups, opening, () => new Set()).destinations.add(destination);
    }
  }
  const byPeer = Map.groupBy(ingressGroups.values(), ({ opening }) => JSON.stringify(opening.peer));
  const admitting = query.sources.lookup([...byPeer.values()].flatMap(peerGroupOf), ({ peer }) => peer);

  const egressGroups = new Map<string, OpeningGroup>();
  const members = new Map<string, Set<Endpoint>>();
  const overlaps = new Map<OpeningGroup, Map<PeerGroup, Endpoint[]>>();

  function overlap(out: OpeningGroup, into: PeerGroup): Endpoint[] {
    const known = remembered(overlaps, out, () => new Map());
    return remembered(known, into, () =>
      into.groups.flatMap(({ opening, destinations }) => {
        const common = out.destinations.intersection(destinations);
        return common.size > 0 && query.compatible(out.opening, opening) ? [...common] : [];
      }),
    );
  }

  return (source) => {
    const candidates = new Set<Endpoint>();
    const takeNarrow = <Way extends OpeningGroup | PeerGroup>(ways: Way[]) =>
      ways.filter(({ destinations }) => {
        if (destinations.size <= NARROW) for (const each of destinations) candidates.add(each);
        return destinations.size > NARROW;
      });
    const wideOut = takeNarrow(query.egress(source).map(egressGroup));
    if (wideOut.length === 0) return candidates;
    const wideIn = takeNarrow(admitting(source));
    for (const out of new Set(wideOut)) {
      for (const into of wideIn) {
        for (const each of overlap(out, into)) candidates.add(each);
      }
    }
    return candidates;
  };

  function egressGroup(opening: Opening): OpeningGroup {
    const membersOf = () => new Set(query.destinations.members(opening.peer));
    return groupOf(egressGroups, opening, () => remembered(members, JSON.stringify(opening.peer), membersOf));
  }
}

function peerGroupOf(groups: OpeningGroup[]): PeerGroup[] {
  const destinations = new Set(groups.flatMap((group) => [...group.destinations]));
  return groups.slice(0, 1).map(({ opening: { peer } }) => ({ peer, groups, destinations }));
}

function groupOf(groups: Map<string, OpeningGroup>, opening: Opening, destinations: () => Set<Endpoint>): OpeningGroup {
  return remembered(groups, openingKey(opening), () => ({ opening, destinations: destinations() }));
}

/** The same for openings that let the same traffic through, whichever policies make them. */
export function openingKey({ own, peer, ports, namedPorts }: Opening): string {
  return JSON.stringify([own, peer, ports, namedPorts]);
}
