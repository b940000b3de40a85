import type { Labels, NetworkPolicy } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import {
  type AllowedConnections,
  common,
  EVERY_POD,
  isPassable,
  portsOf,
  throughBoth,
} from "../connections/allowed-connections.ts";
import { exampleLabels } from "../connections/pod-condition.ts";
import { ALL_PORTS, intersect, NO_PORTS, type PortSet, subtract } from "../connections/ports.ts";
import { type Doubt, distinctDoubts, doubtInWords } from "../snapshot/ordered-policy.ts";
import type { Decision, SideAccess } from "./decisions.ts";
import type { RuleReference } from "./openings.ts";
import { type RulePlace, ruleInWords } from "./tiers.ts";

/** What passes between two ends. Traffic is surely denied on the ports that are in neither set. */
export interface Access {
  /** The ports that surely pass. */
  readonly ports: PortSet;
  /** The other ports that may pass. */
  readonly unknown: PortSet;
  /** The rules that those depend on. */
  readonly doubts: readonly Doubt[];
}

export interface Verdict extends Access {
  readonly egress: SideVerdict;
  readonly ingress: SideVerdict;
  /** The labels of two pods that can connect, if any can. */
  readonly example?: { readonly from: Labels; readonly to: Labels };
}

/** What one side would allow if the other allowed everything. Both can allow, for different pods, and nothing pass. */
export interface SideVerdict {
  readonly ports: PortSet;
  readonly unknown: PortSet;
  /** The NetworkPolicies that isolate this side's pods, or some of them, in this direction. */
  readonly isolatedBy: readonly NetworkPolicy[];
  /** The part of `decidedBy` in which a NetworkPolicy allows, or no policy decides. */
  readonly allowedBy: readonly AllowingRule[];
  /** Every rule that decides some of the traffic, of whichever API, in the order in which they apply. */
  readonly decidedBy: readonly Ruling[];
}

interface AllowingRule {
  /** Absent where the pods are open because no policy selects them. */
  readonly rule?: RuleReference;
  readonly ports: PortSet;
  /** The part of `ports` that also gets through the other side. */
  readonly passing: PortSet;
}

export interface Ruling extends Pick<Decision, "action" | "rule" | "passedBy"> {
  readonly ports: PortSet;
  /** The part of `ports` that the other side allows, or may allow. */
  readonly passing: PortSet;
  /** False if it is not known whether the rule applies. */
  readonly isCertain: boolean;
  /** Whether the rule picks only some of the pods that a whole namespace may have. */
  readonly isForSomePods: boolean;
}

/** The two sides between one source and one destination. The labels are those of a pod that exists. */
export interface Sides {
  readonly egress: SideAccess;
  readonly ingress: SideAccess;
  readonly labels: { readonly from?: Labels; readonly to?: Labels };
}

function passingPorts(pairs: readonly Omit<Sides, "labels">[], asked: PortSet): Omit<Access, "doubts"> {
  const open = (bound: "certain" | "possible") =>
    intersect(portsOf(pairs.flatMap(({ egress, ingress }) => throughBoth(egress[bound], ingress[bound]))), asked);
  const ports = open("certain");
  const isSettled = pairs.every(({ egress, ingress }) => [egress, ingress].every((it) => it.certain === it.possible));
  return { ports, unknown: isSettled ? NO_PORTS : subtract(open("possible"), ports) };
}

export function accessOf(pairs: readonly Sides[], asked: PortSet): Access {
  const { ports, unknown } = passingPorts(pairs, asked);
  const doubts = pairs.flatMap(({ egress, ingress }) =>
    unknown.length > 0 ? [...doubtsAt(egress, ingress, unknown), ...doubtsAt(ingress, egress, unknown)] : [],
  );
  return { ports, unknown, doubts: distinctDoubts(doubts) };
}

/** The doubts about connections that this side may either allow or deny, and that the other side may allow. */
function doubtsAt({ decisions }: SideAccess, other: SideAccess, ports: PortSet): Doubt[] {
  const { allow = [], deny = [] } = Object.groupBy(decisions, ({ action }) => action);
  const found = new Map<string, Doubt>();
  for (const allowed of allow) {
    for (const denied of deny) {
      const doubts = [...allowed.doubts, ...denied.doubts].filter((doubt) => !found.has(doubtInWords(doubt)));
      if (doubts.length === 0) continue;
      const disputed = within(common(allowed, denied), ports);
      if (!isPassable(disputed) || !other.possible.some((each) => isPassable(common(disputed, each)))) continue;
      for (const doubt of doubts) found.set(doubtInWords(doubt), doubt);
    }
  }
  return [...found.values()];
}

/** Remembers what passes between two sides. Many namespaces' sides allow the same, whatever their rules are called. */
export class PairMemory {
  readonly #numbers = new Map<string, number>();
  readonly #numberOf = new WeakMap<SideAccess, number>();
  readonly #passing = new Map<string, Omit<Access, "doubts">>();
  readonly #doubts = new WeakMap<SideAccess, Map<string, Doubt[]>>();

  access(egress: SideAccess, ingress: SideAccess, asked: PortSet): Access {
    const key = `${this.#number(egress)} ${this.#number(ingress)} ${asked === ALL_PORTS || JSON.stringify(asked)}`;
    const passing = remembered(this.#passing, key, () => passingPorts([{ egress, ingress }], asked));
    if (passing.unknown.length === 0) return { ...passing, doubts: [] };
    const at = (side: SideAccess, other: SideAccess) => {
      const known = remembered(this.#doubts, side, () => new Map());
      return remembered(known, key, () => doubtsAt(side, other, passing.unknown));
    };
    return { ...passing, doubts: distinctDoubts([...at(egress, ingress), ...at(ingress, egress)]) };
  }

  #number(side: SideAccess): number {
    return remembered(this.#numberOf, side, () => {
      const bare = (sets: SideAccess["certain"]) => sets.map(({ all, none, ports }) => [all, none, ports]);
      const text = JSON.stringify([bare(side.possible), side.certain === side.possible || bare(side.certain)]);
      return remembered(this.#numbers, text, () => this.#numbers.size);
    });
  }
}

export function verdictOf(
  pairs: readonly Sides[],
  asked: PortSet,
  isolatedBy: Record<"egress" | "ingress", readonly NetworkPolicy[]>,
): Verdict {
  const side = (own: "egress" | "ingress", other: typeof own): SideVerdict => {
    const open = (bound: "certain" | "possible") => intersect(portsOf(pairs.flatMap((it) => it[own][bound])), asked);
    const decidedBy = merged(pairs.flatMap((pair) => pair[own].decisions.map((it) => ruling(it, pair[other], asked))));
    const allowedBy = decidedBy
      .filter(({ action, rule }) => action === "allow" && (!rule || rule.plain))
      .map(({ rule, ports, passing }) => ({ rule: rule?.plain, ports, passing }));
    const ports = open("certain");
    return { ports, unknown: subtract(open("possible"), ports), isolatedBy: isolatedBy[own], allowedBy, decidedBy };
  };
  const example = pairs
    .values()
    .flatMap((pair) => examples(pair, asked))
    .next().value;
  return { ...accessOf(pairs, asked), egress: side("egress", "ingress"), ingress: side("ingress", "egress"), example };
}

function ruling(decision: Decision, other: SideAccess, asked: PortSet): Ruling {
  const { action, rule, passedBy, doubts } = decision;
  const relevant = within(decision, asked);
  const passing = portsOf(throughBoth([relevant], other.possible));
  return {
    action,
    rule,
    passedBy,
    ports: relevant.ports,
    passing,
    isCertain: doubts.length === 0,
    isForSomePods: decision.all.length > 0,
  };
}

function merged(rulings: readonly Ruling[]): Ruling[] {
  const key = (rule: RulePlace | undefined) => rule && ruleInWords(rule);
  const byRule = Map.groupBy(
    rulings.filter(({ ports }) => ports.length > 0),
    ({ rule }) => key(rule),
  );
  return [...byRule.values()].map((alike) => ({
    ...(alike[0] as Ruling),
    passedBy: [...new Map(alike.flatMap(({ passedBy }) => passedBy).map((rule) => [key(rule), rule])).values()],
    ports: portsOf(alike),
    passing: portsOf(alike.map(({ passing }) => ({ ports: passing }))),
    isCertain: alike.some(({ isCertain }) => isCertain),
    isForSomePods: alike.every(({ isForSomePods }) => isForSomePods),
  }));
}

function examples({ egress, ingress, labels }: Sides, asked: PortSet): NonNullable<Verdict["example"]>[] {
  const route = throughBoth(egress.certain, ingress.certain).find((each) => isPassable(within(each, asked)));
  const facts = Object.entries((route && exampleLabels(route)) ?? {});
  const podAt = (end: "from" | "to") =>
    labels[end] ??
    Object.fromEntries(
      facts.flatMap(([key, value]) => (key.startsWith(`${end} `) ? [[key.slice(end.length + 1), value]] : [])),
    );
  return route ? [{ from: podAt("from"), to: podAt("to") }] : [];
}

function within(connections: AllowedConnections, ports: PortSet): AllowedConnections {
  return common(connections, { ...EVERY_POD, ports });
}
