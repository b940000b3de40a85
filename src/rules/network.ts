import ipaddr from "ipaddr.js";
import type { LabelSelector, NetworkPolicy, Peer, PolicyType } from "../kube/objects.ts";
import { matches, requirements } from "../kube/selector.ts";
import { exampleLabels, type PodCondition } from "../reach/connections/pod-condition.ts";
import { type PortSet, sharePort } from "../reach/connections/ports.ts";
import { type Evaluator, sharedEvaluator } from "../reach/evaluator/evaluator.ts";
import { selectionOf } from "../reach/evaluator/openings.ts";
import type { OutsideEnd } from "../reach/evaluator/outside.ts";
import { type Endpoint, endpoint, Population, policyFinder, selects } from "../reach/evaluator/population.ts";
import { byController } from "../reach/snapshot/controllers.ts";
import { mayLack } from "../reach/snapshot/gaps.ts";
import { namespaceIn, type Snapshot, type SnapshotNamespace, type Workload } from "../reach/snapshot/snapshot.ts";
import type { Backend, Service } from "../reach/snapshot/surroundings.ts";
import { remembered } from "../remembered.ts";
import { isManaged } from "../stack/model/labels.ts";
import {
  type AllowRule,
  type AnyPolicy,
  fromNetworkPolicy,
  fromOrderedPolicies,
  type Party,
  rulesFor,
} from "./any-policy.ts";
import { LabelsInUse } from "./mistakes/labels-in-use.ts";
import { NamespaceDirectory } from "./recognition/named-peers.ts";
import { isPlatformNamespace } from "./recognition/platforms.ts";

/** How many namespaces must admit one namespace before that namespace counts as a part of the platform. */
const WIDELY = 20;

/** A peer that takes in more namespaces or pods than this is judged by the first of them. */
export const MOST_SAMPLES = 20;

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** A snapshot, with the indexes and evaluators that rules share. Each is built when a rule first needs it. */
export class Network {
  readonly snapshot: Snapshot;
  readonly #policies: Map<string, NetworkPolicy[]>;
  readonly #services: Map<string, Service[]>;
  readonly #backends: Map<string, Backend[]>;
  readonly #pods: Map<string, Endpoint[]>;
  #others: AnyPolicy[] | undefined;
  #othersFor: ((own: Endpoint) => AnyPolicy[]) | undefined;
  readonly #servicesAt = new Map<string, Service[]>();
  #addresses: { services: { service: Service; address: Address }[]; pods: Address[] } | undefined;
  #admitters: Map<string, number> | undefined;
  #directory: NamespaceDirectory | undefined;
  #population: Population | undefined;
  #labels: LabelsInUse | undefined;
  #podLabelKeys: Set<string> | undefined;

  constructor(snapshot: Snapshot) {
    this.snapshot = snapshot;
    this.#policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
    this.#services = Map.groupBy(snapshot.services, ({ namespace }) => namespace);
    this.#backends = Map.groupBy(snapshot.backends, ({ namespace }) => namespace);
    // Replicas are alike, and are judged once.
    const distinct = new Map(
      byController(snapshot).workloads.map((pod) => [JSON.stringify([pod.namespace, pod.name, pod.labels]), pod]),
    );
    const pods = [...distinct.values()].map((pod) => endpoint(this.namespace(pod.namespace), pod));
    this.#pods = Map.groupBy(pods, ({ namespace }) => namespace.name);
  }

  get evaluator(): Evaluator {
    return sharedEvaluator(this.snapshot);
  }

  /** The labels that the source's namespaces have. */
  get namespaceLabels(): LabelsInUse {
    this.#labels ??= new LabelsInUse([...this.snapshot.namespaces.values()].map(({ labels }) => labels));
    return this.#labels;
  }

  get directory(): NamespaceDirectory {
    this.#directory ??= new NamespaceDirectory(this.snapshot);
    return this.#directory;
  }

  /** Whether so many namespaces admit this one that it is a controller or a scraper, and no joiner. */
  isWidelyAdmitted(name: string): boolean {
    if (!this.#admitters) {
      this.#admitters = new Map();
      for (const [home, policies] of this.#policies) {
        const peers = policies.filter((policy) => !isManaged(policy)).flatMap(({ spec }) => spec.ingress ?? []);
        const selected = peers.flatMap(({ from = [] }) => from).map((peer) => this.directory.selected(peer));
        for (const { name } of new Set(selected.filter(({ length }) => length < WIDELY).flat())) {
          if (name !== home) this.#admitters.set(name, (this.#admitters.get(name) ?? 0) + 1);
        }
      }
    }
    return (this.#admitters.get(name) ?? 0) >= WIDELY;
  }

  /** Whether the source shows every policy of a namespace, so that no unseen one can allow or isolate. */
  showsPoliciesIn(namespace: string): boolean {
    return !mayLack(this.snapshot, "NetworkPolicy", namespace);
  }

  namespace(name: string): SnapshotNamespace {
    return namespaceIn(this.snapshot, name);
  }

  policiesIn(namespace: string): readonly NetworkPolicy[] {
    return this.#policies.get(namespace) ?? [];
  }

  /** The policies of the APIs other than NetworkPolicy. */
  get otherPolicies(): readonly AnyPolicy[] {
    this.#others ??= fromOrderedPolicies(this.snapshot.otherPolicies);
    return this.#others;
  }

  /** The policies of every API that apply to a pod, or to some pod of a namespace. */
  policiesFor(own: Endpoint): AnyPolicy[] {
    this.#othersFor ??= policyFinder(this.otherPolicies, this.snapshot.namespaces, selectionOf);
    const plain = this.policiesIn(own.namespace.name).filter(
      ({ spec }) => !own.pod || matches(spec.podSelector, own.pod.labels),
    );
    return [...plain.map(fromNetworkPolicy), ...this.#othersFor(own)];
  }

  /** The rules of every API that allow something for a pod, or for some pod of a namespace. */
  rulesFor(type: PolicyType, own: Endpoint): AllowRule[] {
    return this.policiesFor(own)
      .flatMap((policy) => rulesFor(policy, type))
      .filter((rule) => rule.own.some((party) => selects(selectionOf(party, rule.policy), own)));
  }

  servicesIn(namespace: string): readonly Service[] {
    return this.#services.get(namespace) ?? [];
  }

  /** The Services whose addresses a block is for: it is one's address, or a range that holds no pod and no node. */
  servicesAt(cidr: string): readonly Service[] {
    return remembered(this.#servicesAt, cidr, () => this.#findServicesAt(cidr));
  }

  #findServicesAt(cidr: string): Service[] {
    const { services, workloads, nodes, apiServer } = this.snapshot;
    this.#addresses ??= {
      services: services.flatMap((service) => service.addresses.map((it) => ({ service, address: ipaddr.parse(it) }))),
      pods: workloads.flatMap(({ instance }) => instance?.addresses ?? []).map((it) => ipaddr.parse(it)),
    };
    const block = ipaddr.parseCIDR(cidr);
    const holds = (address: Address) => address.kind() === block[0].kind() && address.match(block);
    const held = this.#addresses.services.filter(({ address }) => holds(address)).map(({ service }) => service);
    if (held.length === 0 || block[1] === block[0].toByteArray().length * 8) return held;
    const machines = [...(apiServer?.addresses ?? []), ...nodes.flatMap(({ addresses }) => addresses)];
    const others = [
      ...this.#addresses.pods,
      ...machines.filter((it) => ipaddr.isValid(it)).map((it) => ipaddr.parse(it)),
    ];
    return this.#addresses.pods.length > 0 && !others.some(holds) ? held : [];
  }

  backendsIn(namespace: string): readonly Backend[] {
    return [...(this.#backends.get(namespace) ?? []), ...(this.#backends.get("") ?? [])];
  }

  /** The source's workloads in a namespace that a selector takes in. */
  podsIn(namespace: string, selector?: LabelSelector): Endpoint[] {
    return this.#pods.get(namespace)?.filter(({ pod }) => matches(selector, pod?.labels ?? {})) ?? [];
  }

  podsAnywhere(selector: LabelSelector | undefined): Endpoint[] {
    this.#population ??= new Population([...this.#pods.values()].flat());
    return this.#population.members({ namespaces: [], pods: requirements(selector) });
  }

  /**
   * Whether a pod that is not in the source can be taken not to exist. A repository rarely holds the platform's own
   * pods, and never those that an operator makes.
   */
  showsPodsIn(namespace: string): boolean {
    return (
      this.#pods.has(namespace) &&
      !mayLack(this.snapshot, "Pod", namespace) &&
      !isPlatformNamespace(this.namespace(namespace))
    );
  }

  /** Whether a selector asks for a label that only some operator sets, on pods that come and go. */
  awaitsOperator(selector: LabelSelector | undefined): boolean {
    this.#podLabelKeys ??= new Set(this.snapshot.workloads.flatMap(({ labels }) => Object.keys(labels)));
    return requirements(selector).some(
      ({ key }) => key.includes("/") && !/^(app|batch)\.kubernetes\.io\//.test(key) && !this.#podLabelKeys?.has(key),
    );
  }

  /** The pods that a peer takes in. Undefined if there may be others that the source does not show. */
  allPodsOf(peer: Party, home: string): Endpoint[] | undefined {
    // A selector that names no namespace can match one that the source lacks.
    const names = peer.namespaceSelector ? this.directory.naming(peer)?.names : [home];
    if (peer.isVague || !names) return undefined;
    const namespaces = this.namespacesOf(peer, home);
    const isShown = namespaces.length >= names.length && namespaces.every(({ name }) => this.showsPodsIn(name));
    return isShown ? namespaces.flatMap(({ name }) => this.podsIn(name, peer.podSelector)) : undefined;
  }

  /** The namespaces whose pods a peer of a policy in `home` can mean. An address block means none. */
  namespacesOf(peer: Party, home: string): readonly SnapshotNamespace[] {
    if (peer.ipBlock || peer.isOther) return [];
    return peer.namespaceSelector ? this.directory.selected(peer) : [this.namespace(home)];
  }

  meansOnlyHome(peer: Peer, home: string): boolean {
    const namespaces = this.namespacesOf(peer, home);
    return namespaces.length === 1 && namespaces[0]?.name === home;
  }

  /** Some of the pods that a peer takes in. In a namespace where the source shows none, one stands in for them. */
  samplesOf(peer: Party, home: string): Endpoint[] {
    return this.namespacesOf(peer, home)
      .slice(0, MOST_SAMPLES)
      .flatMap((namespace) => {
        const pods = this.podsIn(namespace.name, peer.podSelector).slice(0, MOST_SAMPLES);
        return pods.length > 0
          ? pods
          : (this.somePod(namespace, { all: requirements(peer.podSelector), none: [] }) ?? []);
      });
  }

  /** A pod that the source does not show, with the fewest labels that meet a condition. Undefined if none can. */
  somePod(namespace: SnapshotNamespace, condition: PodCondition): Endpoint | undefined {
    const labels = exampleLabels(condition);
    return labels && podWith(namespace, { labels });
  }

  /** Whether one side allows any of these ports, or may under a rule that the evaluator does not understand. */
  mayAllow(type: PolicyType, own: Endpoint, peer: Endpoint | OutsideEnd, ports: PortSet): boolean {
    return this.evaluator.allowed(type, own, peer).possible.some((allowed) => sharePort(allowed.ports, ports));
  }
}

export function podWith(namespace: SnapshotNamespace, traits: Partial<Workload>): Endpoint {
  const pod = { namespace: namespace.name, name: "", kind: "Pod", labels: {}, namedPorts: [], hostNetwork: false };
  return endpoint(namespace, { ...pod, ...traits });
}
