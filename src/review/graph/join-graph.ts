import type { NetworkPolicy } from "../../kube/objects.ts";
import { matches, NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import { policyName } from "../../reach/caveats.ts";
import { rulePorts, rulesOf } from "../../reach/openings.ts";
import { portsPhrase } from "../../reach/ports.ts";
import { NO_GATE, type Snapshot, type SnapshotNamespace } from "../../reach/snapshot.ts";
import { advertisedGates, GLOBAL_LABEL, LIFETIME_LABEL, PART, parseGateLabel } from "../../stack/model/labels.ts";
import { ALLOW_SYSTEM, gatePolicyName } from "../../stack/model/names.ts";
import type { Direction, Lifetime } from "../../stack/model/stack.ts";
import { selectorInWords } from "../diff/access-change.ts";

export interface JoinGraph {
  readonly nodes: readonly GraphNode[];
  readonly edges: readonly GraphEdge[];
}

export interface GraphNode {
  /** The name of its first namespace. */
  readonly id: string;
  /** More than one where alike namespaces are folded. */
  readonly namespaces: readonly string[];
  /** `unlabelled` has no lifetime, `external` is another stack's, and `missing` is named but not in the source. */
  readonly kind: Lifetime | "unlabelled" | "external" | "missing";
  readonly global: boolean;
  readonly gates: readonly GraphGate[];
}

export interface GraphGate {
  readonly name: string;
  /** Its ports and pods in words, where the source has its policy. */
  readonly admits?: string;
}

export interface GraphEdge {
  readonly joiner: string;
  readonly target: string;
  readonly direction: Direction;
  /** Absent for a join of the old kind: a policy that names the other namespace. */
  readonly gate?: string;
  /** Why the gate does not let the joiner in. */
  readonly fault?: "no such gate" | "denied";
}

const DIRECTIONS: readonly Direction[] = ["outbound", "inbound", "both"];

/** The joins that a snapshot declares. Whether traffic passes also depends on other policies, which `reach` judges. */
export function joinGraph(snapshot: Snapshot): JoinGraph {
  const policies = new Map(snapshot.policies.map((policy) => [policyName(policy), policy]));
  const gatePolicy = (target: string, gate: string) => policies.get(`${target}/${gatePolicyName(gate)}`);
  const held = [...snapshot.namespaces.values()];
  const edges = [...held.flatMap((joiner) => gateJoins(joiner, snapshot, gatePolicy)), ...policyJoins(snapshot)];

  const nodes = held.map(({ name, labels, object }): GraphNode => {
    const lifetime = labels[LIFETIME_LABEL];
    return {
      id: name,
      namespaces: [name],
      kind: lifetime === "long-lived" || lifetime === "short-lived" ? lifetime : "unlabelled",
      global: labels[GLOBAL_LABEL] === "true",
      gates: advertisedGates(object?.metadata.annotations).map((gate) => describeGate(gate, gatePolicy(name, gate))),
    };
  });
  const byTarget = Map.groupBy(edges, ({ target }) => target);
  for (const name of new Set(edges.flatMap(({ joiner, target }) => [joiner, target]))) {
    if (snapshot.namespaces.has(name)) continue;
    const isExternal = snapshot.external.has(name);
    const joined = new Set(isExternal ? byTarget.get(name)?.flatMap(({ gate }) => gate ?? []) : []);
    const gates = [...joined].sort().map((gate) => ({ name: gate }));
    nodes.push({ id: name, namespaces: [name], kind: isExternal ? "external" : "missing", global: false, gates });
  }
  const order = new Intl.Collator("en", { numeric: true }).compare;
  const edgeKey = ({ joiner, target, gate = "" }: GraphEdge) => `${joiner} ${target} ${gate}`;
  return {
    nodes: nodes.sort((a, b) => order(a.id, b.id)),
    edges: edges.sort((a, b) => order(edgeKey(a), edgeKey(b))),
  };
}

function gateJoins(
  { name: joiner, labels }: SnapshotNamespace,
  { external }: Snapshot,
  gatePolicy: (target: string, gate: string) => NetworkPolicy | undefined,
): GraphEdge[] {
  return Object.entries(labels).flatMap(([key, value]): GraphEdge[] => {
    const [join, direction] = [parseGateLabel(key), DIRECTIONS.find((known) => known === value)];
    if (!join || !direction) return [];
    const edge = { joiner, ...join, direction };
    // Inbound traffic is admitted by the joiner's own policy, whatever the gate says.
    if (external.has(join.target) || direction === "inbound") return [edge];
    const policy = gatePolicy(join.target, join.gate);
    if (!policy) return [{ ...edge, fault: "no such gate" }];
    const isAdmitted = rulesOf(policy, "Ingress").some(
      ({ peers }) =>
        peers.length === 0 || peers.some((peer) => peer.namespaceSelector && matches(peer.namespaceSelector, labels)),
    );
    return [isAdmitted ? edge : { ...edge, fault: "denied" }];
  });
}

/** Two policies that admit each other's namespace make one edge, whose target is the end with more such joins. */
function policyJoins({ policies, externalJoins }: Snapshot): GraphEdge[] {
  const ways = new Map<string, { from: string; to: string }>();
  // Tower puts this policy in the target, which the snapshot does not hold.
  for (const { joiner: from, target: to, gate, direction } of externalJoins) {
    if (gate === NO_GATE && direction !== "inbound") ways.set(`${from} ${to}`, { from, to });
  }
  for (const policy of policies) {
    const { namespace: to, name, annotations } = policy.metadata;
    if (name === ALLOW_SYSTEM || annotations?.[PART]) continue;
    for (const { namespaceSelector } of rulesOf(policy, "Ingress").flatMap(({ peers }) => peers)) {
      const names = pinnedValues(namespaceSelector, NAME_LABEL) ?? pinnedValues(namespaceSelector, "name") ?? [];
      for (const from of names) if (from !== to) ways.set(`${from} ${to}`, { from, to });
    }
  }
  const admitted = Map.groupBy(ways.values(), ({ to }) => to);
  const weight = (name: string) => admitted.get(name)?.length ?? 0;
  return [...ways.values()].flatMap(({ from, to }): GraphEdge[] => {
    if (!ways.has(`${to} ${from}`)) return [{ joiner: from, target: to, direction: "outbound" }];
    const isTarget = weight(to) > weight(from) || (weight(to) === weight(from) && to < from);
    return isTarget ? [{ joiner: from, target: to, direction: "both" }] : [];
  });
}

function describeGate(name: string, policy: NetworkPolicy | undefined): GraphGate {
  if (!policy) return { name };
  const ports = rulesOf(policy, "Ingress").map((rule) => {
    const { ports, namedPorts } = rulePorts(rule.ports);
    return [...(ports.length > 0 ? [portsPhrase(ports)] : []), ...namedPorts.map((port) => port.name)].join(", ");
  });
  const pods = selectorInWords(requirements(policy.spec.podSelector));
  return { name, admits: `${ports.join(", ") || "no ports"}${pods && ` to ${pods}`}` };
}
