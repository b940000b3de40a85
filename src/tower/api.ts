import { Failure } from "../failure.ts";
import { quote } from "../wording.ts";

const REQUEST_TIMEOUT_MS = 60_000;

interface Answer {
  readonly status: number;
  readonly text: string;
}

/** HTTP to one Tower. It follows no redirect, and sends the token to no other origin. */
export class TowerApi {
  readonly #base: URL;
  readonly #token: string;

  constructor(url: string, apiPath: string, token: string) {
    // Tower redirects a path without its last slash, and a redirect turns a launch into a GET that starts nothing.
    this.#base = new URL(`${url.replace(/\/+$/, "")}${apiPath.replace(/\/?$/, "/")}`);
    this.#token = token;
  }

  /** `path` is relative to the API's root, or is one that Tower gave. Throws only if there is no answer. */
  async send(method: "GET" | "POST", path: string, body?: object): Promise<Answer> {
    const url = new URL(path, this.#base);
    if (url.origin !== this.#base.origin) throw new Failure(`Tower pointed to another host: ${quote(url.origin)}.`);
    try {
      const response = await fetch(url, {
        method,
        redirect: "manual",
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
        headers: { authorization: `Bearer ${this.#token}`, "content-type": "application/json" },
        body: body && JSON.stringify(body),
      });
      return { status: response.status, text: this.#redacted(await response.text()) };
    } catch (error) {
      const { message } = ((error as Error).cause ?? error) as Error;
      throw new Failure(`Tower at ${url.origin} did not answer ${method} ${url.pathname}: ${this.#redacted(message)}`);
    }
  }

  async get<T>(path: string): Promise<T> {
    return this.expect(200, await this.send("GET", path), `GET ${path}`);
  }

  /** The JSON of an answer that must have this status. */
  expect<T>(status: number, answer: Answer, what: string): T {
    if (answer.status !== status) {
      throw new Failure(
        `Tower answered ${what} with ${answer.status}. ${advice(answer.status)}${answer.text.slice(0, 500)}`,
      );
    }
    try {
      return JSON.parse(answer.text);
    } catch {
      throw new Failure(`Tower's answer to ${what} is not JSON. Check tower.url and tower.apiPath.`);
    }
  }

  #redacted(text: string): string {
    return text.replaceAll(this.#token, "[secret]");
  }
}

function advice(status: number): string {
  if (status >= 300 && status < 400) return "nsjoin follows no redirect: correct tower.url or tower.apiPath. ";
  if (status === 401) return "It does not accept the token. ";
  if (status === 403) return "The token needs the write scope, and its user the right to execute the template. ";
  return status === 404 ? "Check tower.apiPath. " : "";
}
