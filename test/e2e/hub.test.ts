import pMap from "p-map";
import { beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { HUB_WRITE } from "../../src/hub/admission.ts";
import { HUB_BATCH } from "../../src/hub/batch.ts";
import { hubManifests } from "../../src/hub/manifests.ts";
import {
  HUB_POLICY,
  MANAGED_CLUSTER,
  PLACEMENT,
  PLACEMENT_BINDING,
  type Policy,
  SET_BINDING,
} from "../../src/hub/objects.ts";
import { guardProblems, hubPreflight } from "../../src/hub/preflight.ts";
import type { NamespaceObject } from "../../src/kube/objects.ts";
import { collectionPath, NAMESPACES, namespacePath, objectPath, policyPath } from "../../src/kube/paths.ts";
import { matches } from "../../src/kube/selector.ts";
import { refusals } from "../../src/stack/lifecycle/refusals.ts";
import { advertisedConsent, consentFault } from "../../src/stack/model/consent.ts";
import { load } from "../stack/config/project.ts";
import { finish, ManagedCluster, useTemplateEngine } from "./harness/managed-cluster.ts";
import { DEFAULTS, longLived, namespaceObject, policyObject, shortLived, target } from "./harness/objects.ts";
import { PACK, type TestStack } from "./harness/stack.ts";
import { eventually, useWorld } from "./harness/world.ts";
import { RACES, type Stage } from "./hub/races.ts";
import { releasedPolicies, renamed, VERSIONS, type Version } from "./hub/stacks.ts";

const world = useWorld();
const engine = useTemplateEngine(world);
const hub = { namespace: "policies", clusterSets: ["prod", "shared"] };
const MONITORING = { "network.openshift.io/policy-group": "monitoring" };
const DECISION = { ...PLACEMENT, kind: "PlacementDecision" };

/** Accepts any object of a kind. dev/check-crds holds the objects against the real definitions. */
function definition(type: { apiVersion: string; kind: string }) {
  const [group, version] = type.apiVersion.split("/");
  const plural = collectionPath(type).split("/").at(-1);
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind: type.kind, plural },
      scope: type === MANAGED_CLUSTER ? "Cluster" : "Namespaced",
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          schema,
          ...(type === HUB_POLICY && { subresources: { status: {} } }),
        },
      ],
    },
  };
}

function policiesOf(config: object, owner = "nsjoin/dev"): Policy[] {
  const stack = { ...load({ hub, namespaces: {}, ...config }).stack, owner };
  return hubManifests(stack, hub).filter((object): object is Policy => object.kind === HUB_POLICY.kind);
}

async function preflightProblems(home: string) {
  const { stack } = load({ hub: { ...hub, namespace: home }, namespaces: {} });
  const at = { ...hub, namespace: home };
  const { problems } = await hubPreflight(hubManifests(stack, at), { ...stack, hub: at }, world.client);
  return problems.map(({ message }) => message);
}

describe("on the hub", () => {
  const namespaces = { payments: target(), "pr-1": shortLived({ joins: [{ to: "payments", direction: "both" }] }) };
  const enforceOn = { matchLabels: { ready: "yes" } };
  const inHub = (name: string, metadata: object = {}) => ({ name, namespace: hub.namespace, ...metadata });
  const held = async () => {
    const kinds = [HUB_POLICY, SET_BINDING, PLACEMENT, PLACEMENT_BINDING];
    const lists = await Promise.all(kinds.map((kind) => world.client.list(collectionPath(kind, hub.namespace))));
    return lists.flat();
  };
  const titles = async () => (await held()).map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  let stack: TestStack;
  beforeAll(async () => {
    stack = await world.stack("fleet");
  });

  test("a cluster that is no hub is refused, with all that it lacks", async () => {
    expect(await preflightProblems("policies")).toEqual([
      'The hub has no namespace "policies". Create it first.',
      '"test" is no hub: it does not serve Policy, ManagedClusterSetBinding, Placement, PlacementBinding.',
    ]);
  });

  test("someone else's objects, and a managed cluster's namespace, are refused", async () => {
    const types = [HUB_POLICY, SET_BINDING, PLACEMENT, PLACEMENT_BINDING, DECISION, MANAGED_CLUSTER];
    await world.create(...types.map(definition));
    for (const type of types) {
      await eventually(`${type.kind} is served`, () =>
        world.client.list(collectionPath(type)).then(Boolean, () => false),
      );
    }
    await world.create(
      ...["policies", "eu-1"].map((name) => namespaceObject(name)),
      { ...MANAGED_CLUSTER, metadata: { name: "eu-1" } },
      { ...HUB_POLICY, metadata: { name: "nsjoin-dev", namespace: "eu-1", annotations: { "nsjoin/owner": "a/b" } } },
      { ...PLACEMENT, metadata: { name: "nsjoin-dev", namespace: "eu-1" } },
      { ...SET_BINDING, metadata: inHub("shared"), spec: { clusterSet: "shared" } },
    );
    expect(await preflightProblems("eu-1")).toEqual([
      '"eu-1" is a managed cluster\'s namespace, in which the hub deletes Policies.',
      'The Policy eu-1/nsjoin-dev belongs to "a/b". Remove it, or use another namespace.',
      "The Placement eu-1/nsjoin-dev exists and has no owner. Remove it, or use another namespace.",
    ]);
  });

  test("the pack refuses a forbidden policy inside the Policy, even where the program only warns", async () => {
    const policies = { "allow-all": { podSelector: {}, ingress: [{}] } };
    stack.write({
      hub,
      enforcement: { mode: "inform" },
      namespaces: { ...namespaces, payments: target({ policies }) },
    });
    const output = await stack.refused("preview", ...PACK);
    expect(output).toContain("Enforcing would refuse this.");
    expect([...output.matchAll(/\[mandatory\] +(\S+) +\(\S+ (.*)\)/g)].map((found) => found.slice(1))).toEqual([
      ["no-allow-from-in-long-lived", "policies/nsjoin-fleet"],
    ]);
  });

  test("up writes what render prints, and neither a namespace nor another's set binding", async () => {
    stack.write({ hub, namespaces, guard: true, enforcement: { mode: "inform", enforceOn } });
    await stack.up(...PACK);
    const rendered = parseAllDocuments((await world.nsjoin("render", "--stack", "fleet")).stdout).map((it) =>
      it.toJS(),
    );
    const shared = { metadata: expect.not.objectContaining({ annotations: expect.anything() }) };
    const byKind = [HUB_POLICY, SET_BINDING, PLACEMENT, PLACEMENT_BINDING].flatMap(({ kind }) =>
      rendered.filter((object) => object.kind === kind).map((it) => (it.metadata.name === "shared" ? shared : it)),
    );
    expect(byKind).toHaveLength(7);
    expect(await held()).toMatchObject(byKind);
    expect(await world.namespace("payments")).toBeUndefined();
  });

  test("a stack with gates needs a guard: its own, or that of another stack on the hub", async () => {
    const { stack } = load({ hub, namespaces });
    const problems = (owner: string) => guardProblems({ ...stack, owner }, hub, world.client);
    expect(await problems("nsjoin/other")).toEqual([]);
    expect(await problems("nsjoin/fleet")).toMatchObject([{ message: expect.stringContaining("nsjoin:guard: true") }]);
  });

  test("fleet --live says Compliant only of the current version, on a cluster that is available", async () => {
    const decision = (placement: string, ...clusters: string[]) => ({
      ...DECISION,
      metadata: inHub(`${placement}-1`, { labels: { "cluster.open-cluster-management.io/placement": placement } }),
      status: { decisions: clusters.map((clusterName) => ({ clusterName })) },
    });
    const cluster = new ManagedCluster(world, engine);
    const older = policiesOf({ namespaces: { payments: target() }, guard: true }, "nsjoin/fleet");
    const current = (await held()).filter((object): object is Policy => object.kind === HUB_POLICY.kind);
    cluster.mode = "inform";
    await cluster.receive(current).settle();
    const informing = cluster.status();
    expect([cluster.writes, await world.namespace("payments")]).toEqual([0, undefined]);
    cluster.mode = "enforce";
    await cluster.receive(older).settle();
    const outdated = cluster.receive(current).status();
    expect(outdated.details.map(({ compliant }) => compliant)).toEqual(["Compliant", "Compliant", "Compliant"]);
    expect(await cluster.settle()).toEqual([]);

    const clusters = { down: cluster.status(), fresh: cluster.status(), late: outdated, "us-1": informing };
    await world.create(
      decision("nsjoin-fleet", ...Object.keys(clusters)),
      decision("nsjoin-fleet-override", "down", "fresh", "late", "unplaced"),
      ...Object.keys(clusters).flatMap((name) => {
        const available = { type: "ManagedClusterConditionAvailable", status: name === "down" ? "Unknown" : "True" };
        return [
          namespaceObject(name),
          { ...MANAGED_CLUSTER, metadata: { name }, status: { conditions: [available] } },
          { ...HUB_POLICY, metadata: { namespace: name, name: "policies.nsjoin-fleet" }, spec: current[0]?.spec },
        ];
      }),
    );
    for (const [namespace, status] of Object.entries(clusters)) {
      const copy = objectPath({ ...HUB_POLICY, metadata: { namespace, name: "policies.nsjoin-fleet" } });
      await world.client.patch(`${copy}/status`, { status });
    }
    const result = await world.nsjoin("fleet", "--live", "--json");
    expect(result.status).toBe(1);
    expect(JSON.parse(result.stdout).stacks[0].managedClusters).toMatchObject([
      { cluster: "down", mode: "enforce", compliance: "Unknown" },
      { cluster: "fresh", mode: "enforce", compliance: "Compliant" },
      { cluster: "late", mode: "enforce", compliance: "Pending" },
      {
        cluster: "us-1",
        mode: "inform",
        compliance: "NonCompliant",
        message: expect.stringMatching(/^payments is missing; pr-1 is missing\n/),
      },
    ]);
  });

  test("taking enforceOn out removes the second pair, and destroy leaves only the sets' bindings", async () => {
    const enforcement = { mode: "inform" };
    const open = { payments: target({ policies: { "allow-all": { podSelector: {}, ingress: [{}] } } }) };
    expect(await stack.write({ hub, namespaces: open, enforcement }).refused("preview")).toContain(
      "error: no-allow-from",
    );
    const output = await stack.write({ hub, namespaces: { payments: target() }, enforcement }).up();
    expect(output).toContain('"pr-1" will be deleted on every cluster that enforces.');
    const sets = ["ManagedClusterSetBinding prod", "ManagedClusterSetBinding shared"];
    expect(await titles()).toEqual([
      "Policy nsjoin-fleet",
      ...sets,
      "Placement nsjoin-fleet",
      "PlacementBinding nsjoin-fleet",
    ]);
    expect(JSON.stringify(await held())).not.toContain("nsjoin-guard");
    await stack.destroy();
    expect(await titles()).toEqual(sets);
  });
});

describe.concurrent("under a controller that works from old copies", () => {
  const todays = (version: Version, name: string) =>
    policiesOf({ namespaces: renamed(VERSIONS[version], name) }, `nsjoin/${name}`);
  const stage = (name: string, policies: typeof todays): Stage => ({
    world,
    cluster: new ManagedCluster(world, engine),
    shop: `${name}-shop`,
    pr: `${name}-pr`,
    policies: (version) => policies(version, name),
  });
  /** What each race does under the Policy of edee5e0, which shows that the race can be lost. */
  const HARM = [
    ...Array(3).fill(["taken", "deleted"]),
    ["erased"],
    ["came back"],
    ["came back"],
    ...Array(3).fill(["deleted"]),
  ];

  test.for(Object.entries(RACES).map(([title, race], index) => ({ title, race, index })))(
    "no harm is done when $title",
    async ({ race, index }, { expect }) => {
      const found = [race(stage(`now${index}`, todays)), race(stage(`was${index}`, releasedPolicies))];
      expect(await Promise.all(found)).toEqual([[], HARM[index]]);
    },
  );

  const previews = (prefix: string) => Object.fromEntries([1, 2, 3, 4].map((n) => [`${prefix}-${n}`, shortLived()]));
  async function begin(cluster: ManagedCluster, owner: string, namespaces: object) {
    await cluster.receive(policiesOf({ namespaces }, owner)).settle(/-cleanup-/);
    return cluster.begin(/-namespaces-/);
  }

  test("a batch costs a report for each namespace and for each object that they share, and reaches no other namespace", async ({
    expect,
  }) => {
    const namespaces = { ...previews("many"), "many-5": shortLived(), "many-vault": longLived({ inside: "closed" }) };
    const cluster = new ManagedCluster(world, engine);
    const passes = await begin(cluster, "nsjoin/many", namespaces);
    cluster.reports = 0;
    await finish(passes);
    expect(await Promise.all(["many-1", "many-5", "many-vault"].map((name) => world.policyNames(name)))).toEqual([
      DEFAULTS,
      DEFAULTS,
      ["allow-from-global-namespace", "default-deny"],
    ]);
    expect(await cluster.settle(/-namespaces-/)).toEqual([]);
    // The namespace that is unlike the rest is written twice, and has two policies.
    expect(cluster.reports).toBe(5 + DEFAULTS.length + 2 + 2);
    expect(await world.labels("many-1")).not.toHaveProperty([HUB_BATCH]);
    expect(await world.annotations("many-1")).toHaveProperty(["nsjoin/original"], expect.stringMatching(/^many-1\/./));
  });

  test("a batch leaves alone a namespace that someone creates meanwhile, and one that has since been closed", async ({
    expect,
  }) => {
    const cluster = new ManagedCluster(world, engine);
    const passes = await begin(cluster, "nsjoin/twice", previews("early"));
    await world.create(namespaceObject("early-4"));
    const stranger = await world.versions("early-4");
    await finish(passes);

    const closed = { ...previews("early"), "early-1": shortLived({ inside: "closed" }) };
    const [pass] = await begin(cluster, "nsjoin/twice", { ...closed, ...previews("later") });
    const policies = pass?.items.map((item) => item.objectDefinition).filter(({ kind }) => kind === "NetworkPolicy");
    expect(new Set(policies?.map(({ metadata }) => metadata.namespace))).toEqual(
      new Set(["early-1", ...Object.keys(previews("later"))]),
    );
    expect(await world.versions("early-4")).toEqual(stranger);
  });

  test("a stack of edee5e0 upgrades in place, and both ways of its join are open after every write", async ({
    expect,
  }) => {
    const { cluster, shop, pr } = stage("old", todays);
    await cluster.receive(releasedPolicies("joined", "old")).settle();
    const objects = async () =>
      (
        await Promise.all([shop, pr].map(async (name) => [await world.namespace(name), await world.policies(name)]))
      ).flat(2);
    const admits = async (to: string, from: string) => {
      const labels = await world.labels(from);
      const peers = (await world.policies(to)).flatMap(({ spec }) => spec.ingress ?? []).flatMap((it) => it.from ?? []);
      return peers.some(({ namespaceSelector }) => namespaceSelector && matches(namespaceSelector, labels));
    };
    const uids = (await objects()).map((object) => object?.metadata.uid);
    const seen: boolean[] = [];
    cluster.afterWrite = async () => void seen.push(await admits(shop, pr), await admits(pr, shop));

    const outliving = await cluster.begin();
    await cluster.receive(todays("joined", "old")).settle();
    await finish(outliving);
    expect(await cluster.settle()).toEqual([]);
    expect(new Set(seen)).toEqual(new Set([true]));
    expect((await objects()).map((object) => object?.metadata.uid)).toEqual(uids);
    expect(JSON.stringify(await world.policies(pr))).toContain("nsjoin/target");

    cluster.afterWrite = async () => {};
    expect(await cluster.receive(todays("empty", "old")).settle()).toEqual([]);
    await eventually("the joiner is deleted", async () => !(await world.namespace(pr)));
  });
});

describe("on a managed cluster", () => {
  const HISTORY = { [HUB_WRITE]: expect.any(String), "nsjoin/original": expect.any(String) };
  const cluster = new ManagedCluster(world, engine);
  const deliver = (config: object) => cluster.receive(policiesOf(config)).settle();
  /** Each conflict of one pass, of which a message shows only the first few. */
  async function conflicts(config: object, owner?: string): Promise<string[]> {
    const writers = policiesOf(config, owner).flatMap(({ spec }) => spec["policy-templates"].slice(-1));
    const found = writers.map(({ objectDefinition: { spec } }) => {
      const template = `${spec["object-templates-raw"]}- { conflicts: {{ toRawJson $conflicts }} }`;
      return engine<{ conflicts?: object }[]>({ template });
    });
    return (await Promise.all(found)).flatMap((items) => Object.keys(items.at(-1)?.conflicts ?? {}));
  }
  const accessLabels = async (name: string) =>
    Object.keys(await world.labels(name)).filter((key) => /gate\.nsjoin|^system-/.test(key));
  const expose = { web: { ports: [443], cidrs: ["0.0.0.0/0"] } };
  const shop = target({ expose, global: true, gates: { default: {}, db: {} } });
  const joins = ["shop", { to: "shop", gate: "db", direction: "both" }];
  const text = { note: '"}, {{ x }}\n- a: \\ é\u2028\t', yes: "010" };

  test("an ended join loses its label and its policy, and what others wrote stays as it is", async () => {
    expect(await deliver({ namespaces: { shop, pr: shortLived({ joins, ttl: "1d" }) } })).toEqual([]);
    expect(await accessLabels("pr")).toEqual(["shop.gate.nsjoin/db", "shop.gate.nsjoin/default"]);
    expect(await world.policyNames("pr")).toEqual([...DEFAULTS, "allow-from-shop.db"].sort());
    await world.client.patch(namespacePath("pr"), {
      metadata: { labels: { on: "true", empty: "" }, annotations: text },
    });
    await world.create(policyObject("pr", "theirs", { podSelector: {} }));

    await deliver({ namespaces: { shop, pr: shortLived({ joins: ["shop"] }) } });
    expect(await accessLabels("pr")).toEqual(["shop.gate.nsjoin/default"]);
    expect(await world.policyNames("pr")).toEqual([...DEFAULTS, "theirs"]);
    expect(await world.labels("pr")).toMatchObject({ on: "true", empty: "" });
    expect(await world.annotations("pr")).toEqual({
      ...text,
      "nsjoin/owner": "nsjoin/dev",
      "nsjoin/reclaim": "delete",
      "nsjoin/original": `pr/${(await world.namespace("pr"))?.metadata.uid}`,
      "shop.join.nsjoin/default": "{}",
      [HUB_WRITE]: expect.any(String),
    });
  });

  test("a namespace that leaves is deleted, or released with its default policies, and no other is touched", async () => {
    const annotations = { "nsjoin/owner": "a/b", "nsjoin/reclaim": "delete" };
    await world.create(namespaceObject("foreign", { annotations, labels: { "shop.gate.nsjoin/db": "both" } }));
    const foreign = await world.versions("foreign");
    await deliver({ namespaces: { shop, pr: shortLived(), kept: shortLived({ joins }) } });
    await world.kubectl("annotate", "namespace", "kept", "kargo.akuity.io/keep-namespace=true");

    await deliver({});
    await eventually("pr is gone", async () => !(await world.namespace("pr")));
    expect(await world.policyNames("shop")).toEqual([...DEFAULTS, "expose-web"]);
    expect(await world.annotations("shop")).toEqual({ "nsjoin/released": "nsjoin/dev", ...HISTORY });
    expect(await world.policyNames("kept")).toEqual(DEFAULTS);
    expect([await accessLabels("shop"), await accessLabels("kept")]).toEqual([[], []]);
    expect(await world.versions("foreign")).toEqual(foreign);
  });

  test("a conflict holds back its own namespace and new joins to it, and says so in a line", async () => {
    const namespaces = (joins: string[]) => ({ shop, foreign: target(), other: longLived({ joins }) });
    const conflict = 'foreign belongs to "a/b"';
    expect(await deliver({ namespaces: namespaces(["shop", "foreign"]) })).toEqual([
      `${conflict}; other differs in its join to foreign`,
    ]);
    expect(await accessLabels("other")).toEqual(["shop.gate.nsjoin/default"]);
    expect(await deliver({ namespaces: namespaces([]) })).toEqual([conflict]);
    expect([await accessLabels("other"), await world.policyNames("foreign")]).toEqual([[], []]);
  });

  test("drift is undone, and a spec that the server spells differently is no drift", async () => {
    const annotations = { note: `${text.note} | autoindent }} $ocm_encrypted:x \` \u0085\u007f` };
    const drifting = longLived({ annotations, quota: { cpu: "1000m" }, joins: ["shop"] });
    expect(await deliver({ namespaces: { shop, drifting } })).toEqual([]);
    const state = async () => [
      await accessLabels("drifting"),
      (await world.policies("drifting")).map(({ spec }) => spec),
    ];
    const declared = await state();
    const labels = { "shop.gate.nsjoin/default": null, "shop.gate.nsjoin/db": "both" };
    await world.client.patch(namespacePath("drifting"), { metadata: { labels } });
    await world.client.patch(policyPath({ namespace: "drifting", name: "default-deny" }), {
      spec: { podSelector: { matchLabels: { a: "b" } } },
    });
    await world.client.delete(policyPath({ namespace: "drifting", name: "allow-from-same-namespace" }));
    expect(await cluster.settle()).toEqual([]);
    expect(await state()).toEqual(declared);
    expect(await world.annotations("drifting")).toMatchObject(annotations);
  });

  test("a part of a large stack leaves alone a namespace that a newer version has written", async () => {
    const [, record, sequence] = (await world.annotations("drifting"))[HUB_WRITE]?.split(" ") ?? [];
    const writeAs = async (sequence: unknown) => {
      const { resourceVersion } = (await world.namespace("drifting"))?.metadata ?? {};
      const annotations = { [HUB_WRITE]: `${resourceVersion} ${record} ${sequence} 0` };
      const labels = { "shop.gate.nsjoin/default": null };
      await world.client.patch(namespacePath("drifting"), { metadata: { annotations, labels } });
      return [await cluster.settle(), await accessLabels("drifting")];
    };
    expect(await writeAs(Number(sequence) + 1e6)).toEqual([["drifting has a newer version"], []]);
    expect(await writeAs(sequence)).toEqual([[], ["shop.gate.nsjoin/default"]]);
  });

  test("nothing is written while the admission policy is not in force", async () => {
    const binding = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/nsjoin-hub-1";
    await world.client.patch(binding, { spec: { validationActions: ["Audit"] } });
    await world.client.patch(namespacePath("drifting"), { metadata: { labels: { "shop.gate.nsjoin/default": null } } });
    await cluster.settle(/-namespaces-/);
    expect(await accessLabels("drifting")).toEqual([]);
    expect(await cluster.settle()).toEqual([]);
    expect(await accessLabels("drifting")).toEqual(["shop.gate.nsjoin/default"]);
  });

  test("a namespace is closed inside and stays so once released, and OpenShift's own keeps its label", async () => {
    await world.create(namespaceObject("openshift-monitoring", { labels: MONITORING }));
    const platform = { "openshift-monitoring": longLived({ adopt: true }) };
    await deliver({ namespaces: { ...platform, vault: longLived() } });
    expect(await world.policyNames("vault")).toEqual(DEFAULTS);
    await deliver({ namespaces: { ...platform, vault: longLived({ inside: "closed" }) } });
    expect(await world.policyNames("vault")).toEqual(["allow-from-global-namespace", "default-deny"]);
    await deliver({});
    expect(await world.annotations("vault")).toEqual({
      "nsjoin/inside": "closed",
      "nsjoin/released": "nsjoin/dev",
      ...HISTORY,
    });
    expect(await world.labels("openshift-monitoring")).toMatchObject(MONITORING);
  });

  test("a quota, limits, consent and a join's record are delivered, and go when the stack drops them", async () => {
    const bounds = async () => (await world.kubectl("get", "quota,limits", "--namespace=bounded", "-o=name")).trim();
    const gates = { db: { allow: ["caller"] } };
    const bounded = longLived({ quota: { pods: 5 }, limits: { default: { memory: "1Gi" } }, inside: "closed", gates });
    const caller = (join: object) => longLived({ joins: [{ to: "bounded/db", ...join }] });
    expect(await deliver({ namespaces: { bounded, caller: caller({ reason: "{{ why }}" }) } })).toEqual([]);
    expect(await bounds()).toBe("resourcequota/nsjoin-quota\nlimitrange/nsjoin-limits");
    expect(await world.annotations("caller")).toHaveProperty(["bounded.join.nsjoin/db"]);
    await world.kubectl("label", "namespace", "caller", "network.openshift.io/policy-group=monitoring");

    await deliver({
      namespaces: { bounded: longLived({ quota: { pods: 5 }, gates: { db: {} } }), caller: caller({}) },
    });
    expect(await bounds()).toBe("resourcequota/nsjoin-quota");
    const metadata = await Promise.all(
      ["bounded", "caller"].flatMap((it) => [world.labels(it), world.annotations(it)]),
    );
    expect(metadata.flatMap(Object.keys).filter((key) => /consent|inside|openshift/.test(key))).toEqual([]);
    expect(await world.annotations("caller")).toHaveProperty(["bounded.join.nsjoin/db"], "{}");
  });

  test("the cluster refuses the same joiners of another stack's gates as the program does", async () => {
    const consent = {
      any: undefined,
      none: { allow: [] },
      some: { allow: ["j-?", "k-*"], deny: ["k-x*"] },
      most: { deny: ["j*"] },
    };
    const targets = { choosy: JSON.stringify(consent), garbled: "{ any" };
    const gates = Object.keys(consent);
    const marks = (text: string) => ({ "nsjoin/owner": "a/b", "nsjoin/gates": gates.join(), "nsjoin/consent": text });
    await world.create(
      ...Object.entries(targets).map(([name, text]) => namespaceObject(name, { annotations: marks(text) })),
    );
    const joins = Object.entries(targets).flatMap(([to, text]) => gates.map((gate) => ({ to, gate, text })));
    const joiners = ["j-1", "j-10", "k-1", "k-x1", "ak-1"];
    const refused = joiners.flatMap((name) =>
      joins
        .filter(({ gate, text }) => consentFault(name, gate, advertisedConsent(marks(text), gate)))
        .map(({ to, gate }) => `${name} cannot join ${to}/${gate}: the gate does not allow it`),
    );
    const namespace = longLived({ joins: joins.map(({ to, gate }) => `${to}/${gate}`) });
    const namespaces = Object.fromEntries(joiners.map((name) => [name, namespace]));
    expect(refused).toHaveLength(30);
    expect((await conflicts({ external: Object.keys(targets), namespaces })).sort()).toEqual(refused.sort());
  });

  test("a join to another stack's target is delivered only where that has the gate", async () => {
    const annotations = { "nsjoin/owner": "a/b", "nsjoin/gates": "db,default-2" };
    await world.create(namespaceObject("search", { annotations }));
    const joins = [{ to: "search", gate: "db" }, "search", "absent"];
    expect(await deliver({ external: ["search", "absent"], namespaces: { web: longLived({ joins }) } })).toEqual([
      "web cannot join absent/default: the target does not exist; web cannot join search/default: the target has no such gate",
    ]);
    expect(await accessLabels("web")).toEqual(["search.gate.nsjoin/db"]);
  });

  // This comes last, because its many namespaces slow every later pass.
  test("the cluster refuses the same namespaces as the program does", async () => {
    const marks: Record<string, string>[] = [
      {},
      ...["nsjoin/dev", "a/b", "c/d"].flatMap((by) => ["owner", "released"].map((key) => ({ [`nsjoin/${key}`]: by }))),
      ...["nsjoin/dev", "c/d"].map((heir) => ({ "nsjoin/owner": "a/b", "nsjoin/hand-to": heir })),
      { "nsjoin/owner": "nsjoin/dev", "nsjoin/adopted": "true" },
      ...["other/uid", "NAME/uid"].flatMap((original) =>
        ["nsjoin/dev", "a/b"].map((by) => ({ "nsjoin/owner": by, "nsjoin/original": original })),
      ),
    ];
    const entries = [
      ...[false, true, { from: "a/b" }].map((adopt) => longLived({ adopt })),
      shortLived(),
      longLived({ adopt: true, reclaim: "delete" }),
    ];
    const kinds = [
      { prefix: "plain", labels: {} },
      { prefix: "labelled", labels: MONITORING },
      { prefix: "openshift", labels: MONITORING },
    ];
    const cases = kinds.flatMap(({ prefix, labels }) =>
      marks.flatMap((annotations, i) =>
        entries.map((entry, j) => {
          const name = `${prefix}-${i}-${j}`;
          return { name, entry, object: namespaceObject(name, { labels, annotations }) as NamespaceObject };
        }),
      ),
    );
    const namespaces = Object.fromEntries(cases.map(({ name, entry }) => [name, entry]));
    // The table has a stack of its own, so that no other test's passes see to its namespaces.
    const owner = "nsjoin/table";
    const create = (object: NamespaceObject) => {
      const text = JSON.stringify(object).replaceAll("nsjoin/dev", owner).replace("NAME", object.metadata.name);
      return world.client.create<NamespaceObject>(NAMESPACES, JSON.parse(text));
    };
    const objects = await pMap(cases, ({ object }) => create(object), { concurrency: 8 });
    const live = { namespaces: new Map(objects.map((object) => [object.metadata.name, { object }])), policies: [] };
    const refused = new Set(refusals({ ...load({ namespaces }).stack, owner }, live).map(({ path }) => path[1]));
    expect(new Set((await conflicts({ namespaces }, owner)).map((text) => text.split(" ")[0]))).toEqual(refused);
    expect(Math.min(refused.size, cases.length - refused.size)).toBeGreaterThan(40);
  });
});
