import type { PolicyPort } from "../../kube/objects.ts";
import { mayHoldPods } from "../../reach/connections/address-blocks.ts";
import { onePort } from "../../reach/connections/ports.ts";
import { quote, someOf } from "../../wording.ts";
import { type AllowRule, findingIn } from "../any-policy.ts";
import type { RuleName } from "../catalogue.ts";
import type { Network } from "../network.ts";
import { isOfSystemPeers } from "../recognition/own-policies.ts";
import { TUNNELS, type Tunnel } from "./callers.ts";
import { type CorrectableFinding, withRuleChanged } from "./correction.ts";
import { deniesAClient, destinationsOf, serviceRoutes, singledOut } from "./known-pods.ts";

interface Fault {
  readonly message: string;
  /** The ports that a fix would open, or choose from. */
  readonly missing: readonly PolicyPort[];
}

/** The ports of a rule that lead nowhere. */
export function portFindings(rule: AllowRule, network: Network): CorrectableFinding[] {
  const { policy } = rule;
  const found = (name: RuleName, fault: Fault | undefined): CorrectableFinding[] => {
    if (!fault) return [];
    const corrected = withRuleChanged(rule, { ports: [...rule.ports, ...fault.missing] });
    return [{ ...findingIn(policy, name, `${rule.place} ${fault.message}`), corrected }];
  };
  // A system peer's ports are the same for every namespace, whether or not its pods have them.
  const isForEveryNamespace = policy.plain && isOfSystemPeers(policy.plain);
  return [
    ...rule.ports.flatMap((port) => [
      ...found("service-port", servicePortFault(rule, port, network)),
      ...found("unknown-port-name", isForEveryNamespace ? undefined : portNameFault(rule, port, network)),
    ]),
    ...TUNNELS.flatMap((tunnel) => found(tunnel.rule, tunnelFault(rule, tunnel, network))),
  ];
}

function servicePortFault(rule: AllowRule, port: PolicyPort, network: Network): Fault | undefined {
  const route = mistakenRoute(rule, port, network);
  if (!route) return undefined;
  const { service, via, target } = route;
  const message = `allows ${via.protocol}/${via.port}, which is the port of the Service ${service.namespace}/${service.name}. The Service leads to ${target} on the pods, and that port is denied.`;
  return { message, missing: [{ protocol: via.protocol, port: target }] };
}

/** The route of a Service whose own port a rule allows, while the port that it leads to is denied. */
export function mistakenRoute(rule: AllowRule, { protocol = "TCP", port, endPort }: PolicyPort, network: Network) {
  if (typeof port !== "number" || endPort) return undefined;
  for (const destination of singledOut(rule, network)) {
    const namespaces = network.namespacesOf(destination, rule.policy.metadata.namespace);
    const routes = namespaces
      .flatMap(({ name }) => serviceRoutes(name, destination.podSelector, network))
      .filter(({ via }) => via.protocol === protocol);
    const listens = namespaces
      .flatMap(({ name }) => network.podsIn(name, destination.podSelector))
      .some(({ pod }) => pod?.ports?.some((own) => own.port === port && own.protocol === protocol));
    if (listens || routes.some(({ target }) => target === port)) continue;
    const denied = routes.find(
      ({ pod, via, target }) =>
        via.port === port && target && deniesAClient(rule, pod, onePort(protocol, target), network),
    );
    if (denied) return denied;
  }
  return undefined;
}

function portNameFault(rule: AllowRule, { protocol = "TCP", port }: PolicyPort, network: Network) {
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
  const groups = destinationsOf(rule).map((peer) => network.allPodsOf(peer, rule.policy.metadata.namespace));
  const pods = groups.flatMap((group) => group ?? []);
  if (groups.includes(undefined) || pods.length === 0) return undefined;
  const named = pods.flatMap(({ pod }) => pod?.namedPorts ?? []).filter((own) => own.protocol === protocol);
  if (named.some(({ name }) => name === port)) return undefined;
  // The other APIs can give a name for every protocol at once, and then it is enough that one protocol has it.
  const protocols = rule.policy.plain ? [] : rule.ports.filter((it) => it.port === port).map((it) => it.protocol);
  const isOfAnother = pods.some(({ pod }) =>
    pod?.namedPorts.some((it) => it.name === port && protocols.includes(it.protocol)),
  );
  if (isOfAnother || protocols.indexOf(protocol) > 0) return undefined;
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

function tunnelFault(rule: AllowRule, { mesh, port, holds }: Tunnel, network: Network): Fault | undefined {
  const { policy, type, peers, ports } = rule;
  const home = policy.metadata.namespace;
  if (!ports.some(({ protocol = "TCP" }) => protocol === "TCP")) return undefined;
  if (home && !holds({ namespace: network.namespace(home) }) && !network.podsIn(home).some(holds)) return undefined;
  const own = rule.own.flatMap((party) => network.samplesOf(party, home)).filter(holds);
  // A rule for everyone is for the pod's own neighbours too.
  const others = peers.length > 0 ? peers.flatMap((peer) => network.samplesOf(peer, home)).filter(holds) : own;
  const cut = others.find((peer) => own.some((pod) => !network.mayAllow(type, pod, peer, onePort("TCP", port))));
  if (!cut) return undefined;
  const message = `leaves out TCP/${port}. ${mesh} tunnels the traffic ${type === "Ingress" ? "from" : "to"} ${quote(cut.namespace.name)} through that port, so it is denied.`;
  return { message, missing: [{ port }] };
}
