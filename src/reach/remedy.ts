import type { Labels, NetworkPolicy, PolicyType } from "../kube/objects.ts";
import { NAME_LABEL, namespaceNamed, requirements } from "../kube/selector.ts";
import type { NamespaceConfig } from "../stack/config/schema.ts";
import { stackModel } from "../stack/config/stack-model.ts";
import { onPorts, podSelector } from "../stack/manifests/policy.ts";
import { namespaceManifests } from "../stack/manifests/stack.ts";
import { advertisedGates, gateLabel, LIFETIME_LABEL, OWNER } from "../stack/model/labels.ts";
import { fitName, gatePolicyName, RESTRICT_EGRESS } from "../stack/model/names.ts";
import { DEFAULT_GATE, type Direction, type Lifetime } from "../stack/model/stack.ts";
import { Evaluator, type Verdict } from "./evaluator.ts";
import type { Endpoint } from "./population.ts";
import { type PortSet, subtract } from "./ports.ts";
import type { Snapshot, SnapshotNamespace } from "./snapshot.ts";

/** A change that would let denied traffic through. Config and policies are offered only once the evaluator agrees. */
export type Remedy =
  | {
      readonly kind: "config";
      /** What to add under `nsjoin:namespaces`. */
      readonly namespaces: Record<string, Addition>;
      /** The target, if the joiner's stack has to list it under `nsjoin:external`. */
      readonly external?: string;
    }
  | { readonly kind: "evicted"; readonly target: string; readonly gate: string; readonly joiner: string }
  | { readonly kind: "policies"; readonly policies: NetworkPolicy[] };

type Addition = Pick<NamespaceConfig, "gates" | "joins">;
type ConfigRemedy = Extract<Remedy, { kind: "config" }>;

/** `ports` must all pass. Without them, any one will do. */
export function remedy(evaluator: Evaluator, from: string, to: string, ports?: PortSet): Remedy | undefined {
  const [source, destination] = [evaluator.endpoints(from)[0], evaluator.endpoints(to)[0]];
  if (!source || !destination) return undefined;
  const pair = onlyThese(evaluator.snapshot, [source.namespace, destination.namespace]);
  const works = (changed: Snapshot) => {
    const open = new Evaluator(changed, evaluator.level).ports(from, to);
    return ports ? subtract(ports, open).length === 0 : open.length > 0;
  };
  const policies = policyChoices(source, destination, evaluator.verdict(from, to, ports), ports);
  return (
    eviction(pair, source.namespace, destination.namespace) ??
    joinChoices(pair, source, destination, ports).find(({ namespaces }) => works(withConfig(pair, namespaces))) ??
    policies.find(({ policies }) => works({ ...pair, policies: [...pair.policies, ...policies] }))
  );
}

/** A target that has turned a joiner away has decided, and a way round that is no advice to give. */
function eviction(snapshot: Snapshot, joiner: SnapshotNamespace, target: SnapshotNamespace): Remedy | undefined {
  const gate = gatesOf(target).find((gate) =>
    policyNamed(snapshot, target, gatePolicyName(gate))
      ?.spec.ingress?.flatMap(({ from = [] }) =>
        from.flatMap(({ namespaceSelector }) => requirements(namespaceSelector)),
      )
      .some(({ key, operator, values }) => key === NAME_LABEL && operator === "NotIn" && values?.includes(joiner.name)),
  );
  return gate ? { kind: "evicted", target: target.name, gate, joiner: joiner.name } : undefined;
}

/** Joins that nsjoin's rules permit: through each gate that there is, and then through a new one. */
function joinChoices(snapshot: Snapshot, source: Endpoint, destination: Endpoint, ports?: PortSet): ConfigRemedy[] {
  const [from, to] = [source.namespace, destination.namespace];
  if (from === to || !lifetimeOf(from) || !lifetimeOf(to)) return [];
  const inbound = lifetimeOf(from) === "long-lived" && lifetimeOf(to) === "short-lived";
  const [joiner, target] = inbound ? [to, from] : [from, to];
  const sameStack = annotationsOf(joiner)[OWNER] === annotationsOf(target)[OWNER];
  if (!sameStack && lifetimeOf(target) === "short-lived") return [];

  const pods = destination.pod && { pods: lastingLabels(destination.pod.labels) };
  const choice = (gate: string, gates?: Addition["gates"]): ConfigRemedy => {
    const wanted: Direction = inbound ? "inbound" : "outbound";
    const direction = (joiner.labels[gateLabel(target.name, gate)] ?? wanted) === wanted ? wanted : "both";
    const joins = [{ to: target.name, gate, direction, ...(inbound && pods) } as const];
    const namespaces = { ...(gates && { [target.name]: { gates } }), [joiner.name]: { joins } };
    return { kind: "config", namespaces, ...(!sameStack && { external: target.name }) };
  };
  const existing = gatesOf(target);
  let fresh = ports && !inbound ? `port-${ports[0]?.first}` : DEFAULT_GATE;
  for (let n = 2; existing.includes(fresh); n++) fresh = `gate-${n}`;
  const gate = inbound
    ? { ...(policyNamed(snapshot, target, RESTRICT_EGRESS) && { reachJoiners: true }) }
    : { ...pods, ...(ports && { ports: configPorts(ports) }) };
  // The default gate tends to be the widest, so a question about one port tries it last.
  const rank = (name: string) => Number((name === DEFAULT_GATE) === Boolean(ports));
  return [
    ...existing.toSorted((a, b) => rank(a) - rank(b)).map((name) => choice(name)),
    choice(fresh, { [fresh]: gate }),
  ];
}

/** The snapshot with the labels and policies that the program would make of these gates and joins. */
function withConfig(snapshot: Snapshot, additions: Record<string, Addition>): Snapshot {
  const namespaces = new Map(snapshot.namespaces);
  const policies = [...snapshot.policies];
  for (const live of snapshot.namespaces.values()) {
    const egress = policyNamed(snapshot, live, RESTRICT_EGRESS) ? "restricted" : "open";
    const config = { lifetime: "short-lived", egress, ...additions[live.name] } as const;
    const stack = stackModel("", { namespaces: { [live.name]: config } });
    for (const model of stack.namespaces) {
      const { namespace, gates, joins } = namespaceManifests(model, stack);
      const labels = { ...live.labels, ...namespace.metadata.labels, [LIFETIME_LABEL]: lifetimeOf(live) ?? "" };
      namespaces.set(live.name, { ...live, labels });
      policies.push(...[...gates, ...joins].flatMap((part) => part.policies));
    }
  }
  return { ...snapshot, namespaces, policies };
}

/** Plain policies, for one side and then for both. A side with open pods gets none, as it would close them. */
function policyChoices(source: Endpoint, destination: Endpoint, { egress, ingress }: Verdict, ports?: PortSet) {
  const closed = ({ allowedBy }: Verdict["egress"]) => allowedBy.every(({ rule }) => rule);
  const into = closed(ingress) ? [plainPolicy("Ingress", destination, source, ports)] : [];
  const out = closed(egress) ? [plainPolicy("Egress", source, destination, ports)] : [];
  return [into, out, [...out, ...into]].map((policies) => ({ kind: "policies" as const, policies }));
}

function plainPolicy(type: PolicyType, own: Endpoint, other: Endpoint, ports?: PortSet): NetworkPolicy {
  const podsOf = ({ pod }: Endpoint) => podSelector(pod && lastingLabels(pod.labels));
  const peers = [
    { namespaceSelector: namespaceNamed(other.namespace.name), ...(other.pod && { podSelector: podsOf(other) }) },
  ];
  const name = fitName(`${type === "Ingress" ? "ingress-from" : "egress-to"}-${other.name.replace("/", "-")}`);
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name, namespace: own.namespace.name },
    spec: {
      podSelector: podsOf(own),
      policyTypes: [type],
      ...(type === "Ingress"
        ? { ingress: [{ from: peers, ...onPorts(ports) }] }
        : { egress: [{ to: peers, ...onPorts(ports) }] }),
    },
  };
}

/** Without those that a controller gives to one revision or one replica. */
function lastingLabels(labels: Labels): Labels {
  const fleeting = /(^|\/)(pod-template-(hash|generation)|controller-(revision-hash|uid)|pod-(name|index))$/;
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !fleeting.test(key)));
}

function configPorts(ports: PortSet): string[] {
  return ports.map(({ protocol, first, last }) => `${first === last ? first : `${first}-${last}`}/${protocol}`);
}

function onlyThese(snapshot: Snapshot, kept: SnapshotNamespace[]): Snapshot {
  const namespaces = new Map(kept.map((namespace) => [namespace.name, namespace]));
  return {
    ...snapshot,
    namespaces,
    policies: snapshot.policies.filter(({ metadata }) => namespaces.has(metadata.namespace)),
    workloads: snapshot.workloads.filter(({ namespace }) => namespaces.has(namespace)),
  };
}

function policyNamed({ policies }: Snapshot, { name: namespace }: SnapshotNamespace, name: string) {
  return policies.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
}

function lifetimeOf({ labels }: SnapshotNamespace): Lifetime | undefined {
  const lifetime = labels[LIFETIME_LABEL];
  return lifetime === "long-lived" || lifetime === "short-lived" ? lifetime : undefined;
}

function gatesOf(namespace: SnapshotNamespace): string[] {
  return advertisedGates(annotationsOf(namespace));
}

function annotationsOf({ object }: SnapshotNamespace): Record<string, string> {
  return object?.metadata.annotations ?? {};
}
