import { expect, test } from "vitest";
import type { NamespaceObject, NetworkPolicy, PolicySpec } from "../../src/kube/objects.ts";
import { namespacesLeftOpen, withOpen } from "../../src/reach/left-open.ts";
import { snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../src/reach/snapshot/stack-snapshot.ts";
import { reviewAgainstBase } from "../../src/review/diff/against-base.ts";
import { reviewAgainstCluster } from "../../src/review/diff/against-cluster.ts";
import { isEmpty } from "../../src/review/diff/review.ts";
import type { LoadedStack } from "../../src/stack/config/load.ts";
import { defaultSpecs } from "../../src/stack/manifests/default-policies.ts";
import { shown } from "../review/diff/shown.ts";
import { loaded, long } from "../review/diff/stacks.ts";

const inMode = (mode: string, shop: object = {}) =>
  loaded(
    { shop: long({ adopt: true, gates: { default: { ports: [80] } }, ...shop }), web: long({ joins: ["shop"] }) },
    { enforcement: { mode } },
  );
const [informing, enforcing] = [inMode("inform"), inMode("enforce")];

function clusterWith(specs: Record<string, PolicySpec>) {
  const namespace: NamespaceObject = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
  const policies = Object.entries(specs).map(
    ([name, spec]): NetworkPolicy => ({
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { namespace: "shop", name },
      spec,
    }),
  );
  return snapshotOf({ namespaces: [namespace], policies });
}
const appliedOpen = stackSnapshot([withOpen(informing.stack, ["shop"])]);

test.for<[string, Record<string, PolicySpec>, LoadedStack, string[]]>([
  ["without policies stays open", {}, informing, ["shop"]],
  [
    "that isolates only some pods stays open",
    { db: { podSelector: { matchLabels: { a: "b" } } } },
    informing,
    ["shop"],
  ],
  ["that is closed already gets its policies", defaultSpecs("kubernetes"), informing, []],
  ["whose wider default policy would be replaced is left alone", defaultSpecs("openshift"), informing, ["shop"]],
  ["keeps its open egress", defaultSpecs("kubernetes"), inMode("inform", { egress: "restricted" }), ["shop"]],
  ["is closed by a stack that enforces", {}, enforcing, []],
])("an adopted namespace %s", ([, specs, model, open]) => {
  expect(namespacesLeftOpen(model.stack, clusterWith(specs))).toEqual(open);
});

test("a namespace that was left open stays open on the next run", () => {
  expect(namespacesLeftOpen(informing.stack, appliedOpen)).toEqual(["shop"]);
});

test("going back to inform keeps every policy, and restores those that were deleted by hand", () => {
  const enforced = stackSnapshot([enforcing.stack]);
  expect(namespacesLeftOpen(informing.stack, enforced)).toEqual([]);
  expect(namespacesLeftOpen(informing.stack, { ...enforced, policies: [] })).toEqual([]);
  expect(namespacesLeftOpen(informing.stack, { ...appliedOpen, policies: enforced.policies })).toEqual([]);
});

const rows = (review: Parameters<typeof shown>[0], title: string) =>
  Object.entries(shown(review).rows)
    .find(([each]) => each.startsWith(title))?.[1]
    .map((row) => row.split(". ")[0]);

test("diff with the cluster shows no change in inform mode, and what enforcing would close", () => {
  const review = reviewAgainstCluster(appliedOpen, [informing]);
  expect(isEmpty(review)).toBe(true);
  expect(rows(review, "Enforcing would close")).toContainEqual(
    "web can now reach shop only on TCP/80 (before: all ports)",
  );
  const changes = (access: typeof review.access) => access.map(({ causes: _, ...change }) => change);
  expect(changes(review.enforcingWouldClose)).toEqual(changes(reviewAgainstCluster(appliedOpen, [enforcing]).access));
});

test("diff with a commit shows a change of mode, and what it closes", () => {
  const forward = reviewAgainstBase([{ before: informing, after: enforcing }]);
  expect(rows(forward, "Enforcement")).toEqual(["The stack nsjoin/dev goes from inform to enforce."]);
  expect(rows(forward, "Enforcing closes")).toContainEqual("web can now reach shop only on TCP/80 (before: all ports)");
  const back = reviewAgainstBase([{ before: enforcing, after: informing }]);
  expect([isEmpty(back), Object.keys(shown(back).rows)]).toEqual([false, ["Enforcement", "Settings"]]);
});

test("diff with a commit still shows a gate that widens in a namespace that may be open", () => {
  const review = reviewAgainstBase([{ before: informing, after: inMode("inform", { gates: { default: {} } }) }]);
  expect(rows(review, "Opened")).toContainEqual(
    expect.stringMatching(/^web.* can now reach shop on all ports \(before: TCP\/80/),
  );
});
