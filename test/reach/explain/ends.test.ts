import { expect, test } from "vitest";
import { explanationText } from "../../../src/cli/explain-text.ts";
import { formatPorts, type PortSet } from "../../../src/reach/connections/ports.ts";
import { Evaluator } from "../../../src/reach/evaluator/evaluator.ts";
import { explain } from "../../../src/reach/explain/explanation.ts";
import { byController } from "../../../src/reach/snapshot/controllers.ts";
import { allowFrom, allowTo, manifest, pod, readObjects, tcp } from "../makers.ts";

const template = (labels: object, ports: object[] = []) => ({
  metadata: { labels },
  spec: { containers: [{ ports }] },
});
const owned = <Item extends { metadata: object }>(item: Item, kind: string, name: string) => ({
  ...item,
  metadata: { ...item.metadata, ownerReferences: [{ kind, name, controller: true }] },
});
const web = template({ app: "web" }, [{ name: "http", containerPort: 8080 }]);
const hashed = { app: "web", "pod-template-hash": "5d" };

const snapshot = readObjects(
  manifest("apps/v1", "Deployment", "shop/web", { template: web }),
  owned(
    manifest("apps/v1", "ReplicaSet", "shop/web-5d", { template: { ...web, metadata: { labels: hashed } } }),
    "Deployment",
    "web",
  ),
  owned(pod("shop/web-5d-x", hashed, web.spec, "10.1.0.7"), "ReplicaSet", "web-5d"),
  manifest("batch/v1", "Job", "shop/migrate", { template: template({}) }),
  manifest("batch/v1", "CronJob", "shop/nightly", { jobTemplate: { spec: { template: template({}) } } }),
  manifest("apps/v1", "StatefulSet", "shop/db", { replicas: 500, template: template({ app: "db" }) }),
  manifest("v1", "Service", "shop/front", {
    clusterIP: "10.96.0.5",
    selector: { app: "web" },
    ports: [{ port: 80, targetPort: "http" }],
  }),
  manifest("v1", "Service", "shop/elsewhere", { type: "ExternalName" }),
  allowFrom("shop/web", [{ podSelector: { matchLabels: { "job-name": "migrate" } } }], [{ port: 80 }], { app: "web" }),
  allowFrom(
    "shop/replica",
    [{ podSelector: { matchLabels: { "statefulset.kubernetes.io/pod-name": "db-300" } } }],
    [{ port: 8080 }],
    { app: "web" },
  ),
  allowTo(
    "shop/out",
    [{ ipBlock: { cidr: "0.0.0.0/0", except: ["192.168.0.0/16"] } }],
    [{ port: 443 }, { port: "http" }],
    { app: "web" },
  ),
);

function answer(from: string, to: string, ports?: PortSet): string {
  const { outcome, ports: open, asked } = explain(snapshot, from, to, ports);
  return `${outcome} ${formatPorts(outcome === "denied" ? (asked ?? []) : open)}`;
}

test("pods have the labels that a Job or a StatefulSet will give them", () => {
  expect(["migrate", "nightly", "db"].map((name) => answer(`shop/${name}`, "shop/web"))).toEqual([
    "allowed TCP/80",
    "denied none",
    "allowed TCP/8080",
  ]);
  expect(snapshot.workloads.filter(({ name }) => name === "db")).toHaveLength(2);
});

test("a running Deployment is one workload to a reader, and keeps its other names", () => {
  const named = (names: string[]) => names.filter((name) => name.includes("web"));
  expect(named(new Evaluator(byController(snapshot), "workloads").names)).toEqual(["shop/web"]);
  expect(named(new Evaluator(snapshot, "workloads").names)).toEqual(["shop/web", "shop/web-5d"]);
  for (const name of ["shop/web-5d", "shop/web-5d-x", "10.1.0.7"])
    expect(answer("shop/migrate", name)).toBe("allowed TCP/80");
});

test.each([
  "front.shop.svc",
  "front.shop.svc.cluster.local",
  "shop/svc/front",
  "svc/shop/front",
  "shop/front",
  "10.96.0.5",
])("the port of the Service %s is judged as the container's", (service) => {
  expect([answer("shop/migrate", service, tcp(80)), answer("shop/db", service)]).toEqual([
    "denied TCP/8080",
    "allowed TCP/8080",
  ]);
});

test("an address is judged by blocks and their exceptions, and has no named ports", () => {
  const addresses = ["203.0.113.7", "192.168.1.1", "2001:db8::1"];
  expect(addresses.map((address) => answer("shop/web", address))).toEqual([
    "allowed TCP/443",
    "denied none",
    "denied none",
  ]);
});

test("an API server whose address is not known is unknown where a block may hold it", () => {
  expect(explain(snapshot, "shop/web", "kubernetes.default.svc")).toMatchObject({
    outcome: "unknown",
    unknown: tcp(443),
    doubts: [{ rule: "NetworkPolicy shop/out egress[0]" }],
  });
});

test("an offer selects by no label that changes, and says so where that admits every pod", () => {
  const explanation = explain(snapshot, "shop/nightly", "shop/web", tcp(9));
  expect(explanationText(explanation)).toContain("shop -> shop on TCP/9, to pods with app=web\n");
  expect(explanation.remedy).toMatchObject({
    policies: [{ spec: { podSelector: { matchLabels: { app: "web" } }, ingress: [{ from: [{ podSelector: {} }] }] } }],
  });
});

test.each([
  ["shop/db", "front.shop.svc", "has no port TCP/81. Its ports: TCP/80."],
  ["shop/db", "elsewhere.shop.svc", "selects no pods of its own"],
  ["shop/db", "frnt.shop.svc", 'no Service "shop/frnt". Did you mean "shop/front"?'],
  ["shop/db", "10.0.0.0/8", "is a block"],
  ["api-server", "203.0.113.7", "One end must be in a namespace"],
])("%s to %s is refused", (from, to, message) => {
  expect(() => explain(snapshot, from, to, tcp(81))).toThrow(message);
});
