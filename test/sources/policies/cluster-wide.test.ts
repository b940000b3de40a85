import { expect, test } from "vitest";
import { adminPolicy, manifest, policy } from "../../reach/makers.ts";
import { answersTo } from "./answers.ts";

const everyPod = [{ namespaces: {} }];
const deny = (...to: object[]) => adminPolicy("p", 1, { egress: [{ action: "Deny", to }] });
const baseline = manifest("policy.networking.k8s.io/v1alpha1", "BaselineAdminNetworkPolicy", "default", {
  subject: { namespaces: {} },
  ingress: [{ action: "Deny", from: everyPod }],
});
const unknown = (words: string) => expect.stringMatching(new RegExp(`^none, unknown all: .*${words}`));

test.each<[string, unknown[], Record<string, unknown>]>([
  [
    "the baseline applies only to the pods that no NetworkPolicy selects, and only to the peers that it names",
    [baseline, policy("db/open", { podSelector: { matchLabels: { app: "sql" } }, ingress: [{}] })],
    { "shop/web > db/sql": "all", "db/sql > shop/web": "none", "203.0.113.9 > shop/web": "all" },
  ],
  [
    "networks match the addresses of pods, and are unknown for a pod whose address may lie in them",
    [deny({ networks: ["10.1.0.0/16"] })],
    {
      "shop/web > db/running": "none",
      "shop/web > db/sql": unknown("matches by address"),
      "shop/web > 10.2.0.1": "all",
    },
  ],
  [
    "public networks match no pod",
    [deny({ networks: ["203.0.113.0/24"] })],
    { "shop > db": "all", "shop > 203.0.113.9": "none" },
  ],
  [
    "nodes match by their labels, and so do host-network pods and an API server that runs on them",
    [deny({ nodes: { matchLabels: { role: "work" } } })],
    {
      "shop/web > 10.0.0.2": "none",
      "shop/web > db/agent": "none",
      "shop/web > api-server": "all",
      "shop/web > db/sql": "all",
    },
  ],
  [
    "a host-network pod is neither a subject nor a pod peer",
    [deny(...everyPod)],
    { "shop/web > db/agent": "all", "db/agent > shop/web": "all", "shop/web > db/sql": "none" },
  ],
  [
    "domain names leave only outside addresses unknown",
    [
      adminPolicy("names", 0, { egress: [{ action: "Allow", to: [{ domainNames: ["example.com"] }] }] }),
      deny({ networks: ["0.0.0.0/0"] }),
    ],
    {
      "shop > 203.0.113.9": unknown("AdminNetworkPolicy names egress\\[0\\] matches domain names"),
      "shop > db": "none",
    },
  ],
  ["a rule with an empty peer fails closed", [deny({})], { "shop > db": "none" }],
  [
    "a selector of the API's first drafts is not read as a selector of everything",
    [deny({ namespaces: { sameLabels: ["team"] } })],
    { "shop > db": unknown("cannot be read") },
  ],
  [
    "a policy of an API that is not read leaves the answers for other namespaces definite",
    [manifest("example.com/v1", "FancyNetworkPolicy", "db/x", {})],
    { "shop/web > db/sql": unknown("FancyNetworkPolicy db/x"), "shop/web > shop/job": "all" },
  ],
  [
    "an OpenShift egress firewall makes only its namespace's egress to the outside unknown",
    [manifest("k8s.ovn.org/v1", "EgressFirewall", "shop/default", { egress: [{ type: "Deny" }] })],
    { "shop/web > 203.0.113.7": unknown("EgressFirewall"), "shop/web > db/sql": "all", "db/sql > 203.0.113.7": "all" },
  ],
  [
    "an Antrea policy makes unknown only what its actions could change for its pods",
    [
      manifest("crd.antrea.io/v1beta1", "ClusterNetworkPolicy", "x", {
        appliedTo: [{ podSelector: { matchLabels: { app: "sql" } } }],
        ingress: [{ action: "Drop" }],
        egress: [{ action: "Allow" }],
      }),
    ],
    { "shop/web > db/sql": unknown("Antrea"), "db/sql > shop/web": "all", "shop/web > db/running": "all" },
  ],
])("%s", (_, policies, table) => {
  expect(answersTo(table, ...policies)).toEqual(table);
});
