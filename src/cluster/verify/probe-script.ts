/** The program of a probe pod. Its source text is the pod's command, so it can use nothing outside itself. */

export type ProbedPort = `${"TCP" | "UDP"}/${number}`;

/** A port of an address, or a query to the pod's own DNS server. */
export type Target = { readonly address: string; readonly port: ProbedPort } | "DNS";

interface ProbeJob {
  readonly listen: readonly ProbedPort[];
  readonly targets: readonly Target[];
  /** After this long the program ends, even if nothing deletes its pod. */
  readonly seconds: number;
}

/** A line of the pod's log. Each round opens a new connection to every target. */
export interface Round {
  readonly round: number;
  /** For each target: `open`, or else what happened. */
  readonly outcomes: readonly string[];
}

export function probeScript(job: ProbeJob): string {
  return `await (${probe})(${JSON.stringify(job)});`;
}

async function probe({ listen, targets, seconds }: ProbeJob): Promise<void> {
  const net = process.getBuiltinModule("node:net");
  const dgram = process.getBuiltinModule("node:dgram");
  const dns = process.getBuiltinModule("node:dns/promises");
  const { once } = process.getBuiltinModule("node:events");
  const timers = process.getBuiltinModule("node:timers/promises");
  // It is long enough for a lost first packet to be sent again.
  const silence = 1500;
  const udp = (address = "") => dgram.createSocket(net.isIPv6(address) ? "udp6" : "udp4");
  // The first process of a container ignores the signals that it does not handle.
  process.on("SIGTERM", () => process.exit());
  setTimeout(() => process.exit(), seconds * 1000);

  for (const port of listen) {
    const number = Number(port.slice(4));
    if (port.startsWith("TCP")) {
      net.createServer((socket) => socket.on("error", () => {}).end()).listen(number);
    } else {
      const socket = udp(process.env.POD_IP);
      socket.on("message", (message, sender) => socket.send(message, sender.port, sender.address)).bind(number);
    }
  }

  const exchange = async (target: Target, round: number) => {
    if (target === "DNS") {
      // That there is no such name is an answer too, so the cluster's domain does not matter.
      return new dns.Resolver({ timeout: silence, tries: 1 })
        .resolve4("kubernetes.default.svc.cluster.local")
        .catch((error) => ["ENOTFOUND", "ENODATA"].includes(error.code) || Promise.reject(error));
    }
    const { address, port } = target;
    const signal = AbortSignal.timeout(silence);
    if (port.startsWith("TCP")) {
      const socket = net.connect(Number(port.slice(4)), address).on("error", () => {});
      return once(socket, "connect", { signal }).finally(() => socket.destroy());
    }
    // A firewall would take a datagram from a port that was used before for part of the earlier exchange.
    const socket = udp(address).bind(10_000 + ((round * targets.length + targets.indexOf(target)) % 20_000));
    socket.connect(Number(port.slice(4)), address, () => socket.send("nsjoin"));
    return once(socket, "message", { signal }).finally(() => socket.close());
  };
  for (let round = 1; targets.length > 0; round++) {
    const outcomes = targets.map((target) =>
      exchange(target, round).then(
        () => "open",
        (error) => (["ABORT_ERR", "ETIMEOUT"].includes(error.code) ? "no answer" : String(error.code)),
      ),
    );
    console.log(JSON.stringify({ round, outcomes: await Promise.all(outcomes) }));
    await timers.setTimeout(500);
  }
}
