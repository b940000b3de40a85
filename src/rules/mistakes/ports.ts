import type { Peer, PolicyPort } from "../../kube/objects.ts";
import { matches, requirements } from "../../kube/selector.ts";
import { mayHoldPods } from "../../reach/connections/address-blocks.ts";
import { intersect } from "../../reach/connections/ports.ts";
import type { Endpoint } from "../../reach/evaluator/population.ts";
import { quote, someOf } from "../../wording.ts";
import { finding, type RuleName } from "../catalogue.ts";
import { isOfSystemPeers } from "../default-policies.ts";
import { type Network, podWith } from "../network.ts";
import { type Mistake, withRuleChanged } from "./correction.ts";
import { containerPort, destinationsOf, type KnownPods, podsBehind } from "./known-pods.ts";
import type { LocatedRule } from "./located-rules.ts";

const AMBIENT_LABEL = "istio.io/dataplane-mode";
const TUNNEL_PORT = 15008;

/** A peer that takes in more namespaces than this is judged by the first of them. */
const MOST_SAMPLES = 20;

interface Fault {
  readonly message: string;
  /** The ports that a fix would open, or choose from. */
  readonly missing: readonly PolicyPort[];
}

/** The ports of a rule that lead nowhere. */
export function portFindings(rule: LocatedRule, network: Network, known: KnownPods): Mistake[] {
  const { metadata } = rule.policy;
  const found = (name: RuleName, fault: Fault | undefined): Mistake[] => {
    if (!fault) return [];
    const corrected = withRuleChanged(rule, { ports: [...rule.ports, ...fault.missing] });
    return [{ ...finding(name, metadata, `${rule.place} ${fault.message}`), corrected }];
  };
  // A system peer's ports are the same for every namespace, whether or not its pods have them.
  const isForEveryNamespace = isOfSystemPeers(rule.policy);
  return [
    ...rule.ports.flatMap((port) => [
      ...found("service-port", servicePortFault(rule, port, network)),
      ...found("unknown-port-name", isForEveryNamespace ? undefined : portNameFault(rule, port, network, known)),
    ]),
    ...found("ambient-tunnel-port", tunnelFault(rule, network)),
  ];
}

function servicePortFault(rule: LocatedRule, { protocol = "TCP", port, endPort }: PolicyPort, network: Network) {
  if (typeof port !== "number" || endPort) return undefined;
  const home = rule.policy.metadata.namespace;
  for (const destination of destinationsOf(rule)) {
    const namespaces = network.namespacesOf(destination, home);
    if (namespaces.length > MOST_SAMPLES) continue;
    const takesIn = ({ pod }: Endpoint) => matches(destination.podSelector, pod?.labels ?? {});
    const routes = namespaces
      .flatMap(({ name }) => network.servicesIn(name))
      .flatMap((service) =>
        podsBehind(service, network)
          .filter(takesIn)
          .flatMap((pod) => service.ports.map((via) => ({ service, pod, via, target: containerPort(via, pod) }))),
      )
      .filter(({ via }) => via.protocol === protocol);
    const listens = namespaces
      .flatMap(({ name }) => network.podsIn(name, destination.podSelector))
      .some(({ pod }) => pod?.ports?.some((own) => own.port === port && own.protocol === protocol));
    if (listens || routes.some(({ target }) => target === port)) continue;
    for (const { service, pod, via, target } of routes) {
      if (via.port !== port || target === undefined) continue;
      const wanted = [{ protocol, first: target, last: target }];
      const isDenied = farEnds(rule, network).some((far) => {
        const [own, peer] = rule.type === "Ingress" ? [pod, far] : [far, pod];
        return intersect(network.mayAllow(rule.type, own, peer), wanted).length === 0;
      });
      if (isDenied) {
        const message = `allows ${protocol}/${port}, which is the port of the Service ${service.namespace}/${service.name}. The Service leads to ${target} on the pods, and that port is denied.`;
        return { message, missing: [{ protocol, port: target }] };
      }
    }
  }
  return undefined;
}

/** Pods that a rule lets connect: those of its peers on ingress, and the policy's own on egress. */
function farEnds(rule: LocatedRule, network: Network): Endpoint[] {
  const { metadata, spec } = rule.policy;
  const sources = rule.type === "Ingress" ? rule.peers : [{ podSelector: spec.podSelector }];
  const pods = sources.flatMap((peer) => samplesOf(peer, metadata.namespace, network));
  // A pod that no selector takes in stands for addresses, and for the joiners that a gate does not have yet.
  const needsStranger = pods.length === 0 && rule.type === "Ingress";
  return needsStranger ? [podWith(network.namespace(""), {})] : pods;
}

function samplesOf(peer: Peer, home: string, network: Network): Endpoint[] {
  return network
    .namespacesOf(peer, home)
    .slice(0, MOST_SAMPLES)
    .flatMap((namespace) => {
      const pods = network.podsIn(namespace.name, peer.podSelector).slice(0, MOST_SAMPLES);
      return pods.length > 0
        ? pods
        : (network.somePod(namespace, { all: requirements(peer.podSelector), none: [] }) ?? []);
    });
}

function portNameFault(rule: LocatedRule, { protocol = "TCP", port }: PolicyPort, network: Network, known: KnownPods) {
  if (typeof port !== "string") return undefined;
  // Only a pod gives a port a name.
  if (
    rule.type === "Egress" &&
    rule.peers.length > 0 &&
    rule.peers.every((peer) => peer.ipBlock && !mayHoldPods(peer))
  ) {
    return {
      message: `names the port ${quote(port)}, and addresses outside the cluster have no named ports.`,
      missing: [],
    };
  }
  const groups = destinationsOf(rule).map((peer) => known.ofPeer(peer, rule.policy.metadata.namespace));
  const pods = groups.flatMap((group) => group ?? []);
  if (groups.includes(undefined) || pods.length === 0) return undefined;
  const named = pods.flatMap(({ pod }) => pod?.namedPorts ?? []).filter((own) => own.protocol === protocol);
  if (named.some(({ name }) => name === port)) return undefined;
  const service = [...new Set(pods.map(({ namespace }) => namespace.name))]
    .flatMap((namespace) => network.servicesIn(namespace))
    .find(({ ports }) => ports.some(({ name }) => name === port));
  const message = [
    `names the ${protocol} port ${quote(port)}, which none of the pods has.`,
    ...(service ? [`It is the name of a port of the Service ${service.namespace}/${service.name}.`] : []),
    ...(named.length > 0 ? [`Their named ports: ${someOf([...new Set(named.map(({ name }) => name))], 5)}.`] : []),
  ].join(" ");
  return { message, missing: pods.flatMap(({ pod }) => pod?.ports ?? []) };
}

function tunnelFault(rule: LocatedRule, network: Network): Fault | undefined {
  const { policy, type, peers, ports } = rule;
  const home = policy.metadata.namespace;
  if (!ports.some(({ protocol = "TCP" }) => protocol === "TCP")) return undefined;
  const mayBeAmbient = isAmbient({ namespace: network.namespace(home) }) || network.podsIn(home).some(isAmbient);
  if (!mayBeAmbient) return undefined;
  const own = samplesOf({ podSelector: policy.spec.podSelector }, home, network).filter(isAmbient);
  const others = (peers.length > 0 ? peers : [{ namespaceSelector: { matchLabels: { [AMBIENT_LABEL]: "ambient" } } }])
    .flatMap((peer) => samplesOf(peer, home, network))
    .filter(isAmbient);
  const tunnel = [{ protocol: "TCP", first: TUNNEL_PORT, last: TUNNEL_PORT }] as const;
  const cut = others.find((peer) =>
    own.some((pod) => intersect(network.mayAllow(type, pod, peer), tunnel).length === 0),
  );
  if (!cut) return undefined;
  const message = `leaves out TCP/${TUNNEL_PORT}. Istio's ambient mesh tunnels the traffic ${type === "Ingress" ? "from" : "to"} ${quote(cut.namespace.name)} through that port, so it is denied.`;
  return { message, missing: [{ port: TUNNEL_PORT }] };
}

/** A pod's own label overrides its namespace's, and a pod with a sidecar stays out of the ambient mesh. */
function isAmbient({ namespace, pod }: Pick<Endpoint, "namespace" | "pod">): boolean {
  const hasSidecar = pod?.labels["security.istio.io/tlsMode"] === "istio";
  return (
    (pod?.labels[AMBIENT_LABEL] ?? namespace.labels[AMBIENT_LABEL]) === "ambient" && !hasSidecar && !pod?.hostNetwork
  );
}
