import { expect, test } from "vitest";
import { loadDump, tryMigration } from "../../dev/migration-trial.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { housed, labelled, numbered } from "../migration/import/imported.ts";
import { allowFrom, allowTo, namespace, peer, policy } from "../reach/makers.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

const NAME = "example.com/namespace";
const DNS = [{ port: 53 }, { port: 53, protocol: "UDP" as const }];

const inNamespace = (apiVersion: string, kind: string, id: string, spec: object): KubeObject & { spec: object } => {
  const [namespace, name = ""] = id.split("/");
  return { apiVersion, kind, metadata: { namespace, name }, spec };
};

/** A platform's template, used six times, and the kinds of thing that teams add to it over the years. */
const CLUSTER = [
  namespace("edge", { component: "edge" }),
  namespace("monitoring"),
  ...numbered("app", 6).flatMap((name, i) => [
    ...housed(name, { environment: i < 4 ? "dev" : "prod", ...(i < 5 && { [NAME]: name }) }),
    allowFrom(`${name}/allow-edge`, [labelled({ component: "edge" })]),
    ...(i < 3 ? [allowFrom(`${name}/scrape`, [peer("monitoring")], [{ port: "metrics" }], { app: name })] : []),
    inNamespace("v1", "ResourceQuota", `${name}/quota`, { hard: { pods: "50" } }),
    inNamespace("v1", "LimitRange", `${name}/limits`, { limits: [{ type: "Container", default: { cpu: "1000m" } }] }),
  ]),
  allowFrom("app-0/partners", [labelled({ [NAME]: "app-1" }), labelled({ [NAME]: "gone" })]),
  allowFrom("app-0/stale", [labelled({ [NAME]: "gone" })]),
  allowFrom("app-0/misses", [labelled({ [NAME]: "app-5" })]),
  allowFrom("app-1/db", [peer("app-2", { app: "checkout" })], [{ port: 5432 }], { app: "db" }),
  allowFrom("app-2/webhook", [], [{ port: 9443 }], { app: "hook" }),
  allowFrom("app-2/any-namespace", [{ namespaceSelector: {} }], [{ port: 8080 }]),
  allowTo("app-3/inside", [{ podSelector: {} }]),
  allowTo("app-3/dns", [peer("kube-system", { "k8s-app": "kube-dns" })], DNS),
  allowTo("app-3/https", [{ ipBlock: { cidr: "0.0.0.0/0", except: ["10.0.0.0/8"] } }], [{ port: 443 }]),
  inNamespace("projectcalico.org/v3", "NetworkPolicy", "app-4/block-egress", {
    order: 50,
    selector: "all()",
    types: ["Egress"],
    egress: [{ action: "Deny" }],
  }),
  namespace("vault"),
  policy("vault/default-deny", { podSelector: {}, policyTypes: ["Ingress", "Egress"] }),
  allowFrom("vault/web-to-db", [{ podSelector: { matchLabels: { app: "web" } } }], undefined, { app: "db" }),
];

test("a platform's cluster is imported, applied with the pack and pruned, and its access never changes", async () => {
  await loadDump(world.client, CLUSTER);
  const { figures, checks, left } = await tryMigration(world.client, world.sandbox, "platform");
  expect(checks).toEqual({
    sameReachAfterUp: true,
    sameReachAfterPrune: true,
    secondUpPlansNothing: true,
    secondUpWritesNothing: true,
  });
  expect(figures).toMatchObject({ namespaces: 9, rawPolicies: 3, waivers: 1 });
  expect(left).toEqual(["app-0/misses"]);
});
