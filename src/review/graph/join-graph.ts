import type { NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { matches, requirements } from "../../kube/selector.ts";
import {
  type AllowedConnections,
  EVERY_POD,
  isPassable,
  stoppedPorts,
} from "../../reach/connections/allowed-connections.ts";
import { selectorInWords } from "../../reach/connections/connection-words.ts";
import { ALL_PORTS, portsPhrase } from "../../reach/connections/ports.ts";
import { rulePorts, rulesOf } from "../../reach/evaluator/openings.ts";
import { endpoint } from "../../reach/evaluator/population.ts";
import { impliedNamespace, type Snapshot, type SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { Network } from "../../rules/network.ts";
import { recordedExpiry } from "../../stack/lifecycle/expired.ts";
import { advertisedConsent, type Consent } from "../../stack/model/consent.ts";
import { advertisedGates, GLOBAL_LABEL, LIFETIME_LABEL, parseGateLabel } from "../../stack/model/labels.ts";
import { gatePolicyName } from "../../stack/model/names.ts";
import type { Direction } from "../../stack/model/stack.ts";
import type { GraphEdge, GraphGate, GraphNode, Isolation, JoinGraph } from "./graph.ts";
import { policyEdges } from "./policy-edges.ts";

const DIRECTIONS: readonly Direction[] = ["outbound", "inbound", "both"];

/** The joins that a snapshot declares. Whether traffic passes also depends on other policies, which `reach` judges. */
export function joinGraph(snapshot: Snapshot): JoinGraph {
  const policies = new Map(snapshot.policies.map((policy) => [namespacedName(policy), policy]));
  const gatePolicy = (target: string, gate: string) => policies.get(`${target}/${gatePolicyName(gate)}`);
  const held = [...snapshot.namespaces.values()];
  const byPolicy = policyEdges(snapshot);
  const isolationOf = isolationIn(snapshot);
  const edges = [...held.flatMap((joiner) => gateJoins(joiner, snapshot, gatePolicy)), ...byPolicy.edges];

  const nodes = held.map(({ name, labels, object }): GraphNode => {
    const annotations = object?.metadata.annotations;
    const lifetime = labels[LIFETIME_LABEL];
    return {
      id: name,
      namespaces: [name],
      kind: lifetime === "long-lived" || lifetime === "short-lived" ? lifetime : "unlabelled",
      global: labels[GLOBAL_LABEL] === "true",
      gates: advertisedGates(annotations).map((gate) =>
        describeGate(gate, gatePolicy(name, gate), advertisedConsent(annotations, gate)),
      ),
      ...isolationOf(name),
    };
  });
  nodes.push(...byPolicy.selectorNodes);
  const peers = new Set(edges.filter(({ systemPeer }) => systemPeer).map(({ joiner }) => joiner));
  const drawn = new Set(nodes.map(({ id }) => id));
  const byTarget = Map.groupBy(edges, ({ target }) => target);
  for (const name of new Set(edges.flatMap(({ joiner, target }) => [joiner, target]))) {
    if (drawn.has(name)) continue;
    const isExternal = snapshot.external.has(name) || peers.has(name);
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
  { name: joiner, labels, object }: SnapshotNamespace,
  { external }: Snapshot,
  gatePolicy: (target: string, gate: string) => NetworkPolicy | undefined,
): GraphEdge[] {
  return Object.entries(labels).flatMap(([key, value]): GraphEdge[] => {
    const [join, direction] = [parseGateLabel(key), DIRECTIONS.find((known) => known === value)];
    if (!join || !direction) return [];
    const until = object && recordedExpiry(object, join);
    const edge = { joiner, ...join, direction, ...(until && { until }) };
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

function describeGate(name: string, policy: NetworkPolicy | undefined, { allow }: Consent): GraphGate {
  if (!policy) return { name };
  const rules = rulesOf(policy, "Ingress");
  const ports = rules.map((rule) => {
    const { ports, namedPorts } = rulePorts(rule.ports);
    return [...(ports.length > 0 ? [portsPhrase(ports)] : []), ...namedPorts.map((port) => port.name)].join(", ");
  });
  const to = selectorInWords(requirements(policy.spec.podSelector));
  const from = rules.flatMap(({ peers }) => peers.map((peer) => selectorInWords(requirements(peer.podSelector))));
  const pods = [to && `to ${to}`, from.length > 0 && from.every(Boolean) && `from ${from.join(" or ")}`];
  return { name, admits: [ports.join(", ") || "no ports", ...pods].filter(Boolean).join(" "), ...(allow && { allow }) };
}

/** A namespace that no policy names, and that has no labels. */
const STRANGER = endpoint(impliedNamespace("(another)"));

function isolationIn(snapshot: Snapshot): (name: string) => Isolation {
  const network = new Network(snapshot);
  const { evaluator } = network;
  return (name) => {
    const [own = STRANGER] = evaluator.endpoints(name);
    const { certain, possible } = evaluator.allowed("Ingress", own, STRANGER);
    const open = isEverything(certain)
      ? "wholly"
      : certain.some(isPassable)
        ? "partly"
        : possible.some(isPassable) && "unknown";
    return {
      ...(open && { open }),
      ...(network.rulesFor("Ingress", own).some(({ peers }) => peers.some(({ ipBlock }) => ipBlock)) && {
        exposed: true,
      }),
      ...(!isEverything(evaluator.allowed("Ingress", own, own).possible) && { closedInside: true }),
      ...(!isEverything(evaluator.allowed("Egress", own, STRANGER).possible) && { restrictedEgress: true }),
    };
  };
}

function isEverything(allowed: readonly AllowedConnections[]): boolean {
  return stoppedPorts([{ ...EVERY_POD, ports: ALL_PORTS }], [allowed]).length === 0;
}
