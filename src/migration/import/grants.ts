import type { Labels, NetworkPolicy, PolicyPort } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { rulesOf } from "../../reach/openings.ts";
import { type Directory, isOldStyle, NAMING_LABELS, naming } from "../../rules/recognition/named-peers.ts";

/** Every pod of `from` may reach these pods and ports of a policy's namespace: what one gate and one join can say. */
export interface Grant {
  readonly from: string;
  readonly pods?: Labels;
  readonly ports?: string[];
}

/** A policy as the grants that it makes today, or else why it is more than a list of them. */
export function grantsOf(policy: NetworkPolicy, directory: Directory): Grant[] | string {
  if (!isOldStyle(policy)) return "It does something other than admit namespaces by name.";
  const selector = requirements(policy.spec.podSelector);
  const labels = Object.fromEntries(selector.map(({ key, values }) => [key, values?.[0] ?? ""]));
  const isPlain = selector.every(({ operator, values }) => operator === "In" && values?.length === 1);
  if (!isPlain || Object.keys(labels).length < selector.length) return "It selects its pods by an expression.";
  const pods = selector.length > 0 ? labels : undefined;

  const grants = new Map<string, Grant>();
  for (const rule of rulesOf(policy, "Ingress")) {
    if (rule.ports.some(({ port }) => typeof port !== "number")) return "It has a port without a number.";
    const ports = rule.ports.length > 0 ? portList(rule.ports) : undefined;
    // A peer without a name is the policy's own namespace, which a default policy admits.
    for (const peer of rule.peers.filter(naming)) {
      if (requirements(peer.podSelector).length > 0) return "It admits only some pods of another namespace.";
      if (requirements(peer.namespaceSelector).some(({ key }) => !NAMING_LABELS.includes(key))) {
        return "It asks more of a namespace than its name.";
      }
      for (const { name: from } of directory.members(peer)) grants.set(`${from} ${ports}`, { from, pods, ports });
    }
  }
  return [...grants.values()].filter(({ from }) => from !== policy.metadata.namespace);
}

/** Ports are never merged into ranges, which some network plugins ignore. */
function portList(ports: readonly PolicyPort[]): string[] {
  const texts = ports
    .toSorted((a, b) => Number(a.port) - Number(b.port))
    .map(({ protocol = "TCP", port, endPort = port }) => {
      const range = endPort === port ? `${port}` : `${port}-${endPort}`;
      return protocol === "TCP" ? range : `${range}/${protocol}`;
    });
  return [...new Set(texts)];
}
