/** The program in each pod's network namespace. It answers on the given ports, and probes when its parent asks. */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";

export type Port = `${"TCP" | "UDP"}/${number}`;

export interface Request {
  readonly id: number;
  readonly targets: readonly { readonly address: string; readonly port: Port }[];
}

export interface Answer {
  readonly id: number;
  /** For each target: `open`, `refused`, or what else happened. */
  readonly outcomes: readonly string[];
}

const SILENCE_LIMIT_MS = 30_000;
const SOURCE_PORTS = { first: 20_000, count: 40_000 };
let udpProbes = 0;

async function listen(port: Port): Promise<void> {
  const number = Number(port.slice(4));
  if (port.startsWith("TCP")) {
    const server = createServer((socket) => socket.on("error", () => {}).write("hello"));
    await once(server.listen({ port: number, host: "0.0.0.0", backlog: 4096 }), "listening");
  } else {
    const socket = createSocket("udp4");
    socket.on("message", (message, sender) => socket.send(message, sender.port, sender.address));
    await once(socket.bind(number), "listening");
  }
}

async function exchange(address: string, port: Port): Promise<void> {
  const number = Number(port.slice(4));
  const signal = AbortSignal.timeout(SILENCE_LIMIT_MS);
  if (port.startsWith("TCP")) {
    const socket = connect(number, address);
    await once(socket, "data", { signal });
    // A reset leaves no TIME_WAIT, which would use up the ports of a pod that probes without a pause.
    socket.resetAndDestroy();
    return;
  }
  const socket = createSocket("udp4");
  // The firewall would take a datagram from a recently used port for part of the earlier exchange.
  socket.bind(SOURCE_PORTS.first + (udpProbes++ % SOURCE_PORTS.count));
  socket.connect(number, address, () => socket.send("hello"));
  await once(socket, "message", { signal }).finally(() => socket.close());
}

function outcome({ address, port }: Request["targets"][number]): Promise<string> {
  return exchange(address, port).then(
    () => "open",
    (error: NodeJS.ErrnoException) => (error.code === "ECONNREFUSED" ? "refused" : error.message),
  );
}

await Promise.all((process.argv.slice(2) as Port[]).map(listen));
process.on("message", async ({ id, targets }: Request) => {
  process.send?.({ id, outcomes: await Promise.all(targets.map(outcome)) } satisfies Answer);
});
process.on("disconnect", () => process.exit());
process.send?.("listening");
