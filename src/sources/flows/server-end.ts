import { type Conversation, socketKey } from "./conversations.ts";
import { CERTAIN, FIRST_EPHEMERAL, type Socket } from "./sighting.ts";

const FIRST_UNPRIVILEGED = 1024;

/** Which end of a conversation is the server. It is `both` where the ends have the same port, as gossiping peers do. */
type ServerEnd = "a" | "b" | "both" | "unknown";

/** Tells servers from clients, and remembers the ephemeral-looking ports that have proved to be servers'. */
export class ServerFinder {
  readonly #serverPorts = new Set<string>();

  /** The server of each conversation. What one conversation proves helps with the others. */
  find(conversations: readonly Conversation[]): Map<Conversation, ServerEnd> {
    const found = new Map<Conversation, ServerEnd>();
    const clients = new Set<string>();
    const settle = (judge: (it: Conversation) => ServerEnd | undefined) => {
      for (const it of conversations) {
        const server = found.has(it) ? undefined : judge(it);
        if (!server) continue;
        found.set(it, server);
        if (server !== "a" && server !== "b") continue;
        const client = it[server === "a" ? "b" : "a"];
        if (it[server].end.kind === "service") clients.add(socketKey(client, it.protocol));
        if (it[server].port >= FIRST_EPHEMERAL) this.#serverPorts.add(`${it.protocol}/${it[server].port}`);
      }
    };
    settle(byOwnEvidence);
    settle((it) => other(theOne(it, (socket) => clients.has(socketKey(socket, it.protocol)))));
    if (found.size === conversations.length) return found;
    const servers = new Set(
      [...found].flatMap(([it, end]) => (end === "a" || end === "b" ? socketKey(it[end], it.protocol) : [])),
    );
    settle((it) => theOne(it, (socket) => servers.has(socketKey(socket, it.protocol))));
    settle(byPortNumbers);
    const peerPorts = peerPortsOf(conversations.filter((it) => !found.has(it)));
    settle((it) => theOne(it, (socket) => (peerPorts.get(socketKey(socket, it.protocol))?.size ?? 0) > 1));
    settle((it) => theOne(it, ({ port }) => this.#serverPorts.has(`${it.protocol}/${port}`)) ?? "unknown");
    return found;
  }
}

function byOwnEvidence(it: Conversation): ServerEnd | undefined {
  const told = it.aIsClient > 0 ? "b" : "a";
  if (Math.abs(it.aIsClient) === CERTAIN) return told;
  const service = theOne(it, ({ end }) => end.kind === "service");
  if (service) return service;
  const looksBackwards = it[told].port >= FIRST_EPHEMERAL && it[told === "a" ? "b" : "a"].port < FIRST_EPHEMERAL;
  if (it.aIsClient !== 0 && !looksBackwards) return told;
  if (it.a.port === it.b.port) return "both";
  return theOne(it, ({ end, port }) =>
    Boolean(
      end.kind === "pod" && end.declared?.ports?.some((own) => own.port === port && own.protocol === it.protocol),
    ),
  );
}

function byPortNumbers(it: Conversation): ServerEnd | undefined {
  const privileged = theOne(it, ({ port }) => port < FIRST_UNPRIVILEGED);
  // A connection tracker's word on which end is the client is overruled only by a privileged port.
  return it.aIsClient === 0 ? (theOne(it, ({ port }) => port < FIRST_EPHEMERAL) ?? privileged) : privileged;
}

/** A server's socket talks to many ports, and a client's to one. */
function peerPortsOf(conversations: readonly Conversation[]): Map<string, Set<number>> {
  const ports = new Map<string, Set<number>>();
  for (const { a, b, protocol } of conversations) {
    for (const [own, peer] of [
      [a, b],
      [b, a],
    ] as const) {
      const key = socketKey(own, protocol);
      ports.set(key, (ports.get(key) ?? new Set<number>()).add(peer.port));
    }
  }
  return ports;
}

/** The end for which something holds, if it holds for exactly one. */
function theOne({ a, b }: Conversation, holds: (socket: Socket) => boolean): "a" | "b" | undefined {
  const [forA, forB] = [holds(a), holds(b)];
  return forA === forB ? undefined : forA ? "a" : "b";
}

function other(end: "a" | "b" | undefined): "a" | "b" | undefined {
  return end && (end === "a" ? "b" : "a");
}
