import { expect, test } from "vitest";
import { Evaluator } from "../../../src/reach/evaluator/evaluator.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import type { StackConfig } from "../../../src/stack/config/schema.ts";
import { stackModel } from "../../../src/stack/config/stack-model.ts";
import { allowFrom, lines, peer, workload } from "../makers.ts";

const shared = stackModel("nsjoin/shared", {
  namespaces: { search: { lifetime: "long-lived", gates: { default: {} } } },
});

function preview(config: Partial<NonNullable<StackConfig["namespaces"]>[string]>) {
  return stackModel("nsjoin/pr", { external: ["search"], namespaces: { pr: { lifetime: "short-lived", ...config } } });
}

const joined = preview({ joins: [{ to: "search", direction: "both" }] });

test("an external target is left out until its own stack is given", () => {
  const alone = stackSnapshot([joined]);
  expect(lines(new Evaluator(alone).reach())).toEqual([]);
  expect(alone.externalJoins).toEqual([{ joiner: "pr", target: "search", gate: "default", direction: "both" }]);
  const together = stackSnapshot([joined, shared]);
  expect(lines(new Evaluator(together).reach())).toEqual(["pr > search: all", "search > pr: all"]);
  expect(together.externalJoins).toEqual([]);
});

test("laid over a cluster, a stack ends the joins that it dropped, and others' policies stay", () => {
  const live = stackSnapshot([joined, shared]);
  expect(lines(new Evaluator(stackSnapshot([preview({})], live)).reach())).toEqual([]);
  const tampered = { ...live, policies: [...live.policies, allowFrom("pr/by-hand", [peer("search")], [{ port: 22 }])] };
  expect(lines(new Evaluator(stackSnapshot([preview({})], tampered)).reach())).toEqual(["search > pr: TCP/22"]);
});

test("two stacks cannot both declare a namespace", () => {
  expect(() => stackSnapshot([shared, { ...shared, owner: "nsjoin/copy" }])).toThrow(
    'The namespace "search" is in both nsjoin/shared and nsjoin/copy.',
  );
});

test("a workload's manifest does not make an external namespace known, and open", () => {
  const workloads = [workload("search/api"), workload("pr/web"), workload("other/web")];
  const snapshot = stackSnapshot([joined], snapshotOf({ workloads }));
  expect([...snapshot.external]).toEqual(["search"]);
  expect(lines(new Evaluator(snapshot, "workloads").reach())).toEqual(["pr/web > other/web: all"]);
});
