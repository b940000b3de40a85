import type { NetworkPolicy } from "../kube/objects.ts";
import { matches, requirements } from "../kube/selector.ts";
import { about, throughBoth } from "../reach/connections/allowed-connections.ts";
import { isolates, selectionOf } from "../reach/evaluator/openings.ts";
import { type Endpoint, endpoint, selects as takesIn } from "../reach/evaluator/population.ts";
import { ruleInWords } from "../reach/evaluator/tiers.ts";
import { snapshotOf } from "../reach/snapshot/snapshot.ts";
import { quote } from "../wording.ts";
import { type AnyPolicy, fromNetworkPolicy, rulesFor } from "./any-policy.ts";
import { rule } from "./catalogue.ts";
import { type DnsServer, dnsServers, mayLeadToDns } from "./dns-servers.ts";
import { Network } from "./network.ts";
import type { NamespaceRule } from "./rule.ts";

export const egressKeepsDns: NamespaceRule = {
  ...rule("egress-keeps-dns"),
  check(namespace, policies, ruleContext = {}) {
    const { name } = namespace.metadata;
    const restricting = policies.filter((policy) => isolates(policy, "Egress"));
    if (restricting.length === 0 && !ruleContext.network?.otherPolicies.length) return [];
    const network = ruleContext.network ?? new Network(snapshotOf({ namespaces: [namespace], policies }));
    if (!network.showsPoliciesIn(name)) return [];
    const servers = dnsServers(network, ruleContext.platform);
    const ofPolicies = restricting
      .filter((policy) => !isDeliberate(fromNetworkPolicy(policy)))
      .flatMap((policy) => {
        for (const pod of samplePods(policy, restricting, network)) {
          const message = dnsFault(network, pod, servers);
          if (message && !isInDoubt(network, pod, servers)) return [{ name: policy.metadata.name, message }];
        }
        return [];
      });
    return ofPolicies.length > 0 || network.otherPolicies.length === 0
      ? ofPolicies
      : otherApiFaults(name, network, servers);
  },
};

/** The first pods of a namespace that a policy of another API cuts off from DNS. */
function otherApiFaults(name: string, network: Network, servers: readonly DnsServer[]) {
  const whole = endpoint(network.namespace(name));
  const restricts = ({ isolates, hasDenials }: AnyPolicy) => [...isolates, ...hasDenials].includes("Egress");
  for (const policy of network.policiesFor(whole).filter((it) => !it.plain && restricts(it) && !isDeliberate(it))) {
    for (const subject of policy.subjects.filter((it) => !it.isVague && takesIn(selectionOf(it, policy), whole))) {
      // Without workloads, the fault must hold whatever other labels the policy's pods have.
      const showsPods = network.podsIn(name).length > 0;
      const condition = { all: showsPods ? [] : about("from", requirements(subject.podSelector)), none: [] };
      for (const source of showsPods ? network.podsIn(name, subject.podSelector) : [whole]) {
        if (source.pod && (source.pod.hostNetwork || network.policiesFor(source).some(isDeliberate))) continue;
        const sides = servers.map(({ endpoint, port }) => ({
          ...network.evaluator.allowed("Egress", source, endpoint),
          asked: [{ ...condition, ports: port }],
        }));
        const isOpen = sides.some(({ possible, asked }) => throughBoth(possible, asked).length > 0);
        const denial = sides[0]?.decisions.find((it) => throughBoth([it], sides[0]?.asked ?? []).length > 0)?.rule;
        if (isOpen || !denial || denial.kind === "NetworkPolicy" || isInDoubt(network, source, servers)) continue;
        const pods = source.pod ? `the pods of ${quote(source.pod.name)}` : "its pods";
        const why = denial.place ? "" : ", since it denies whatever no rule allows";
        const isOwn = denial.policy.startsWith(`${name}/`);
        const who = isOwn ? `${denial.kind}: ${denial.place ?? "It"}` : ruleInWords(denial);
        const message = `${who} keeps ${pods} from DNS over UDP${why}.${aboutPortName(network, source, servers)}`;
        return [{ name: isOwn ? denial.policy.slice(name.length + 1) : name, message }];
      }
    }
  }
  return [];
}

/** A policy that picks some pods and allows them nothing means to cut them off. */
function isDeliberate(policy: AnyPolicy): boolean {
  return (
    policy.isolates.includes("Egress") &&
    !policy.hasDenials.includes("Egress") &&
    rulesFor(policy, "Egress").length === 0 &&
    policy.subjects.every(({ podSelector }) => requirements(podSelector).length > 0)
  );
}

function selects({ spec }: NetworkPolicy, { pod }: Endpoint): boolean {
  return matches(spec.podSelector, pod?.labels ?? {});
}

/** The policy's workloads or, where the source has none, pods that fewer and fewer of the other policies select. */
function* samplePods(policy: NetworkPolicy, all: readonly NetworkPolicy[], network: Network): Generator<Endpoint> {
  const { namespace } = policy.metadata;
  if (network.podsIn(namespace).length > 0) {
    const isCutOff = (pod: Endpoint) => network.policiesFor(pod).some(isDeliberate);
    yield* network.podsIn(namespace, policy.spec.podSelector).filter((it) => !it.pod?.hostNetwork && !isCutOff(it));
    return;
  }
  const condition = { all: requirements(policy.spec.podSelector), none: [] as ReturnType<typeof requirements>[] };
  for (;;) {
    const pod = network.somePod(network.namespace(namespace), condition);
    if (!pod) return;
    yield pod;
    const avoidable = all.find(
      (other) =>
        selects(other, pod) &&
        network.somePod(pod.namespace, {
          ...condition,
          none: [...condition.none, requirements(other.spec.podSelector)],
        }),
    );
    if (!avoidable) return;
    condition.none.push(requirements(avoidable.spec.podSelector));
  }
}

/** A rule may pick the DNS server by labels or addresses that the source lacks. */
function isInDoubt(network: Network, source: Endpoint, servers: readonly DnsServer[]): boolean {
  return network.rulesFor("Egress", source).some((rule) => servers.some((server) => mayLeadToDns(rule, server)));
}

/** A rule that gives DNS a port name that its pods lack looks right, so the finding says what is wrong with it. */
function aboutPortName(network: Network, source: Endpoint, [server]: readonly DnsServer[]): string {
  const names =
    server?.endpoint.pod?.namedPorts.filter(({ protocol }) => protocol === "UDP").map(({ name }) => name) ?? [];
  const written = network
    .rulesFor("Egress", source)
    .flatMap(({ ports }) => ports)
    .find(({ protocol, port }) => protocol === "UDP" && typeof port === "string" && !names.includes(port));
  return written ? ` The DNS pods have no UDP port called ${quote(written.port)}, so write its number.` : "";
}

function dnsFault(network: Network, source: Endpoint, servers: readonly DnsServer[]): string | undefined {
  const reachable = servers.filter(({ endpoint, port }) => network.mayAllow("Egress", source, endpoint, port));
  const pods = source.pod?.name ? `the pods of ${quote(source.pod.name)}` : "the same pods";
  const [first] = reachable;
  if (!first)
    return `It restricts egress, and no policy lets ${pods} out to DNS over UDP.${aboutPortName(network, source, servers)}`;
  // A stand-in may lack the label by which the DNS namespace's own policies open its pods.
  const isAdmitted = ({ endpoint, port, isAssumed }: DnsServer) =>
    isAssumed ||
    !network.showsPoliciesIn(endpoint.namespace.name) ||
    network.mayAllow("Ingress", endpoint, source, port);
  return reachable.some(isAdmitted)
    ? undefined
    : `Its pods may go out to DNS, but the DNS pods in ${quote(first.endpoint.namespace.name)} do not admit them.`;
}
