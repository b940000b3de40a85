import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, connect, createServer, type Server } from "node:net";
import type { Duplex } from "node:stream";

/** An HTTP proxy and a SOCKS5 proxy. Whatever they are asked for, both lead to one port on loopback. */
export class Proxies {
  /** For each tunnel, the kind of proxy and the credentials that it was given. */
  readonly tunnels: string[] = [];
  readonly #sockets = new Set<Duplex>();
  readonly #http = createHttpServer();
  readonly #socks = createServer();

  async start(port: number): Promise<void> {
    const tunnel = (socket: Duplex, description: string) => {
      this.tunnels.push(description);
      const onward = connect(port, "127.0.0.1");
      for (const end of [socket, onward]) this.#sockets.add(end.on("error", () => end.destroy()));
      socket.pipe(onward).pipe(socket);
    };
    this.#http.on("connect", ({ headers }, socket) => {
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      tunnel(socket, `http ${atob(headers["proxy-authorization"]?.split(" ")[1] ?? "")}`.trim());
    });
    this.#socks.on("connection", async (socket) => {
      // The first message offers ways to log in, and the second names the destination.
      await once(socket, "data");
      socket.write(Buffer.from([5, 0]));
      await once(socket, "data");
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      tunnel(socket, "socks");
    });
    await Promise.all([this.#http, this.#socks].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  }

  get http(): string {
    return address(this.#http);
  }

  get socks(): string {
    return address(this.#socks);
  }

  stop(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#http.close();
    this.#socks.close();
  }
}

function address(server: Server): string {
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}
