import { expect, test } from "vitest";
import { auditFindings } from "../../../src/rules/audit/audit.ts";
import { shutOutFindings } from "../../../src/rules/mistakes/shut-out.ts";
import { allowFrom, allowTo, ciliumPolicy, namespace, peer } from "../../reach/makers.ts";
import { defaults } from "../audit/old-style.ts";
import { deployment, manifest, read, service } from "../manifests.ts";

const PORTS = [{ name: "https", port: 443, targetPort: 8443 }];
const APP = [namespace("a"), namespace("edge"), deployment("a/web", [{ containerPort: 8443 }])];
const WEBHOOK = {
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "MutatingWebhookConfiguration",
  metadata: { name: "web" },
  webhooks: [{ name: "web.example.com", clientConfig: { service: { namespace: "a", name: "web" } } }],
};
const INGRESS = manifest("networking.k8s.io/v1", "Ingress", "a/web", {
  defaultBackend: { service: { name: "web", port: { name: "https" } } },
});
const CONTROLLER = deployment("edge/proxy", [], { "app.kubernetes.io/name": "ingress-nginx" });
const route = (parent: object) =>
  manifest("gateway.networking.k8s.io/v1", "HTTPRoute", "a/web", {
    parentRefs: [{ name: "public", ...parent }],
    rules: [{ backendRefs: [{ name: "web", port: 443 }] }],
  });
const ROUTE = manifest("route.openshift.io/v1", "Route", "a/web", { to: { name: "web" }, port: { targetPort: 8443 } });
const ROUTER = { namespaceSelector: { matchLabels: { "policy-group.network.openshift.io/ingress": "" } } };
const PROMETHEUS = deployment("edge/prometheus");
const SERVICE_MONITOR = manifest("monitoring.coreos.com/v1", "ServiceMonitor", "a/web", {
  endpoints: [{ port: "https" }],
});
const POD_MONITOR = manifest("monitoring.coreos.com/v1", "PodMonitor", "edge/web", {
  namespaceSelector: { any: true },
  selector: { matchLabels: { app: "web" } },
  podMetricsEndpoints: [{ portNumber: 8443 }],
});
const BLOCK = { ipBlock: { cidr: "192.0.2.0/24" } };

test.each([
  ["a webhook", [service("a/web", PORTS), WEBHOOK], []],
  ["a LoadBalancer", [service("a/web", PORTS, "LoadBalancer")], [BLOCK]],
  ["an Ingress whose controller is not in the source", [service("a/web", PORTS), INGRESS], [peer("edge")]],
  ["an Ingress whose controller is in the source", [service("a/web", PORTS), INGRESS, CONTROLLER], [peer("edge")]],
  ["an HTTPRoute", [service("a/web", PORTS), route({ namespace: "edge" })], [peer("edge")]],
  ["a Route", [service("a/web", PORTS), ROUTE], [ROUTER]],
  ["a ServiceMonitor", [service("a/web", PORTS), SERVICE_MONITOR, PROMETHEUS], [peer("edge")]],
  ["a PodMonitor of every namespace", [POD_MONITOR], [peer("edge")]],
])("%s is shut out by isolation until a rule opens the container's port", (_, objects, from) => {
  const found = (...policies: object[]) => shutOutFindings(read(APP, objects, policies));
  expect(found()).toEqual([]);
  expect(found(...defaults("a"))).toMatchObject([
    { name: "default-deny", message: expect.stringContaining("TCP/8443") },
  ]);
  expect(found(...defaults("a"), allowFrom("a/in", from, [{ port: 443 }]))).toHaveLength(1);
  expect(found(...defaults("a"), allowFrom("a/in", from, [{ port: 8443 }]))).toEqual([]);
});

test("a rule with the Service's port is one finding in an audit, and a pod with no rule at all is still shut out", () => {
  const rulesOf = (...policies: object[]) => {
    const snapshot = read(APP, service("a/web", PORTS), INGRESS, CONTROLLER, ...defaults("a"), policies);
    const rules = auditFindings({ snapshot, observed: true, stacks: [], now: 0 }).map(({ rule }) => rule);
    return rules.filter((rule) => rule === "shut-out" || rule === "service-port");
  };
  expect(rulesOf(allowFrom("a/in", [peer("edge")], [{ port: 443 }]))).toEqual(["service-port"]);
  const rule = {
    fromEndpoints: [{ matchLabels: { "io.kubernetes.pod.namespace": "edge" } }],
    toPorts: [{ ports: [{ port: "443", protocol: "TCP" }] }],
  };
  expect(rulesOf(ciliumPolicy("a/in", { ingress: [rule] }))).toEqual(["service-port"]);
  expect(rulesOf()).toEqual(["shut-out"]);
});

test("admitting a namespace does not let the API server in", () => {
  expect(shutOutFindings(read(APP, service("a/web", PORTS), WEBHOOK, allowFrom("a/in", [peer("edge")])))).toHaveLength(
    1,
  );
});

test.each<[string, object[]]>([
  ["a gateway that is declared beside it", [route({}), ...defaults("a")]],
  ["a mesh's own route", [route({ kind: "Service" }), ...defaults("a")]],
  [
    "Cilium's own gateway",
    [route({ namespace: "edge" }), CONTROLLER, ciliumPolicy("a/in", { ingress: [{ fromEntities: ["ingress"] }] })],
  ],
  [
    "a Prometheus that an operator makes in a namespace which is admitted",
    [
      SERVICE_MONITOR,
      PROMETHEUS,
      manifest("monitoring.coreos.com/v1", "Prometheus", "watch/main", {}),
      allowFrom("a/in", [peer("watch")]),
    ],
  ],
])("a pod is not shut out from %s", (_, objects) => {
  expect(shutOutFindings(read(APP, service("a/web", PORTS), objects))).toEqual([]);
});

test("the pods that answer a certificate's challenge over HTTP must be reachable too", () => {
  const found = (solver: object, ...policies: object[]) =>
    shutOutFindings(
      read(
        APP,
        manifest("cert-manager.io/v1", "ClusterIssuer", "/acme", { acme: { solvers: [solver] } }),
        manifest("cert-manager.io/v1", "Certificate", "a/web", { issuerRef: { kind: "ClusterIssuer", name: "acme" } }),
        allowFrom("a/in", [peer("edge")], [{ port: 8443 }]),
        policies,
      ),
    );
  expect(found({ http01: { ingress: {} } })).toMatchObject([{ message: expect.stringContaining("TCP/8089") }]);
  expect(found({ http01: { ingress: {} } }, allowFrom("a/acme", [peer("edge")], [{ port: 8089 }]))).toEqual([]);
  expect(found({ dns01: {} })).toEqual([]);
});

test("a pod with a sidecar must be let out to its mesh's control plane", () => {
  const mesh = [
    namespace("a", { "istio-injection": "enabled" }),
    deployment("a/web"),
    deployment("istio-system/istiod"),
  ];
  const out = (port: number) => shutOutFindings(read(mesh, allowTo("a/out", [peer("istio-system")], [{ port }])));
  expect([out(443), out(15012)]).toMatchObject([[{ name: "out", message: expect.stringContaining("TCP/15012") }], []]);
});
