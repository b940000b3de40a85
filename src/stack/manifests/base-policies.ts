import type { IngressRule, NetworkPolicy, Peer, PolicySpec } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { namespaceNamed } from "../../kube/selector.ts";
import { OPENSHIFT_PEER_LABELS } from "../model/labels.ts";
import {
  ALLOW_GLOBAL,
  ALLOW_SAME_NAMESPACE,
  ALLOW_SYSTEM,
  admitPolicyName,
  DEFAULT_DENY,
  exposePolicyName,
} from "../model/names.ts";
import type { Admission, Exposure, Namespace, Platform, Settings, SystemPeer } from "../model/stack.ts";
import { egressSpecs } from "./egress.ts";
import { addressBlocks, GLOBAL_PEER, groupedByPods, onPorts, podSelector, policy } from "./policy.ts";

/** The default policies, by name. A namespace that is closed inside has no `allow-from-same-namespace`. */
export function defaultSpecs(platform: Platform, inside: Namespace["inside"] = "open"): Record<string, PolicySpec> {
  const platformPeers = Object.entries(platform === "openshift" ? OPENSHIFT_PEER_LABELS : {}).map(
    ([key, value]): Peer => ({ namespaceSelector: { matchLabels: { [key]: value } } }),
  );
  const closed: PolicySpec = { podSelector: {}, policyTypes: ["Ingress"] };
  return {
    [DEFAULT_DENY]: closed,
    ...(inside === "open" && { [ALLOW_SAME_NAMESPACE]: { ...closed, ingress: [{ from: [{ podSelector: {} }] }] } }),
    [ALLOW_GLOBAL]: { ...closed, ingress: [{ from: [GLOBAL_PEER, ...platformPeers] }] },
  };
}

/** The policies that stay with a namespace for as long as it exists: all but those of its gates and joins. */
export function basePolicies(namespace: Namespace, settings: Settings): NetworkPolicy[] {
  const admittedEverywhere = settings.systemPeers.filter(({ optIn }) => !optIn);
  const specs = {
    ...defaultSpecs(settings.platform, namespace.inside),
    ...(admittedEverywhere.length > 0 && { [ALLOW_SYSTEM]: ingressSpec({}, admittedEverywhere.map(peerRule)) }),
    ...admitSpecs(namespace.admit),
    ...egressSpecs(namespace.egress, settings),
    ...Object.fromEntries(namespace.expose.map((exposure) => [exposePolicyName(exposure.name), exposeSpec(exposure)])),
    ...namespace.policies,
  };
  return Object.entries(specs).map(([name, spec]) =>
    policy(namespace.name, name, { ...spec, policyTypes: policyTypes(spec) }),
  );
}

function ingressSpec(podSelector: PolicySpec["podSelector"], ingress: IngressRule[]): PolicySpec {
  return { podSelector, policyTypes: ["Ingress"], ingress };
}

function peerRule({ namespace, pods, ports }: SystemPeer): IngressRule {
  return {
    from: [{ namespaceSelector: namespaceNamed(namespace), ...(pods && { podSelector: pods }) }],
    ...onPorts(ports),
  };
}

/** One policy for each opt-in peer and each choice of pods that the peer may reach. */
function admitSpecs(admissions: readonly Admission[]): Record<string, PolicySpec> {
  return Object.fromEntries(
    [...Map.groupBy(admissions, ({ peer }) => peer.name)].flatMap(([name, ofPeer]) =>
      groupedByPods(ofPeer).map(({ podSelector, entries }) => [
        admitPolicyName(name, podSelector),
        ingressSpec(
          podSelector,
          entries.map(({ peer, ports = peer.ports }) => peerRule({ ...peer, ports })),
        ),
      ]),
    ),
  );
}

function exposeSpec({ pods, ports, cidrs, except }: Exposure): PolicySpec {
  // Only a rule without `from` admits every source. 0.0.0.0/0 leaves out IPv6 and, on some network plugins, pods.
  const from = cidrs === "anyone" ? {} : { from: addressBlocks({ cidrs, except }) };
  return ingressSpec(podSelector(pods), [{ ...from, ...onPorts(ports) }]);
}
