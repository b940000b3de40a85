import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Client, pauseAfterAnswer, pauseAfterError } from "../../../src/cluster/client/client.ts";

type Handler = (response: ServerResponse, request: IncomingMessage) => unknown;

const answer =
  (status: number, body: object = { kind: "Status" }): Handler =>
  (response) =>
    response.writeHead(status, { "retry-after": "0" }).end(JSON.stringify(body));
const reset: Handler = (response) => response.socket?.resetAndDestroy();
const cutOff: Handler = (response) => response.writeHead(200).write('{"it', () => response.destroy());
const page = (names: string[], next?: string) =>
  answer(200, { kind: "PodList", metadata: { continue: next }, items: names.map((name) => ({ metadata: { name } })) });

/** A server that gives each request to the next handler, and all later ones to the last. */
async function standIn(...handlers: Handler[]) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    (handlers[requests.push(request) - 1] ?? handlers.at(-1))?.(response, request);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const kubeconfig = JSON.stringify({
    clusters: [{ name: "c", cluster: { server: `http://127.0.0.1:${port}` } }],
    users: [{ name: "u", user: { token: "secret" } }],
    contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
  });
  return { client: new Client("c", kubeconfig), requests, server, port };
}

test.each(["GET", "POST", "PATCH", "DELETE"])("a %s outlasts busy answers and broken connections", async (method) => {
  const busy = [429, 500, 502, 503, 504].map((status) => answer(status));
  const { client } = await standIn(reset, ...busy, cutOff, answer(200, { done: true }));
  expect(await client.request(method, "/x")).toEqual({ done: true });
});

test("a server that stays busy is asked eleven times, and then its own words are the error", async () => {
  const { client, requests } = await standIn(answer(503, { kind: "Status", message: "etcd has no leader" }));
  await expect(client.get("/x")).rejects.toThrow('GET /x on context "c" failed with 503: etcd has no leader');
  expect(requests).toHaveLength(11);
});

test.each([400, 403, 409, 422, 501])("a %i is the server's last word", async (status) => {
  const { client, requests } = await standIn(answer(status));
  await expect(client.get("/x")).rejects.toMatchObject({ status });
  expect(requests).toHaveLength(1);
});

test("a client whose connection has failed works once the server is there", async () => {
  const { client, server, port } = await standIn(answer(200, { done: true }));
  await once(server.close(), "close");
  await expect(client.request("GET", "/x", { retry: false })).rejects.toThrow(/^Cannot reach .*"c".*ECONNREFUSED/);
  await once(server.listen(port, "127.0.0.1"), "listening");
  expect(await client.get("/x")).toEqual({ done: true });
});

test("a server that was running gets a minute to come back, and one that never answered gets a second", () => {
  const patience = (code: string, wasRunning: boolean) =>
    Array.from({ length: 100 }, (_, retries) => pauseAfterError({ name: "", message: "", code }, retries, wasRunning))
      .map((pause) => (pause ?? 0) / 1000)
      .reduce((sum, pause) => sum + pause);
  expect(patience("ECONNREFUSED", true)).toBeGreaterThan(60);
  expect(patience("ECONNREFUSED", true)).toBeLessThan(90);
  expect(patience("ECONNREFUSED", false)).toBeLessThan(1);
  expect(patience("CERT_HAS_EXPIRED", true)).toBe(0);
});

test("Retry-After is obeyed up to a minute, and one that is no number of seconds is ignored", () => {
  const pause = (retryAfter: string) => pauseAfterAnswer({ status: 429, retryAfter, body: "" }, 0);
  expect(["3", "86400"].map(pause)).toEqual([3000, 60_000]);
  expect(pause("soon")).toBeLessThan(200);
});

test("a list whose pages expire starts again, and keeps nothing of the first attempt", async () => {
  const { client, requests } = await standIn(page(["gone", "a"], "more"), answer(410), page(["a", "b"]));
  expect((await client.list("/pods")).map(({ metadata }) => metadata.name)).toEqual(["a", "b"]);
  expect(requests.map(({ url }) => url)).toEqual(["/pods?limit=500", "/pods?limit=500&continue=more", "/pods"]);
});

test("many requests share few connections", async () => {
  const { client, requests } = await standIn(answer(200));
  await Promise.all(Array.from({ length: 200 }, () => client.get("/x")));
  await client.get("/x");
  expect(new Set(requests.map(({ socket }) => socket)).size).toBeLessThanOrEqual(64);
});

test("no credentials are sent to a server that does not speak TLS", async () => {
  const { client, requests } = await standIn(answer(200));
  await client.get("/x");
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test("an admission policy's refusal gets no advice about roles", async () => {
  const message = "namespaces \"a\" is forbidden: ValidatingAdmissionPolicy 'p' denied request: No.";
  const { client } = await standIn(answer(403, { kind: "Status", message }));
  await expect(client.get("/x")).rejects.toThrow(/denied request: No\.$/);
});

test.each(["https://ana:hunter2@127.0.0.1:1", "https://ana:hunter2@127.0.0.1:port", "ana:hunter2@127.0.0.1:1"])(
  "the password in the server address %s is in no error",
  async (server) => {
    const kubeconfig = JSON.stringify({
      clusters: [{ name: "c", cluster: { server } }],
      contexts: [{ name: "c", context: { cluster: "c" } }],
    });
    const ask = async () => new Client("c", kubeconfig).request("GET", "/x", { retry: false });
    await expect(ask()).rejects.toThrow(/^(?!.*hunter2).*127\.0\.0\.1/s);
  },
);
