import type { EgressRule, Labels, NetworkPolicy, Peer, PolicySpec } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { namespaceNamed } from "../../kube/selector.ts";
import { GLOBAL_LABEL, OPENSHIFT_PEER_LABELS } from "../model/labels.ts";
import {
  ALLOW_GLOBAL,
  ALLOW_SAME_NAMESPACE,
  ALLOW_SYSTEM,
  DEFAULT_DENY,
  exposePolicyName,
  RESTRICT_EGRESS,
} from "../model/names.ts";
import type { Exposure, Namespace, Platform, Settings, SystemPeer } from "../model/stack.ts";
import { onPorts, podSelector, policy } from "./policy.ts";

const GLOBAL_PEER: Peer = { namespaceSelector: { matchLabels: { [GLOBAL_LABEL]: "true" } } };

/** Where each platform's DNS pods run. Policies see the pod's port, which on OpenShift is not the Service's. */
export const DNS: Record<Platform, { namespace: string; pods: Labels; port: number }> = {
  kubernetes: { namespace: "kube-system", pods: { "k8s-app": "kube-dns" }, port: 53 },
  openshift: {
    namespace: "openshift-dns",
    pods: { "dns.operator.openshift.io/daemonset-dns": "default" },
    port: 5353,
  },
};

/** The three policies of every namespace, by name. */
export function defaultSpecs(platform: Platform): Record<string, PolicySpec> {
  const platformPeers = Object.entries(platform === "openshift" ? OPENSHIFT_PEER_LABELS : {}).map(
    ([key, value]): Peer => ({ namespaceSelector: { matchLabels: { [key]: value } } }),
  );
  const closed: PolicySpec = { podSelector: {}, policyTypes: ["Ingress"] };
  return {
    [DEFAULT_DENY]: closed,
    [ALLOW_SAME_NAMESPACE]: { ...closed, ingress: [{ from: [{ podSelector: {} }] }] },
    [ALLOW_GLOBAL]: { ...closed, ingress: [{ from: [GLOBAL_PEER, ...platformPeers] }] },
  };
}

/** The policies that stay with a namespace for as long as it exists: all but those of its gates and joins. */
export function basePolicies(namespace: Namespace, { platform, systemPeers }: Settings): NetworkPolicy[] {
  const { egress } = namespace;
  const specs = {
    ...defaultSpecs(platform),
    ...(systemPeers.length > 0 && { [ALLOW_SYSTEM]: systemSpec(systemPeers) }),
    ...(egress.kind === "restricted" && { [RESTRICT_EGRESS]: egressSpec(platform, egress.cidrs) }),
    ...Object.fromEntries(namespace.expose.map((exposure) => [exposePolicyName(exposure.name), exposeSpec(exposure)])),
    ...namespace.policies,
  };
  return Object.entries(specs).map(([name, spec]) =>
    policy(namespace.name, name, { ...spec, policyTypes: policyTypes(spec) }),
  );
}

function systemSpec(peers: readonly SystemPeer[]): PolicySpec {
  return {
    podSelector: {},
    policyTypes: ["Ingress"],
    ingress: peers.map(({ namespace, pods, ports }) => ({
      from: [{ namespaceSelector: namespaceNamed(namespace), ...(pods && { podSelector: podSelector(pods) }) }],
      ...onPorts(ports),
    })),
  };
}

function egressSpec(platform: Platform, cidrs: readonly string[]): PolicySpec {
  const { namespace, pods, port } = DNS[platform];
  const dns: EgressRule = {
    to: [{ namespaceSelector: namespaceNamed(namespace), podSelector: podSelector(pods) }],
    ports: [
      { protocol: "UDP", port },
      { protocol: "TCP", port },
    ],
  };
  return {
    podSelector: {},
    policyTypes: ["Egress"],
    egress: [{ to: [{ podSelector: {} }, GLOBAL_PEER, ...addressBlocks(cidrs)] }, dns],
  };
}

function exposeSpec({ pods, ports, cidrs }: Exposure): PolicySpec {
  return {
    podSelector: podSelector(pods),
    policyTypes: ["Ingress"],
    ingress: [{ from: addressBlocks(cidrs), ...onPorts(ports) }],
  };
}

function addressBlocks(cidrs: readonly string[]): Peer[] {
  return cidrs.map((cidr) => ({ ipBlock: { cidr } }));
}
