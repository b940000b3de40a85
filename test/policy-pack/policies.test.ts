import { expect, test } from "vitest";
import { forced } from "../../src/cluster/claiming/field-managers.ts";
import { packNamespaces } from "../../src/cluster/compact/packed-namespaces.ts";
import { hubManifests } from "../../src/hub/manifests.ts";
import type { KubeObject, PolicySpec } from "../../src/kube/objects.ts";
import { CLAIM_TYPE, NAMESPACES_TYPE } from "../../src/pulumi/provider/types.ts";
import { defaultSpecs } from "../../src/stack/manifests/default-policies.ts";
import { allPolicies, namespaceManifests, stackManifests } from "../../src/stack/manifests/stack.ts";
import { from, named } from "../e2e/harness/ingress-cases.ts";
import { longLived, namespaceObject, policyObject, shortLived } from "../e2e/harness/objects.ts";
import { load } from "../stack/config/project.ts";
import { resourceOf, type TestResource, unknownObjectValue, unknownStringValue, violations } from "./run.ts";

const RULE = "no-allow-from-in-long-lived";
const CONFIG = {
  systemPeers: [{ name: "ingress", namespace: "nginx", optIn: true }],
  dns: { cidrs: ["169.254.20.10/32"] },
  namespaces: {
    pay: longLived({
      inside: "closed",
      admit: [{ peer: "ingress", pods: { app: "api" }, ports: ["http"] }],
      gates: { db: { ports: [5432], from: { client: "yes" }, allow: ["pr-*"] } },
      expose: { hook: { anyone: true, ports: [9443] } },
      egress: { to: [{ cidrs: ["0.0.0.0/0"], except: ["10.0.0.0/8"], ports: [443], pods: { app: "api" } }] },
      quota: { pods: 5 },
      limits: { default: { memory: "1Gi" } },
    }),
    "pr-1": shortLived({ joins: ["pay/db"], egress: "restricted" }),
  },
};
const PEERS = { [RULE]: { systemPeers: ["kube-system", "nginx"] } };
const { stack } = load(CONFIG);
const claim = (name: string, adopt = false): TestResource => ({ type: CLAIM_TYPE, props: { name, adopt } });
const separate = [claim("pay"), claim("pr-1"), ...stackManifests(stack).map((it) => resourceOf(forced(it)))];
const policy = (name: string, spec: PolicySpec = { podSelector: {} }) => policyObject("pay", name, spec);
const ownNamespace = [
  namespaceObject("pay", { labels: { "nsjoin/lifetime": "long-lived" } }),
  ...Object.entries(defaultSpecs("kubernetes")).map(([name, spec]) => policy(name, spec)),
].map((object) => resourceOf(object));

test("a stack that uses every key passes: applied by nsjoin, as rendered YAML, and through a hub", async () => {
  const hub = { namespace: "policies", clusterSets: ["all"] };
  const others = [stackManifests(stack), hubManifests(stack, hub)].map((objects) =>
    objects.map((it) => resourceOf(it)),
  );
  for (const program of [separate, ...others]) expect(await violations(program, PEERS)).toEqual([]);
});

test("an opt-in peer passes only if the pack's config lists it, whatever its policy is called", async () => {
  expect(await violations(separate)).toEqual([expect.stringContaining('admits pods of "nginx"')]);
  const program = [...ownNamespace, resourceOf(policy("admit-ingress", from(named("pr-1"))))];
  expect(await violations(program, PEERS)).toEqual([expect.stringContaining('admits pods of "pr-1"')]);
});

test("only a namespace that says that it is closed inside may lack allow-from-same-namespace", async () => {
  const program = ownNamespace.filter(
    ({ props }) => (props as KubeObject).metadata.name !== "allow-from-same-namespace",
  );
  expect(await violations(program)).toEqual([expect.stringContaining("lacks the policy allow-from-same-namespace")]);
});

test("only an adopted namespace may say that it is not isolated yet", async () => {
  const metadata = { labels: { "nsjoin/lifetime": "long-lived" }, annotations: { "nsjoin/isolate": "false" } };
  const open = resourceOf(namespaceObject("old", metadata));
  expect(await violations([claim("old", true), open])).toEqual([expect.stringMatching(/^namespace-is-isolated/)]);
  expect(await violations([claim("old"), open])).toHaveLength(3);
});

test("every port is refused when it is split over two policies", async () => {
  const half = (port: number, endPort: number) =>
    resourceOf(policy(`from-${port}`, { ingress: [{ ports: [{ port, endPort }] }] }));
  expect(await violations([half(1, 30000)])).toEqual([]);
  expect(await violations([half(1, 30000), half(30001, 65535)])).toEqual([expect.stringContaining("on every port")]);
});

const WAIVE_ALL = { [RULE]: { waivers: [{ rule: "*", namespace: "*", reason: "r", expires: "2999-01-01" }] } };
const quota = {
  apiVersion: "v1",
  kind: "ResourceQuota",
  metadata: { namespace: "pay", name: "nsjoin-quota" },
  spec: {},
};
const KEPT = ["gate-db", "restrict-egress", "allow-from-system"].map((name) => policy(name));
const MAYBE_KEPT = ["allow-to-db", "expose-web", "admit-ingress", "egress-api"].map((name) => policy(name));

test.each([...KEPT, quota, ...MAYBE_KEPT].map((object) => [object.metadata.name, object] as const))(
  "another program can neither patch nor force %s, even under a waiver",
  async (name, object) => {
    const forcing = { ...resourceOf(object), provider: { props: { enablePatchForce: "true" } } };
    const attempts = [
      [resourceOf(object, "Patch")],
      [resourceOf(forced(object))],
      [...ownNamespace, resourceOf(forced(object))],
      [forcing],
    ];
    for (const program of attempts)
      expect(await violations(program, WAIVE_ALL)).toEqual([expect.stringContaining(name)]);
    expect(await violations([...ownNamespace, forcing])).toEqual([]);
  },
);

test("without force, a program may use a common name in any namespace, and a gate's name only in its own", async () => {
  expect(await violations(MAYBE_KEPT.map((object) => resourceOf(object)))).toEqual([]);
  expect(await violations(KEPT.map((object) => resourceOf(object)))).toHaveLength(KEPT.length);
});

test.each([
  ["labels", "policy-group.network.openshift.io/ingress", 1],
  ["labels", "nsjoin/lifetime", 1],
  ["annotations", "nsjoin/consent", 1],
  ["labels", "team", 0],
])("a patch of a Namespace's %s that sets %s has %i violations", async (field, key, count) => {
  expect(await violations([resourceOf(namespaceObject("pay", { [field]: { [key]: "" } }), "Patch")])).toHaveLength(
    count,
  );
});

test("an unknown value is refused where a rule needs it, and nowhere else", async () => {
  const unknownSpec = { ...policy("x"), spec: unknownObjectValue };
  expect(await violations([resourceOf(unknownSpec)])).toContainEqual(expect.stringContaining("cannot be judged"));
  const labels = { "nsjoin/lifetime": "long-lived", team: unknownStringValue };
  const namespace = namespaceObject("pay", { labels, annotations: { note: unknownStringValue } });
  expect(await violations([resourceOf(namespace), ...ownNamespace.slice(1)])).toEqual([]);
});

test("the preview of a cluster that does not exist yet has no outputs, and is judged by its inputs", async () => {
  const withoutOutputs = ownNamespace.map((resource) => ({ ...resource, outputs: {} }));
  expect(await violations(withoutOutputs)).toEqual([]);
  expect(await violations(withoutOutputs.slice(0, -1))).toEqual([expect.stringContaining("lacks the policy")]);
});

test("a waived finding is shown as an advisory, and the config's long-lived names win over a label", async () => {
  const stranger = resourceOf(policyObject("pr-1", "x", from(named("pr-2"))));
  expect(await violations([stranger], WAIVE_ALL)).toEqual([expect.stringMatching(/^waived: .*Waived until 2999/)]);
  expect(await violations([...separate, stranger], PEERS)).toEqual([]);
  const pinned = { [RULE]: { ...PEERS[RULE], longLived: ["pr-1"] } };
  expect(await violations([...separate, stranger], pinned)).toHaveLength(1);
});

test("the pack offers no gate that would break a never in its config", async () => {
  const program = [resourceOf(policy("old", from(named("pr-1"))))];
  const never = { [RULE]: { expect: [{ from: "pr-*", to: "pay", reach: "never" }] } };
  expect(await violations(program)).toEqual([expect.stringContaining("joins:")]);
  expect(await violations(program, never)).toEqual([expect.not.stringContaining("joins:")]);
});

function compact(config: object, keeps = (_policy: string) => true) {
  const { stack } = load(config);
  const declared = stack.namespaces.map((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    const policies = allPolicies(manifests).filter(({ metadata }) => keeps(metadata.name));
    return { ...manifests, policies, bindings: [], adopt: namespace.adopt };
  });
  return { type: NAMESPACES_TYPE, props: packNamespaces(declared) };
}

test("the compact form is judged by the same rules, and each violation names its namespace", async () => {
  expect(await violations([compact(CONFIG)], PEERS)).toEqual([]);
  const policies = {
    open: { podSelector: {}, ingress: [{}] },
    old: from({ namespaceSelector: { matchLabels: { name: "a" } } }),
  };
  const namespaces = {
    a: longLived({ policies }),
    b: shortLived({ policies }),
    c: longLived({ adopt: true, isolate: false }),
  };
  const found = await violations([compact({ namespaces }, (name) => name !== "default-deny")]);
  expect(found.map((message) => message.split(" ").slice(0, 2).join(" "))).toEqual([
    ...[`${RULE}: a/open:`, `${RULE}: a/old:`, "no-forgeable-selector: a/old:", "no-forgeable-selector: b/old:"],
    ...['namespace-has-default-policies: "a"', 'namespace-has-default-policies: "b"', 'namespace-is-isolated: "c"'],
  ]);
});

test("a compact resource that is unknown or malformed is refused", async () => {
  const { type, props } = compact(CONFIG);
  const run = (change: object) => violations([{ type, props: { ...props, ...change } }], PEERS);
  for (const key of ["namespaces", "objects"]) {
    expect(await run({ [key]: unknownStringValue })).toContainEqual(
      expect.stringContaining(`${RULE}: It cannot be judged`),
    );
  }
  await expect(run({ objects: "{}" })).rejects.toThrow("lists an unknown object");
  await expect(run({ namespaces: undefined })).rejects.toThrow();
});
