import * as fc from "fast-check";
import pMap from "p-map";
import { beforeAll, describe, expect, test } from "vitest";
import type { NetworkPolicy, PolicySpec } from "../../src/kube/objects.ts";
import { namespacePath, objectPath, policiesPath, policyPath } from "../../src/kube/paths.ts";
import { preflight } from "../../src/pulumi/checks/preflight.ts";
import { awaitAdmission } from "../../src/pulumi/provider/admission-probe.ts";
import { noAllowFromInLongLived } from "../../src/rules/no-allow-from.ts";
import { applyWaivers } from "../../src/rules/waivers.ts";
import type { Client } from "../../src/sources/cluster/client.ts";
import { stackManifests } from "../../src/stack/manifests/stack.ts";
import type { Finding } from "../../src/stack/model/finding.ts";
import { rancherMembership, rancherProjectId } from "../../src/stack/model/rancher-ids.ts";
import { guardManifests } from "../../src/tenancy/guard/manifests.ts";
import { confinementManifests, rightsManifests } from "../../src/tenancy/projects/manifests.ts";
import {
  type Action,
  ALLOWED,
  account,
  annotate,
  applyAll,
  create,
  identity,
  label,
  may,
  outcome,
  patch,
  remove,
  stackOf,
} from "./harness/identities.ts";
import { from, INGRESS_CASES, named, randomSpec } from "./harness/ingress-cases.ts";
import { longLived, namespaceObject, policyObject, shortLived, target } from "./harness/objects.ts";
import { eventually, useWorld } from "./harness/world.ts";

const world = useWorld();
const RULE = "no-allow-from-in-long-lived";
const waiver = (name: string, expires: string, rule = RULE) => ({
  rule,
  namespace: "pay*",
  name,
  expires,
  reason: "r",
});

const stack = stackOf({
  guard: { admins: [account("admin"), 'x"] || true || "" in ["\\'], exempt: ["system:serviceaccount:default:rancher"] },
  systemPeers: [{ namespace: "scraper" }],
  waivers: [
    waiver("allow-from-{old,pr-[0-4]?}", "2999-01-01"),
    waiver("allow-from-x[!1]", "2999-01-01"),
    waiver("allow-from-n{1..20}", "2999-01-01"),
    { ...waiver("allow-from-*", "2999-01-01"), namespace: "bare" },
    { ...waiver("default-deny", "2999-01-01"), namespace: "bare" },
    waiver("allow-from-lapsed", "2020-01-01"),
    waiver("*", "2999-01-01", "egress-keeps-dns"),
    { ...waiver("!*-*", "2999-01-01", "no-*"), namespace: "search" },
  ],
  namespaces: {
    payments: longLived({ gates: { default: {}, postgres: {} } }),
    search: target(),
    tenant: shortLived({ joins: ["search"] }),
    edge: longLived({ global: true }),
    doomed: target(),
  },
});

const EDIT = ["get", "create", "update", "patch", "delete", "deletecollection"];
const EDITOR = [
  { apiGroups: [""], resources: ["namespaces", "namespaces/status", "namespaces/finalize"], verbs: EDIT },
  { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: EDIT },
];
const join = (resource: string, name: string) => ({
  apiGroups: [""],
  resources: [resource],
  resourceNames: [name],
  verbs: ["join"],
});
const RULES = {
  tenant: [],
  joiner: [join("namespaces/postgres", "payments"), join("namespaces", "search")],
  pipeline: [{ apiGroups: ["nsjoin"], resources: ["namespaces"], verbs: ["manage"] }],
  admin: [],
  rancher: [],
};
type Who = keyof typeof RULES | "root";
const clients = {} as Record<Who, Client>;

function admits(names: string[], ports: number[]): PolicySpec {
  return { ingress: [{ from: names.map((name) => named(name)), ports: ports.map((port) => ({ port })) }] };
}

beforeAll(async () => {
  await applyAll(world, [
    ...stackManifests(stack),
    namespaceObject("unlabelled"),
    namespaceObject("bare", { labels: { "nsjoin/lifetime": "long-lived" } }),
    policyObject("unlabelled", "default-deny", {}),
    policyObject("payments", "allow-from-before", { ingress: [{ from: [named("a")] }, { from: [named("b")] }] }),
    policyObject("payments", "allow-from-both", admits(["a", "b"], [80, 443])),
    ...guardManifests(stack, ["Deny"]),
  ]);
  for (const [name, rules] of Object.entries(RULES))
    clients[name as Who] = await identity(world, name, [...EDITOR, ...rules]);
  clients.root = world.client;
  await awaitAdmission(world.client, stack.owner);
});

const ADMINS: Who[] = ["admin", "rancher", "root"];
const ALL: Who[] = ["tenant", "joiner", "pipeline", ...ADMINS];
const policy = (namespace: string, name: string) => policyPath({ namespace, name });
const stranger = from(named("pr-1"));
const gates = (count: number, last = "search") =>
  Object.fromEntries(
    Array.from({ length: count }, (_, i) => [`${i === count - 1 ? last : "search"}.gate.nsjoin/g${i}`, "both"]),
  );

/** An action, who may do it, and what everyone else is told. */
type Row = [string, Action, Who[], string?];

const TABLE: Row[] = [
  ...([undefined, "status", "finalize"] as const).flatMap((via): Row[] => {
    const set = (labels: Record<string, string>) => label("tenant", labels, via);
    const path = `through ${via ?? "the namespace"}`;
    return [
      [
        `join a granted gate ${path}`,
        set({ "payments.gate.nsjoin/postgres": "outbound" }),
        ["joiner", ...ADMINS],
        "Joining payments/postgres needs the verb join on namespaces/postgres",
      ],
      [
        `join another gate of that target ${path}`,
        set({ "payments.gate.nsjoin/default": "outbound" }),
        ADMINS,
        "Joining payments/default needs the verb join",
      ],
      [
        `become global ${path}`,
        set({ "system-network-namespace": "true" }),
        ADMINS,
        "system-network-namespace opens other namespaces",
      ],
      [`change a lifetime ${path}`, set({ "nsjoin/lifetime": "long-lived" }), ADMINS, "That needs an admin"],
      [`set an unrelated label ${path}`, set({ team: "a" }), ALL],
    ];
  }),
  [
    "change a join's direction",
    label("tenant", { "search.gate.nsjoin/default": "both" }),
    ["joiner", ...ADMINS],
    "Joining search/default",
  ],
  ["leave a gate", label("tenant", { "search.gate.nsjoin/default": null }), ALL],
  [
    "create a namespace that has joined",
    create(namespaceObject("new", { labels: gates(1, "payments") })),
    ADMINS,
    "Joining payments/g0",
  ],
  ["join 24 granted gates at once", label("tenant", gates(24)), ["joiner", ...ADMINS], "needs the verb join"],
  ["hide a gate among 23 granted ones", label("tenant", gates(24, "zoo")), ADMINS, "needs the verb join"],
  ["hide a gate behind 24 granted ones", label("tenant", gates(25, "zoo")), ADMINS, "denied request"],
  [
    "pass for OpenShift's router",
    label("tenant", { "policy-group.network.openshift.io/ingress": "" }),
    ADMINS,
    "needs an admin",
  ],
  ["edit a global namespace", label("edge", { team: "a" }), ALL],
  ["stop being global", label("edge", { "system-network-namespace": null }), ALL],
  [
    "create a namespace with a lifetime",
    create(namespaceObject("new", { labels: { "nsjoin/lifetime": "short-lived" } })),
    ALL,
  ],
  ["remove a lifetime", label("payments", { "nsjoin/lifetime": null }), ADMINS, "changes the nsjoin/lifetime"],
  ["change an owner", annotate("payments", { "nsjoin/owner": "nsjoin/mine" }), ADMINS, "changes the nsjoin/owner"],
  ["remove an owner", annotate("payments", { "nsjoin/owner": null }), ADMINS, "changes the nsjoin/owner"],
  [
    "release a namespace",
    annotate("tenant", { "nsjoin/owner": null, "nsjoin/released": stack.owner }),
    ["pipeline", ...ADMINS],
    "the verb manage",
  ],
  [
    "offer a namespace",
    annotate("tenant", { "nsjoin/hand-to": "nsjoin/mine" }),
    ["pipeline", ...ADMINS],
    "the verb manage",
  ],
  ...["nsjoin/expires", "nsjoin/ttl", "nsjoin/gates"].map(
    (key): Row => [`change ${key}`, annotate("search", { [key]: "x" }), ["pipeline", ...ADMINS], "the verb manage"],
  ),
  [
    "admit a stranger to a long-lived namespace",
    create(policyObject("payments", "x", stranger)),
    ["rancher"],
    "only guard.exempt",
  ],
  ["admit a stranger to a short-lived namespace", create(policyObject("tenant", "x", stranger)), ALL],
  ["admit a stranger to an unlabelled namespace", create(policyObject("unlabelled", "x", stranger)), ALL],
  [
    "annotate an older allow-from",
    patch(policy("payments", "allow-from-before"), { metadata: { annotations: { a: "b" } } }),
    ALL,
  ],
  ["narrow an older allow-from", patch(policy("payments", "allow-from-before"), { spec: from(named("a")) }), ALL],
  [
    "widen an older allow-from",
    patch(policy("payments", "allow-from-before"), { spec: from(named("c")) }),
    ["rancher"],
    RULE,
  ],
  ...(
    [
      ["drop a peer of", admits(["b"], [80, 443]), true],
      ["drop a port of", admits(["a", "b"], [443]), true],
      ["drop every peer of", admits([], [80]), false],
      ["drop every port of", admits(["a"], []), false],
      ["swap a peer of", admits(["a", "c"], [80]), false],
      ["swap a port of", admits(["a"], [22]), false],
    ] satisfies [string, PolicySpec, boolean][]
  ).map(
    ([change, spec, isNarrower]): Row => [
      `${change} an older rule`,
      patch(policy("payments", "allow-from-both"), { spec }),
      isNarrower ? ALL : ["rancher"],
      RULE,
    ],
  ),
  ["delete an older allow-from", remove(policy("payments", "allow-from-before")), ALL],
  ["delete a default policy", remove(policy("tenant", "default-deny")), ["pipeline", ...ADMINS], "the verb manage"],
  ["delete all policies at once", remove(policiesPath("tenant")), ["pipeline", ...ADMINS], "the verb manage"],
  [
    "open a default policy",
    patch(policy("tenant", "default-deny"), { spec: { ingress: [{}] } }),
    ["pipeline", ...ADMINS],
    "default-deny, a default policy or gate",
  ],
  [
    "edit a gate",
    patch(policy("payments", "gate-postgres"), { spec: { podSelector: { matchLabels: { a: "b" } } } }),
    ["pipeline", ...ADMINS],
    "the verb manage",
  ],
  [
    "leave a gate to the garbage collector",
    patch(policy("search", "gate-default"), {
      metadata: { ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "gone", uid: "1" }] },
    }),
    ["pipeline", ...ADMINS],
    "the verb manage",
  ],
  [
    "pin a gate with a finalizer",
    patch(policy("search", "gate-default"), { metadata: { finalizers: ["example.com/stay"] } }),
    ["pipeline", ...ADMINS],
    "the verb manage",
  ],
  ["label a default policy", patch(policy("tenant", "default-deny"), { metadata: { labels: { a: "b" } } }), ALL],
  ["delete an unlabelled namespace's default-deny", remove(policy("unlabelled", "default-deny")), ALL],
];

test.each(TABLE)("only the promised identities can %s", async (_, action, allowed, denial = "") => {
  const outcomes = await pMap(ALL, async (who) => [who, await outcome(clients[who], action)]);
  const promised = ALL.map((who) => [who, allowed.includes(who) ? ALLOWED : expect.stringContaining(denial)]);
  expect(Object.fromEntries(outcomes)).toEqual(Object.fromEntries(promised));
});

/** Whether the TypeScript rule, with the stack's waivers, and the API server each admit a policy. */
async function verdicts(namespace: string, name: string, spec: PolicySpec) {
  const object = policyObject(namespace, name, spec) as NetworkPolicy;
  const findings = noAllowFromInLongLived
    .check(object, {
      lifetime: (name) => (name === "tenant" ? "short-lived" : "long-lived"),
      systemPeers: ["kube-system", "scraper"],
    })
    .map((message) => ({ rule: RULE, severity: "error" as const, namespace, name, message }));
  const answer = await outcome(world.client, create(object));
  if (answer !== ALLOWED) expect(answer).toContain(`${RULE}: ${namespace} is long-lived`);
  const rule = applyWaivers(findings, stack.waivers, Date.now()).every(({ severity }) => severity !== "error");
  return { rule, guard: answer === ALLOWED };
}

test.each(INGRESS_CASES)("the guard and the rule agree on %s", async (_, spec, isFine) => {
  expect(await verdicts("payments", "case", spec)).toEqual({ rule: isFine, guard: isFine });
  expect(await verdicts("tenant", "case", spec)).toEqual({ rule: true, guard: true });
});

test("the guard and the rule agree on 1,000 random policies", async () => {
  const specs = await fc.sample(randomSpec, { seed: 7, numRuns: 1000 });
  const results = await pMap(specs, async (spec) => ({ spec, ...(await verdicts("payments", "case", spec)) }), {
    concurrency: 8,
  });
  expect(results.filter(({ rule, guard }) => rule !== guard)).toEqual([]);
  const admitted = results.filter(({ guard }) => guard).length;
  expect(Math.min(admitted, specs.length - admitted)).toBeGreaterThan(150);
});

test.each([
  ["payments", "allow-from-old", true],
  ["payments", "allow-from-pr-42", true],
  ["payments", "allow-from-pr-52", false],
  ["payments", "allow-from-older", false],
  ["payments", "allow-from-lapsed", false],
  ["search", "allow-from-old", false],
  ["search", "plain", true],
  ["payments", "allow-from-n15", true],
  ["payments", "allow-from-n0", false],
  ["payments", "allow-from-x2", true],
  ["payments", "allow-from-x1", false],
  ["bare", "allow-from-pr-1", true],
  ["bare", "allow-from-same-namespace", false],
  ["bare", "default-deny", true],
])("a waiver decides %s/%s for the guard as it does for the rule", async (namespace, name, isWaived) => {
  expect(await verdicts(namespace, name, stranger)).toEqual({ rule: isWaived, guard: isWaived });
});

test("a lapsed waiver is not revived by a creation time that the client makes up", async () => {
  const backdated = policyObject("payments", "allow-from-lapsed", stranger, {
    creationTimestamp: "2019-01-01T00:00:00Z",
  });
  expect(await outcome(clients.tenant, create(backdated))).toContain(RULE);
});

test("a target's owner can grant one of its gates with a RoleBinding", async () => {
  const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name: "consent", namespace: "doomed" }];
  const objects = [
    { apiVersion, kind: "Role", metadata, rules: [join("namespaces/default", "doomed")] },
    {
      apiVersion,
      kind: "RoleBinding",
      metadata,
      subjects: [account("tenant")],
      roleRef: { kind: "Role", name: "consent" },
    },
  ];
  await applyAll(world, objects);
  const action = label("tenant", { "doomed.gate.nsjoin/default": "outbound" });
  await eventually("the tenant may join", async () => (await outcome(clients.tenant, action)) === ALLOWED);
  expect(await outcome(clients.pipeline, action)).toContain("Joining doomed/default");
});

test("the namespace controller deletes a guarded namespace with its policies", async () => {
  await clients.tenant.delete(namespacePath("doomed"));
  await eventually("it is gone", async () => !(await world.namespace("doomed")));
  expect(await world.policyNames("doomed")).toEqual([]);
});

test("the server keeps each spec exactly as it was declared, and the probe leaves nothing", async () => {
  const objects = guardManifests(stack, ["Deny"]);
  for (const object of objects) expect(await world.client.get(objectPath(object))).toHaveProperty("spec", object.spec);
  const live = await world.kubectl(
    "get",
    "validatingadmissionpolicies,validatingadmissionpolicybindings",
    "-o",
    "name",
  );
  expect(live.trim().split("\n")).toHaveLength(objects.length);
});

const auditOfGuard = async () => {
  const { stdout } = await world.nsjoin("audit", "--cluster", "--rule", "guard-missing", "--json");
  return JSON.parse(stdout).findings as Finding[];
};

test("audit has nothing to say of a guard that is whole and denies", async () => {
  expect(await auditOfGuard()).toEqual([]);
});

test("with the actions Warn and Audit, the same request is admitted with a warning", async () => {
  await applyAll(world, guardManifests(stack, ["Warn", "Audit"]));
  await awaitAdmission(world.client, stack.owner);
  const manifest = JSON.stringify(policyObject("payments", "warned", stranger));
  const { output } = await world.sandbox.run("kubectl", ["create", "--filename", "-"], {}, manifest);
  expect(output).toMatch(new RegExp(`Warning: .*${RULE}`));
  expect(await world.policyNames("payments")).toContain("warned");
});

test("audit reports a guard that only warns, one with a part missing, and none at all, which can be waived", async () => {
  expect(await auditOfGuard()).toMatchObject([{ message: expect.stringContaining("warns and does not deny") }]);
  const [first, ...rest] = guardManifests(stack, ["Deny"]).map(objectPath);
  await world.client.delete(first ?? "");
  expect(await auditOfGuard()).toMatchObject([
    { message: "The guard is incomplete. It lacks: ValidatingAdmissionPolicy nsjoin-guard-joins-1." },
  ]);
  for (const path of rest) await world.client.delete(path);
  const findings = await auditOfGuard();
  expect(findings).toMatchObject([
    { message: expect.stringContaining("anyone who can label a namespace can join any gate") },
  ]);
  const isWaivedFor = (namespace: string) =>
    applyWaivers(findings, [{ ...waiver("*", "2999-01-01", "guard-missing"), namespace }], Date.now())[0]?.waiver !==
    undefined;
  expect([isWaivedFor("*"), isWaivedFor("pay*")]).toEqual([true, false]);
});

describe("with no guard, a previews project under Rancher", () => {
  const rancher = { context: "m", clusterId: "c-1", url: "https://rancher.example.com" };
  const ci = { role: "previews", namespaces: ["pr-*"], joins: ["search"], subjects: [account("ci")] };
  const platform = stackOf({ rancher, projects: { ci, web: { role: "deploy" } } });
  const preview = (labels: Record<string, string>, annotations: Record<string, string> = {}) =>
    create(namespaceObject("pr-1", { labels: { "nsjoin/lifetime": "short-lived", ...labels }, annotations }));
  const inRancher = (project: string) => ({ "field.cattle.io/projectId": rancherMembership(rancher, project) });
  let client: Client;

  beforeAll(async () => {
    for (const object of guardManifests(stack, ["Deny"])) await world.client.delete(objectPath(object));
    await applyAll(world, confinementManifests(platform));
    await awaitAdmission(world.client, platform.owner);
    await applyAll(world, rightsManifests(platform));
    client = await identity(world, "ci", []);
  });

  test.each<[string, Action, string]>([
    ["enter its own project", preview({ "nsjoin/project": "ci" }, inRancher("ci")), ALLOWED],
    [
      "enter another on Rancher",
      preview({}, inRancher("web")),
      "may not change the annotation field.cattle.io/projectId",
    ],
    ["label a preview as another's", preview({ "nsjoin/project": "web" }), "is one of: ci."],
    ["join a listed gate", preview({ "search.gate.nsjoin/default": "both" }), ALLOWED],
    ["join another gate", preview({ "payments.gate.nsjoin/default": "both" }), "may not join payments/default"],
    ["become global", preview({ "system-network-namespace": "true" }), "which cannot list the keys of nsjoin"],
    ["delete another namespace", remove(namespacePath("payments")), "may write only to short-lived namespaces"],
  ])("is answered as promised when it tries to %s", async (_, action, answer) => {
    expect(await outcome(client, action)).toEqual(answer === ALLOWED ? ALLOWED : expect.stringContaining(answer));
  });

  test("may manage the namespaces of its own Rancher project only", async () => {
    const right = { group: "management.cattle.io", resource: "projects", verb: "manage-namespaces" };
    const answers = await pMap(["ci", "web"], (project) => may(client, { ...right, name: rancherProjectId(project) }));
    expect(answers).toEqual([true, false]);
  });

  test("is told where its stack misspells a project", async () => {
    const misspelt = stackOf({ namespaces: { "pr-1": shortLived({ project: "cj" }) } }, "nsjoin/pr-1");
    expect((await preflight(misspelt, client)).problems).toEqual([
      {
        path: ["namespaces", "pr-1", "project"],
        message: expect.stringContaining('no project "cj", or this login may not'),
      },
    ]);
  });

  test("is not found by kubeconfig without its stack, which says so", async () => {
    expect((await world.nsjoin("kubeconfig", "--project", "web")).output).toContain("name it with --stack");
  });
});
