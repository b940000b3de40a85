import type { LabelSelector } from "../../kube/objects.ts";
import { matches, requirements } from "../../kube/selector.ts";
import type { PortSet } from "../../reach/connections/ports.ts";
import type { Endpoint } from "../../reach/evaluator/population.ts";
import type { Service, ServicePort } from "../../reach/snapshot/surroundings.ts";
import type { AllowRule, Party } from "../any-policy.ts";
import { MOST_SAMPLES, type Network, podWith } from "../network.ts";
import { isOpenEnded } from "../recognition/named-peers.ts";

/** The pods that a rule's ports are on, as peers of the rule's policy. */
export function destinationsOf({ type, own, peers }: AllowRule): readonly Party[] {
  return type === "Ingress" ? own : peers;
}

/** The destinations that a rule's ports are surely meant for. A port for a whole cluster, or for addresses too, is not. */
export function singledOut(rule: AllowRule, network: Network): Party[] {
  const all = destinationsOf(rule);
  const isAlsoForOthers = all.some(({ ipBlock, isOther }) => ipBlock || isOther);
  return all.filter((party) => {
    const { length } = network.namespacesOf(party, rule.policy.metadata.namespace);
    if (party.isVague || length > MOST_SAMPLES) return false;
    return requirements(party.podSelector).length > 0 || (length === 1 && !isOpenEnded(party) && !isAlsoForOthers);
  });
}

/** Some of the pods that a rule lets connect: those of its peers on ingress, and the policy's own on egress. */
export function clientsOf({ policy, type, own, peers }: AllowRule, network: Network): Endpoint[] {
  const pods = (type === "Ingress" ? peers : own).flatMap((peer) => network.samplesOf(peer, policy.metadata.namespace));
  // A pod that no selector takes in stands for addresses, and for the joiners that a gate does not have yet.
  return pods.length === 0 && type === "Ingress" ? [podWith(network.namespace(""), {})] : pods;
}

/** Whether a rule's side surely denies one of its clients these ports of a pod. */
export function deniesAClient(rule: AllowRule, pod: Endpoint, ports: PortSet, network: Network): boolean {
  return clientsOf(rule, network).some((client) => {
    const [own, peer] = rule.type === "Ingress" ? [pod, client] : [client, pod];
    return !network.mayAllow(rule.type, own, peer, ports);
  });
}

/** The pods behind a Service. Where the source shows none, one pod with the Service's labels stands in for them. */
export function podsBehind({ namespace, selector }: Service, network: Network): Endpoint[] {
  if (!selector) return [];
  const pods = network.podsIn(namespace, { matchLabels: selector });
  return pods.length > 0 ? pods : [podWith(network.namespace(namespace), { labels: selector })];
}

/** The port of a pod that a Service's port leads to. Undefined if the pod has no port of that name. */
export function containerPort(
  { targetPort, protocol }: Pick<ServicePort, "targetPort" | "protocol">,
  { pod }: Endpoint,
): number | undefined {
  if (typeof targetPort === "number") return targetPort;
  return pod?.namedPorts.find((port) => port.name === targetPort && port.protocol === protocol)?.port;
}

/** Each port of each Service in a namespace, with the pods among `selector`'s that it leads to, and their own port. */
export function serviceRoutes(namespace: string, selector: LabelSelector | undefined, network: Network) {
  return network.servicesIn(namespace).flatMap((service) =>
    podsBehind(service, network)
      .filter(({ pod }) => matches(selector, pod?.labels ?? {}))
      .flatMap((pod) => service.ports.map((via) => ({ service, via, pod, target: containerPort(via, pod) }))),
  );
}
