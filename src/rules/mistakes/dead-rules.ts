import type { PolicyPort } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { formatPorts, onePort, type PortSet, sharePort } from "../../reach/connections/ports.ts";
import { portsAt, rulePorts } from "../../reach/evaluator/openings.ts";
import { apiServerEnd, type OutsideEnd } from "../../reach/evaluator/outside.ts";
import type { Endpoint } from "../../reach/evaluator/population.ts";
import type { Service } from "../../reach/snapshot/surroundings.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { quote, someOf } from "../../wording.ts";
import { type AllowRule, findingIn, type Party } from "../any-policy.ts";
import { MOST_SAMPLES, type Network } from "../network.ts";
import { isOfSystemPeers } from "../recognition/own-policies.ts";
import { type CorrectableFinding, withRuleChanged } from "./correction.ts";
import { clientsOf, containerPort, deniesAClient, podsBehind, serviceRoutes, singledOut } from "./known-pods.ts";

/** The parts of a rule that can never match a connection. */
export function deadRuleFindings(rule: AllowRule, network: Network): CorrectableFinding[] {
  const { policy, place, peers, ports } = rule;
  if (policy.plain && isOfSystemPeers(policy.plain)) return [];
  const found = (message: string) => findingIn(policy, "carries-nothing", `${place} ${message}`);
  const messages = peers.flatMap(
    (peer) => (peer.ipBlock ? serviceAddress(rule, peer.ipBlock.cidr, network) : refusal(rule, peer, network)) ?? [],
  );
  return [
    ...messages.map(found),
    ...ports.flatMap((port) => {
      const protocol = protocolMeant(rule, port, network);
      if (!protocol) return [];
      const message = `allows ${port.protocol ?? "TCP"}/${port.port}, and the pods listen only on ${protocol}/${port.port}. Write protocol: ${protocol}.`;
      return { ...found(message), corrected: withRuleChanged(rule, { ports: [...ports, { ...port, protocol }] }) };
    }),
  ];
}

/** The protocol under which a rule's pods have its port, if that is not the rule's own and is denied. */
function protocolMeant(rule: AllowRule, { protocol = "TCP", port, endPort }: PolicyPort, network: Network) {
  if (typeof port !== "number" || endPort) return undefined;
  const listening = singledOut(rule, network).flatMap((party) =>
    network.namespacesOf(party, rule.policy.metadata.namespace).flatMap(({ name }) => [
      ...network
        .podsIn(name, party.podSelector)
        .flatMap((pod) => (pod.pod?.ports ?? []).map((own) => ({ ...own, pod, isSure: own.protocol !== "TCP" }))),
      ...serviceRoutes(name, party.podSelector, network).map(({ via, pod, target }) => ({
        ...via,
        port: target,
        pod,
        isSure: true,
      })),
    ]),
  );
  const onPort = listening.filter((each) => each.port === port);
  if (onPort.some((each) => each.protocol === protocol)) return undefined;
  // A container's port is TCP if its author left the protocol out, which shows nothing of how it listens.
  return onPort.find((each) => each.isSure && deniesAClient(rule, each.pod, onePort(each.protocol, port), network))
    ?.protocol;
}

/** A node rewrites a Service's address to a back end's before any policy sees the connection. */
function serviceAddress(rule: AllowRule, cidr: string, network: Network): string | undefined {
  const { workloads } = network.snapshot;
  if (rule.type === "Ingress") return undefined;
  // A node's own DNS cache takes the DNS Service's address for itself.
  const isCached = ({ ports }: Service) =>
    ports.some(({ port }) => port === 53) && workloads.some(({ name }) => /node-?local-?dns/.test(name));
  const opened = rulePorts(rule.ports).ports;
  const held = network.servicesAt(cidr);
  if (held.some(isCached)) return undefined;
  for (const service of held.slice(0, MOST_SAMPLES)) {
    for (const { end, ports, name } of backEnds(service, opened, network)) {
      const isDenied = (client: Endpoint) => !network.mayAllow("Egress", client, end, ports);
      if (!clientsOf(rule, network).some(isDenied)) continue;
      return `allows ${cidr}, for the Service ${service.namespace}/${service.name}. Policies see only where a Service leads, so allow ${name} on ${formatPorts(ports)} instead.`;
    }
  }
  return undefined;
}

/** Where a Service leads the ports that a rule opens. */
function backEnds(service: Service, opened: PortSet, network: Network) {
  const { snapshot } = network;
  return service.ports
    .filter(({ protocol, port }) => sharePort(opened, onePort(protocol, port)))
    .flatMap((via): { end: Endpoint | OutsideEnd; ports: PortSet; name: string }[] => {
      if (service.namespace === "default" && service.name === "kubernetes") {
        const { addresses = [], ports = [] } = snapshot.apiServer ?? {};
        const name = `the API server at ${someOf(addresses, 3)}`;
        return ports.slice(0, 1).map((port) => ({ end: apiServerEnd(snapshot), ports: onePort("TCP", port), name }));
      }
      return podsBehind(service, network).flatMap((end) => {
        const port = containerPort(via, end);
        return port && !end.pod?.hostNetwork ? { end, ports: onePort(via.protocol, port), name: "its pods" } : [];
      });
    });
}

/** A rule for pods of its own namespace, whose own policies let none of its traffic through. */
function refusal(rule: AllowRule, peer: Party, network: Network): string | undefined {
  const { policy, type } = rule;
  const home = policy.metadata.namespace;
  const isSpecific = [peer, ...rule.own].some(({ podSelector }) => requirements(podSelector).length > 0);
  if (!isSpecific || !network.meansOnlyHome(peer, home) || !network.showsPoliciesIn(home)) return undefined;
  // nsjoin lets restricted pods out to their whole namespace, even one that is closed inside.
  if (policy.plain && isManaged(policy.plain) && requirements(peer.podSelector).length === 0) return undefined;
  const others = network.allPodsOf(peer, home) ?? [];
  const own = rule.own.flatMap((party) => network.allPodsOf(party, home) ?? []);
  if ([...own, ...others].some(({ pod }) => pod?.hostNetwork)) return undefined;
  const otherSide = type === "Ingress" ? "Egress" : "Ingress";
  let isTried = false;
  for (const pod of own) {
    for (const other of others) {
      const wanted = portsAt(rulePorts(rule.ports), (type === "Ingress" ? pod : other).pod);
      if (network.mayAllow(otherSide, other, pod, wanted)) return undefined;
      isTried ||= wanted.length > 0;
    }
  }
  if (!isTried) return undefined;
  const names = (pods: Endpoint[]) => someOf([...new Set(pods.map(({ pod }) => quote(pod?.name)))], 3);
  return type === "Ingress"
    ? `admits ${names(others)}, and no egress rule lets that out to ${names(own)} on the same ports.`
    : `leads to ${names(others)}, and no ingress rule there admits ${names(own)} on the same ports.`;
}
