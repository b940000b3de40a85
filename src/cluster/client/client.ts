import type { OutgoingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { FIELD_MANAGER } from "../../kube/paths.ts";
import { quote } from "../../wording.ts";
import { ApiError, adviceFor, hasStatus, ifForbidden, NOT_SERVED } from "./api-error.ts";
import { credentialsOf, impersonationHeaders } from "./credentials.ts";
import { type ClusterEntry, dataOrFile, findContext, withoutLogin } from "./kubeconfig.ts";
import { type HttpAnswer, Transport } from "./transport.ts";

export { ApiError, hasStatus, ifForbidden, NOT_SERVED };

interface ClientOptions {
  /** The server answered earlier in this run, so a refused connection is a restart to wait for. Default: false. */
  readonly wasRunning?: boolean;
  /** Is called just before each request is sent, and before each repeat of one. */
  readonly beforeEach?: () => void;
}

export const PAGE_SIZE = 500;

interface ListOptions {
  readonly labelSelector?: string;
  /** Objects in one request. 0 asks for all of them at once. Default: `PAGE_SIZE`. */
  readonly pageSize?: number;
  /** Called after each page, with the number of objects so far. */
  readonly onPage?: (count: number) => void;
}

interface RequestOptions {
  readonly query?: Record<string, string | undefined>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  /** Whether to ask again while the server is busy or restarting. Default: true. */
  readonly retry?: boolean;
}

interface Page<T> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { continue?: string };
  readonly items: T[];
}

/** By default the server reads a body once more, only for warnings in a header that this client does not read. */
const WRITE = { fieldManager: FIELD_MANAGER, fieldValidation: "Ignore" };

/** A Kubernetes API server, spoken to in plain JSON: the generated clients rename fields such as `from`. */
export class Client {
  readonly context: string;
  /** Without any password, so that it can be printed and saved. */
  readonly server: string;
  readonly #cluster: ClusterEntry;
  readonly #transport: Transport;
  readonly #impersonation: OutgoingHttpHeaders;
  readonly #beforeEach: ClientOptions["beforeEach"];
  #wasRunning: boolean;

  /**
   * Uses the current context unless one is named, and throws if there is no such context. `kubeconfig` is a path or
   * the text of a kubeconfig. Without it, the client finds its configuration as kubectl does.
   */
  constructor(context?: string, kubeconfig?: string, { wasRunning = false, beforeEach }: ClientOptions = {}) {
    const found = findContext(context, kubeconfig);
    this.context = found.name;
    this.server = withoutLogin(found.cluster.server);
    this.#cluster = found.cluster;
    this.#transport = new Transport(found.cluster, (stale) => credentialsOf(found, stale));
    this.#impersonation = impersonationHeaders(found.user);
    this.#wasRunning = wasRunning;
    this.#beforeEach = beforeEach;
  }

  /** The context's cluster as a kubeconfig writes it, with no credentials and no reference to a file. */
  endpoint(): object {
    const { "certificate-authority-data": data, "certificate-authority": file, "proxy-url": proxy } = this.#cluster;
    return {
      server: this.server,
      "certificate-authority-data": dataOrFile(data, file)?.toString("base64"),
      "tls-server-name": this.#cluster["tls-server-name"],
      "insecure-skip-tls-verify": this.#cluster["insecure-skip-tls-verify"] || undefined,
      // A proxy's address with a password in it is a credential of the caller's.
      "proxy-url": proxy && !proxy.includes("@") ? proxy : undefined,
    };
  }

  /** An object, or undefined if it does not exist. */
  async get<T>(path: string): Promise<T | undefined> {
    return this.request<T>("GET", path).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
  }

  /** Every object of a collection, with the `kind` and `apiVersion` that the server leaves out of a list's items. */
  async list<T extends KubeObject>(path: string, options: ListOptions = {}): Promise<T[]> {
    const { labelSelector, pageSize = PAGE_SIZE, onPage } = options;
    const items: T[] = [];
    let next: string | undefined;
    do {
      let page: Page<T>;
      try {
        const query = { labelSelector, limit: pageSize ? String(pageSize) : undefined, continue: next };
        page = await this.request("GET", path, { query });
      } catch (error) {
        // The server has forgotten the moment that the earlier pages showed. Like client-go, start again and ask for
        // everything at once, which cannot expire.
        if (next && pageSize && hasStatus(error, 410)) return this.list(path, { ...options, pageSize: 0 });
        throw error;
      }
      const type = { apiVersion: page.apiVersion, kind: page.kind.replace(/List$/, "") };
      for (const item of page.items) items.push({ ...type, ...item });
      onPage?.(items.length);
      next = page.metadata.continue;
    } while (next);
    return items;
  }

  /** A create whose answer is lost is sent again, so a 409 can mean that this very call made the object. */
  create<T extends KubeObject>(collection: string, object: T): Promise<T> {
    return this.request("POST", collection, { body: object, query: WRITE });
  }

  /** Server-side apply, taking the object's fields from any other manager. */
  apply<T extends KubeObject>(path: string, object: T, fieldManager = FIELD_MANAGER): Promise<T> {
    const query = { ...WRITE, fieldManager, force: "true" };
    return this.request("PATCH", path, { body: object, query, contentType: "application/apply-patch+yaml" });
  }

  /** A merge patch, or a JSON patch if `patch` is a list. Neither can create the object. */
  patch<T>(path: string, patch: object): Promise<T> {
    const contentType = `application/${Array.isArray(patch) ? "json" : "merge"}-patch+json`;
    return this.request("PATCH", path, { body: patch, query: WRITE, contentType });
  }

  /** Deletes an object. One that is already gone is no error; one that fails a precondition is a 409. */
  async delete(path: string, preconditions?: { uid?: string; resourceVersion?: string }): Promise<void> {
    await this.request("DELETE", path, { body: { preconditions } }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  /** One request, repeated while the server is busy or restarting. It must therefore be safe to send twice. */
  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    const { status, body } = await this.#send(method, path, options);
    const answer = parseAnswer(body);
    if (status < 300 && answer) return answer as T;
    const failed = `${method} ${path} on context ${quote(this.context)} failed with ${status}`;
    // A proxy's own 404 page must not pass for the API server's word that an object is gone.
    if (answer?.kind !== "Status" && status === 404) throw new ApiError(NOT_SERVED, `${failed}: ${quote(body)}`);
    const cause = answer?.message ?? quote(body);
    const advice = adviceFor(status, cause);
    throw new ApiError(status, `${failed}: ${cause}${advice ? `\n${advice}` : ""}`);
  }

  async #send(method: string, path: string, options: RequestOptions): Promise<HttpAnswer> {
    const { query = {}, body, contentType = "application/json", accept = "application/json", retry = true } = options;
    // The server's own path stays in front, as proxies such as Rancher's need.
    const url = new URL(this.#cluster.server + path);
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, value);
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = { accept, "content-type": contentType, ...this.#impersonation };
    // A restarting server first refuses connections and then answers that it is not ready, so each has its own count.
    for (let errors = 0, answers = 0; ; ) {
      let pause: number | undefined;
      this.#beforeEach?.();
      try {
        const answer = await this.#transport.send(method, url, headers, payload);
        this.#wasRunning = true;
        pause = pauseAfterAnswer(answer, answers++);
        if (!retry || pause === undefined) return answer;
      } catch (thrown) {
        const error = thrown as NodeJS.ErrnoException;
        pause = pauseAfterError(error, errors++, this.#wasRunning);
        if (!retry || pause === undefined) {
          const cluster = `the cluster of context ${quote(this.context)} at ${this.server}`;
          throw new Failure(`Cannot reach ${cluster}: ${error.message || error.code}`);
        }
      }
      await sleep(pause);
    }
  }
}

function parseAnswer(body: string): { kind?: string; message?: string } | undefined {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** client-go also repeats a request ten times. */
const RETRIES = 10;
/** With these pauses, a server that has gone away gets about a minute to come back. */
const RETRIES_FOR_RESTART = 35;
/** A server that has never answered is more likely a wrong address than a restart, so it gets under a second. */
const RETRIES_FOR_STRANGER = 3;
const LONGEST_RETRY_AFTER_S = 60;

const BROKEN = ["ECONNRESET", "EPIPE", "ECONNABORTED"];
const ABSENT = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ETIMEDOUT", "EAI_AGAIN"];

/** Milliseconds to wait before asking again after this answer, or undefined if the answer stands. */
export function pauseAfterAnswer({ status, retryAfter }: HttpAnswer, retries: number): number | undefined {
  // 501 means that the server does not do this at all.
  const isBusy = status === 429 || (status >= 500 && status !== 501);
  if (!isBusy || retries >= RETRIES) return undefined;
  return /^\d+$/.test(retryAfter ?? "") ? 1000 * Math.min(Number(retryAfter), LONGEST_RETRY_AFTER_S) : backOff(retries);
}

/** The same for a request that got no answer. `wasRunning` says whether the server is known to have been there. */
export function pauseAfterError(
  error: NodeJS.ErrnoException,
  retries: number,
  wasRunning: boolean,
): number | undefined {
  const code = error.code ?? "";
  if (!BROKEN.includes(code) && !ABSENT.includes(code)) return undefined;
  const forNewServer = BROKEN.includes(code) ? RETRIES : code === "ETIMEDOUT" ? 0 : RETRIES_FOR_STRANGER;
  return retries < (wasRunning ? RETRIES_FOR_RESTART : forNewServer) ? backOff(retries) : undefined;
}

/** The random part keeps many requests that failed together from coming back together. */
function backOff(retries: number): number {
  return Math.min(100 * 2 ** retries, 2000) * (1 + Math.random() / 10);
}
