import type { Labels, NetworkPolicy, PolicyType } from "../kube/objects.ts";
import { candidateFinder } from "./candidates.ts";
import { type Opening, portsAt, type RuleReference } from "./openings.ts";
import { type Endpoint, endpoint, Population } from "./population.ts";
import { ALL_PORTS, intersect, NO_PORTS, type PortSet, subtract, union } from "./ports.ts";
import { Side } from "./side.ts";
import { impliedNamespace, type Snapshot } from "./snapshot.ts";
import { witness } from "./witness.ts";

/**
 * At `workloads`, names are `namespace/workload`, and a pair is open if some pod of one reaches some pod of the other.
 * At `namespaces`, a pair is open if some pod with some labels in one could reach some pod with some labels in the other.
 */
export type Level = "namespaces" | "workloads";

export interface Connection {
  readonly from: string;
  readonly to: string;
  /** Never empty. */
  readonly ports: PortSet;
}

export interface ReachFilter {
  /** Which names to take. Default: all. `nameFilter` makes one from globs. */
  readonly from?: (name: string) => boolean;
  readonly to?: (name: string) => boolean;
  /** Only these ports are looked at and reported. Default: all. */
  readonly ports?: PortSet;
}

export interface Verdict {
  /** The ports that get through both sides. Empty if the traffic is denied. */
  readonly ports: PortSet;
  readonly egress: SideVerdict;
  readonly ingress: SideVerdict;
  /** The labels of two pods that can connect, if any can. */
  readonly example?: { readonly from: Labels; readonly to: Labels };
}

/** What one side would allow if the other allowed everything. Both can allow, for different pods, and nothing pass. */
export interface SideVerdict {
  readonly ports: PortSet;
  /** The policies that isolate this side's pods, or some of them, in this direction. */
  readonly isolatedBy: readonly NetworkPolicy[];
  readonly allowedBy: readonly Allowance[];
}

export interface Allowance {
  /** Absent where the pods are open because no policy selects them. */
  readonly rule?: RuleReference;
  readonly ports: PortSet;
  /** The part of `ports` that also gets through the other side. */
  readonly passing: PortSet;
}

/** Judges a snapshot by the rules of networking.k8s.io/v1 NetworkPolicy. Indexes are built when first needed. */
export class Evaluator {
  readonly snapshot: Snapshot;
  readonly level: Level;
  readonly #population: Population;
  readonly #named: Map<string, Endpoint[]>;
  readonly #policies: Map<string, NetworkPolicy[]>;
  readonly #sides = { Ingress: new Map<string, Side>(), Egress: new Map<string, Side>() };

  constructor(snapshot: Snapshot, level: Level = "namespaces") {
    this.snapshot = snapshot;
    this.level = level;
    const endpoints = endpointsOf(snapshot, level).sort(byName);
    this.#population = new Population(endpoints);
    this.#named = Map.groupBy(endpoints, ({ name }) => name);
    this.#policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
  }

  /** Every namespace or workload, sorted. */
  get names(): string[] {
    return [...this.#named.keys()];
  }

  /** The open pairs of different names, sorted. They are found source by source, so stopping early saves the rest. */
  *reach({ from, to, ports = ALL_PORTS }: ReachFilter = {}): Generator<Connection> {
    const sources = this.#subset(from);
    const relevant = (opening: Opening) => intersect(portsAt(opening, undefined), ports).length > 0;
    const candidatesOf = candidateFinder({
      sources,
      destinations: this.#subset(to),
      egress: (source) => this.openings("Egress", source).filter(relevant),
      ingress: (destination) => this.openings("Ingress", destination).filter(relevant),
      compatible: (egress, ingress) => {
        const shared = (this.level === "workloads" ? sharedPorts : through)(egress, ingress, undefined);
        return intersect(shared, ports).length > 0;
      },
    });
    for (const [name, pods] of Map.groupBy(sources.endpoints, ({ name }) => name)) {
      const reached = new Map<string, PortSet>();
      for (const source of pods) {
        for (const destination of candidatesOf(source)) {
          if (destination.name === name) continue;
          const open = intersect(this.#between(source, destination), ports);
          if (open.length > 0) reached.set(destination.name, union(reached.get(destination.name) ?? NO_PORTS, open));
        }
      }
      for (const to of [...reached.keys()].sort()) yield { from: name, to, ports: reached.get(to) ?? NO_PORTS };
    }
  }

  /** The ports of one pair: `verdict(from, to).ports` without the reasons. */
  ports(from: string, to: string): PortSet {
    let ports = NO_PORTS;
    for (const source of this.endpoints(from)) {
      for (const destination of this.endpoints(to)) ports = union(ports, this.#between(source, destination));
    }
    return ports;
  }

  /** Judges one pair, which may be a name and itself, on the `asked` ports. */
  verdict(from: string, to: string, asked: PortSet = ALL_PORTS): Verdict {
    const [sources, destinations] = [this.endpoints(from), this.endpoints(to)];
    const egress = new Map<Opening, Allowance>();
    const ingress = new Map<Opening, Allowance>();
    const usable = (opening: Opening) => this.level === "workloads" || canBeUsed(opening);
    let example: Verdict["example"];
    for (const source of sources) {
      for (const destination of destinations) {
        const note = (side: Map<Opening, Allowance>, opening: Opening, passing: PortSet) => {
          const ports = intersect(portsAt(opening, destination.pod), asked);
          if (ports.length > 0) side.set(opening, merged({ rule: opening.rule, ports, passing }, side.get(opening)));
        };
        const outs = this.openings("Egress", source, destination).filter(usable);
        const ins = this.openings("Ingress", destination, source).filter(usable);
        for (const out of outs) note(egress, out, NO_PORTS);
        for (const into of ins) note(ingress, into, NO_PORTS);
        for (const out of outs) {
          for (const into of ins) {
            const passing = intersect(through(out, into, destination), asked);
            if (passing.length === 0) continue;
            note(egress, out, passing);
            note(ingress, into, passing);
            example ??= {
              from: source.pod?.labels ?? podMeeting(out, into) ?? {},
              to: destination.pod?.labels ?? podMeeting(into, out) ?? {},
            };
          }
        }
      }
    }
    return {
      ports: [...egress.values()].map(({ passing }) => passing).reduce(union, NO_PORTS),
      egress: this.#sideVerdict("Egress", sources, egress),
      ingress: this.#sideVerdict("Ingress", destinations, ingress),
      example,
    };
  }

  /**
   * What a name stands for. A namespace that the snapshot lacks is taken to have no policies and only its name label,
   * which suits "what would a new namespace get". For one in `snapshot.external`, trust only the other side's verdict.
   */
  endpoints(name: string): readonly Endpoint[] {
    return this.#named.get(name) ?? (this.level === "namespaces" ? [endpoint(impliedNamespace(name))] : []);
  }

  /** The ways out of or into `own`: those that `peer` can use, or all. */
  openings(type: PolicyType, own: Endpoint, peer?: Endpoint): Opening[] {
    return this.#side(type, own).openings(own, peer);
  }

  #between(source: Endpoint, destination: Endpoint): PortSet {
    const ins = this.openings("Ingress", destination, source);
    if (ins.length === 0) return NO_PORTS;
    let ports = NO_PORTS;
    for (const out of this.openings("Egress", source, destination)) {
      for (const into of ins) {
        if (ports === ALL_PORTS) return ports;
        ports = union(ports, through(out, into, destination, ports));
      }
    }
    return ports;
  }

  #side(type: PolicyType, { namespace: { name } }: Endpoint): Side {
    const side = this.#sides[type].get(name) ?? new Side(this.#policies.get(name) ?? [], type, this.#population);
    this.#sides[type].set(name, side);
    return side;
  }

  #sideVerdict(type: PolicyType, own: readonly Endpoint[], allowances: Map<Opening, Allowance>): SideVerdict {
    const byRule = new Map<string | undefined, Allowance>();
    for (const allowance of allowances.values()) {
      const key = allowance.rule && `${allowance.rule.policy.metadata.name} ${allowance.rule.index}`;
      byRule.set(key, merged(allowance, byRule.get(key)));
    }
    const allowedBy = [...byRule.values()];
    return {
      ports: allowedBy.map(({ ports }) => ports).reduce(union, NO_PORTS),
      isolatedBy: [...new Set(own.flatMap((each) => this.#side(type, each).isolating(each)))],
      allowedBy,
    };
  }

  #subset(wanted: ReachFilter["from"]): Population {
    return wanted ? new Population(this.#population.endpoints.filter(({ name }) => wanted(name))) : this.#population;
  }
}

/** The ports on which one connection can use both openings, leaving out a result that adds nothing to `known`. */
function through(egress: Opening, ingress: Opening, destination: Endpoint | undefined, known = NO_PORTS): PortSet {
  const ports = sharedPorts(egress, ingress, destination);
  // Pods that exist were matched with the selectors when the openings were looked up.
  if (destination?.pod) return ports;
  const adds = subtract(ports, known).length > 0;
  return adds && podMeeting(egress, ingress) && podMeeting(ingress, egress) ? ports : NO_PORTS;
}

function sharedPorts(egress: Opening, ingress: Opening, destination: Endpoint | undefined): PortSet {
  return intersect(portsAt(egress, destination?.pod), portsAt(ingress, destination?.pod));
}

/** The labels of a pod that `own` opens and that the other side's opening takes as its peer. */
function podMeeting({ own }: Opening, other: Opening): Labels | undefined {
  return witness({ all: [...own.all, ...other.peer.pods], none: own.none });
}

/** A selector that contradicts itself opens nothing. */
function canBeUsed({ own, peer }: Opening): boolean {
  return witness(own) !== undefined && witness({ all: peer.pods, none: [] }) !== undefined;
}

function merged(a: Allowance, b: Allowance | undefined): Allowance {
  return b ? { rule: a.rule, ports: union(a.ports, b.ports), passing: union(a.passing, b.passing) } : a;
}

function endpointsOf({ namespaces, workloads }: Snapshot, level: Level): Endpoint[] {
  if (level === "namespaces") return [...namespaces.values()].map((namespace) => endpoint(namespace));
  // Replicas are alike, and are judged once.
  const distinct = new Map(
    workloads.map((pod) => [JSON.stringify([pod.namespace, pod.name, pod.labels, pod.namedPorts]), pod]),
  );
  return [...distinct.values()].map((pod) =>
    endpoint(namespaces.get(pod.namespace) ?? impliedNamespace(pod.namespace), pod),
  );
}

function byName(a: Endpoint, b: Endpoint): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}
