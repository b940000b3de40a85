import { expect, test } from "vitest";
import type { NetworkPolicy, Peer } from "../../../src/kube/objects.ts";
import { auditReport } from "../../../src/migration/audit/report.ts";
import { sarifLog } from "../../../src/migration/audit/sarif.ts";
import { appliedStack } from "../../../src/reach/applied-stack.ts";
import { forbiddenGap } from "../../../src/reach/snapshot/gaps.ts";
import type { Snapshot } from "../../../src/reach/snapshot/snapshot.ts";
import { type AuditInput, adoptedIn, auditFindings } from "../../../src/rules/audit/audit.ts";
import { finding } from "../../../src/rules/catalogue.ts";
import { parseConfig } from "../../../src/stack/config/parse.ts";
import { stackModel } from "../../../src/stack/config/stack-model.ts";
import { stackManifests } from "../../../src/stack/manifests/stack.ts";
import { parseGateLabel } from "../../../src/stack/model/labels.ts";
import { allowFrom, allowTo, namespace, peer, policy } from "../../reach/makers.ts";
import {
  byNameLabel,
  clusterOf,
  deadPolicies,
  defaults,
  oldNamespace,
  towerJoin,
  towerPolicy,
  withMetadata,
} from "./old-style.ts";

const NOW = Date.parse("2027-01-01T00:00:00Z");
const long = (name: string) => oldNamespace(name, { "nsjoin/lifetime": "long-lived" });
const short = (name: string, labels = {}) => oldNamespace(name, { "nsjoin/lifetime": "short-lived", ...labels });
const stackOf = (config: Record<string, unknown>) =>
  stackModel("nsjoin/dev", parseConfig(config, () => ({ file: "test" })).config);
const findings = (snapshot: Snapshot, rest: Partial<AuditInput> = {}) =>
  auditFindings({ snapshot, observed: true, stacks: [], now: NOW, ...rest });
const audit = (...args: Parameters<typeof findings>) =>
  findings(...args).map(({ rule, namespace, name }) => `${rule} ${namespace}/${name}`);
const among = (key: string, ...values: string[]): Peer => ({
  namespaceSelector: { matchExpressions: [{ key, operator: "In", values }] },
});

const STACK = {
  systemPeers: [{ namespace: "kube-system" }, { namespace: "payments" }],
  namespaces: {
    payments: { lifetime: "long-lived", gates: { default: {}, idle: { ports: [5432], deny: ["gone"] } } },
    "pr-1": { lifetime: "short-lived", egress: "restricted", joins: [{ to: "payments", direction: "both" }] },
  },
};

test("what nsjoin makes is clean, idle gates included, with its stack and without", () => {
  const stack = stackOf(STACK);
  const cluster = clusterOf(stackManifests(stack), namespace("default"), namespace("kube-system"));
  expect(audit(cluster)).toEqual([]);
  expect(audit(cluster, { stacks: [stack] })).toEqual([]);
});

test.each([
  ["name with matchLabels", [byNameLabel("gone")]],
  ["name with In", [among("name", "gone", "lost")]],
  ["the true name with matchLabels", [peer("gone", { app: "web" })]],
  ["the true name with In, beside another dead peer", [among("kubernetes.io/metadata.name", "gone"), peer("lost")]],
])("a policy that names only dead namespaces by %s is stale, and nothing else", (_, peers) => {
  expect(audit(clusterOf(long("a"), allowFrom("a/old", peers)))).toEqual(["stale-join a/old"]);
});

test.each([
  ["a live peer", [{ from: [peer("gone"), peer("b")] }]],
  ["a live name in the same In", [{ from: [among("kubernetes.io/metadata.name", "gone", "b")] }]],
  ["an address block", [{ from: [peer("gone"), { ipBlock: { cidr: "10.0.0.0/8" } }] }]],
  ["a rule that admits everyone", [{ from: [peer("gone")] }, { ports: [{ port: 80 }] }]],
])("a dead peer beside %s is a finding of its own", (_, ingress) => {
  expect(audit(clusterOf(short("a"), short("b"), policy("a/mixed", { ingress })))).toEqual(["stale-peer a/mixed"]);
});

test("a general selector that matches nothing is not stale", () => {
  const team = { namespaceSelector: { matchLabels: { team: "nobody" } } };
  expect(audit(clusterOf(short("a"), allowFrom("a/team", [team])))).toEqual([]);
});

test("a name that another namespace carries as its label is not dead", () => {
  const cluster = clusterOf(short("a"), short("b", { name: "gone" }), allowFrom("a/old", [byNameLabel("gone")]));
  expect(audit(cluster)).toEqual(["no-forgeable-selector a/old"]);
});

test("a selector that misses a namespace that exists is told apart from a stale one", () => {
  const b = namespace("b", { "networking/name": "b", "nsjoin/lifetime": "short-lived" });
  const found = findings(clusterOf(short("a"), b, defaults("b"), towerPolicy("a", "b")));
  expect(found.map(({ rule }) => rule)).toEqual(["no-forgeable-selector", "selector-misses-namespace"]);
  expect(found[1]?.message).toBe(
    'It selects name: "b", and the namespace "b" has only networking/name. The policy allows nothing at all.',
  );
});

test("a source without Namespaces calls nothing stale", () => {
  expect(audit(clusterOf(allowFrom("a/old", [peer("b")])))).toEqual(["no-allow-from-in-long-lived a/old"]);
});

test("the pack's rules apply, and --long-lived spares the previews", () => {
  const cluster = clusterOf(oldNamespace("a"), oldNamespace("pr-1"), towerJoin("a", "pr-1"));
  const allowFroms = (rest = {}) => audit(cluster, rest).filter((line) => line.startsWith("no-allow-from"));
  expect(allowFroms()).toHaveLength(2);
  expect(allowFroms({ isLongLived: (name: string) => name === "a" })).toEqual([
    "no-allow-from-in-long-lived a/allow-from-pr-1",
  ]);
});

test("missing and altered default policies, and egress without DNS, are found", () => {
  const altered = allowFrom("a/allow-from-same-namespace", [{ podSelector: {} }], [{ port: 80 }]);
  const cluster = clusterOf(short("a").slice(0, 2), altered, allowTo("a/out", [{ podSelector: {} }]));
  expect(audit(cluster)).toEqual([
    "egress-keeps-dns a/out",
    "namespace-has-default-policies a/allow-from-global-namespace",
    "namespace-has-default-policies a/allow-from-same-namespace",
  ]);
});

test("an allow-all voids the default deny, and one open port does not", () => {
  const cluster = clusterOf(
    short("a"),
    policy("a/all", { ingress: [{}] }),
    allowFrom("a/any-namespace", [{ namespaceSelector: {} }]),
    allowFrom("a/web", [], [{ port: 443 }]),
  );
  expect(audit(cluster)).toEqual(["allow-all-voids-deny a/all", "allow-all-voids-deny a/any-namespace"]);
});

test("so does every address coming in, or a label that every namespace has", () => {
  const anywhere = { ipBlock: { cidr: "0.0.0.0/0" } };
  const matchExpressions = [{ key: "kubernetes.io/metadata.name", operator: "Exists" as const }];
  const cluster = clusterOf(
    short("a"),
    policy("a/no-egress", { policyTypes: ["Egress"] }),
    allowFrom("a/addresses", [anywhere]),
    allowFrom("a/named", [{ namespaceSelector: { matchExpressions } }]),
    allowFrom("a/outside", [{ ipBlock: { cidr: "0.0.0.0/0", except: ["10.0.0.0/8"] } }]),
    allowTo("a/internet", [anywhere]),
  );
  expect(findings(cluster).map(({ name, message }) => `${name} ${message}`)).toEqual([
    "addresses It lets every address reach every pod on every port, whatever default-deny says.",
    "named It lets every namespace reach every pod on every port, whatever default-deny says.",
  ]);
});

test("selectors split into two peers are found, and one peer with both is not", () => {
  const split = allowFrom("a/split", [peer("b"), { podSelector: { matchLabels: { app: "web" } } }]);
  const cluster = clusterOf(short("a"), short("b"), split, allowFrom("a/joined", [peer("b", { app: "web" })]));
  expect(audit(cluster)).toEqual(["split-peer a/split"]);
});

test("a join that only one side allows says which side refuses", () => {
  const cluster = clusterOf(
    ["a", "b", "c", "d"].flatMap((name) => short(name)),
    [allowTo("a/to-b", [peer("b")]), allowFrom("c/from-a", [peer("a")]), towerPolicy("d", "b")],
  );
  expect(findings(cluster).flatMap(({ rule, message }) => (rule === "one-sided-join" ? message : []))).toEqual([
    'It lets pods out to "b", but "b" does not admit "a".',
    'It admits "a", but the egress of "a" does not allow "c".',
    'It admits "b", and nothing passes the other way.',
  ]);
});

test("gate labels without a gate or a target, and one that the gate denies, are found", () => {
  const labels = ["payments.gate.nsjoin/nope", "lost.gate.nsjoin/default", "payments.gate.nsjoin/idle"];
  const joiner = short("gone", Object.fromEntries(labels.map((key) => [key, "outbound"])));
  expect(audit(clusterOf(stackManifests(stackOf(STACK)), joiner))).toEqual([
    "gate-label-without-gate gone/gone",
    "join-target-gone gone/gone",
    "one-sided-join gone/gone",
  ]);
});

test("expired, released and terminating namespaces are found, the last with its cause", () => {
  const marked = (name: string, metadata: object) =>
    withMetadata(namespace(name, { "nsjoin/lifetime": "short-lived" }), metadata);
  const conditions = [{ type: "NamespaceFinalizersRemaining", status: "True", message: "example.com/hold remains" }];
  const found = findings(
    clusterOf(
      marked("a", { annotations: { "nsjoin/owner": "nsjoin/a", "nsjoin/expires": "2026-12-30" } }),
      marked("b", { annotations: { "nsjoin/released": "nsjoin/b" } }),
      { ...marked("c", { deletionTimestamp: "2026-12-01T00:00:00Z" }), status: { conditions } },
      [...defaults("a"), ...defaults("b")],
    ),
  );
  expect(found.map(({ rule, message }) => `${rule}: ${message}`)).toEqual([
    'expired: It belongs to "nsjoin/a", and expired at 2026-12-31T00:00:00Z.',
    'released: It was released by "nsjoin/b", and has no owner.',
    "stuck-terminating: It has been terminating since 2026-12-01T00:00:00Z. Kubernetes says: example.com/hold remains.",
  ]);
});

test("a stack is held against the cluster, apart from what Rancher adds", () => {
  const stack = stackOf({ ...STACK, expect: [{ from: "pr-*", to: "payments", reach: "never" }] });
  const extra = { team: "x", "field.cattle.io/projectId": "p-1", "payments.gate.nsjoin/idle": "outbound" };
  const live = stackManifests(stack)
    .filter(({ metadata }) => metadata.name !== "allow-from-payments")
    .map((object) =>
      object.metadata.name === "pr-1"
        ? withMetadata(object, { labels: { ...object.metadata.labels, ...extra } })
        : object,
    );
  const lost = withMetadata(namespace("pr-2", { "nsjoin/lifetime": "short-lived" }), {
    annotations: { "nsjoin/owner": "nsjoin/dev" },
  });
  const cluster = clusterOf(live, lost, defaults("pr-2"), allowFrom("pr-1/by-hand", [peer("pr-2")]));
  expect(
    findings(cluster, { stacks: [stack] }).map(({ severity, rule, name }) => `${severity} ${rule} ${name}`),
  ).toEqual([
    "error differs-from-stack allow-from-payments",
    "error expectation pr-* never reaches payments",
    "error undeclared-label pr-1",
    "warning undeclared-label pr-1",
    "error undeclared-policy by-hand",
    "error undeclared-namespace pr-2",
  ]);
});

test("Rancher's and OpenShift's own objects are known, and project isolation is pointed out", () => {
  const norman = { labels: { "cattle.io/creator": "norman" } };
  const project = { namespaceSelector: { matchLabels: { "field.cattle.io/projectId": "p-1" } } };
  const router = { namespaceSelector: { matchLabels: { "policy-group.network.openshift.io/ingress": "" } } };
  const cluster = clusterOf(
    long("a"),
    [
      namespace("cattle-system"),
      namespace("openshift-monitoring"),
      policy("openshift-monitoring/all", { ingress: [{}] }),
      allowFrom("openshift-monitoring/optional", [peer("openshift-not-installed")]),
    ],
    withMetadata(allowFrom("a/np-default", [project]), norman),
    withMetadata(allowFrom("a/hn-nodes", [{ ipBlock: { cidr: "10.0.0.1/32" } }]), norman),
    allowFrom("a/allow-from-openshift-ingress", [router]),
  );
  expect(audit(cluster)).toEqual(["rancher-project-isolation a/np-default"]);
});

test("a stack's Tower join is declared, and its waived findings stay visible", () => {
  const waiver = { rule: "no-*", namespace: "*", name: "allow-from-*", reason: "moving", expires: "2027-06-01" };
  const stack = stackOf({
    tower: { url: "https://tower.example.com", joinTemplate: "join" },
    waivers: [waiver],
    namespaces: {
      a: { lifetime: "long-lived", gates: { default: {} } },
      b: { lifetime: "short-lived", joins: [{ to: "a", direction: "both", strategy: "tower" }] },
    },
  });
  const own = stackManifests(stack).filter(({ metadata }) => !/^allow-from-[ab]$/.test(metadata.name));
  const found = findings(clusterOf(own, towerJoin("a", "b")), { stacks: [stack] });
  expect(found.map(({ rule, namespace, waiver }) => `${rule} ${namespace} ${waiver?.reason}`)).toEqual([
    "no-allow-from-in-long-lived a moving",
  ]);
  expect(auditReport(found)).toContain("In all: 1 waived in 1 namespace.");
  expect(sarifLog(found, () => undefined)).toMatchObject({ runs: [{ results: [] }] });
});

test("the report of 14,000 findings leads with counts, gives the fix and fits on a screen", () => {
  const teams = Array.from({ length: 28 }, (_, i) => `team-${i}`);
  const cluster = clusterOf(teams.flatMap((team) => [...long(team), ...deadPolicies(team, 500)]));
  const lines = auditReport(findings(cluster)).split("\n");
  expect(lines.slice(0, 2)).toEqual([expect.stringMatching(/^STALE/), "  stale-join  14000 errors in 28 namespaces"]);
  expect(lines).toContain(
    "  Fix: Run nsjoin prune --cluster, read its plan, and run it again with --yes. It says why it keeps any.",
  );
  expect(lines.at(-1)).toBe("In all: 14000 errors in 28 namespaces.");
  expect(lines.length).toBeLessThan(40);
});

test("a cluster's text stays text in the terminal and in SARIF", () => {
  const found = [
    { rule: "released", severity: "warning", namespace: "a", name: "a", message: "\x1b[2J {0} [x](y)" },
  ] as const;
  expect(auditReport(found, { all: true })).toContain("\\u{1b}[2J");
  expect(sarifLog(found, () => ({ file: "my stacks/a.yaml", line: 7 }))).toMatchObject({
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { rules: [{ id: "released" }] } },
        results: [
          {
            message: { text: "a: \x1b[2J {{0}} [x\\](y)" },
            locations: [
              { physicalLocation: { artifactLocation: { uri: "my%20stacks/a.yaml" }, region: { startLine: 7 } } },
            ],
          },
        ],
      },
    ],
  });
});

test("a namespace that nsjoin does not manage is judged by what its policies do", () => {
  const web = { podSelector: { matchLabels: { app: "web" } } };
  const cluster = clusterOf(
    ["open", "plain", "closed"].map((name) => namespace(name)),
    allowFrom("plain/own", [{ podSelector: {} }]),
    [policy("closed/none", {}), allowFrom("closed/web", [web], [{ port: 80 }], { app: "api" })],
  );
  const missing = (snapshot: Snapshot) => audit(snapshot).filter((line) => line.includes("default-policies"));
  expect(missing(cluster)).toEqual(["namespace-has-default-policies open/default-deny"]);
  const withGlobals = clusterOf(long("a"), namespace("closed"), [...cluster.policies]);
  expect(missing(withGlobals)).toEqual(["namespace-has-default-policies closed/allow-from-global-namespace"]);
});

test("a label that a cluster uses as a name shows dead and missed namespaces", () => {
  const named = (name: string) => short(name, { "example.org/ns": name });
  const from = (name: string) => allowFrom(`a/${name}`, [among("example.org/ns", name)]);
  const cluster = clusterOf(named("a"), named("b"), short("c"), ["b", "c", "gone"].map(from));
  expect(audit(cluster)).toEqual(["selector-misses-namespace a/c", "stale-join a/gone"]);
});

test("a rule that is open to everyone is found in a short-lived namespace without a default deny", () => {
  const everyPort = [{ port: 1, endPort: 65535 }];
  const cluster = clusterOf(
    namespace("a", { "nsjoin/lifetime": "short-lived" }),
    [allowFrom("a/in", []), allowFrom("a/range", [], everyPort), allowFrom("a/web", [], [{ port: 80 }])],
    allowTo("a/out", [], undefined, { app: "job" }),
  );
  expect(audit(cluster).filter((line) => line.startsWith("open-rule"))).toEqual(
    ["in", "out", "range"].map((name) => `open-rule a/${name}`),
  );
});

test("a live join is held to the consent that another stack's gate advertises", () => {
  const stack = stackOf({ namespaces: { db: { lifetime: "long-lived", gates: { sql: { allow: ["shop-*"] } } } } });
  const joiner = (name: string) => short(name, { "db.gate.nsjoin/sql": "outbound" });
  expect(audit(clusterOf(stackManifests(stack), joiner("shop-1"), joiner("blog")))).toEqual([
    "join-without-consent blog/blog",
  ]);
});

test("quotas and limit ranges drift, but only in a source that shows their kind", () => {
  const sized = (pods: number) =>
    stackOf({ namespaces: { a: { lifetime: "long-lived", quota: { pods }, limits: { default: { cpu: "1" } } } } });
  const objects = stackManifests(sized(5));
  const dump = { ...clusterOf(objects), limits: objects.filter((object) => object.kind === "ResourceQuota") };
  const live = { blockers: new Map(), findings: [] };
  expect(audit(dump, { stacks: [sized(5)] })).toEqual([]);
  expect(audit(dump, { stacks: [sized(6)] })).toEqual(["differs-from-stack a/nsjoin-quota"]);
  expect(audit(dump, { stacks: [sized(5)], live })).toEqual(["differs-from-stack a/nsjoin-limits"]);
  expect(audit({ ...dump, gaps: [forbiddenGap("LimitRange")] }, { stacks: [sized(5)], live })).toEqual([]);
});

test("a namespace that is kept by its annotation has no drift", () => {
  const annotations = { "kargo.akuity.io/keep-namespace": "true" };
  const declared = stackOf({ namespaces: { a: { lifetime: "short-lived", annotations } } });
  const cluster = clusterOf(stackManifests(appliedStack(declared).stack));
  expect(audit(cluster, { stacks: [appliedStack(declared, cluster).stack] })).toEqual([]);
});

test("a policy for a system peer excuses no preview, and Helm's label on a rendered preview causes nothing", () => {
  const managed = { labels: { "app.kubernetes.io/managed-by": "nsjoin" } };
  const rendered = withMetadata(namespace("pr-1", { "nsjoin/lifetime": "short-lived" }), {
    annotations: { "nsjoin/rendered": "true" },
  });
  const cluster = clusterOf(
    [...long("a"), ...long("edge"), rendered, ...defaults("pr-1")],
    ["edge", "pr-1"].map((name) => withMetadata(allowFrom(`a/admit-${name}`, [peer(name)]), managed)),
    allowFrom("pr-1/admit-edge", [peer("edge")], [{ port: 80 }]),
    allowTo("edge/out", [peer("a"), peer("kube-system")]),
  );
  expect(audit(cluster)).toEqual(["no-allow-from-in-long-lived a/admit-pr-1"]);
});

test("the report leads with what is open, then what is stale, and gives one line to what is not managed", () => {
  const snapshot = clusterOf(
    ["a", "b", "c"].flatMap((name) => oldNamespace(name)),
    towerPolicy("a", "gone"),
    towerPolicy("a", "b"),
    namespace("bare"),
    namespace("wide"),
    allowFrom("wide/everyone", [{ namespaceSelector: {} }]),
  );
  const isAdopted = adoptedIn({ snapshot, stacks: [] });
  const report = auditReport(findings(snapshot), { isAdopted });
  expect(
    report
      .split("\n\n")[0]
      ?.split("\n")
      .map((line) => line.trim().split(/:| {2}/)[0]),
  ).toEqual([
    ...["OPEN", "No default deny, so open to everyone", "namespace-has-default-policies", "open-rule"],
    ...["STALE", "stale-join", "BROKEN", "one-sided-join", "Not managed by nsjoin"],
  ]);
  expect(report).not.toContain("namespace-has-lifetime");
  expect(auditReport(findings(snapshot), { isAdopted, all: true })).toContain("namespace-has-lifetime");
});

test("a controller's label is drift only if a policy goes by it", () => {
  const stack = stackOf({ namespaces: { a: { lifetime: "long-lived" } } });
  const drift = (key: string, ...more: NetworkPolicy[]) => {
    const objects = stackManifests(stack).map((it) =>
      it.kind === "Namespace"
        ? { ...it, metadata: { ...it.metadata, labels: { ...it.metadata.labels, [key]: "1" } } }
        : it,
    );
    return audit(clusterOf(objects, ...more), { stacks: [stack] }).includes("undeclared-label a/a");
  };
  const key = "tekton.example.com/version";
  expect(drift(key)).toBe(false);
  expect(drift(key, allowFrom("other/in", [among(key, "1")]))).toBe(true);
  expect(["team", "pod-security.kubernetes.io/enforce"].map((key) => drift(key))).toEqual([true, true]);
});

test("the policies of a join whose label is gone are found, as a killed sweep leaves them", () => {
  const objects = stackManifests(stackOf(STACK)).map((it) => {
    const labels = Object.entries(it.metadata.labels ?? {}).filter(([key]) => !parseGateLabel(key));
    return { ...it, metadata: { ...it.metadata, labels: Object.fromEntries(labels) } };
  });
  expect(audit(clusterOf(objects, namespace("kube-system")))).toEqual([
    "leftover-join-policy pr-1/allow-from-payments",
    "leftover-join-policy pr-1/allow-to-payments",
  ]);
});

test("code scanning's fingerprint survives a new wording or line, and tells two findings of one policy apart", () => {
  const fingerprints = (line: number, ...messages: string[]) => {
    const found = messages.map((message) => finding("stale-peer", { namespace: "a", name: "p" }, message));
    const log = JSON.stringify(sarifLog(found, () => ({ file: "a.yaml", line })));
    return log.match(/(?<="primaryLocationLineHash":")[^"]+/g);
  };
  expect(new Set(fingerprints(1, "one", "two")).size).toBe(2);
  expect(fingerprints(9, "another")).toEqual(fingerprints(1, "one"));
});

test("a namespace lacks a label called constructor until it is given one", () => {
  const named = (name: string) => short(name, { constructor: name });
  const from = allowFrom("a/in", [{ namespaceSelector: { matchLabels: { constructor: "c" } } }]);
  const [found] = findings(clusterOf(named("a"), named("b"), short("c"), from));
  expect(found?.message).toContain('the namespace "c" has only name.');
});
