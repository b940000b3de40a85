import ipaddr from "ipaddr.js";
import type { Protocol } from "../../kube/objects.ts";
import { PROTOCOL_NUMBERS } from "../../reach/connections/ports.ts";
import type { RecordingBuilder } from "./recording-builder.ts";
import { CERTAIN, MalformedRecord, portField, type Socket, TRACKED, timeOf } from "./sighting.ts";

const HEAD = /^\s*(?:\[([\d.\s]+)\]\s*)?(?:\[[A-Z]+\]\s*)?(?:ipv[46]\s+\d+\s+)?[a-z0-9]+\s+(\d+)\s[^=]*\bsrc=/;
const TUPLE = /\bsrc=([^\s=]+) dst=([^\s=]+) sport=(\d+) dport=(\d+)/g;
const SUMMARY = /^conntrack v[\d.]+ \(conntrack-tools\): \d+ flow (entries|events)/;
const LOSS = /ENOBUFS|losing events/;
const LOSS_ADVICE = /--buffer-size|^The current buffer size is|^NOTICE: Netlink socket buffer size/;
const MAX_LEGS = 60_000;
const LONGEST_ADDRESS = 45;

/** The entries of one connection, which each address translation on its way adds to. An end is `address port`. */
interface Chain {
  readonly protocol: Protocol;
  readonly legs: string[];
  readonly clients: Set<string>;
  readonly servers: Set<string>;
  /** The clients that only a masquerade made up, and the servers that were translated to others. */
  readonly passedOver: Set<string>;
  sawStart: boolean;
  sawReply: boolean;
  /** A TCP entry was listed or destroyed without a reply. A `[NEW]` event never has one, so it does not count. */
  sawSilence: boolean;
  first?: number;
  last?: number;
}

/** Reads the output of `conntrack -L` and `conntrack -E`, and reports each connection's first client and last server. */
export class ConntrackReader {
  readonly #builder: RecordingBuilder;
  readonly #chains = new Map<string, Chain>();

  constructor(builder: RecordingBuilder) {
    this.#builder = builder;
  }

  /** False if the line is not conntrack's. */
  read(line: string): boolean {
    const [head, stamp, number] = HEAD.exec(line) ?? [];
    if (!head) {
      if (LOSS.test(line)) this.#builder.lost();
      return LOSS.test(line) || SUMMARY.test(line) || LOSS_ADVICE.test(line);
    }
    const protocol = PROTOCOL_NUMBERS[Number(number)];
    const [original, reply, another] = [...line.matchAll(TUPLE)].map(([, source = "", destination = "", from, to]) => ({
      source: `${addressOf(source)} ${portField(from)}`,
      destination: `${addressOf(destination)} ${portField(to)}`,
    }));
    if (protocol && !reply) throw new MalformedRecord("a conntrack entry lacks its reply tuple");
    if (another) throw new MalformedRecord("a line holds more than one conntrack entry");
    const time = timeOf(stamp);
    this.#builder.record(time);
    // Such an entry was picked up in mid-stream, and OVN makes one from the reply of a connection that it already has.
    if (!protocol || !original || !reply || (line.includes("ESTABLISHED ") && line.includes("[UNREPLIED]")))
      return true;

    const [client, asked, server, seenAs] = [original.source, original.destination, reply.source, reply.destination];
    const chain = this.#chainOf(protocol, [`${client} ${asked}`, `${client} ${server}`, `${seenAs} ${server}`]);
    chain.clients.add(client);
    chain.servers.add(server);
    if (seenAs !== client) chain.passedOver.add(seenAs);
    if (asked !== server) chain.passedOver.add(asked);
    chain.sawStart ||= /SYN_(SENT|RECV)/.test(line) || asked !== server;
    if (!line.includes("[UNREPLIED]")) chain.sawReply = true;
    else if (protocol === "TCP" && !/\[(NEW|UPDATE)\]/.test(line)) chain.sawSilence = true;
    chain.first ??= time;
    chain.last = time ?? chain.last;
    if (this.#chains.size > MAX_LEGS) this.flush();
    return true;
  }

  flush(): void {
    for (const chain of new Set(this.#chains.values())) {
      const { protocol, clients, servers, passedOver, sawStart, first, last } = chain;
      if (chain.sawSilence && !chain.sawReply) {
        this.#builder.unanswered();
        continue;
      }
      const real = (ends: Set<string>) => {
        const kept = ends.difference(passedOver);
        return [...(kept.size > 0 ? kept : ends)].map(socketOf);
      };
      for (const source of real(clients)) {
        for (const destination of real(servers)) {
          this.#builder.see({
            source,
            destination,
            protocol,
            sourceIsClient: sawStart ? CERTAIN : TRACKED,
            first,
            last,
          });
        }
      }
    }
    this.#chains.clear();
  }

  /** The chain that has one of these legs. Chains that turn out to share a leg become one. */
  #chainOf(protocol: Protocol, ends: readonly string[]): Chain {
    const legs = ends.map((leg) => `${protocol} ${leg}`);
    const [found, ...others] = new Set(legs.flatMap((leg) => this.#chains.get(leg) ?? []));
    const chain = found ?? {
      protocol,
      legs: [],
      clients: new Set(),
      servers: new Set(),
      passedOver: new Set(),
      sawStart: false,
      sawReply: false,
      sawSilence: false,
    };
    for (const other of others) {
      for (const key of ["clients", "servers", "passedOver"] as const)
        for (const end of other[key]) chain[key].add(end);
      for (const key of ["sawStart", "sawReply", "sawSilence"] as const) chain[key] ||= other[key];
    }
    for (const leg of [...legs, ...others.flatMap((other) => other.legs)]) {
      if (this.#chains.get(leg) !== chain) chain.legs.push(leg);
      this.#chains.set(leg, chain);
    }
    return chain;
  }
}

/** The kernel's own table spells an IPv6 address out in full, and Kubernetes does not. */
function addressOf(text: string): string {
  if (/^\d{1,3}(\.\d{1,3}){3}$/.test(text)) return text;
  if (text.length > LONGEST_ADDRESS || !ipaddr.IPv6.isValid(text)) throw new MalformedRecord("an address is not valid");
  return ipaddr.IPv6.parse(text).toRFC5952String();
}

function socketOf(end: string): Socket {
  const [address = "", port] = end.split(" ");
  return { end: { kind: "unknown" }, address, port: Number(port) };
}
