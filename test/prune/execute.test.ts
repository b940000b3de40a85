import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/cluster/client.ts";
import { Pruning } from "../../src/prune/execute.ts";
import { planPrune } from "../../src/prune/plan.ts";
import { clusterOf, towerPolicy, withMetadata } from "../audit/old-style.ts";
import { namespace, policy } from "../reach/makers.ts";

test("a throttled deletion is sent again, with its preconditions, no sooner than Retry-After says", async () => {
  const [home, deny] = [namespace("a"), policy("a/default-deny", {})];
  const preconditions = { uid: "u-1", resourceVersion: "7" };
  const deletions: { at: number; body: unknown }[] = [];
  const server = createServer(async (request, response) => {
    if (request.method === "DELETE") {
      const isFirst = deletions.push({ at: performance.now(), body: await json(request) }) === 1;
      response.writeHead(isFirst ? 429 : 200, { "retry-after": "2" }).end('{"kind":"Status"}');
    } else {
      const list = { apiVersion: "v1", kind: "NamespaceList", metadata: {}, items: [home] };
      response.end(JSON.stringify(request.url?.startsWith("/api/") ? list : deny));
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-prune-"));
  onTestFinished(() => {
    server.close().closeAllConnections();
    rmSync(folder, { recursive: true });
  });
  const cluster = {
    server: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    "insecure-skip-tls-verify": true,
  };
  const contexts = [{ name: "c", context: { cluster: "c" } }];
  writeFileSync(
    join(folder, "config"),
    JSON.stringify({ apiVersion: "v1", clusters: [{ name: "c", cluster }], contexts }),
  );

  const snapshot = clusterOf(home, deny, withMetadata(towerPolicy("a", "gone"), preconditions));
  const pruning = new Pruning(
    new Client("c", join(folder, "config")),
    snapshot,
    planPrune(snapshot, () => true),
  );
  await pruning.run(() => {});
  expect(deletions.map(({ body }) => body)).toEqual([{ preconditions }, { preconditions }]);
  expect((deletions[1]?.at ?? 0) - (deletions[0]?.at ?? 0)).toBeGreaterThan(1900);
  expect(pruning.deleted).toHaveLength(1);
});
