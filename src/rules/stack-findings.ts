import { allPolicies, namespaceManifests } from "../manifests/stack.ts";
import type { Join, Namespace, Stack } from "../model/stack.ts";
import { ruleFindings } from "./all.ts";
import type { Finding } from "./finding.ts";
import { DEFAULT_SYSTEM_PEERS } from "./no-allow-from.ts";

/** The pack's rules on a stack's own manifests, and the joins that would carry no traffic. */
export function stackFindings(stack: Stack): Finding[] {
  const systemPeers = trustedPeers(stack);
  const targets = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  return stack.namespaces.flatMap((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    return [
      ...ruleFindings(manifests.namespace, allPolicies(manifests), { systemPeers, lifetime: () => namespace.lifetime }),
      ...namespace.joins.flatMap((join): Finding[] => {
        const message = blockage(namespace, join, targets.get(join.to));
        const { name } = namespace;
        return message ? [{ rule: "join-takes-effect", severity: "warning", namespace: name, name, message }] : [];
      }),
    ];
  });
}

export function trustedPeers({ systemPeers }: Stack): string[] {
  return [...new Set([...DEFAULT_SYSTEM_PEERS, ...systemPeers.map(({ namespace }) => namespace)])];
}

function blockage(joiner: Namespace, join: Join, target: Namespace | undefined): string | undefined {
  const gate = target?.gates.find(({ name }) => name === join.gate);
  if (!target || !gate) return undefined;
  const label = `${target.name}/${gate.name}`;
  if (gate.deny.includes(joiner.name)) return `The gate ${label} lists "${joiner.name}" under deny.`;
  if (join.direction !== "outbound" && target.egress.kind === "restricted" && !gate.reachJoiners) {
    return `"${target.name}" cannot reach "${joiner.name}": its egress is restricted, and ${label} lacks reachJoiners: true.`;
  }
  return undefined;
}
