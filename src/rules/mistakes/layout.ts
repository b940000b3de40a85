import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { matches, requirements } from "../../kube/selector.ts";
import { sharePort } from "../../reach/connections/ports.ts";
import { isolates, portsAt, rulePorts } from "../../reach/evaluator/openings.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { type AllowRule, fromNetworkPolicy, portsInWords } from "../any-policy.ts";
import { finding } from "../catalogue.ts";
import type { Network } from "../network.ts";
import type { CorrectableFinding } from "./correction.ts";
import { requiredIngress } from "./shut-out.ts";

const DNS_PORTS = [53, 5353, "dns", "dns-tcp"];
/** Mail, the web, time and the API server, which pods commonly reach at any address. */
const OUTSIDE_PORTS = [...DNS_PORTS, 25, 80, 123, 443, 465, 587, 6443];

/** The rules of a direction that the policy's `policyTypes` leaves out. */
export function switchedOffFindings(policy: NetworkPolicy): CorrectableFinding[] {
  const { ingress = [], egress = [] } = policy.spec;
  const messages = [
    ingress.length > 0 &&
      !isolates(policy, "Ingress") &&
      "Its ingress rules have no effect, since policyTypes lacks Ingress. Adding Ingress shuts out whatever no rule admits.",
    egress.length > 0 &&
      !isolates(policy, "Egress") &&
      "Its egress rules have no effect, since policyTypes lacks Egress. Adding Egress alone also cuts off DNS, unless a rule allows DNS.",
  ];
  const corrected: NetworkPolicy = { ...policy, spec: { ...policy.spec, policyTypes: ["Ingress", "Egress"] } };
  return messages.flatMap((message) =>
    message ? [{ ...finding("rules-switched-off", policy.metadata, message), corrected }] : [],
  );
}

/** A protocol without a port beside a port without a protocol, where one entry was meant. A dump fills TCP in. */
export function splitPortFindings({ policy, place, ports }: AllowRule): Finding[] {
  return ports.flatMap(({ protocol = "TCP", port }, index) => {
    const other = [ports[index + 1], ports[index - 1]].find(
      (each) => each?.port !== undefined && (each.protocol ?? protocol) === protocol,
    );
    if (port !== undefined || !other) return [];
    const message = `${place} has the protocol ${protocol} and the port ${other.port} in two entries, so it opens every ${protocol} port.`;
    return [finding("stray-dash", policy.metadata, message)];
  });
}

/** Neighbouring rules of which one has only peers and the other only ports, where one rule was meant. */
export function strayDashFindings(policy: NetworkPolicy, network: Network): Finding[] {
  const rules = fromNetworkPolicy(policy).rules;
  const hasOnly = (rule: AllowRule, field: "peers" | "ports") =>
    rule[field].length > 0 && rule[field === "peers" ? "ports" : "peers"].length === 0;
  return rules.flatMap((ofPorts, index) => {
    if (!hasOnly(ofPorts, "ports")) return [];
    const ofPeers = [rules[index - 1], rules[index + 1]].find(
      (rule) => rule?.type === ofPorts.type && hasOnly(rule, "peers") && !isUsual(rule, ofPorts, network),
    );
    if (!ofPeers) return [];
    const [key, everyone] = ofPorts.type === "Ingress" ? ["from", "admits everyone"] : ["to", "leads anywhere"];
    const message = `${ofPeers.place} has no ports, so its peers get every port. ${ofPorts.place} has no ${key}, so it ${everyone} on ${portsInWords(ofPorts.ports)}.`;
    return [finding("stray-dash", policy.metadata, message)];
  });
}

/** Whether the two rules make sense apart, as "our own pods, and DNS anywhere" does. */
function isUsual({ peers, policy, type }: AllowRule, { ports }: AllowRule, network: Network): boolean {
  const home = policy.metadata.namespace;
  const isWholeHome = (peer: Peer) => requirements(peer.podSelector).length === 0 && network.meansOnlyHome(peer, home);
  // A peer that is gone has its own finding, and without that peer there is only one rule.
  const isGone = (peer: Peer) => network.directory.dead(peer).length > 0 && network.namespace(home).object;
  if (peers.some(isWholeHome) || peers.every(isGone)) return true;
  const open = rulePorts(ports);
  if (type === "Ingress") {
    return requiredIngress(network, home).some(
      ({ pod, port }) =>
        matches(policy.plain?.spec.podSelector, pod.pod?.labels ?? {}) && sharePort(portsAt(open, pod.pod), [port]),
    );
  }
  const areAmong = (usual: readonly (string | number)[]) => ports.every(({ port = "" }) => usual.includes(port));
  const peersListen = peers
    .filter(({ podSelector }) => requirements(podSelector).length > 0)
    .flatMap((peer) => network.namespacesOf(peer, home).flatMap(({ name }) => network.podsIn(name, peer.podSelector)))
    .some(({ pod }) => pod?.ports?.some((own) => ports.some(({ port }) => port === own.port)));
  return areAmong(DNS_PORTS) || (areAmong(OUTSIDE_PORTS) && !peersListen);
}
