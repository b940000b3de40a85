import { afterEach, expect, test, vi } from "vitest";
import type { Client } from "../../../src/cluster/client/client.ts";
import { ObjectReader } from "../../../src/cluster/read/object-reader.ts";
import { NAMESPACE } from "../../../src/kube/kinds.ts";

afterEach(() => vi.restoreAllMocks());

/** What a log gets while this many namespaces are read, in pages of 500. */
async function logOf(total: number): Promise<string[]> {
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  const list: Client["list"] = async (_, { onPage } = {}) => {
    for (let count = 500; count < total; count += 500) onPage?.(count);
    onPage?.(total);
    const namespace = (index: number) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name: `n${index}` } });
    return Array.from({ length: total }, (_, index) => namespace(index) as never);
  };
  await new ObjectReader({ context: "prod", list } as Client, {}).list(NAMESPACE);
  return log.mock.calls.flat();
}

test.each([0, 3, 500])("reading %i objects of a kind adds nothing to a log", async (total) => {
  expect(await logOf(total)).toEqual([]);
});

test("a long list tells a log how far it has come, and then its length", async () => {
  expect(await logOf(5001)).toEqual(["Reading prod: 5000 namespaces so far", "Reading prod: 5001 namespaces"]);
});
