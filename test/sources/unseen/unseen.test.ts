import { expect, test } from "vitest";
import { Evaluator } from "../../../src/reach/evaluator/evaluator.ts";
import { MISSING_KINDS } from "../../../src/reach/snapshot/gaps.ts";
import { snapshotOf } from "../../../src/reach/snapshot/snapshot.ts";
import { auditFindings } from "../../../src/rules/audit/audit.ts";
import { readFiles } from "../../../src/sources/files.ts";
import { signsIn } from "../../../src/sources/unseen/signs.ts";
import { allowFrom, namespace, peer, policy } from "../../reach/makers.ts";
import { folderOf } from "../repository/folder.ts";

const NAMESPACES = [namespace("web"), namespace("db", { tenant: "true" })];
const DENY = { podSelector: {}, policyTypes: ["Ingress"] };

const object = (apiVersion: string, kind: string, spec: object, metadata: object = {}) => ({
  apiVersion,
  kind,
  metadata: { name: "maker", ...metadata },
  spec,
});
const kyverno = (resources: object, spec: object, metadata?: object) => {
  const generate = {
    kind: "NetworkPolicy",
    name: "made",
    namespace: "{{request.object.metadata.name}}",
    data: { spec },
  };
  const rules = [{ match: { any: [{ resources: { kinds: ["Namespace"], ...resources } }] }, generate }];
  return object("kyverno.io/v1", "ClusterPolicy", { rules }, metadata);
};
const acm = (remediationAction: string) => {
  const spec = {
    "object-templates": [{ complianceType: "musthave", objectDefinition: policy("db/made", DENY as never) }],
  };
  const templates = [{ objectDefinition: object("policy.open-cluster-management.io/v1", "ConfigurationPolicy", spec) }];
  return object("policy.open-cluster-management.io/v1", "Policy", { remediationAction, "policy-templates": templates });
};
const release = (values: object) => object("helm.toolkit.fluxcd.io/v2", "HelmRelease", { values }, { namespace: "db" });
const network = (role: string) =>
  object("k8s.ovn.org/v1", "UserDefinedNetwork", { layer2: { role } }, { namespace: "db" });
const TERRAFORM = `resource "kubernetes_network_policy_v1" "deny" {
  metadata {
    namespace = "db"
  }
  spec {
    policy_types = ["Ingress"]
  }
}`;

async function snapshotWith(files: Record<string, string | object>, more: object[] = []) {
  return snapshotOf(await readFiles([folderOf({ "all.json": [...NAMESPACES, ...more], ...files })], {}));
}

test.each<[string, Record<string, string | object>, string[], string?]>([
  ["Kyverno", { "a.json": kyverno({}, DENY) }, ["db > web", "web > db"], "Kyverno"],
  [
    "Kyverno, for some namespaces",
    { "a.json": kyverno({ selector: { matchLabels: { tenant: "true" } } }, DENY) },
    ["web > db"],
    "Kyverno",
  ],
  ["Kyverno, in a dump that holds what it made", { "a.json": kyverno({}, DENY, { uid: "1" }) }, []],
  ["ACM", { "a.json": acm("enforce") }, ["web > db"], "ACM"],
  ["ACM, when it only informs", { "a.json": acm("inform") }, []],
  [
    "Capsule",
    { "a.json": object("capsule.clastix.io/v1beta2", "Tenant", { networkPolicies: { items: [DENY] } }) },
    ["db > web", "web > db"],
    "Capsule",
  ],
  ["Terraform", { "main.tf": TERRAFORM }, ["web > db"], "main.tf"],
  ["Terraform, for other things", { "main.tf": 'resource "aws_s3_bucket" "logs" {}' }, []],
  [
    "jsonnet",
    { "a.jsonnet": "{ kind: 'NetworkPolicy', metadata: { namespace: ns }, spec: { policyTypes: ['Ingress'] } }" },
    ["db > web", "web > db"],
    "a.jsonnet",
  ],
  [
    "a chart whose values ask for one",
    { "a.json": release({ networkPolicy: { enabled: true } }) },
    ["db > web", "web > db"],
    "HelmRelease db/maker",
  ],
  ["a chart whose values do not", { "a.json": release({ networkPolicy: { enabled: false } }) }, []],
  ["a primary network", { "a.json": network("Primary") }, ["db > web", "web > db"], "UserDefinedNetwork db/maker"],
  ["a secondary network", { "a.json": network("Secondary") }, []],
])("a policy of %s makes unknown just the answers that it could change", async (_, files, pairs, cause) => {
  const doubted = [...new Evaluator(await snapshotWith(files)).reach()].filter(({ unknown }) => unknown);
  expect(doubted.map(({ from, to }) => `${from} > ${to}`)).toEqual(pairs);
  for (const { unknown } of doubted) expect(JSON.stringify(unknown?.doubts)).toContain(cause);
});

test("a generated NetworkPolicy cannot take away what another allows, and one without rules opens nothing", async () => {
  const snapshot = await snapshotWith({ "a.json": kyverno({}, DENY) }, [
    allowFrom("db/in", [peer("web")], [{ port: 5432 }]),
  ]);
  expect(new Evaluator(snapshot).access("web", "db")).toMatchObject({ ports: [{ first: 5432 }], unknown: [] });
});

test("DNS is not called cut off where a generated policy may allow it", async () => {
  const closed = [policy("db/closed", { podSelector: {}, policyTypes: ["Egress"] })];
  const dns = kyverno(
    {},
    { podSelector: {}, policyTypes: ["Egress"], egress: [{ ports: [{ port: 53, protocol: "UDP" }] }] },
  );
  const isFound = async (files: Record<string, object>) =>
    auditFindings({ snapshot: await snapshotWith(files, closed), observed: true, stacks: [], now: 0 }).some(
      ({ rule }) => rule === "egress-keeps-dns",
    );
  expect([await isFound({}), await isFound({ "a.json": dns })]).toEqual([true, false]);
});

test.each<[string, string[], string[] | undefined]>([
  ["kind: Deployment\r\nmetadata:\r\n  namespace: db\r\n", ["Pod"], ["db"]],
  ["kind: Service\nmetadata: { namespace: {{ .Values.home }} }", ["Service"], undefined],
  ['{"kind": "Namespace", "metadata": {"name": "db"', ["Namespace"], ["db"]],
  ['{"kind": "Status", "reason": "Forbidden"}', [...MISSING_KINDS], undefined],
  ['{"items": [{"kind": "NetworkPolicy", "metadata": {"namespace": "db"}}, {"api', ["NetworkPolicy"], undefined],
  ["kind: NetworkPolcy\nmetadata: { namespace: db }", ["NetworkPolicy"], ["db"]],
  ["apiVersion: ENC[a]\nkind: ENC[b]\nspec:\n  podSelector: {}", ["NetworkPolicy"], [""]],
  ["apiVersion: ENC[a]\nkind: ENC[b]\ndata: {}", [], []],
  ["apiVersion: kustomize.toolkit.fluxcd.io/v1\nmetadata:\n\tnamespace: flux-system", [...MISSING_KINDS], undefined],
  ["kind: HelmRelease\nspec:\n\ttargetNamespace: db", [...MISSING_KINDS], ["db"]],
  ["# kind: NetworkPolicy\nreplicas: !two", [], []],
])("the words of %j tell what it may hold, and where", (text, kinds, namespaces) => {
  expect(signsIn(text)).toMatchObject({ kinds, namespaces });
});

test("a Terraform resource called constructor is one of an unknown kind", () => {
  expect(signsIn('resource "kubernetes_constructor" "a" {}').kinds).toEqual(["Pod"]);
});
