import type { NetworkPolicy, PolicyType } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { distinctBy } from "../../multimap.ts";
import {
  type AllowedConnections,
  common,
  EVERY_POD,
  isPassable,
  stoppedPorts,
  throughBoth,
} from "../../reach/connections/allowed-connections.ts";
import { connectionsInWords, selectorInWords } from "../../reach/connections/connection-words.ts";
import { ALL_PORTS, type PortSet, wholeProtocol } from "../../reach/connections/ports.ts";
import type { Decision } from "../../reach/evaluator/decisions.ts";
import { type Connection, type End, Evaluator } from "../../reach/evaluator/evaluator.ts";
import { rulesOf } from "../../reach/evaluator/openings.ts";
import { type RulePlace, ruleInWords } from "../../reach/evaluator/tiers.ts";
import { ANY_NAMESPACE, externalAccess, OtherParties, type PartyConnection } from "../../reach/other-parties.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { ALLOW_GLOBAL, ALLOW_SYSTEM, RESTRICT_EGRESS } from "../../stack/model/names.ts";
import { someOf } from "../../wording.ts";
import { type Cause, type OutsideOpening, pairKey, type ReportedEnvironment, type Use } from "./contents.ts";
import { openToAll } from "./open-to-all.ts";
import { unpackSnapshot } from "./packed-snapshot.ts";

/** A row of `reach`. One with a party that is no namespace of the source comes with its rules. */
export type Pair = Connection & Partial<Pick<PartyConnection, "allowedBy">>;

/** A pair with its reasons. */
export interface Way extends Connection {
  readonly isBetweenNamespaces: boolean;
  /** Which pods it is for, unless it is for all of them. */
  readonly pods: readonly string[];
  readonly causes: readonly Cause[];
  readonly use?: Use;
}

/** What the page asks about one environment. It runs in the browser, and leaves every verdict to the evaluator. */
export class Answers {
  readonly name: string;
  readonly environment: ReportedEnvironment;
  readonly snapshot: Snapshot;
  /** The namespaces that are open to all and to the internet, each with whether that is certain. */
  readonly open: ReadonlyMap<string, boolean>;
  readonly onInternet: ReadonlyMap<string, boolean>;
  readonly #evaluator: Evaluator;
  readonly #parties: OtherParties;
  /** By `pairKey` of the joiner and the gate. */
  readonly #joins: Map<string, Cause>;

  constructor(environment: ReportedEnvironment) {
    const { attention, gates } = environment;
    const certainty = (openings: readonly OutsideOpening[]) =>
      new Map(
        openings.toSorted((a, b) => Number(a.isCertain) - Number(b.isCertain)).map((it) => [it.to, it.isCertain]),
      );
    this.name = environment.name;
    this.environment = environment;
    this.snapshot = unpackSnapshot(environment.network);
    this.open = certainty(attention.open);
    this.onInternet = certainty(attention.internet);
    this.#evaluator = new Evaluator(this.snapshot);
    this.#parties = new OtherParties(this.#evaluator, environment.listsNamespaces);
    this.#joins = new Map(
      gates.flatMap(({ target, gate, joiners }) =>
        joiners.map((it) => [pairKey(it.name, `${target}/${gate}`), it.cause]),
      ),
    );
  }

  waysIn(name: string): Way[] {
    const pairs = [...this.#evaluator.reach({ to: (each) => each === name }), ...this.#parties.of(name, "Ingress")];
    return pairs.map((pair) => this.explained(pair));
  }

  waysOut(name: string): Way[] {
    const pairs = [...this.#evaluator.reach({ from: (each) => each === name }), ...this.#parties.of(name, "Egress")];
    // With open egress, no policy names an external target, and only the join shows the way.
    const joined = this.snapshot.externalJoins
      .filter(
        ({ joiner, target, direction }) =>
          joiner === name && direction !== "inbound" && !pairs.some(({ to }) => to === target),
      )
      .map(
        ({ target, gate }): Way => ({
          from: name,
          to: target,
          ...externalAccess(target, ALL_PORTS),
          isBetweenNamespaces: false,
          pods: [],
          causes: [this.environment.causes.get(pairKey(name, `${target}/${gate}`)) ?? { what: `join to ${target}` }],
          use: this.environment.flows?.used.get(pairKey(name, target)),
        }),
      );
    return [...pairs.map((pair) => this.explained(pair)), ...joined, ...this.#toApiServer(name)];
  }

  #toApiServer(from: string): Way[] {
    const { apiServer } = this.environment.namespaces.get(from) ?? {};
    if (!apiServer) return [];
    const doubts = [{ rule: "The API server", reason: "has addresses and a port that pulumi up asks the cluster for" }];
    const unknown = { ports: [wholeProtocol("TCP")], doubts };
    return [
      { from, to: "(api-server)", ports: [], unknown, isBetweenNamespaces: false, pods: [], causes: [apiServer] },
    ];
  }

  /** The pairs with one of these names at an end, or all pairs. Undefined if there are more than `limit`. */
  pairsOf(names: ReadonlySet<string> | undefined, limit: number): Pair[] | undefined {
    const pairs = this.#pairs((name) => names?.has(name) ?? true)
      .take(limit + 1)
      .toArray();
    return pairs.length > limit ? undefined : pairs;
  }

  *#pairs(isChosen: (name: string) => boolean): Generator<Pair> {
    yield* this.#evaluator.reach({ from: isChosen });
    yield* this.#evaluator.reach({ from: (name) => !isChosen(name), to: isChosen });
    for (const name of this.#evaluator.names.filter(isChosen)) {
      yield* [...this.#parties.of(name, "Ingress"), ...this.#parties.of(name, "Egress")];
    }
  }

  /** The way behind a row of the first screen. */
  opening({ from, to }: OutsideOpening): Way {
    const pair =
      from === ANY_NAMESPACE
        ? openToAll(this.#evaluator, to)
        : this.#parties.of(to, "Ingress").find((each) => each.from === from);
    if (!pair) throw new Error(`The report lists a way from ${from} to ${to} that its policies do not open.`);
    return this.explained(pair);
  }

  explained({ from, to, ports, unknown, allowedBy }: Pair): Way {
    const pair = { from, to, ports, unknown, use: this.environment.flows?.used.get(pairKey(from, to)) };
    const causes = (type: PolicyType, decisions: readonly Decision[]) =>
      decisions.flatMap(({ rule }) =>
        type === "Ingress" ? this.causesOf(type, to, from, rule) : this.causesOf(type, from, to, rule),
      );
    if (allowedBy) {
      const type = this.snapshot.namespaces.has(to) ? "Ingress" : "Egress";
      return {
        ...pair,
        isBetweenNamespaces: false,
        pods: podsOf(allowedBy),
        causes: distinct(causes(type, allowedBy)),
      };
    }
    const sides = this.#evaluator.sides(from, to);
    const passing = (own: "egress" | "ingress", other: typeof own) =>
      sides.flatMap((it) =>
        it[own].decisions.filter(
          (each) => each.action === "allow" && throughBoth([each], it[other].possible).length > 0,
        ),
      );
    // Open egress takes part in nearly every connection, and explains none.
    const out = passing("egress", "ingress").filter(({ rule }) => rule);
    return {
      ...pair,
      isBetweenNamespaces: true,
      pods: podsOf(sides.flatMap(({ egress, ingress }) => throughBoth(egress.possible, ingress.possible))),
      causes: distinct([...causes("Ingress", passing("ingress", "egress")), ...causes("Egress", out)]),
    };
  }

  /** Which pods can surely connect on these ports, unless all can. */
  podsInWords(from: End, to: End, ports: PortSet): string[] {
    const routes = this.#evaluator
      .sides(from, to)
      .flatMap(({ egress, ingress }) => throughBoth(egress.certain, ingress.certain));
    return podsOf(routes.map((route) => common(route, { ...EVERY_POD, ports })).filter(isPassable));
  }

  /** What a namespace's pods may do among themselves. */
  inside(name: string): string {
    const { ports, unknown } = this.#evaluator.access(name, name);
    if (ports.length === 0) return unknown.length > 0 ? "unknown" : "closed";
    const sides = this.#evaluator.sides(name, name).flatMap(({ egress, ingress }) => [egress.certain, ingress.certain]);
    return isForEveryPod(ALL_PORTS, sides) ? "open" : "partly open";
  }

  /** What stands behind a rule on the side of `own`. Without a rule, that is the lack of one. */
  causesOf(type: PolicyType, own: string, far: string, rule: RulePlace | undefined): Cause[] {
    const { namespaces, causes, systemPeers } = this.environment;
    const { where, owner = "", isDeclared, unisolated } = namespaces.get(own) ?? {};
    if (!rule) {
      const what = `no ${type.toLowerCase()} policy for these pods`;
      return [(type === "Ingress" && unisolated) || { what, holder: own, where }];
    }
    if (!rule.plain) return [{ what: ruleInWords(rule), where: causes.get(`${rule.kind} ${rule.policy}`)?.where }];
    const { policy, index } = rule.plain;
    const name = isManaged(policy) ? policy.metadata.name : undefined;
    const global = (name === ALLOW_GLOBAL || name === RESTRICT_EGRESS) && namespaces.get(far)?.global;
    const cause = global || (name === ALLOW_SYSTEM && systemPeers.get(owner)?.[index]) || causes.get(rule.policy);
    const what = `policy "${policy.metadata.name}"`;
    if (!cause || cause.what === what) {
      const line = cause ? cause.where : name || !isDeclared ? where : undefined;
      return [{ what, holder: own, where: line, rule: `${rule.place} names ${peersInWords(policy, type, index)}` }];
    }
    const join = cause.gate && this.#joins.get(pairKey(far, cause.gate));
    return join ? [join, cause] : [cause];
  }
}

function peersInWords(policy: NetworkPolicy, type: PolicyType, index: number): string {
  const words = (rulesOf(policy, type)[index]?.peers ?? []).map(({ ipBlock, namespaceSelector }) => {
    if (ipBlock || !namespaceSelector) return ipBlock?.cidr ?? "its own namespace";
    const selector = selectorInWords(requirements(namespaceSelector));
    return selector ? `namespaces with ${selector}` : "every namespace";
  });
  return someOf([...new Set(words)], 3) || "no peer, and so everyone";
}

function distinct(causes: readonly Cause[]): Cause[] {
  return distinctBy(causes, ({ what, holder, where, rule }) => `${what} ${holder} ${where?.text} ${rule}`);
}

function isForEveryPod(ports: PortSet, sides: readonly (readonly AllowedConnections[])[]): boolean {
  return stoppedPorts([{ ...EVERY_POD, ports }], sides).length === 0;
}

/** The ports are named only where they differ from one choice of pods to the next. */
function podsOf(routes: readonly AllowedConnections[]): string[] {
  const forAll = routes.filter(({ all, none }) => all.length + none.length === 0);
  const limited = routes.filter(({ ports }) => !isForEveryPod(ports, [forAll]));
  if (limited.length === 0) return [];
  const words = connectionsInWords([...forAll, ...limited]).map((it) =>
    it.replace("for every pod", forAll.length > 0 ? "$&" : "for some pods"),
  );
  return words.length > 1 ? words : words.map((it) => it.replace(/^.*?, (?=from |to |where |for )/, ""));
}
