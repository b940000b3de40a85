import { expect, test } from "vitest";
import { shutOutFindings } from "../../../src/rules/mistakes/shut-out.ts";
import { allowFrom, namespace, peer } from "../../reach/makers.ts";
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
const BLOCK = { ipBlock: { cidr: "192.0.2.0/24" } };

test.each([
  ["a webhook", [service("a/web", PORTS), WEBHOOK], []],
  ["a LoadBalancer", [service("a/web", PORTS, "LoadBalancer")], [BLOCK]],
  ["an Ingress whose controller is not in the source", [service("a/web", PORTS), INGRESS], [peer("edge")]],
  ["an Ingress whose controller is in the source", [service("a/web", PORTS), INGRESS, CONTROLLER], [peer("edge")]],
])("%s is shut out by isolation until a rule opens the container's port", (_, objects, from) => {
  const found = (...policies: object[]) => shutOutFindings(read(APP, objects, policies));
  expect(found()).toEqual([]);
  expect(found(...defaults("a"))).toMatchObject([
    { name: "default-deny", message: expect.stringContaining("TCP/8443") },
  ]);
  expect(found(...defaults("a"), allowFrom("a/in", from, [{ port: 443 }]))).toHaveLength(1);
  expect(found(...defaults("a"), allowFrom("a/in", from, [{ port: 8443 }]))).toEqual([]);
});

test("admitting a namespace does not let the API server in", () => {
  expect(shutOutFindings(read(APP, service("a/web", PORTS), WEBHOOK, allowFrom("a/in", [peer("edge")])))).toHaveLength(
    1,
  );
});
