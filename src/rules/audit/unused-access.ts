import type { IngressRule, NetworkPolicy, PolicyPort } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { NAME_LABEL, pinnedValues } from "../../kube/selector.ts";
import { formatPorts, intersect, NO_PORTS, onePort, type PortSet, union } from "../../reach/connections/ports.ts";
import { rulePorts } from "../../reach/evaluator/openings.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { coverageOf, ENOUGH_DAYS } from "../../reach/traffic/coverage.ts";
import { judgedTraffic, TrafficJudge } from "../../reach/traffic/judge.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { isManaged, PART, parseGateLabel } from "../../stack/model/labels.ts";
import { ADMIT_PREFIX, ALLOW_SYSTEM, gatePolicyName, joinPolicyName } from "../../stack/model/names.ts";
import { finding } from "../catalogue.ts";

/** Who came in through each ingress rule, and on which ports. Traffic that may have used a rule counts as having used it. */
class Use {
  readonly #ports = new Map<string, PortSet>();

  constructor(recording: Recording, snapshot: Snapshot) {
    const judge = new TrafficJudge(snapshot);
    for (const it of judgedTraffic(recording)) {
      if (it.from.kind !== "pod" || (it.to.kind !== "pod" && it.to.kind !== "service")) continue;
      const [client, server] = [it.from.namespace, it.to.namespace];
      if (client === server) continue;
      this.#add([server, client], onePort(it.protocol, it.port));
      for (const { rule, ports } of judge.readings(it).flatMap((reading) => judge.verdict(reading).ingress.allowedBy)) {
        if (!rule) continue;
        const policy = `${server}/${rule.policy.metadata.name}`;
        for (const key of [[policy], [policy, client], [policy, rule.index]]) this.#add(key, ports);
      }
    }
  }

  /**
   * The ports in use. The key is one of: a server's namespace and a client's, a policy, a policy and a client's
   * namespace, or a policy and a rule's index.
   */
  ports(...key: (string | number)[]): PortSet {
    return this.#ports.get(JSON.stringify(key)) ?? NO_PORTS;
  }

  has(...key: (string | number)[]): boolean {
    return this.ports(...key).length > 0;
  }

  #add(key: (string | number)[], ports: PortSet): void {
    this.#ports.set(JSON.stringify(key), union(this.ports(...key), ports));
  }
}

/** The joins, gates, ports and system peers that no recorded traffic used. */
export function unusedAccessFindings(snapshot: Snapshot, recording: Recording): Finding[] {
  const use = new Use(recording, snapshot);
  const { period, isLongEnough } = coverageOf(recording);
  const doubt = isLongEnough ? "" : ` That is too short to tell: record for at least ${ENOUGH_DAYS} days.`;
  const inPeriod = `in ${period ? `the ${period.length} that the flows cover` : "the flows, whose period is unknown"}.${doubt}`;
  const own = snapshot.policies.filter(isManaged);
  return [...unusedJoins(snapshot, use), ...unusedGates(own, use), ...unusedPeers(own, use)].map((found) => ({
    ...found,
    message: `${found.message} ${inPeriod}`,
  }));
}

function* unusedJoins({ namespaces, policies }: Snapshot, use: Use): Generator<Finding> {
  const known = new Set(policies.map(namespacedName));
  // Where a policy is out of sight, as an external target's gate is, any traffic between the two counts.
  const isUsed = (server: string, policy: string, client: string) =>
    known.has(`${server}/${policy}`) ? use.has(`${server}/${policy}`, client) : use.has(server, client);
  for (const { name, labels } of namespaces.values()) {
    for (const [key, direction] of Object.entries(labels)) {
      const { target, gate } = parseGateLabel(key) ?? {};
      if (!target || !gate) continue;
      const idle = [
        direction !== "inbound" && !isUsed(target, gatePolicyName(gate), name) && "outbound",
        direction !== "outbound" && !isUsed(name, joinPolicyName("allow-from", target, gate), target) && "inbound",
      ].filter(Boolean);
      const which = direction === "both" && idle.length === 1 ? `the ${idle[0]} direction of its join` : "its join";
      if (idle.length === 0) continue;
      yield finding("unused-join", { name }, `"${name}" did not use ${which} to ${target}/${gate}`);
    }
  }
}

function* unusedGates(policies: readonly NetworkPolicy[], use: Use): Generator<Finding> {
  for (const policy of policies.filter(({ metadata }) => metadata.annotations?.[PART] === "gate")) {
    if (use.has(namespacedName(policy))) yield* unusedPorts(policy, use);
    else yield finding("unused-gate", policy.metadata, "Nothing came in through this gate");
  }
}

function* unusedPorts(policy: NetworkPolicy, use: Use): Generator<Finding> {
  for (const [index, { ports = [] }] of (policy.spec.ingress ?? []).entries()) {
    const used = use.ports(namespacedName(policy), index);
    // Which number a named port has differs from pod to pod, so only numbered ones are judged.
    const numbers = (port: PolicyPort) => rulePorts([port]).ports;
    const idle = ports.map(numbers).filter((range) => range.length > 0 && intersect(range, used).length === 0);
    if (idle.length > 0)
      yield finding("unused-port", policy.metadata, `Nothing came in on ${formatPorts(idle.flat())}`);
  }
}

function* unusedPeers(policies: readonly NetworkPolicy[], use: Use): Generator<Finding> {
  const peerOf = ({ from }: IngressRule) => pinnedValues(from?.[0]?.namespaceSelector, NAME_LABEL)?.[0] ?? "";
  const isUsed = new Map<string, boolean>();
  for (const policy of policies) {
    const { name } = policy.metadata;
    const rules = policy.spec.ingress ?? [];
    if (name === ALLOW_SYSTEM) {
      for (const [index, peer] of rules.map(peerOf).entries())
        isUsed.set(peer, isUsed.get(peer) || use.has(namespacedName(policy), index));
    } else if (name.startsWith(ADMIT_PREFIX) && rules[0] && peerOf(rules[0])) {
      if (use.has(namespacedName(policy))) yield* unusedPorts(policy, use);
      else yield finding("unused-peer", policy.metadata, `The system peer "${peerOf(rules[0])}" did not come in here`);
    }
  }
  for (const [peer] of [...isUsed].filter(([, used]) => !used)) {
    yield finding("unused-peer", { name: peer }, `The system peer "${peer}" reached no namespace as such`);
  }
}
