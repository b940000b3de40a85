import { expect, test, vi } from "vitest";
import type { NetworkPolicy, Requirement } from "../../../src/kube/objects.ts";
import { caveats } from "../../../src/reach/caveats.ts";
import { exampleLabels } from "../../../src/reach/connections/pod-condition.ts";
import { formatPorts } from "../../../src/reach/connections/ports.ts";
import { Evaluator } from "../../../src/reach/evaluator/evaluator.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { nameFilter } from "../../../src/stack/model/name-filter.ts";
import { allowFrom, allowTo, lines, namespace, peer, policy, tcp, workload } from "../makers.ts";

const namespaces = [namespace("a"), namespace("b")];

function aToB(...policies: NetworkPolicy[]): string {
  return formatPorts(new Evaluator(snapshotOf({ namespaces, policies })).ports("a", "b"));
}

function onRole(operator: Requirement["operator"], ...values: string[]) {
  return { matchExpressions: [{ key: "role", operator, values }] };
}

test("a namespace stays open until its policies select every possible pod", () => {
  const some = policy("b/db", { podSelector: onRole("In", "db") });
  const rest = policy("b/rest", { podSelector: onRole("NotIn", "db") });
  expect([aToB(), aToB(some), aToB(rest), aToB(some, rest)]).toEqual(["all", "all", "all", "none"]);
});

test("both sides must be met by the same two pods", () => {
  const closed = policy("a/closed", { policyTypes: ["Egress"] });
  const out = allowTo("a/out", [peer("b")], undefined, { role: "web" });
  expect(aToB(closed, out, allowFrom("b/in", [peer("a", { role: "batch" })]))).toBe("none");
  expect(aToB(closed, out, allowFrom("b/in", [peer("a", { team: "x" })]))).toBe("all");
});

test("a policy without policyTypes always isolates ingress, and egress only if it has egress rules", () => {
  expect(aToB(policy("a/p", { egress: [] }))).toBe("all");
  expect(aToB(policy("a/p", { egress: [{ ports: [{ port: 80 }] }] }))).toBe("TCP/80");
  expect(aToB(policy("b/p", { egress: [{}] }))).toBe("none");
});

test("rules of a direction that policyTypes leaves out count for nothing", () => {
  expect(aToB(policy("b/deny", {}), policy("b/p", { policyTypes: ["Egress"], ingress: [{}] }))).toBe("none");
});

test("two selectors in one peer must both match, and in two peers either may", () => {
  const workloads = [
    workload("a/web", { role: "web" }),
    workload("a/job"),
    workload("b/web", { role: "web" }),
    workload("b/db"),
  ];
  const into = (policy: NetworkPolicy) =>
    lines(
      new Evaluator(snapshotOf({ policies: [policy], workloads }), "workloads").reach({ to: nameFilter(["b/db"]) }),
    );
  expect(into(allowFrom("b/and", [peer("a", { role: "web" })]))).toEqual(["a/web > b/db: all"]);
  expect(into(allowFrom("b/or", [peer("a"), { podSelector: onRole("In", "web") }]))).toEqual([
    "a/job > b/db: all",
    "a/web > b/db: all",
    "b/web > b/db: all",
  ]);
});

test("a named port is the destination's, of the same protocol, and any port where pods are not known", () => {
  const named = (port: number, protocol: "TCP" | "UDP") => ({ namedPorts: [{ name: "http", protocol, port }] });
  const snapshot = snapshotOf({
    namespaces,
    policies: [allowTo("a/out", [peer("b")], [{ port: "http" }])],
    workloads: [
      workload("a/x", {}, named(1, "TCP")),
      workload("b/y", {}, named(8080, "TCP")),
      workload("b/z", {}, named(8080, "UDP")),
    ],
  });
  expect(lines(new Evaluator(snapshot, "workloads").reach({ from: nameFilter(["a"]) }))).toEqual([
    "a/x > b/y: TCP/8080",
  ]);
  expect(formatPorts(new Evaluator(snapshot).ports("a", "b"))).toBe("TCP/1-65535");
  expect(caveats(snapshot, "namespaces")).toMatchObject([{ kind: "named-port", subjects: ["a/out"] }]);
  expect(caveats(snapshot, "workloads")).toEqual([]);
});

test("what cannot be judged is named: address blocks, host-network pods and undeclared namespaces", () => {
  const block = allowFrom("b/world", [{ ipBlock: { cidr: "0.0.0.0/0" } }]);
  const workloads = [workload("c/agent", {}, { hostNetwork: true })];
  expect(aToB(block)).toBe("none");
  expect(caveats(snapshotOf({ namespaces, policies: [block], workloads }), "workloads")).toMatchObject([
    { kind: "host-network", subjects: ["c/agent"] },
    { kind: "address-block", subjects: ["b/world"] },
    { kind: "implied-namespace", subjects: ["c"] },
  ]);
});

test("a Namespace cannot forge another's name label", () => {
  const snapshot = snapshotOf({
    namespaces: [namespace("a", { "kubernetes.io/metadata.name": "trusted" }), namespace("b")],
    policies: [allowFrom("b/in", [peer("trusted")])],
  });
  expect(lines(new Evaluator(snapshot).reach())).toEqual(["b > a: all"]);
});

test("a verdict gives each side's own answer and the rule behind it", () => {
  const into = policy("b/in", { ingress: [{ from: [peer("c")] }, { from: [peer("a")], ports: [{ port: 443 }] }] });
  const out = allowTo("a/out", [peer("b")], [{ port: 80 }]);
  expect(new Evaluator(snapshotOf({ namespaces, policies: [into, out] })).verdict("a", "b")).toMatchObject({
    ports: [],
    egress: {
      ports: tcp(80),
      isolatedBy: [out],
      allowedBy: [{ rule: { policy: out, index: 0 }, ports: tcp(80), passing: [] }],
    },
    ingress: {
      ports: tcp(443),
      isolatedBy: [into],
      allowedBy: [{ rule: { policy: into, index: 1 }, ports: tcp(443), passing: [] }],
    },
  });
});

test.each(["namespaces", "workloads"] as const)("%s whose wide rules never meet are not tried in pairs", (level) => {
  const names = Array.from({ length: 3000 }, (_, i) => `n${i}`);
  const anywhere = [{ namespaceSelector: {} }];
  class Counting extends Evaluator {
    lookups = 0;
    override openings(...args: Parameters<Evaluator["openings"]>) {
      this.lookups++;
      return super.openings(...args);
    }
  }
  const policies = names.flatMap((name) => [
    allowTo(`${name}/dns`, anywhere, [{ port: 53 }]),
    allowFrom(`${name}/in`, anywhere, [{ port: name === "n0" ? 53 : 9090 }]),
  ]);
  const evaluator = new Counting(
    snapshotOf({ policies, workloads: names.map((name) => workload(`${name}/w`)) }),
    level,
  );
  expect([...evaluator.reach()]).toHaveLength(names.length - 1);
  expect(evaluator.lookups).toBeLessThan(5 * names.length);
});

test("selectors that encode a hard puzzle are refused, not guessed at", () => {
  const holes = Array.from({ length: 11 }, (_, i) => `h${i}`);
  const pigeons = [...holes.keys(), holes.length].map((i) => `p${i}`);
  const sits = (key: string, hole: string): Requirement => ({ key, operator: "In", values: [hole] });
  const all = pigeons.map((key): Requirement => ({ key, operator: "In", values: holes }));
  const none = holes.flatMap((hole) =>
    pigeons.flatMap((a) => pigeons.filter((b) => a < b).map((b) => [sits(a, hole), sits(b, hole)])),
  );
  expect(() => exampleLabels({ all, none })).toThrow("726 pod selectors in one namespace are too entangled");
});

test("previews that each admit everyone to their own pods, and cannot get out, are not judged pair by pair", () => {
  const names = Array.from({ length: 200 }, (_, i) => `pr-${i}`);
  const anywhere = [{ namespaceSelector: {} }];
  const policies = names.flatMap((name) => [
    policy(`${name}/deny`, { policyTypes: ["Ingress"] }),
    allowFrom(`${name}/web`, anywhere, [{ port: 80 }], { release: name }),
    allowTo(`${name}/dns`, anywhere, [{ port: 53 }]),
  ]);
  const evaluator = new Evaluator(snapshotOf({ policies }));
  const lookUps = vi.spyOn(evaluator, "openings");
  expect(lines(evaluator.reach())).toEqual([]);
  expect(lookUps.mock.calls.length).toBeLessThan(10 * names.length);
});
