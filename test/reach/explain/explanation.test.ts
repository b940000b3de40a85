import { expect, test } from "vitest";
import { ALL_PORTS } from "../../../src/reach/connections/ports.ts";
import { explain } from "../../../src/reach/explain/explanation.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { stackModel } from "../../../src/stack/config/stack-model.ts";
import { adminPolicy, ciliumPolicy, namespace, readObjects, tcp, workload } from "../makers.ts";

const snapshot = stackSnapshot(
  [
    stackModel("nsjoin/dev", {
      external: ["search"],
      namespaces: {
        payments: { lifetime: "long-lived", gates: { default: { deny: ["evicted"] }, db: { ports: ["5432"] } } },
        vault: { lifetime: "long-lived", egress: "restricted" },
        evicted: { lifetime: "short-lived", joins: [{ to: "payments" }] },
        idle: { lifetime: "short-lived", egress: "restricted" },
        pr: { lifetime: "short-lived", joins: [{ to: "payments" }, { to: "search" }] },
      },
    }),
    stackModel("nsjoin/other", { namespaces: { stranger: { lifetime: "short-lived" } } }),
  ],
  snapshotOf({ workloads: [workload("pr/web"), workload("vault/api", { app: "api", "pod-template-hash": "5d" })] }),
);

const join = (to: string, gate: string, direction: string) => ({
  joins: [{ to, gate, direction, strategy: "native" }],
});

test("the remedy is a join through a gate that there is, a narrow one if a port is named", () => {
  expect(explain(snapshot, "idle", "payments").remedy).toEqual({
    kind: "config",
    opens: [expect.objectContaining({ from: "idle", to: "payments", gained: ALL_PORTS, lost: [] })],
    namespaces: { idle: join("payments", "default", "outbound") },
  });
  expect(explain(snapshot, "idle", "payments", tcp(5432)).remedy).toMatchObject({
    namespaces: { idle: join("payments", "db", "outbound") },
  });
});

test("a target without a fitting gate is offered one for just those pods and ports", () => {
  expect(explain(snapshot, "pr/web", "vault/api", tcp(8200)).remedy).toEqual({
    kind: "config",
    opens: [expect.objectContaining({ from: "pr", to: "vault", gained: tcp(8200), lost: [] })],
    namespaces: {
      vault: { gates: { "api-8200": { pods: { app: "api" }, ports: ["8200"] } } },
      pr: join("vault", "api-8200", "outbound"),
    },
  });
});

test("traffic from a long-lived namespace to a short-lived one is the short-lived one's join", () => {
  expect(explain(snapshot, "payments", "pr").remedy).toMatchObject({
    namespaces: { pr: join("payments", "default", "both") },
  });
  expect(explain(snapshot, "vault", "pr").remedy).toMatchObject({
    namespaces: { vault: { gates: { callbacks: { reachJoiners: true } } }, pr: join("vault", "callbacks", "inbound") },
  });
});

test("another stack's target must be listed as external, and a short-lived one cannot be joined at all", () => {
  expect(explain(snapshot, "stranger", "payments").remedy).toMatchObject({ external: "payments" });
  expect(explain(snapshot, "stranger", "pr").remedy?.kind).toBe("policies");
});

test("an evicted joiner is told so, and is shown no way round", () => {
  expect(explain(snapshot, "evicted", "payments").remedy).toEqual({
    kind: "evicted",
    target: "payments",
    gate: "default",
    joiner: "evicted",
  });
});

test("traffic to an external namespace is unknown, with the join that asks for it", () => {
  expect(explain(snapshot, "pr", "search")).toMatchObject({
    outcome: "unknown",
    ingress: undefined,
    externalJoins: [{ joiner: "pr", target: "search" }],
  });
});

test("a name that the source lacks is an error, not an open namespace", () => {
  expect(() => explain(snapshot, "pr", "paymnets")).toThrow(
    'The source has no namespace "paymnets". Did you mean "payments"?',
  );
});

test("pods that Cilium isolates are offered a policy, which can take nothing more from them", () => {
  const cluster = readObjects(namespace("shop"), namespace("db"), ciliumPolicy("shop/closed", { egress: [{}] }));
  expect(explain(cluster, "shop", "db", tcp(5432)).remedy).toMatchObject({
    kind: "policies",
    opens: [{ from: "shop", to: "db", gained: tcp(5432), lost: [] }],
  });
});

test("the rule that is blamed is one that denies every pod, and the others are marked as for some pods", () => {
  const batch = { pods: { namespaceSelector: {}, podSelector: { matchLabels: { app: "batch" } } } };
  const ingress = [batch, { namespaces: {} }].map((peer) => ({ action: "Deny", from: [peer] }));
  const cluster = readObjects(namespace("shop"), namespace("db"), adminPolicy("closed", 1, { ingress }));
  expect(explain(cluster, "shop", "db")).toMatchObject({
    ingress: { decidedBy: [{ isForSomePods: true }, { isForSomePods: false }] },
    remedy: { reason: expect.stringContaining("closed ingress[1] comes before") },
  });
});
