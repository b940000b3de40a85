import * as fc from "fast-check";
import type { LabelSelector, Labels, Peer, PolicyPort, Protocol, Requirement } from "../../src/kube/objects.ts";
import type { PortSet } from "../../src/reach/connections/ports.ts";
import { type Snapshot, snapshotOf } from "../../src/reach/snapshot/snapshot.ts";
import { namespace, policy, workload } from "./makers.ts";
import type { ClusterPods, ClusterPolicy, ClusterRule, Packet, Pod } from "./one-packet.ts";

const NAME = "kubernetes.io/metadata.name";
const POD_KEYS = ["app", "tier"];
const VALUES = ["x", "y"];
const PORT_NAMES = ["http", "dns"];
const PROTOCOLS: Protocol[] = ["TCP", "UDP", "SCTP"];

/** Every port that a random policy names, and one on each side of them. */
export const PROBES = PROTOCOLS.flatMap((protocol) => [79, 80, 81, 82, 83].map((port) => ({ protocol, port })));

export function probesIn(ports: PortSet): typeof PROBES {
  return PROBES.filter(({ protocol, port }) =>
    ports.some((range) => range.protocol === protocol && range.first <= port && port <= range.last),
  );
}

/** One pod of every sort that the random selectors can tell apart. */
const ALL_LABELS = POD_KEYS.reduce<Labels[]>(
  (sets, key) => sets.flatMap((labels) => [labels, ...[...VALUES, "z"].map((value) => ({ ...labels, [key]: value }))]),
  [{}],
);

/** Where rules can deny, a port's name can close it as well as open it. */
export const EVERY_NAMING = [[], ...PORT_NAMES.map((name) => [name]), PORT_NAMES];

/** A packet between every two sorts of pod, with a destination that gives the port these names. */
export function everyPacket(
  snapshot: Snapshot,
  from: string,
  to: string,
  { protocol, port }: (typeof PROBES)[number],
  names = PORT_NAMES,
): Packet[] {
  const podsIn = (namespace: string, namedPorts: Pod["namedPorts"]) =>
    ALL_LABELS.map((labels) => podIn(snapshot, { namespace, labels, namedPorts }));
  const namedPorts = names.map((name) => ({ name, protocol, port }));
  const destinations = podsIn(to, namedPorts);
  const packets: Packet[] = [];
  for (const source of podsIn(from, [])) {
    for (const destination of destinations) packets.push({ from: source, to: destination, protocol, port });
  }
  return packets;
}

export function podIn(snapshot: Snapshot, { namespace, labels, namedPorts }: Omit<Pod, "namespaceLabels">): Pod {
  return { namespace, labels, namedPorts, namespaceLabels: snapshot.namespaces.get(namespace)?.labels ?? {} };
}

const few = <Item>(item: fc.Arbitrary<Item>, maxLength = 2) => fc.array(item, { maxLength });
const maybe = <Item>(item: fc.Arbitrary<Item>) => fc.option(item, { nil: undefined, freq: 3 });
const labels = (keys: string[]) =>
  fc.dictionary(fc.constantFrom(...keys), fc.constantFrom(...VALUES), { noNullPrototype: true });

function requirement(keys: string[], values: string[]): fc.Arbitrary<Requirement> {
  const key = fc.constantFrom(...keys);
  const some = fc.array(fc.constantFrom(...values), { minLength: 1, maxLength: 2 });
  return fc.oneof(
    fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: some }),
    fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
  );
}

function selector(keys: string[], expression: fc.Arbitrary<Requirement>): fc.Arbitrary<LabelSelector> {
  return fc.oneof(
    fc.constant({}),
    fc.record({ matchLabels: labels(keys) }),
    fc.record({ matchExpressions: few(expression) }),
    fc.record({ matchLabels: labels(keys), matchExpressions: few(expression, 1) }),
  );
}

const protocol = fc.constantFrom<Protocol>("TCP", ...PROTOCOLS);
const portNumber = fc.integer({ min: 80, max: 82 });
const port: fc.Arbitrary<PolicyPort> = fc.oneof(
  fc.record({ protocol: maybe(protocol), port: maybe(fc.oneof(portNumber, fc.constantFrom(...PORT_NAMES))) }),
  fc.record({ protocol: maybe(protocol), port: portNumber, endPort: fc.constant(82) }),
);

export function randomCluster(size: { namespaces: number; policies: number; pods?: number }): fc.Arbitrary<Snapshot> {
  const names = Array.from({ length: size.namespaces }, (_, i) => `n${i}`);
  const home = fc.constantFrom(...names);
  const podSelector = selector(POD_KEYS, requirement(POD_KEYS, VALUES));
  const namespaceSelector = selector(["env"], fc.oneof(requirement(["env"], VALUES), requirement([NAME], names)));
  const peer = fc.oneof<fc.Arbitrary<Peer>[]>(
    fc.record({ podSelector }),
    fc.record({ namespaceSelector }),
    fc.record({ namespaceSelector, podSelector }),
    fc.record({ namespaceSelector: fc.constant({}), podSelector }),
    fc.constant({ ipBlock: { cidr: "10.0.0.0/8", except: ["10.1.0.0/16"] } }),
  );
  const spec = fc.record({
    podSelector,
    policyTypes: maybe(fc.subarray<"Ingress" | "Egress">(["Ingress", "Egress"])),
    ingress: maybe(few(fc.record({ from: maybe(few(peer)), ports: maybe(few(port)) }))),
    egress: maybe(few(fc.record({ to: maybe(few(peer)), ports: maybe(few(port)) }))),
  });
  const namedPort = fc.record({ name: fc.constantFrom(...PORT_NAMES), protocol, port: portNumber });
  const pod = fc.tuple(home, fc.constantFrom("a", "b", "c"), labels(POD_KEYS), few(namedPort));
  return fc
    .tuple(
      fc.array(labels(["env"]), { minLength: names.length, maxLength: names.length }),
      fc.array(fc.tuple(home, spec), { maxLength: size.policies, size: "max" }),
      fc.array(pod, { maxLength: size.pods ?? 0, size: "max" }),
    )
    .map(([namespaceLabels, specs, pods]) =>
      snapshotOf({
        namespaces: names.map((name, i) => namespace(name, namespaceLabels[i])),
        policies: specs.map(([home, spec], i) => policy(`${home}/p${i}`, spec)),
        workloads: pods.map(([home, name, labels, namedPorts]) => workload(`${home}/${name}`, labels, { namedPorts })),
      }),
    );
}

/** The priorities differ unless `ties` is set. */
export function randomClusterPolicies(most: number, ties = false): fc.Arbitrary<ClusterPolicy[]> {
  const namespaces = selector(["env"], fc.oneof(requirement(["env"], VALUES), requirement([NAME], ["n0", "n1"])));
  const podSelector = selector(POD_KEYS, requirement(POD_KEYS, VALUES));
  const pods = fc.oneof<fc.Arbitrary<ClusterPods>[]>(
    fc.constant({ namespaces: {} }),
    fc.record({ namespaces }),
    fc.record({ pods: fc.record({ namespaceSelector: namespaces, podSelector }) }),
  );
  const networks = fc.record({
    networks: fc.subarray(["0.0.0.0/0", "203.0.113.0/24"] as const as ("0.0.0.0/0" | "203.0.113.0/24")[], {
      minLength: 1,
    }),
  });
  const port = fc.oneof(
    fc.record({ name: fc.constantFrom(...PORT_NAMES) }),
    fc.record({ protocol, start: portNumber, end: fc.constant(82) }),
  );
  const some = <Item>(item: fc.Arbitrary<Item>) => fc.array(item, { minLength: 1, maxLength: 2 });
  const rules = (peer: fc.Arbitrary<ClusterPods>): fc.Arbitrary<ClusterRule[]> =>
    few(
      fc.record({ action: fc.constantFrom("Accept", "Deny", "Pass"), peers: some(peer), ports: maybe(some(port)) }),
      3,
    );
  const policy = fc.record({
    tier: fc.constantFrom("Admin", "Baseline"),
    priority: fc.nat(ties ? 1 : 50),
    subject: pods,
    Ingress: rules(pods),
    Egress: rules(fc.oneof(pods, pods, networks)),
  });
  return fc
    .array(policy, { minLength: 1, maxLength: most, size: "max" })
    .map((policies) =>
      policies.map((each, index) => (ties ? each : { ...each, priority: each.priority * most + index })),
    );
}

/** The same cases every time. REACH_SEED and REACH_RUNS try others, or more. */
export function seeded(numRuns: number) {
  return { seed: Number(process.env.REACH_SEED ?? 1), numRuns: numRuns * Number(process.env.REACH_RUNS ?? 1) };
}
