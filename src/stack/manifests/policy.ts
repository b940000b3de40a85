import { isBlockInside } from "../../kube/address-block.ts";
import type { LabelSelector, Labels, NetworkPolicy, Peer, PolicyPort, PolicySpec } from "../../kube/objects.ts";
import { selectorKey } from "../../kube/selector.ts";
import { GLOBAL_LABEL, MANAGED } from "../model/labels.ts";
import { type ParsedPort, policyPort } from "../model/ports.ts";
import type { EgressDestination, PodsAndPorts } from "../model/stack.ts";

export const GLOBAL_PEER: Peer = { namespaceSelector: { matchLabels: { [GLOBAL_LABEL]: "true" } } };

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

export function podSelector(pods: LabelSelector | undefined): LabelSelector {
  return pods ?? {};
}

/** The `ports` of a rule, to spread into it. A rule without the key admits every port. */
export function portsField(ports: readonly ParsedPort[] | undefined): { ports?: PolicyPort[] } {
  return ports ? { ports: ports.map(policyPort) } : {};
}

/** A peer for each block, without those of `except` that lie inside it. */
export function addressBlocks({ cidrs, except = [] }: Pick<EgressDestination, "cidrs" | "except">): Peer[] {
  return cidrs.map((cidr) => {
    const inside = except.filter((block) => isBlockInside(block, cidr));
    return { ipBlock: { cidr, ...(inside.length > 0 && { except: inside }) } };
  });
}

/** A policy has one pod selector, so entries can share a policy only if they select the same pods. */
export function groupedByPods<Entry extends PodsAndPorts>(entries: readonly Entry[]) {
  return [...Map.groupBy(entries, ({ pods }) => selectorKey(pods)).values()].map((entries) => ({
    podSelector: podSelector(entries[0]?.pods),
    entries,
  }));
}
