import type { Requirement } from "../../kube/objects.ts";
import { remembered } from "../../remembered.ts";
import {
  type AllowedConnections,
  about,
  common,
  EVERY_POD,
  isPassable,
  without,
} from "../connections/allowed-connections.ts";
import { ALL_PORTS } from "../connections/ports.ts";
import type { Doubt } from "../snapshot/ordered-policy.ts";
import type { Unknown } from "./peer-match.ts";
import { type MatchedRule, type Rank, type RulePlace, ruleInWords } from "./tiers.ts";

/** Connections that have not been decided yet, and how they came this far. */
interface Undecided extends AllowedConnections {
  /** The rules that passed them on to a later tier. */
  readonly passedBy: readonly RulePlace[];
  /** What had to be taken as true for them to come this way. */
  readonly doubts: readonly Doubt[];
}

/** What one side does with some connections. Where there is doubt, two decisions can hold the same connection. */
export interface Decision extends Undecided {
  readonly action: "allow" | "deny";
  /** Absent for the connections that are allowed because no tier has decided. */
  readonly rule?: RulePlace;
}

/** What one side allows. The two lists are the same array if nothing is in doubt. */
export interface SideAccess {
  readonly certain: readonly AllowedConnections[];
  readonly possible: readonly AllowedConnections[];
  readonly decisions: readonly Decision[];
}

/** Sends every connection through the tiers. In each tier, the first rule that matches allows, denies or passes. */
export function decide(tiers: readonly (readonly Rank[])[]): Decision[] {
  const decisions: Decision[] = [];
  const matched = withUnknownsAsFacts();
  let undecided: Undecided[] = [{ ...EVERY_POD, ports: ALL_PORTS, passedBy: [], doubts: [] }];
  for (const ranks of tiers) {
    const passed: Undecided[] = [];
    for (const rank of ranks) {
      const isTied = rank.length > 1 && new Set(rank.flat().map(({ action }) => action)).size > 1;
      for (const list of rank) {
        let left = undecided;
        for (const [index, rule] of list.entries()) {
          const { name, action } = rule;
          for (const hit of hits(left, matched(rule), doubtsOf(rule, isTied))) {
            if (action === "pass") passed.push({ ...hit, passedBy: [...hit.passedBy, name] });
            else decisions.push({ ...hit, action, rule: name });
          }
          if (index < list.length - 1) left = without(left, matched(rule));
        }
      }
      undecided = without(undecided, rank.flat().flatMap(matched));
    }
    undecided = [...undecided, ...passed];
  }
  return [...decisions, ...undecided.map((rest): Decision => ({ ...rest, action: "allow" }))].map(withoutUnknowns);
}

/** A connection is surely allowed if some decision allows it and none can deny it. */
export function sideAccess(decisions: readonly Decision[]): SideAccess {
  const { allow = [], deny = [] } = Object.groupBy(decisions, ({ action }) => action);
  const possible = allow.map(({ all, none, ports }) => ({ all, none, ports }));
  const isSettled = decisions.every(({ doubts }) => doubts.length === 0);
  return { certain: isSettled ? possible : without(possible, deny), possible, decisions };
}

function hits(undecided: readonly Undecided[], matched: readonly AllowedConnections[], doubts: Doubt[]): Undecided[] {
  return undecided
    .flatMap((set) => matched.map((each) => ({ ...set, ...common(set, each), doubts: [...set.doubts, ...doubts] })))
    .filter(isPassable);
}

function doubtsOf({ name, unknowns }: MatchedRule, isTied: boolean): Doubt[] {
  const tie = "has the same priority as a rule that decides otherwise, and the network plugin may apply either";
  const reasons = [...unknowns.map(({ reason }) => reason), ...(isTied ? [tie] : [])];
  return reasons.map((reason) => ({ rule: ruleInWords(name), reason }));
}

/** Each unknown becomes a fact that may be true or false, so that the connections take both ways from there. */
function withUnknownsAsFacts(): (rule: MatchedRule) => AllowedConnections[] {
  const numbers = new Map<Unknown["key"], number>();
  const factOf = (unknown: Unknown): Requirement => {
    const number = remembered(numbers, unknown.key ?? unknown, () => numbers.size);
    return { key: String(number), operator: "Exists" };
  };
  return ({ connections, unknowns }) =>
    connections.map((each) => ({ ...each, all: [...each.all, ...about("doubt", unknowns.map(factOf))] }));
}

/**
 * Removes the unknowns from a decision's conditions. Those that the decision needs count as true, and others as false.
 */
function withoutUnknowns(decision: Decision): Decision {
  const isUnknown = ({ key }: Requirement) => key.startsWith("doubt ");
  const needed = new Set(decision.all.filter(isUnknown).map(({ key }) => key));
  const known = (facts: readonly Requirement[]) => facts.filter((fact) => !isUnknown(fact));
  const none = decision.none.filter((facts) => facts.filter(isUnknown).every(({ key }) => needed.has(key)));
  return { ...decision, all: known(decision.all), none: none.map(known) };
}

/** The side of an end that no policy applies to. */
export const NO_POLICY = sideAccess(decide([]));
