import { Failure } from "../../failure.ts";
import { endName, portName, type Traffic, type TrafficEnd } from "../../reach/traffic/recording.ts";
import { remembered } from "../../remembered.ts";
import { AddressSet } from "./address-set.ts";
import { type Conversation, socketKey } from "./conversations.ts";
import type { EndpointDirectory } from "./endpoint-directory.ts";
import { ServerFinder } from "./server-end.ts";
import type { Socket } from "./sighting.ts";

/** Far above real use: it is the number of different triples of client workload, server workload and port. */
const MAX_TOTALS = 200_000;
/** A conversation whose server is unknown has a client's port in it, so each is a new entry. Further ones are only counted. */
const MAX_SERVER_UNKNOWN = 2000;

type Total = { -readonly [Key in keyof Omit<Traffic, "blocks">]: Traffic[Key] } & { readonly addresses: AddressSet };

/** Sums conversations up by client, server and port. */
export class Totals {
  /** The conversations whose server is unknown, listed or not. */
  serverUnknown = 0;
  readonly #directory: EndpointDirectory;
  readonly #finder = new ServerFinder();
  readonly #totals = new Map<string, Total>();
  readonly #attempts = new Map<string, Total>();
  readonly #endKeys = new WeakMap<TrafficEnd, string>();

  constructor(directory: EndpointDirectory) {
    this.#directory = directory;
  }

  /** `stillOpen` are later conversations, which may show the back end of a Service in `batch`. */
  add(batch: readonly Conversation[], stillOpen: readonly Conversation[]): void {
    for (const it of batch) [it.a, it.b] = [this.#directory.identify(it.a), this.#directory.identify(it.b)];
    const isToService = ({ a, b }: Conversation) => a.end.kind === "service" || b.end.kind === "service";
    const direct = batch.some(isToService) ? [...batch, ...stillOpen].filter((it) => !isToService(it)) : [];
    const withBackend = new Set(
      direct.flatMap(({ a, b, protocol }) => [socketKey(a, protocol), socketKey(b, protocol)]),
    );
    for (const [it, server] of this.#finder.find(batch)) {
      if (server === "unknown" && endsOf(it.a, it.b) && ++this.serverUnknown > MAX_SERVER_UNKNOWN) continue;
      for (const side of ["a", "b"] as const) {
        const [from, to] = side === "a" ? [it.b, it.a] : [it.a, it.b];
        const [asked, answered] = side === "a" ? [it.passedFromB, it.passedFromA] : [it.passedFromA, it.passedFromB];
        if (server !== side && server !== "unknown" && !(server === "both" && (asked || it.isDenied))) continue;
        // The same client socket also shows with the Service's back end, and that is the connection that policies see.
        if (to.end.kind === "service" && withBackend.has(socketKey(from, it.protocol))) continue;
        // One point may forward a packet that a later one drops, so only an answer shows that a connection passed.
        const outcome = server === "unknown" ? "server-unknown" : it.isDenied && !answered ? "denied" : "passed";
        const backends = to.end.kind === "service" ? this.#directory.backends(to.end, it.protocol, to.port) : [];
        for (const backend of backends.length > 0 ? backends : [to]) this.#count(it, from, backend, outcome);
      }
    }
  }

  get traffic(): Traffic[] {
    // An attempt is listed only if no other record shows what became of the same kind of connection. Kinds are compared
    // both by labels and by name, because two records of one workload may share only one of the two.
    const kindsOf = ([key, it]: [string, Total]) => [
      key.slice(0, key.lastIndexOf(" ")),
      `${endName(it.from, it.addresses)} ${endName(it.to, it.addresses)} ${portName(it)}`,
    ];
    const seen = new Set(this.#attempts.size > 0 ? [...this.#totals].flatMap(kindsOf) : []);
    const attempts = [...this.#attempts].filter((entry) => !kindsOf(entry).some((kind) => seen.has(kind)));
    return [...this.#totals, ...attempts]
      .map(([, { addresses, ...total }]) => ({ ...total, blocks: addresses.blocks }))
      .map((it) => ({ it, order: `${endName(it.from, it)} ${endName(it.to, it)} ${it.protocol}` }))
      .sort((x, y) => (x.order === y.order ? x.it.port - y.it.port : x.order < y.order ? -1 : 1))
      .map(({ it }) => it);
  }

  #count(conversation: Conversation, client: Socket, server: Socket, outcome: Traffic["outcome"]): void {
    const { protocol, count, first, last, isAttempt } = conversation;
    const ends = endsOf(client, server);
    if (!ends) return;
    const [from, to] = ends;
    const totals = isAttempt ? this.#attempts : this.#totals;
    const key = `${this.#keyOf(from)} ${this.#keyOf(to)} ${protocol}/${server.port} ${outcome}`;
    const total = totals.get(key) ?? {
      from,
      to,
      protocol,
      port: server.port,
      outcome,
      count: 0,
      addresses: new AddressSet(),
    };
    totals.set(key, total);
    if (totals.size > MAX_TOTALS) {
      throw new Failure(
        `The flows hold over ${MAX_TOTALS} different combinations of client, server and port. Leave port scans out of them and, for conntrack, name the pods with --cluster or --files.`,
      );
    }
    // Of two records of one workload, one may lack its name.
    if ("name" in from && from.name) total.from = from;
    if ("name" in to && to.name) total.to = to;
    total.count += count;
    if (first !== undefined) total.first = Math.min(total.first ?? first, first);
    if (last !== undefined) total.last = Math.max(total.last ?? last, last);
    const outsider = [client, server].find(({ end }) => end.kind !== "pod" && end.kind !== "service");
    if (outsider) total.addresses.add(outsider.address);
  }

  #keyOf(end: TrafficEnd): string {
    return remembered(this.#endKeys, end, () => {
      const labels = end.kind === "pod" ? Object.entries(end.labels ?? {}).sort() : [];
      return JSON.stringify(end.kind === "pod" ? [end.namespace, labels.length > 0 ? labels : end.name] : end);
    });
  }
}

/** Undefined for traffic that no network policy bears on. Two ends that are both unknown may yet be pods. */
function endsOf(client: Socket, server: Socket): [TrafficEnd, TrafficEnd] | undefined {
  if (client.end.kind !== "pod" && server.end.kind !== "pod") {
    const isUnknown = client.end.kind === "unknown" && server.end.kind === "unknown" && client.pod === undefined;
    const byAddress = ({ address }: Socket): TrafficEnd => ({ kind: "unknown", address });
    return isUnknown ? [byAddress(client), byAddress(server)] : undefined;
  }
  const isOwnNode = client.end.kind === "node" && client.node && client.node === server.node;
  return [isOwnNode ? { kind: "own-node" } : client.end, server.end];
}
