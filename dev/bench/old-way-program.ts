import * as k8s from "@pulumi/kubernetes";

// The baseline: a plain Pulumi program whose previews join `payments` with a policy at each end.

function namespace(name: string) {
  const { metadata } = new k8s.core.v1.Namespace(name, { metadata: { name, labels: { name } } });
  const add = (policy: string, peer?: k8s.types.input.networking.v1.NetworkPolicyPeer) => {
    const spec = { podSelector: {}, policyTypes: ["Ingress"], ingress: peer && [{ from: [peer] }] };
    new k8s.networking.v1.NetworkPolicy(`${name}/${policy}`, {
      metadata: { name: policy, namespace: metadata.name },
      spec,
    });
  };
  add("default-deny");
  add("allow-from-same-namespace", { podSelector: {} });
  add("allow-from-global-namespace", { namespaceSelector: { matchLabels: { "system-network-namespace": "true" } } });
  return (other: string) => add(`allow-from-${other}`, { namespaceSelector: { matchLabels: { name: other } } });
}

const admitToPayments = namespace("payments");
for (let index = 0; index < Number(process.env.PREVIEWS); index++) {
  namespace(`pr-${index}`)("payments");
  admitToPayments(`pr-${index}`);
}
