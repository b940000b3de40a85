import type { Opening } from "./openings.ts";
import type { Endpoint, Population, Selection } from "./population.ts";

export interface CandidateQuery {
  readonly sources: Population;
  readonly destinations: Population;
  /** The openings that can matter, out of a source and into a destination. */
  readonly egress: (source: Endpoint) => Opening[];
  readonly ingress: (destination: Endpoint) => Opening[];
  /** False only if no connection can use both openings. */
  readonly compatible: (egress: Opening, ingress: Opening) => boolean;
}

/** Equal openings, and the destinations that they lead to. */
interface Lane {
  readonly opening: Opening;
  readonly destinations: Set<Endpoint>;
}

/** The ingress lanes that admit one peer, and so the same sources. */
interface Entrance {
  readonly peer: Selection;
  readonly lanes: readonly Lane[];
  readonly destinations: Set<Endpoint>;
}

/** Up to this many destinations are cheaper to judge one by one than to narrow down first. */
const NARROW = 8;

/**
 * For each source, a set that holds every destination it can reach and few others.
 *
 * A connection needs an egress lane and an entrance. If either is narrow, its destinations are candidates. Wide
 * ones, such as "anywhere" or "from every preview", are shared by many sources, so two of them are crossed only once.
 */
export function candidateFinder(query: CandidateQuery): (source: Endpoint) => Set<Endpoint> {
  const ingressLanes = new Map<string, Lane>();
  for (const destination of query.destinations.endpoints) {
    for (const opening of query.ingress(destination)) {
      laneOf(ingressLanes, opening, () => new Set()).destinations.add(destination);
    }
  }
  const byPeer = Map.groupBy(ingressLanes.values(), ({ opening }) => JSON.stringify(opening.peer));
  const entrancesAdmitting = query.sources.lookup([...byPeer.values()].flatMap(entranceOf), ({ peer }) => peer);

  const egressLanes = new Map<string, Lane>();
  const members = new Map<string, Set<Endpoint>>();
  const crossings = new Map<Lane, Map<Entrance, Endpoint[]>>();

  function cross(out: Lane, into: Entrance): Endpoint[] {
    const known = crossings.get(out) ?? new Map<Entrance, Endpoint[]>();
    crossings.set(out, known);
    const shared =
      known.get(into) ??
      into.lanes.flatMap(({ opening, destinations }) => {
        const common = out.destinations.intersection(destinations);
        return common.size > 0 && query.compatible(out.opening, opening) ? [...common] : [];
      });
    known.set(into, shared);
    return shared;
  }

  return (source) => {
    const candidates = new Set<Endpoint>();
    const takeNarrow = <Way extends Lane | Entrance>(ways: Way[]) =>
      ways.filter(({ destinations }) => {
        if (destinations.size <= NARROW) for (const each of destinations) candidates.add(each);
        return destinations.size > NARROW;
      });
    const wideOut = takeNarrow(query.egress(source).map(egressLane));
    if (wideOut.length === 0) return candidates;
    const wideIn = takeNarrow(entrancesAdmitting(source));
    for (const out of new Set(wideOut)) {
      for (const into of wideIn) {
        for (const each of cross(out, into)) candidates.add(each);
      }
    }
    return candidates;
  };

  function egressLane(opening: Opening): Lane {
    return laneOf(egressLanes, opening, () => {
      const peer = JSON.stringify(opening.peer);
      const found = members.get(peer) ?? new Set(query.destinations.members(opening.peer));
      members.set(peer, found);
      return found;
    });
  }
}

function entranceOf(lanes: Lane[]): Entrance[] {
  const destinations = new Set(lanes.flatMap((lane) => [...lane.destinations]));
  return lanes.slice(0, 1).map(({ opening: { peer } }) => ({ peer, lanes, destinations }));
}

function laneOf(lanes: Map<string, Lane>, opening: Opening, destinations: () => Set<Endpoint>): Lane {
  const key = openingKey(opening);
  const lane = lanes.get(key) ?? { opening, destinations: destinations() };
  lanes.set(key, lane);
  return lane;
}

/** The same for openings that let the same traffic through, whichever policies make them. */
export function openingKey({ own, peer, ports, namedPorts }: Opening): string {
  return JSON.stringify([own, peer, ports, namedPorts]);
}
