import type http from "node:http";
import https from "node:https";
import { checkServerIdentity, createSecureContext, getCACertificates } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { type ClusterEntry, dataOrFile } from "./kubeconfig.ts";
import { proxyFor } from "./proxy.ts";

/** What proves a user's identity to the API server. */
export interface Credentials {
  readonly authorization?: string;
  readonly cert?: Buffer | string;
  readonly key?: Buffer | string;
  /** When to ask for them again, in milliseconds since 1970. */
  readonly expires: number;
}

/** Gets credentials. `stale` ones have expired or been refused, and must not be handed out again. */
type LogIn = (stale?: Credentials) => Promise<Credentials>;

const ANONYMOUS: LogIn = async () => ({ expires: Number.POSITIVE_INFINITY });

export interface HttpAnswer {
  readonly status: number;
  readonly retryAfter: string | undefined;
  readonly body: string;
}

interface Session {
  readonly credentials: Credentials;
  readonly agent: http.Agent;
}

const SILENCE_LIMIT_MS = 65_000;
const CONNECTIONS = 64;

/** Sends single requests to one server, over connections that stay open. */
export class Transport {
  readonly #cluster: ClusterEntry;
  readonly #logIn: LogIn;
  readonly #isSecure: boolean;
  readonly #protocol: typeof http | typeof https;
  #session: Promise<Session> | undefined;

  constructor(cluster: ClusterEntry, logIn = ANONYMOUS) {
    this.#cluster = cluster;
    this.#isSecure = new URL(cluster.server).protocol === "https:";
    // Importing node:http would also load Node's WebSocket code, which slows the start of every run.
    this.#protocol = this.#isSecure ? https : process.getBuiltinModule("node:http");
    // Like kubectl, this sends no credentials in clear.
    this.#logIn = this.#isSecure ? logIn : ANONYMOUS;
  }

  async send(method: string, url: URL, headers: http.OutgoingHttpHeaders, payload: string): Promise<HttpAnswer> {
    const exchange = async (session: Promise<Session>) => this.#exchange(await session, method, url, headers, payload);
    let session = this.#session ?? this.#renew(undefined);
    if ((await session).credentials.expires <= Date.now()) session = this.#renew(session);
    const answer = await exchange(session);
    // A token may have been rotated or revoked before its time, so a refusal is tried once more with new credentials.
    return answer.status === 401 && this.#logIn !== ANONYMOUS ? exchange(this.#renew(session)) : answer;
  }

  /** Requests that find the same session stale share its successor, so that a credential plugin runs once for all. */
  #renew(stale: Promise<Session> | undefined): Promise<Session> {
    if (this.#session && this.#session !== stale) return this.#session;
    const session = this.#open(stale);
    this.#session = session;
    session.catch(() => {
      this.#session = undefined;
    });
    return session;
  }

  async #open(stale: Promise<Session> | undefined): Promise<Session> {
    const previous = await stale;
    const credentials = await this.#logIn(previous?.credentials);
    const keepsAgent = previous && String(previous.credentials.cert) === String(credentials.cert);
    return { credentials, agent: keepsAgent ? previous.agent : await this.#agent(credentials) };
  }

  async #agent({ cert, key }: Credentials): Promise<http.Agent> {
    const cluster = this.#cluster;
    // Without an authority of its own, a cluster is trusted by the system's, as it is for kubectl.
    const ca = dataOrFile(cluster["certificate-authority-data"], cluster["certificate-authority"]) ?? [
      ...getCACertificates("default"),
      ...getCACertificates("system"),
    ];
    const options: https.AgentOptions = {
      keepAlive: true,
      maxSockets: CONNECTIONS,
      // Given as text, the certificates would be parsed for each connection and hashed for each request.
      secureContext: createSecureContext({ ca, cert, key, allowPartialTrustChain: true }),
      rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
      ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
    };
    const proxy = proxyFor(cluster);
    if (!proxy) return new this.#protocol.Agent(options);
    if (proxy.protocol.startsWith("socks")) {
      const { SocksProxyAgent } = await import("socks-proxy-agent");
      // This agent does not tell TLS the server's IP address, so the certificate would be checked for "localhost".
      const name = cluster["tls-server-name"] || urlToHttpOptions(new URL(cluster.server)).hostname || "";
      options.checkServerIdentity = (_, certificate) => checkServerIdentity(name, certificate);
      // With socks5h the proxy resolves the server's name, as it does for kubectl.
      return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), options);
    }
    const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
    return new (this.#isSecure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy });
  }

  #exchange(session: Session, method: string, url: URL, headers: http.OutgoingHttpHeaders, payload: string) {
    const { authorization } = session.credentials;
    const options = {
      method,
      agent: session.agent,
      timeout: SILENCE_LIMIT_MS,
      headers: {
        ...headers,
        ...(authorization && { authorization }),
        "content-length": Buffer.byteLength(payload),
        "user-agent": "nsjoin",
      },
    };
    return new Promise<HttpAnswer>((resolve, reject) => {
      const request = this.#protocol.request(url, options, (response) => {
        const chunks: Buffer[] = [];
        response.on("error", reject).on("data", (chunk) => chunks.push(chunk));
        response.on("end", () => {
          const body = Buffer.concat(chunks).toString();
          resolve({ status: response.statusCode ?? 0, retryAfter: response.headers["retry-after"], body });
        });
      });
      request.on("error", reject);
      request.on("timeout", () => request.destroy(new Error(`no answer in ${SILENCE_LIMIT_MS / 1000} s`)));
      request.end(payload);
    });
  }
}
