import { expect, test } from "vitest";
import { planPrune } from "../../../src/migration/prune/plan.ts";
import { NamespaceDirectory } from "../../../src/rules/recognition/named-peers.ts";
import { allowFrom, namespace } from "../../reach/makers.ts";
import { clusterOf, defaults } from "../../rules/audit/old-style.ts";

const selecting = (key: string, value: string) => ({ namespaceSelector: { matchLabels: { [key]: value } } });

test.each([
  ["every bearer has its own name", "unit", { a: "a", b: "b" }, true],
  ["three bearers of four have their own name", "unit", { a: "a", b: "b", c: "c", d: "clients" }, true],
  ["two bearers of three have their own name", "unit", { a: "a", b: "b", c: "b" }, false],
  ["its one bearer has its own name", "team", { a: "a" }, false],
  ["its one bearer has its own name, and the key says so", "example.com/namespace", { a: "a" }, true],
])("whether a label is used as a name when %s", (_, key, values, isName) => {
  const cluster = clusterOf(Object.entries(values).map(([name, value]) => namespace(name, { [key]: value })));
  expect(new NamespaceDirectory(cluster).dead(selecting(key, "gone"))).toEqual(isName ? ["gone"] : []);
});

test("a policy that names a gone namespace by the cluster's own label is pruned, and one that misses is not", () => {
  const key = "example.com/namespace";
  const [stale, missing] = [allowFrom("a/old", [selecting(key, "gone")]), allowFrom("a/b", [selecting(key, "b")])];
  const cluster = clusterOf(namespace("a", { [key]: "a" }), namespace("b"), defaults("a"), stale, missing);
  expect(planPrune(cluster, () => true).deletions).toEqual([{ policy: stale, reason: "stale" }]);
  expect(new NamespaceDirectory(cluster).missed(selecting(key, "b"))).toMatchObject([{ key, name: "b" }]);
});
