import ipaddr from "ipaddr.js";
import type { LabelSelector, Peer } from "../kube/objects.ts";
import { matches, NAME_LABEL, requirements } from "../kube/selector.ts";
import { blockHolds } from "../reach/connections/address-blocks.ts";
import { exampleLabels } from "../reach/connections/pod-condition.ts";
import { onePort, type PortSet, sharePort } from "../reach/connections/ports.ts";
import { portsAt, rulePorts } from "../reach/evaluator/openings.ts";
import type { Endpoint } from "../reach/evaluator/population.ts";
import { remembered } from "../remembered.ts";
import { DNS } from "../stack/manifests/egress.ts";
import type { Platform } from "../stack/model/stack.ts";
import type { AllowRule } from "./any-policy.ts";
import { type Network, podWith } from "./network.ts";

export interface DnsServer {
  readonly endpoint: Endpoint;
  /** The UDP port on which its pods listen. */
  readonly port: PortSet;
  /** Whether the source lacks the pods, so that only their usual label is known. */
  readonly isAssumed: boolean;
}

/** Every namespace with restricted egress asks for the same servers. */
const FOUND = new WeakMap<Network, Map<Platform | undefined, DnsServer[]>>();

/** The cluster's DNS pods, or stand-ins for them. Without a sign of the platform, either platform's will do. */
export function dnsServers(network: Network, platform?: Platform): DnsServer[] {
  const byPlatform = remembered(FOUND, network, () => new Map());
  return remembered(byPlatform, platform, () => findServers(network, platform ?? platformOf(network)));
}

function findServers(network: Network, platform: Platform | undefined): DnsServer[] {
  const servers = (platform ? [DNS[platform]] : Object.values(DNS)).flatMap(({ namespace, pods, port }) => {
    const services = network.servicesIn(namespace).filter(({ ports }) => ports.some(({ port }) => port === 53));
    const found = [pods, ...services.flatMap(({ selector }) => (selector ? [selector] : []))]
      .flatMap((matchLabels) => network.podsIn(namespace, { matchLabels }))
      .filter(({ pod }) => !pod?.hostNetwork);
    const standIn = podWith(network.namespace(namespace), {
      labels: pods,
      namedPorts: [{ name: "dns", protocol: "UDP", port }],
    });
    const isAssumed = found.length === 0;
    return (isAssumed ? [standIn] : found).map((endpoint) => ({ endpoint, port: onePort("UDP", port), isAssumed }));
  });
  // Real DNS pods show the platform, and the other platform's stand-in would answer to port names that they lack.
  return servers.every(({ isAssumed }) => isAssumed) ? servers : servers.filter(({ isAssumed }) => !isAssumed);
}

function platformOf({ snapshot: { namespaces } }: Network): Platform | undefined {
  if (namespaces.has(DNS.openshift.namespace)) return "openshift";
  // OpenShift has a kube-system too, so only a list of the cluster's own namespaces rules OpenShift out.
  const hasOpenShift = namespaces.keys().some((name) => name.startsWith("openshift"));
  return namespaces.get("kube-public")?.object && !hasOpenShift ? "kubernetes" : undefined;
}

/** Whether an egress rule may lead to DNS by addresses or labels that the source cannot confirm. */
export function mayLeadToDns({ policy, peers, ports }: AllowRule, server: DnsServer): boolean {
  const opens = (port: PortSet) => sharePort(portsAt(rulePorts(ports), server.endpoint.pod), port);
  // A rule that lists the port is meant for DNS, and so gets the benefit of every doubt.
  const listsPort = ports.length > 0;
  const opensEither = opens(server.port) || opens(onePort("UDP", 53));
  return peers.some((peer) => {
    if (peer.isOther) return opensEither && listsPort;
    if (peer.ipBlock) return opensEither && mayHoldResolver(peer.ipBlock, listsPort, policy.kind.startsWith("Cilium"));
    return opens(server.port) && maySelect(peer, server, listsPort);
  });
}

function mayHoldResolver(
  { cidr, except = [] }: NonNullable<Peer["ipBlock"]>,
  listsPort: boolean,
  holdsNoPods: boolean,
): boolean {
  // Leaving out 10.0.0.0/8 is how a rule for the internet leaves out the cluster.
  if (!ipaddr.isValidCIDR(cidr) || except.some((block) => blockHolds(block, "10.0.0.0/8"))) return false;
  const [address, length] = ipaddr.parseCIDR(cidr);
  const isClusterSized = length <= 16 && address.range() !== "unicast";
  return listsPort || (!holdsNoPods && (length === 0 || isClusterSized)) || address.range() === "linkLocal";
}

function maySelect({ namespaceSelector, podSelector }: Peer, server: DnsServer, listsPort: boolean): boolean {
  const { namespace, pod } = server.endpoint;
  const mayMatch = (selector: LabelSelector | undefined, known: Record<string, string>, isWhole: boolean) => {
    if (matches(selector, known)) return true;
    const asked = requirements(selector);
    const isMeant = listsPort || asked.some(({ values = [] }) => values.some((it) => /dns|^kube-system$/.test(it)));
    const all = [...asked, ...requirements({ matchLabels: known })];
    return !isWhole && isMeant && exampleLabels({ all, none: [] }) !== undefined;
  };
  return (
    namespaceSelector !== undefined &&
    (server.isAssumed || !namespace.object) &&
    mayMatch(namespaceSelector, { ...namespace.labels, [NAME_LABEL]: namespace.name }, Boolean(namespace.object)) &&
    mayMatch(podSelector, pod?.labels ?? {}, !server.isAssumed)
  );
}
