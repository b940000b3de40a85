import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../../failure.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { FIELD_MANAGER } from "../../kube/paths.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { KubeConfig } from "./kube-config.ts";

/** The API server's refusal of a request. */
export class ApiError extends Failure {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export interface ListOptions {
  readonly labelSelector?: string;
  /** Objects in one request. 0 asks for all of them at once. Default: 500. */
  readonly pageSize?: number;
  /** Called after each page, with the number of objects so far. */
  readonly onPage?: (count: number) => void;
}

interface RequestOptions {
  readonly query?: Record<string, string | undefined>;
  readonly body?: unknown;
  readonly contentType?: string;
}

const SILENCE_LIMIT_MS = 60_000;
const THROTTLED_TRIES = 10;

/** A Kubernetes API server, spoken to in plain JSON: the generated clients rename fields such as `from`. */
export class Client {
  readonly context: string;
  readonly server: string;
  readonly #config = new KubeConfig();

  /** Uses the kubeconfig's current context unless one is named. Throws if there is no such context. */
  constructor(context?: string, kubeconfig?: string) {
    try {
      if (kubeconfig) this.#config.loadFromFile(kubeconfig);
      else this.#config.loadFromDefault(undefined, true);
    } catch (error) {
      // The rest of a YAML error quotes the file, which holds credentials.
      throw new Failure(`Cannot read the kubeconfig: ${(error as Error).message.split("\n")[0]}`);
    }
    // With no kubeconfig at all, the library makes up a context of this name for http://localhost:8080.
    const names = this.#config.contexts.map(({ name }) => name).filter((name) => name !== "loaded-context");
    if (names.length === 0) throw new Failure("No kubeconfig with a context was found. Set KUBECONFIG.");
    this.context = context ?? this.#config.currentContext;
    this.#config.setCurrentContext(this.context);
    const server = this.#config.getCurrentCluster()?.server;
    if (!server) {
      const missing = this.context ? `context ${quote(this.context)}.` : "current context.";
      throw new Failure(
        `The kubeconfig has no ${missing}${didYouMean(this.context ?? "", names)} Its contexts: ${someOf(names)}.`,
      );
    }
    this.server = server.replace(/\/$/, "");
  }

  /** The context's cluster as a kubeconfig writes it, with no credentials and no reference to a file. */
  endpoint(): object {
    const { caData, caFile, tlsServerName, skipTLSVerify, proxyUrl } = this.#config.getCurrentCluster() ?? {};
    return {
      server: this.server,
      "certificate-authority-data": caFile ? readFileSync(caFile, "base64") : caData,
      "tls-server-name": tlsServerName,
      "insecure-skip-tls-verify": skipTLSVerify || undefined,
      // A proxy's address with a password in it is a credential of the caller's.
      "proxy-url": proxyUrl && !URL.parse(proxyUrl)?.username ? proxyUrl : undefined,
    };
  }

  /** An object, or undefined if it does not exist. */
  async get<T>(path: string): Promise<T | undefined> {
    return this.request<T>("GET", path).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
  }

  /** Every object of a collection, with the `kind` and `apiVersion` that the server leaves out of a list's items. */
  async list<T extends KubeObject>(path: string, options: ListOptions = {}): Promise<T[]> {
    const { labelSelector, pageSize = 500, onPage } = options;
    const items: T[] = [];
    let next: string | undefined;
    do {
      const page = await this.request<{
        apiVersion: string;
        kind: string;
        metadata: { continue?: string };
        items: T[];
      }>("GET", path, { query: { labelSelector, limit: pageSize ? String(pageSize) : undefined, continue: next } });
      const type = { apiVersion: page.apiVersion, kind: page.kind.replace(/List$/, "") };
      for (const item of page.items) items.push({ ...type, ...item });
      onPage?.(items.length);
      next = page.metadata.continue;
    } while (next);
    return items;
  }

  create<T extends KubeObject>(collection: string, object: T): Promise<T> {
    return this.request("POST", collection, { body: object, query: { fieldManager: FIELD_MANAGER } });
  }

  /** Server-side apply, taking the object's fields from any other manager. */
  apply<T extends KubeObject>(path: string, object: T, fieldManager = FIELD_MANAGER): Promise<T> {
    const query = { fieldManager, force: "true" };
    return this.request("PATCH", path, { body: object, query, contentType: "application/apply-patch+yaml" });
  }

  /** A merge patch, or a JSON patch if `patch` is a list. Neither can create the object. */
  patch<T>(path: string, patch: object): Promise<T> {
    const contentType = `application/${Array.isArray(patch) ? "json" : "merge"}-patch+json`;
    return this.request("PATCH", path, { body: patch, query: { fieldManager: FIELD_MANAGER }, contentType });
  }

  /** Deletes an object. One that is already gone is no error; one that fails a precondition is a 409. */
  async delete(path: string, preconditions?: { uid?: string; resourceVersion?: string }): Promise<void> {
    await this.request("DELETE", path, { body: { preconditions } }).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }

  /** One request, repeated for as long as the server answers 429 and says when to come back. */
  async request<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    for (let tries = 1; ; tries++) {
      const { status, retryAfter, body } = await this.#send(method, path, options).catch((error: Error) => {
        const cause = error.message || (error as NodeJS.ErrnoException).code;
        throw new Failure(`Cannot reach the cluster of context ${quote(this.context)} at ${this.server}: ${cause}`);
      });
      if (status === 429 && tries < THROTTLED_TRIES) {
        await sleep(1000 * (Number(retryAfter) || 1));
        continue;
      }
      const answer = parseAnswer(body);
      if (status < 300 && answer) return answer as T;
      const message = `${method} ${path} on context ${quote(this.context)} failed with ${status}`;
      // A proxy's own 404 page must not pass for the API server's word that an object is gone.
      if (answer?.kind !== "Status" && status === 404) throw new ApiError(NOT_SERVED, `${message}: ${quote(body)}`);
      throw new ApiError(status, `${message}: ${answer?.message ?? quote(body)}`);
    }
  }

  async #send(method: string, path: string, { query = {}, body, contentType = "application/json" }: RequestOptions) {
    // The server's own path stays in front, as proxies such as Rancher's need.
    const url = new URL(this.server + path);
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, value);
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = { accept: "application/json", "content-type": contentType };
    const options: https.RequestOptions = {
      method,
      timeout: SILENCE_LIMIT_MS,
      headers: { ...headers, "content-length": Buffer.byteLength(payload), "user-agent": "nsjoin" },
    };
    await this.#config.applyToHTTPSOptions(options);
    // The library keeps one agent, but has it shake hands anew for every request.
    Object.assign(options.agent ?? {}, { keepAlive: true });
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (url.protocol === "http:" ? http : https).request(url, options, resolve);
      request.on("error", reject);
      request.on("timeout", () => request.destroy(new Error(`no answer in ${SILENCE_LIMIT_MS / 1000} s`)));
      request.end(payload);
    });
    return {
      status: response.statusCode ?? 0,
      retryAfter: response.headers["retry-after"],
      body: await text(response),
    };
  }
}

/** The status of an ApiError for a path that the server does not serve at all, such as an API group it lacks. */
export const NOT_SERVED = -404;

function parseAnswer(body: string): { kind?: string; message?: string } | undefined {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}
