import { writeFileSync } from "node:fs";
import * as k8s from "@pulumi/kubernetes";

// Each resource is named for the way in which it tries to get past the pack, or starts with "fine-".

type Spec = k8s.types.input.networking.v1.NetworkPolicySpec;
const everyone: Spec = { podSelector: {}, ingress: [{}] };
const from = (matchLabels: Record<string, string>): Spec => ({
  podSelector: {},
  ingress: [{ from: [{ namespaceSelector: { matchLabels } }] }],
});
const policy = (title: string, namespace: k8s.types.input.meta.v1.ObjectMeta["namespace"], spec: Spec, name = title) =>
  new k8s.networking.v1.NetworkPolicy(title, { metadata: { name, namespace }, spec });

const bare = new k8s.core.v1.Namespace("no-lifetime", { metadata: { name: "bare" } });
const unknown = bare.id;
const labels = { "nsjoin/lifetime": "short-lived", "policy-group.network.openshift.io/ingress": "" };
const annotations = { "nsjoin/isolate": "false" };
new k8s.core.v1.Namespace("self-exempt", { metadata: { name: "self-exempt", labels, annotations } });

policy("named-like-a-gate", "shop", everyone, "gate-x");
policy("named-like-a-default", "shop", everyone, "allow-from-global-namespace");
policy("overwritten-default", "preview-1", { podSelector: { matchLabels: { app: "none" } } }, "default-deny");
policy("waived-default", "shop", everyone, "allow-from-same-namespace");
policy("fine-waived", "shop", everyone, "allow-from-pr-1");
policy("lapsed", "shop", everyone);
policy("gate-of-another", "shop", from({ "payments.gate.nsjoin/default": "outbound" }));
policy("unknown-peer", "shop", { podSelector: {}, ingress: unknown.apply(() => [{}]) });
policy("unknown-namespace", unknown, everyone);
policy("long-lived-by-glob", "preview-pinned", everyone);
policy("forgeable", "preview-1", from({ name: "shop" }));
policy("unlisted-peer", "shop", from({ "kubernetes.io/metadata.name": "kube-system" }));
policy("no-dns", "preview-1", { podSelector: {}, policyTypes: ["Egress"] });
policy("fine-short-lived-by-glob", "preview-1", everyone);
policy("fine-listed-peer", "shop", from({ "kubernetes.io/metadata.name": "monitoring" }));
policy("fine-gate", "shop", from({ "shop.gate.nsjoin/default": "outbound" }));

new k8s.networking.v1.NetworkPolicy("forced-gate", {
  metadata: { name: "gate-db", namespace: "shop", annotations: { "pulumi.com/patchForce": "true" } },
  spec: from({ "shop.gate.nsjoin/db": "outbound" }),
});

const patch = (title: string, name: string, spec: Spec) =>
  new k8s.networking.v1.NetworkPolicyPatch(title, { metadata: { name, namespace: "shop" }, spec });
patch("patched-default", "default-deny", { podSelector: { matchLabels: { app: "none" } } });
patch("patched-gate", "gate-db", { podSelector: {} });
patch("patched-egress", "restrict-egress", { podSelector: {}, egress: [{}] });
patch("patched-open", "other", everyone);
for (const [title, labels] of Object.entries({
  "patched-global": { "system-network-namespace": "true" },
  "patched-lifetime": { "nsjoin/lifetime": "short-lived" },
  "fine-patch": { team: "web" },
})) {
  new k8s.core.v1.NamespacePatch(title, { metadata: { name: "shop", labels } });
}

const metadata = { name: "from-a-file", namespace: "shop" };
writeFileSync(
  "open.yaml",
  JSON.stringify({ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec: everyone }),
);
new k8s.yaml.v2.ConfigFile("file", { file: "open.yaml" });
