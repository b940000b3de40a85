import type { Finding } from "../stack/model/finding.ts";
import { hasStrayPunctuation, nameFilter } from "../stack/model/name-filter.ts";
import type { Expectation } from "../stack/model/stack.ts";
import { withBlocksCoveringPods } from "./address-blocks.ts";
import { openingKey } from "./candidates.ts";
import { policyName } from "./caveats.ts";
import { Evaluator } from "./evaluator.ts";
import type { Opening } from "./openings.ts";
import { Population, selects } from "./population.ts";
import { ALL_PORTS, formatPorts, intersect, type PortSet, portSet, portsPhrase, subtract } from "./ports.ts";
import { NO_GATE, type Snapshot } from "./snapshot.ts";

/** An expectation reports this many broken pairs, and then that there are more. */
export const MAX_PAIRS = 20;

export interface ExpectationFinding extends Finding {
  /** The place of the entry in the list that was checked. */
  readonly index: number;
}

type Problem = Pick<Finding, "severity" | "namespace" | "message">;

/**
 * Checks `expect` entries between different namespaces. A broken one is an error. One that depends on an external
 * namespace that the snapshot lacks, or on whether an address block covers pods, is a warning.
 */
export function checkExpectations(snapshot: Snapshot, expectations: readonly Expectation[]): ExpectationFinding[] {
  if (expectations.length === 0) return [];
  const evaluator = new Evaluator(snapshot);
  const widest = withBlocksCoveringPods(snapshot);
  const worstCase = widest && new Evaluator(widest);
  return expectations.flatMap((expectation, index) => {
    const problems = new Check(evaluator, expectation).problems(worstCase);
    return problems.map((problem) => ({ ...problem, rule: "expectation", name: describe(expectation), index }));
  });
}

/** The `never` entries that speak of this pair of namespaces, on whichever ports. */
export function forbidding(expectations: readonly Expectation[], from: string, to: string): string[] {
  return expectations
    .filter((it) => it.reach === "never" && from !== to && nameFilter([it.from])(from) && nameFilter([it.to])(to))
    .map(describe);
}

function describe({ from, to, reach, ports }: Expectation): string {
  return `${from} ${reach} reaches ${to}${ports ? ` on ${formatPorts(portSet(ports))}` : ""}`;
}

class Check {
  readonly #evaluator: Evaluator;
  readonly #expectation: Expectation;
  readonly #from: (name: string) => boolean;
  readonly #to: (name: string) => boolean;
  readonly #ports: PortSet | undefined;

  constructor(evaluator: Evaluator, expectation: Expectation) {
    this.#evaluator = evaluator;
    this.#expectation = expectation;
    this.#from = nameFilter([expectation.from]);
    this.#to = nameFilter([expectation.to]);
    this.#ports = expectation.ports && portSet(expectation.ports);
  }

  problems(worstCase: Evaluator | undefined): Problem[] {
    const stray = [this.#expectation.from, this.#expectation.to].find(hasStrayPunctuation);
    if (stray)
      return [this.#problem("error", "", `checks nothing: no name can match "${stray}". Write *, ?, [a-z] or {a,b}.`)];

    const { external } = this.#evaluator.snapshot;
    const names = [...this.#evaluator.names, ...external];
    const [sources, destinations] = [names.filter(this.#from), names.filter(this.#to)];
    const hasOther = (among: string[]) => (name: string) => among.some((other) => other !== name);
    if (!sources.some(hasOther(destinations))) {
      const why = "matches no pair of different namespaces, so it checks nothing.";
      return this.#expectation.reach === "always" ? [this.#problem("error", "", why)] : [];
    }

    const known = (name: string) => !external.has(name);
    const found =
      this.#expectation.reach === "never"
        ? this.#openPairs()
        : this.#closedPairs(sources.filter(known), destinations.filter(known));
    const broken = found.take(MAX_PAIRS + 1).toArray();
    if (broken.length > MAX_PAIRS) {
      broken[MAX_PAIRS] = this.#problem("error", "", `is broken by more pairs than these ${MAX_PAIRS}.`);
    }
    const unseen = [...sources.filter(hasOther(destinations)), ...destinations.filter(hasOther(sources))];
    const unjudged = [...new Set(unseen.filter((name) => !known(name)))].map((name) =>
      this.#problem("warning", name, `cannot be judged for ${name}, which is external and not in this source.`),
    );
    const doubts = worstCase && broken.length === 0 ? this.#addressDoubts(worstCase) : [];
    return [...broken, ...unjudged, ...doubts];
  }

  #addressDoubts(worstCase: Evaluator): Problem[] {
    if (this.#expectation.reach !== "never") return [];
    const [pair] = worstCase.reach({ from: this.#from, to: this.#to, ports: this.#ports });
    if (!pair) return [];
    const why =
      "holds only if address blocks cover no pods, which is up to the network plugin. " +
      `Otherwise ${pair.from} reaches ${pair.to} on ${portsPhrase(pair.ports)}.`;
    return [this.#problem("warning", pair.from, why)];
  }

  *#openPairs(): Generator<Problem> {
    for (const { from, to, ports } of this.#evaluator.reach({ from: this.#from, to: this.#to, ports: this.#ports })) {
      const through = this.#evaluator
        .verdict(from, to, ports)
        .ingress.allowedBy.filter(({ passing }) => passing.length > 0)
        .map(({ rule }) => (rule ? policyName(rule.policy) : `pods in ${to} that no policy selects`));
      const why = `is broken: ${from} reaches ${to} on ${portsPhrase(ports)}, through ${[...new Set(through)].join(", ")}.`;
      yield this.#problem("error", from, why);
    }
    // An unseen gate has some port. An inbound join and a Tower join ask for all of them.
    for (const { joiner, target, gate, direction } of this.#evaluator.snapshot.externalJoins) {
      const asksForPorts = !this.#ports || gate === NO_GATE;
      const outbound = direction !== "inbound" && asksForPorts && this.#from(joiner) && this.#to(target);
      const inbound = direction !== "outbound" && this.#from(target) && this.#to(joiner);
      if (outbound || inbound) {
        yield this.#problem("error", joiner, `is broken: ${joiner} joins ${target} (gate ${gate}, ${direction}).`);
      }
    }
  }

  *#closedPairs(sources: string[], destinations: string[]): Generator<Problem> {
    const destinationClasses = alike(this.#evaluator, destinations, "Ingress", sources);
    for (const sourceClass of alike(this.#evaluator, sources, "Egress", destinations)) {
      for (const destinationClass of destinationClasses) {
        let shortfall: string | undefined;
        for (const [from, to] of pairs(sourceClass, destinationClass)) {
          shortfall ??= this.#shortfall(from, to);
          if (shortfall === undefined) break;
          yield this.#problem("error", from, `is broken: ${from} cannot reach ${to}${shortfall}.`);
        }
      }
    }
  }

  #shortfall(from: string, to: string): string | undefined {
    const open = intersect(this.#evaluator.ports(from, to), this.#ports ?? ALL_PORTS);
    if (!this.#ports) return open.length > 0 ? undefined : "";
    const missing = subtract(this.#ports, open);
    return missing.length > 0 ? ` on ${portsPhrase(missing)}` : undefined;
  }

  #problem(severity: Problem["severity"], namespace: string, predicate: string): Problem {
    return { severity, namespace, message: `The expectation "${describe(this.#expectation)}" ${predicate}` };
  }
}

function* pairs(sources: string[], destinations: string[]): Generator<[string, string]> {
  for (const from of sources) for (const to of destinations) if (from !== to) yield [from, to];
}

/**
 * Groups the namespaces that `others` cannot tell apart, so that one pair answers for two whole groups: they have the
 * same openings in direction `type`, and the same openings of the others take them in.
 */
function alike(evaluator: Evaluator, names: string[], type: "Ingress" | "Egress", others: string[]): string[][] {
  const everyone = new Population(evaluator.names.flatMap((name) => evaluator.endpoints(name)));
  const ids = new Map<string, number>();
  const idOf = (opening: Opening) => {
    const key = openingKey(opening);
    ids.set(key, ids.get(key) ?? ids.size);
    return ids.get(key);
  };
  // An opening to the namespace itself alone is different in each, and plays no part between two of them.
  const outward = (direction: typeof type, name: string) =>
    evaluator
      .endpoints(name)
      .flatMap((own) =>
        evaluator.openings(direction, own).filter(({ peer }) => !(selects(peer, own) && everyone.hasAtMostOne(peer))),
      );
  const theirs = others.flatMap((name) => outward(type === "Ingress" ? "Egress" : "Ingress", name));
  const takingIn = everyone.lookup(new Map(theirs.map((opening) => [idOf(opening), opening])), ([, { peer }]) => peer);
  const signature = (name: string) =>
    JSON.stringify([
      outward(type, name).map(idOf).sort(),
      evaluator.endpoints(name).flatMap((own) =>
        takingIn(own)
          .map(([id]) => id)
          .sort(),
      ),
    ]);
  return [...Map.groupBy(names, signature).values()];
}
