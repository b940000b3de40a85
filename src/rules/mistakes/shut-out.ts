import { requirements } from "../../kube/selector.ts";
import { formatPorts, onePort, type PortSet, sharePort } from "../../reach/connections/ports.ts";
import { portsAt, rulePorts } from "../../reach/evaluator/openings.ts";
import { ANYONE_OUTSIDE, apiServerEnd, type OutsideEnd } from "../../reach/evaluator/outside.ts";
import { type Endpoint, endpoint } from "../../reach/evaluator/population.ts";
import { mayLack } from "../../reach/snapshot/gaps.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Backend, ServicePort } from "../../reach/snapshot/surroundings.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { grantsAccess, OPENSHIFT_PEER_LABELS } from "../../stack/model/labels.ts";
import type { PortRange } from "../../stack/model/ports.ts";
import { quote } from "../../wording.ts";
import { type AnyPolicy, type Party, rulesFor } from "../any-policy.ts";
import { finding } from "../catalogue.ts";
import { Network, podWith } from "../network.ts";
import { CALLERS, CONTROL_PLANES, TUNNELS } from "./callers.ts";
import { containerPort, podsBehind } from "./known-pods.ts";
import { mistakenRoute } from "./ports.ts";

/** A port of a pod that something outside the pod's namespace must reach. */
interface RequiredIngress extends Pick<Backend, "declaredBy" | "mayCallFromInside"> {
  readonly caller: keyof typeof CALLERS;
  /** Such as `the pods of the Service web`. */
  readonly pods: string;
  /** The Service's port, if the calls come through one. */
  readonly via?: ServicePort;
  readonly pod: Endpoint;
  readonly port: PortRange;
}

export function requiredIngress(network: Network, namespace: string): RequiredIngress[] {
  const backends = network.backendsIn(namespace);
  const throughServices = network.servicesIn(namespace).flatMap((service) =>
    service.ports.flatMap((via) => {
      const callers: Pick<RequiredIngress, "caller" | "declaredBy">[] = backends.filter(
        (backend) => backend.service === service.name && [via.port, via.name].includes(backend.port),
      );
      if (service.type === "LoadBalancer") {
        callers.push({ caller: "loadBalancer", declaredBy: `the LoadBalancer ${namespace}/${service.name}` });
      }
      const pods = `the pods of the Service ${service.name}`;
      return callers.flatMap((caller) =>
        podsBehind(service, network).flatMap((pod) =>
          on({ ...caller, pods, via, pod }, via.protocol, containerPort(via, pod)),
        ),
      );
    }),
  );
  const direct = backends.flatMap(({ pods: selector, port, ...backend }) => {
    if (!selector) return [];
    const isSolver = backend.caller === "acme";
    const found = isSolver
      ? [podWith(network.namespace(namespace), { labels: selector.matchLabels })]
      : network.podsIn(namespace, selector);
    return found.flatMap((pod) => {
      const pods = isSolver ? "cert-manager's solver pods" : `the pods of ${quote(pod.pod?.name)}`;
      return on({ ...backend, pods, pod }, "TCP", containerPort({ protocol: "TCP", targetPort: port }, pod));
    });
  });
  return [...throughServices, ...direct];
}

function on(rest: Omit<RequiredIngress, "port">, protocol: PortRange["protocol"], number?: number): RequiredIngress[] {
  if (number === undefined || rest.pod.pod?.hostNetwork) return [];
  return [{ ...rest, port: { protocol, first: number, last: number } }];
}

/**
 * The pods that no rule lets their callers reach, or lets out to their mesh's control plane. A message does not depend
 * on which policy isolates the pods, so the findings of two snapshots can be compared by namespace and message.
 * A Service's port is left out if a rule of the `audited` policies has a `service-port` finding for it.
 */
export function shutOutFindings(
  snapshot: Snapshot,
  network = new Network(snapshot),
  audited: readonly AnyPolicy[] = [],
): Finding[] {
  const namespaces = [...snapshot.namespaces.keys()].filter((name) => network.showsPoliciesIn(name));
  const everyPod = network.podsAnywhere(undefined);
  const podsOf = new Map(
    Object.values(CALLERS).map((caller) => [caller, everyPod.filter(({ pod }) => caller.isPod?.(pod?.labels ?? {}))]),
  );
  const shutOut = namespaces
    .flatMap((namespace) => requiredIngress(network, namespace))
    .filter((required) => !mayGetIn(required, podsOf.get(CALLERS[required.caller]) ?? [], network));
  const rules = shutOut.length > 0 ? audited.flatMap((policy) => rulesFor(policy, "Ingress")) : [];
  const mistaken = new Set(rules.flatMap((rule) => rule.ports.map((port) => mistakenRoute(rule, port, network)?.via)));
  const findings = [
    ...shutOut
      .filter(({ via }) => !via || !mistaken.has(via))
      .map((required) => finding("shut-out", blamed("Ingress", required.pod, network), describe(required))),
    ...controlPlaneFindings(everyPod, network),
  ];
  return [...new Map(findings.map((found) => [`${found.namespace} ${found.message}`, found])).values()];
}

/** The namespace's own policy that isolates a pod, or else the namespace. */
function blamed(type: "Ingress" | "Egress", pod: Endpoint, network: Network): { name: string; namespace?: string } {
  const isolating = network.policiesFor(pod).filter((it) => it.metadata.namespace && it.isolates.includes(type));
  const policy = isolating.find((it) => rulesFor(it, type).length === 0) ?? isolating[0];
  return policy?.metadata ?? { name: pod.namespace.name };
}

function mayGetIn(required: RequiredIngress, callers: readonly Endpoint[], network: Network): boolean {
  const { caller, pod, port } = required;
  const admits = (end: Endpoint | OutsideEnd, ports: PortSet = [port]) => network.mayAllow("Ingress", pod, end, ports);
  // Managed clusters send the API server's calls through agent pods in kube-system, whose labels vary.
  const anyAgent = endpoint(network.namespace("kube-system"));
  if (caller === "apiServer") return admits(apiServerEnd(network.snapshot)) || admits(anyAgent);
  // A cloud's load balancer serves an Ingress from outside the cluster.
  if (admits(ANYONE_OUTSIDE)) return true;
  if (caller === "loadBalancer") return false;
  // A caller in the pod's own mesh comes through its tunnel.
  const ports = [port, ...TUNNELS.filter(({ holds }) => holds(pod)).flatMap(({ port }) => onePort("TCP", port))];
  if (callers.some((end) => admits(end, ports))) return true;
  return network
    .rulesFor("Ingress", pod)
    .filter((rule) => sharePort(portsAt(rulePorts(rule.ports), pod.pod), ports))
    .some(({ peers }) => peers.some((peer) => mayHoldUnseenCaller(peer, required, callers.length > 0, network)));
}

/** Whether a peer may take in a caller that the source does not show. A gate without joiners admits nobody. */
function mayHoldUnseenCaller(peer: Party, required: RequiredIngress, showsCallers: boolean, network: Network): boolean {
  const asked = requirements(peer.namespaceSelector);
  if (peer.isOther || asked.some(({ key }) => Object.hasOwn(OPENSHIFT_PEER_LABELS, key))) return true;
  const { snapshot } = network;
  const home = required.pod.namespace.name;
  const mayHoldOne = (name: string) =>
    mayLack(snapshot, "Pod", name) !== undefined || (!showsCallers && (name !== home || required.mayCallFromInside));
  if (network.namespacesOf(peer, home).some(({ name }) => mayHoldOne(name))) return true;
  if (!peer.namespaceSelector || asked.some(({ key }) => grantsAccess(key))) return false;
  const names = network.directory.naming(peer)?.names;
  // A source that lists no namespace at all does not show one to be gone.
  const isGone = (name: string) => required.pod.namespace.object && network.directory.dead(peer).includes(name);
  if (names) return names.some((name) => !snapshot.namespaces.has(name) && !isGone(name) && mayHoldOne(name));
  const isUnmet = !showsCallers && network.namespacesOf(peer, home).length === 0;
  return isUnmet || mayLack(snapshot, "Namespace") !== undefined;
}

function describe({ caller, declaredBy, pods, via, port }: RequiredIngress): string {
  const { who, remark } = CALLERS[caller];
  const translation = via && via.port !== port.first ? `, which is where the Service's port ${via.port} leads` : "";
  return `No rule admits ${who} to ${pods} on ${formatPorts([port])}${translation}, and ${declaredBy} needs that.${remark ? ` ${remark}` : ""}`;
}

function controlPlaneFindings(pods: readonly Endpoint[], network: Network): Finding[] {
  return CONTROL_PLANES.flatMap(({ mesh, holds, pods: matchLabels, port }) => {
    const servers = network.podsAnywhere({ matchLabels });
    const reaches = (pod: Endpoint) =>
      servers.some((server) => network.mayAllow("Egress", pod, server, onePort("TCP", port)));
    return (servers.length > 0 ? pods : [])
      .filter((pod) => holds(pod) && network.showsPoliciesIn(pod.namespace.name) && !reaches(pod))
      .map((pod) => {
        const where = `${quote(servers[0]?.namespace.name)} on TCP/${port}`;
        const message = `No rule lets the pods of ${quote(pod.pod?.name)} out to ${where}, and their ${mesh} proxy needs that.`;
        return finding("shut-out", blamed("Egress", pod, network), message);
      });
  });
}
