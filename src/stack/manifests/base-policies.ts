import type { IngressRule, NetworkPolicy, PolicySpec } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { namespaceNamed } from "../../kube/selector.ts";
import { ALLOW_GLOBAL, ALLOW_SAME_NAMESPACE, ALLOW_SYSTEM, admitPolicyName, exposePolicyName } from "../model/names.ts";
import type { Admission, Exposure, Namespace, PolicySettings, SystemPeer } from "../model/stack.ts";
import { defaultSpecs } from "./default-policies.ts";
import { egressSpecs } from "./egress.ts";
import { addressBlocks, groupedByPods, podSelector, policy, portsField } from "./policy.ts";

/** The config key that makes a base policy. `systemPeers` is the stack's key, and `global` is other namespaces'. */
export type BaseKey =
  | readonly ["isolate" | "inside" | "global" | "systemPeers" | "egress"]
  | readonly ["expose" | "policies", name: string]
  | readonly ["admit", index: number];

type KeyedSpec = readonly [name: string, spec: PolicySpec, key: BaseKey];

const DEFAULT_KEYS: Record<string, BaseKey> = { [ALLOW_SAME_NAMESPACE]: ["inside"], [ALLOW_GLOBAL]: ["global"] };

/** The policies that stay with a namespace for as long as it exists: all but those of its gates and joins. */
export function basePolicies(namespace: Namespace, settings: PolicySettings): NetworkPolicy[] {
  return keyedBasePolicies(namespace, settings).map(({ policy }) => policy);
}

/** The base policies, each with the config key that makes it. */
export function keyedBasePolicies(
  namespace: Namespace,
  settings: PolicySettings,
): { policy: NetworkPolicy; key: BaseKey }[] {
  const keyed = (specs: Record<string, PolicySpec>, keyOf: (name: string) => BaseKey) =>
    Object.entries(specs).map(([name, spec]): KeyedSpec => [name, spec, keyOf(name)]);
  const systemRules = settings.systemPeers.filter(({ optIn }) => !optIn).map(peerRule);
  const specs: KeyedSpec[] = [
    ...keyed(
      defaultSpecs(settings.platformPeers === false ? "kubernetes" : settings.platform, namespace.inside),
      (name) => DEFAULT_KEYS[name] ?? ["isolate"],
    ),
    ...keyed(systemRules.length > 0 ? { [ALLOW_SYSTEM]: ingressSpec({}, systemRules) } : {}, () => ["systemPeers"]),
    ...admitSpecs(namespace.admit),
    ...keyed(egressSpecs(namespace.egress, settings), () => ["egress"]),
    ...namespace.expose.map((it): KeyedSpec => [exposePolicyName(it.name), exposeSpec(it), ["expose", it.name]]),
    ...keyed(namespace.policies, (name) => ["policies", name]),
  ];
  return specs.map(([name, spec, key]) => ({
    policy: policy(namespace.name, name, { ...spec, policyTypes: policyTypes(spec) }),
    key,
  }));
}

function ingressSpec(podSelector: PolicySpec["podSelector"], ingress: IngressRule[]): PolicySpec {
  return { podSelector, policyTypes: ["Ingress"], ingress };
}

function peerRule({ namespace, pods, ports }: SystemPeer): IngressRule {
  return {
    from: [{ namespaceSelector: namespaceNamed(namespace), ...(pods && { podSelector: pods }) }],
    ...portsField(ports),
  };
}

/** One policy for each opt-in peer and each choice of pods that the peer may reach. */
function admitSpecs(admissions: readonly Admission[]): KeyedSpec[] {
  return [...Map.groupBy(admissions, ({ peer }) => peer.name)].flatMap(([name, ofPeer]) =>
    groupedByPods(ofPeer).map(({ podSelector, entries }): KeyedSpec => {
      const rules = entries.map(({ peer, ports = peer.ports }) => peerRule({ ...peer, ports }));
      const index = admissions.findIndex((admission) => entries.includes(admission));
      return [admitPolicyName(name, podSelector), ingressSpec(podSelector, rules), ["admit", index]];
    }),
  );
}

function exposeSpec({ pods, ports, cidrs, except }: Exposure): PolicySpec {
  // Only a rule without `from` admits every source. 0.0.0.0/0 leaves out IPv6 and, on some network plugins, pods.
  const from = cidrs === "anyone" ? {} : { from: addressBlocks({ cidrs, except }) };
  return ingressSpec(podSelector(pods), [{ ...from, ...portsField(ports) }]);
}
