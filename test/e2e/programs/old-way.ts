import * as k8s from "@pulumi/kubernetes";

// A program written by hand, which joins a preview to a long-lived namespace with a policy in each.

function namespace(name: string, lifetime: string) {
  const { metadata } = new k8s.core.v1.Namespace(name, { metadata: { name, labels: { "nsjoin/lifetime": lifetime } } });
  const add = (policy: string, ingress?: k8s.types.input.networking.v1.NetworkPolicyPeer) =>
    new k8s.networking.v1.NetworkPolicy(`${name}/${policy}`, {
      metadata: { name: policy, namespace: metadata.name },
      spec: { podSelector: {}, policyTypes: ["Ingress"], ingress: ingress && [{ from: [ingress] }] },
    });
  add("default-deny");
  add("allow-from-same-namespace", { podSelector: {} });
  add("allow-from-global-namespace", { namespaceSelector: { matchLabels: { "system-network-namespace": "true" } } });
  return (other: string) =>
    add(`allow-from-${other}`, { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": other } } });
}

namespace("pr-101", "short-lived")("payments");
namespace("payments", "long-lived")("pr-101");
