import type { PolicyType } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import { ALL_PORTS, intersect, NO_PORTS, type PortSet, subtract, union } from "../connections/ports.ts";
import { type Doubt, distinctDoubts } from "../snapshot/ordered-policy.ts";
import { impliedNamespace, type Snapshot, type Workload } from "../snapshot/snapshot.ts";
import { candidateFinder } from "./candidates.ts";
import { NO_POLICY, type SideAccess } from "./decisions.ts";
import { hasAddressBlocks, type Opening, portsAt, portsThrough, sharedPorts, through } from "./openings.ts";
import { isOutside, type OutsideEnd } from "./outside.ts";
import { PolicyIndex } from "./policy-index.ts";
import { type Endpoint, endpoint, Population } from "./population.ts";
import { type Side, sideFinder } from "./side.ts";
import { type Access, accessOf, PairMemory, type Sides, type Verdict, verdictOf } from "./verdict.ts";

export type { Access, SideVerdict, Verdict } from "./verdict.ts";

/**
 * At `workloads`, names are `namespace/workload`, and a pair is open if some pod of one reaches some pod of the other.
 * At `namespaces`, a pair is open if some pod with some labels in one could reach some pod with some labels in the other.
 */
export type Level = "namespaces" | "workloads";

export interface Connection {
  readonly from: string;
  readonly to: string;
  /** The ports that surely pass. Empty only if there are unknown ones. */
  readonly ports: PortSet;
  /** The other ports that may pass, and the rules that they depend on. */
  readonly unknown?: { readonly ports: PortSet; readonly doubts: readonly Doubt[] };
}

/** A name of the evaluator's level, a pod or namespace given outright, something outside the pod network, or several. */
export type End = string | Endpoint | OutsideEnd | readonly (Endpoint | OutsideEnd)[];

interface ReachFilter {
  /** Which names to take. Default: all. `nameFilter` makes one from globs. */
  readonly from?: (name: string) => boolean;
  readonly to?: (name: string) => boolean;
  /** Only these ports are looked at and reported. Default: all. */
  readonly ports?: PortSet;
}

const NO_DOUBTS: readonly Doubt[] = [];

/**
 * Judges a snapshot. Pairs that only NetworkPolicies apply to are judged from their openings, which is fast, and the
 * others by sending connections through the tiers. Indexes are built when first needed.
 */
export class Evaluator {
  readonly snapshot: Snapshot;
  readonly level: Level;
  readonly #population: Population;
  readonly #named: Map<string, Endpoint[]>;
  readonly #side: (type: PolicyType, own: Endpoint) => Side;
  readonly #pairs = new PairMemory();
  #builtIndex: PolicyIndex | undefined;

  constructor(snapshot: Snapshot, level: Level = "namespaces") {
    this.snapshot = snapshot;
    this.level = level;
    const endpoints = endpointsOf(snapshot, level).sort(byName);
    this.#population = new Population(endpoints);
    this.#named = Map.groupBy(endpoints, ({ name }) => name);
    this.#side = sideFinder(snapshot.policies, this.#population);
  }

  /** Whether `openings` alone tell what passes between pods. */
  get hasOnlyOpenings(): boolean {
    return this.snapshot.otherPolicies.length === 0 && this.snapshot.plugin !== "calico";
  }

  /** Every namespace or workload, sorted. */
  get names(): string[] {
    return [...this.#named.keys()];
  }

  /** The open pairs of different names, sorted. They are found source by source, so stopping early saves the rest. */
  *reach({ from, to, ports = ALL_PORTS }: ReachFilter = {}): Generator<Connection> {
    const [sources, destinations] = [this.#subset(from), this.#subset(to)];
    const candidatesOf = this.#candidateFinder(sources, destinations, ports);
    for (const [name, pods] of Map.groupBy(sources.endpoints, ({ name }) => name)) {
      const reached = new Map<string, Access>();
      for (const source of pods) {
        for (const destination of candidatesOf(source)) {
          if (destination.name === name) continue;
          const access = this.#between(source, destination, ports);
          if (access.ports.length === 0 && access.unknown.length === 0) continue;
          reached.set(destination.name, together(access, reached.get(destination.name)));
        }
      }
      for (const to of [...reached.keys()].sort()) {
        const { ports, unknown, doubts } = reached.get(to) as Access;
        yield unknown.length > 0
          ? { from: name, to, ports, unknown: { ports: unknown, doubts } }
          : { from: name, to, ports };
      }
    }
  }

  /** The ports that surely pass between one pair. */
  ports(from: End, to: End): PortSet {
    return this.access(from, to).ports;
  }

  /** What passes between one pair: the verdict without its reasons. */
  access(from: End, to: End, asked: PortSet = ALL_PORTS): Access {
    if (typeof from !== "string" || typeof to !== "string") return accessOf(this.sides(from, to), asked);
    return this.endpoints(from)
      .flatMap((source) => this.endpoints(to).map((destination) => this.#between(source, destination, asked)))
      .reduce(together, { ports: NO_PORTS, unknown: NO_PORTS, doubts: [] });
  }

  /** Judges one pair, which may be a name and itself, on the `asked` ports. */
  verdict(from: End, to: End, asked: PortSet = ALL_PORTS): Verdict {
    const isolating = (type: PolicyType, end: End) => [
      ...new Set(this.#ends(end).flatMap((own) => (isOutside(own) ? [] : this.#index.isolating(type, own)))),
    ];
    return verdictOf(this.sides(from, to), asked, {
      egress: isolating("Egress", from),
      ingress: isolating("Ingress", to),
    });
  }

  /** The connections that one side allows under every tier. No policy applies to an end outside the pod network. */
  allowed(type: PolicyType, own: Endpoint | OutsideEnd, peer: Endpoint | OutsideEnd): SideAccess {
    return isOutside(own) ? NO_POLICY : this.#index.allowed(type, own, peer);
  }

  /** Both sides, for each pair of endpoints that the two ends stand for. */
  sides(from: End, to: End): Sides[] {
    const labelsOf = (end: Endpoint | OutsideEnd) => (isOutside(end) ? undefined : end.pod?.labels);
    return this.#ends(from).flatMap((source) =>
      this.#ends(to).map((destination) => ({
        egress: this.allowed("Egress", source, destination),
        ingress: this.allowed("Ingress", destination, source),
        labels: { from: labelsOf(source), to: labelsOf(destination) },
      })),
    );
  }

  /**
   * What a name stands for. A namespace that the snapshot lacks is taken to have no policies and only its name label,
   * which suits "what would a new namespace get". For one in `snapshot.external`, trust only the other side's verdict.
   */
  endpoints(name: string): readonly Endpoint[] {
    return this.#named.get(name) ?? (this.level === "namespaces" ? [endpoint(impliedNamespace(name))] : []);
  }

  /** What NetworkPolicies alone open out of or into `own`: the openings that `peer` can use, or all of them. */
  openings(type: PolicyType, own: Endpoint, peer?: Endpoint): Opening[] {
    return this.#side(type, own).openings(own, peer);
  }

  get #index(): PolicyIndex {
    this.#builtIndex ??= new PolicyIndex(this.snapshot);
    return this.#builtIndex;
  }

  #isPlain(type: PolicyType, own: Endpoint): boolean {
    if (this.snapshot.plugin === "calico" && this.#side(type, own).hasAddressBlocks) return false;
    return this.snapshot.otherPolicies.length === 0 || this.#index.otherPolicies(type, own).length === 0;
  }

  #ends(end: End): readonly (Endpoint | OutsideEnd)[] {
    return typeof end === "string" ? this.endpoints(end) : [end].flat();
  }

  #candidateFinder(sources: Population, destinations: Population, ports: PortSet) {
    const openings = (type: PolicyType) => (own: Endpoint) =>
      (this.#isPlain(type, own) ? this.openings(type, own) : this.#index.widestOpenings(type, own)).filter(
        (opening) => intersect(portsAt(opening, undefined), ports).length > 0,
      );
    const candidatesOf = candidateFinder({
      sources,
      destinations,
      egress: openings("Egress"),
      ingress: openings("Ingress"),
      compatible: (egress, ingress) => {
        const shared = (this.level === "workloads" ? sharedPorts : through)(egress, ingress, undefined);
        return intersect(shared, ports).length > 0;
      },
    });
    if (this.snapshot.otherPolicies.length === 0) return candidatesOf;
    // Openings speak of pods, and to the other APIs a host-network pod is a node.
    const onNodes = destinations.endpoints.filter(({ pod }) => pod?.hostNetwork);
    return (source: Endpoint) =>
      source.pod?.hostNetwork ? destinations.endpoints : new Set([...candidatesOf(source), ...onNodes]);
  }

  #between(source: Endpoint, destination: Endpoint, asked: PortSet): Access {
    if (!this.#isPlain("Egress", source) || !this.#isPlain("Ingress", destination)) {
      const [out, into] = [this.allowed("Egress", source, destination), this.allowed("Ingress", destination, source)];
      return this.#pairs.access(out, into, asked);
    }
    const ins = this.openings("Ingress", destination, source);
    const outs = ins.length > 0 ? this.openings("Egress", source, destination) : [];
    return { ports: intersect(portsThrough(outs, ins, destination), asked), unknown: NO_PORTS, doubts: NO_DOUBTS };
  }

  #subset(wanted: ReachFilter["from"]): Population {
    return wanted ? new Population(this.#population.endpoints.filter(({ name }) => wanted(name))) : this.#population;
  }
}

const EVALUATORS = new WeakMap<Snapshot, Evaluator>();

/** One evaluator of a snapshot's namespaces for all who ask, so that its indexes are built once. */
export function sharedEvaluator(snapshot: Snapshot): Evaluator {
  return remembered(EVALUATORS, snapshot, () => new Evaluator(snapshot));
}

function together(a: Access, b: Access | undefined): Access {
  if (!b) return a;
  const ports = union(a.ports, b.ports);
  const unknown = subtract(union(a.unknown, b.unknown), ports);
  return { ports, unknown, doubts: unknown.length > 0 ? distinctDoubts([...a.doubts, ...b.doubts]) : NO_DOUBTS };
}

function endpointsOf({ namespaces, workloads, policies, otherPolicies, plugin }: Snapshot, level: Level): Endpoint[] {
  if (level === "namespaces") return [...namespaces.values()].map((namespace) => endpoint(namespace));
  // Replicas are alike, and are judged once, unless a rule can tell them apart by where they run.
  const readsPlaces =
    (plugin === "calico" && policies.some((it) => hasAddressBlocks(it, "Ingress") || hasAddressBlocks(it, "Egress"))) ||
    otherPolicies.some(({ rules }) =>
      [...rules.Ingress, ...rules.Egress].some(({ peers }) =>
        peers.some((it) => (it.pods && it.blocks) || it.nodeLabels),
      ),
    );
  const identity = ({ namespace, name, labels, namedPorts, hostNetwork, instance }: Workload) =>
    JSON.stringify([namespace, name, labels, namedPorts, hostNetwork, readsPlaces && instance]);
  return [...new Map(workloads.map((pod) => [identity(pod), pod])).values()].map((pod) =>
    endpoint(namespaces.get(pod.namespace) ?? impliedNamespace(pod.namespace), pod),
  );
}

function byName(a: Endpoint, b: Endpoint): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}
