import type { LabelSelector, Labels, NetworkPolicy, PolicyPort, PolicySpec } from "../../kube/objects.ts";
import { MANAGED } from "../model/labels.ts";
import { type PortRange, policyPort } from "../model/ports.ts";

export function policy(
  namespace: string,
  name: string,
  spec: PolicySpec,
  extra: { labels?: Labels; annotations?: Record<string, string> } = {},
): NetworkPolicy {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name, namespace, ...extra, labels: { ...MANAGED, ...extra.labels } },
    spec,
  };
}

export function podSelector(pods: Labels | undefined): LabelSelector {
  return pods ? { matchLabels: pods } : {};
}

/** The `ports` of a rule, to spread into it. A rule without the key admits every port. */
export function onPorts(ports: readonly PortRange[] | undefined): { ports?: PolicyPort[] } {
  return ports ? { ports: ports.map(policyPort) } : {};
}
