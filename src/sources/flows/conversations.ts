import type { Protocol } from "../../kube/objects.ts";
import type { TrafficEnd } from "../../reach/traffic/recording.ts";
import { FIRST_EPHEMERAL, type Sighting, type Socket } from "./sighting.ts";

/** All the sightings of one pair of addresses and ports, in both directions. */
export interface Conversation {
  readonly protocol: Protocol;
  /** `a` is the source of the first sighting. */
  a: Socket;
  b: Socket;
  /** The strongest evidence that `a` is the client, as in `Sighting.sourceIsClient`. */
  aIsClient: number;
  /** Whether a packet got through from each end. */
  passedFromA: boolean;
  passedFromB: boolean;
  isDenied: boolean;
  isAttempt: boolean;
  count: number;
  first?: number;
  last?: number;
}

/** How many conversations are held in each of two generations, which is what bounds the memory of a long log. */
const GENERATION = 20_000;

/**
 * Gathers sightings into conversations, and hands over those that have gone quiet, a batch at a time. Both nodes report
 * a connection, at several points each, so counting records would count it many times.
 */
export class Conversations {
  readonly #finish: (batch: Conversation[], stillOpen: Conversation[]) => void;
  #recent = new Map<string, Conversation>();
  #older = new Map<string, Conversation>();

  constructor(finish: (batch: Conversation[], stillOpen: Conversation[]) => void) {
    this.#finish = finish;
  }

  add(sighting: Sighting): void {
    const { source, destination, protocol, first, last } = sighting;
    const [from, to] = [socketKey(source, protocol), socketKey(destination, protocol)];
    const it = this.#conversation(from < to ? `${from} ${to}` : `${to} ${from}`, sighting);
    const isFromA = it.a.address === source.address && it.a.port === source.port;
    it.a = betterKnown(it.a, isFromA ? source : destination);
    it.b = betterKnown(it.b, isFromA ? destination : source);
    const evidence = isFromA ? sighting.sourceIsClient : -sighting.sourceIsClient;
    if (Math.abs(evidence) > Math.abs(it.aIsClient)) it.aIsClient = evidence;
    // Where each end is said to be the client, the one with a client's port is believed.
    else if (evidence === -it.aIsClient && isEphemeral(it.a) !== isEphemeral(it.b))
      it.aIsClient = Math.abs(evidence) * (isEphemeral(it.a) ? 1 : -1);
    if (!sighting.isAttempt) it.isAttempt = false;
    if (sighting.isDenied) it.isDenied = true;
    else it[isFromA ? "passedFromA" : "passedFromB"] = true;
    it.count = Math.max(it.count, sighting.count ?? 1);
    if (first !== undefined) it.first = Math.min(it.first ?? first, first);
    if (last !== undefined) it.last = Math.max(it.last ?? last, last);
  }

  end(): void {
    this.#finish([...this.#older.values(), ...this.#recent.values()], []);
  }

  #conversation(key: string, { protocol, source, destination, isAttempt = false }: Sighting): Conversation {
    const recent = this.#recent.get(key);
    if (recent) return recent;
    const conversation = this.#older.get(key) ?? {
      protocol,
      a: source,
      b: destination,
      aIsClient: 0,
      passedFromA: false,
      passedFromB: false,
      isDenied: false,
      isAttempt,
      count: 1,
      first: undefined,
      last: undefined,
    };
    this.#older.delete(key);
    if (this.#recent.size >= GENERATION) {
      this.#finish([...this.#older.values()], [...this.#recent.values()]);
      [this.#older, this.#recent] = [this.#recent, new Map()];
    }
    this.#recent.set(key, conversation);
    return conversation;
  }
}

export function socketKey({ address, port }: Socket, protocol: Protocol): string {
  return `${address} ${port} ${protocol}`;
}

function isEphemeral({ port }: Socket): boolean {
  return port >= FIRST_EPHEMERAL;
}

/** One record may show as a node the client that another shows as a pod, since Cilium's proxy uses the node's address. */
function betterKnown(held: Socket, seen: Socket): Socket {
  if (seen.end === held.end) return held.node || !seen.node ? held : seen;
  return knowledge(seen.end) > knowledge(held.end) ? seen : held;
}

function knowledge(end: TrafficEnd): number {
  if (end.kind === "pod") return 3 + (end.labels ? 2 : 0) + (end.name ? 1 : 0);
  return "namespace" in end ? 2 : Number(end.kind !== "unknown");
}
