import { namespacedName } from "../kube/paths.ts";
import type { Finding } from "../stack/model/finding.ts";
import { hasStrayPunctuation, nameFilter } from "../stack/model/name-filter.ts";
import { SWEEP_NAMESPACE } from "../stack/model/names.ts";
import type { Expectation } from "../stack/model/stack.ts";
import { someOf } from "../wording.ts";
import { withBlocksCoveringPods } from "./connections/address-blocks.ts";
import { ALL_PORTS, formatPorts, type PortSet, portSet, portsPhrase, subtract } from "./connections/ports.ts";
import { equivalentNamespaces } from "./evaluator/equivalent-namespaces.ts";
import { type Access, Evaluator, sharedEvaluator } from "./evaluator/evaluator.ts";
import { ruleInWords } from "./evaluator/tiers.ts";
import { type Doubt, doubtInWords } from "./snapshot/ordered-policy.ts";
import { NO_GATE, type Snapshot } from "./snapshot/snapshot.ts";

/** An expectation reports this many broken pairs, and then that there are more. */
export const MAX_PAIRS = 20;

/** One rule that is not understood can make every pair unknown, and there can be a hundred million pairs. */
const MAX_UNKNOWN_PAIRS = 20_000;

interface ExpectationFinding extends Finding {
  /** The place of the entry in the list that was checked. */
  readonly index: number;
}

type PartialFinding = Pick<Finding, "severity" | "namespace" | "message">;

/**
 * Checks `expect` entries between different namespaces. A broken one is an error. One that depends on an external
 * namespace that the snapshot lacks, on a rule that is not understood, or on whether an address block covers pods,
 * is a warning.
 */
export function checkExpectations(snapshot: Snapshot, expectations: readonly Expectation[]): ExpectationFinding[] {
  if (expectations.length === 0) return [];
  const evaluator = sharedEvaluator(snapshot);
  // Cilium never lets an address block match a pod.
  const widest = snapshot.plugin === "cilium" ? undefined : withBlocksCoveringPods(snapshot);
  const worstCase = widest && new Evaluator(widest);
  return expectations.flatMap((expectation, index) => {
    const problems = new Check(evaluator, expectation).problems(worstCase);
    return problems.map((problem) => ({
      ...problem,
      rule: "expectation",
      name: describeExpectation(expectation),
      index,
    }));
  });
}

/**
 * The namespaces that an entry speaks of. No stack file declares the sweep's namespace or can give it a join, so a glob
 * takes it in only as the source of a `never`.
 */
export function namesOf({ from, to, reach }: Expectation): Record<"from" | "to", (name: string) => boolean> {
  const declarable = (glob: string) => {
    const isMatch = nameFilter([glob]);
    return (name: string) => isMatch(name) && (name !== SWEEP_NAMESPACE || name === glob);
  };
  return { from: reach === "never" ? nameFilter([from]) : declarable(from), to: declarable(to) };
}

export function describeExpectation({ from, to, reach, ports }: Expectation): string {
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
    ({ from: this.#from, to: this.#to } = namesOf(expectation));
    this.#ports = expectation.ports && portSet(expectation.ports);
  }

  problems(worstCase: Evaluator | undefined): PartialFinding[] {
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
    const { broken, unknown } = this.#firstOfEach(found);
    const unseen = [...sources.filter(hasOther(destinations)), ...destinations.filter(hasOther(sources))];
    const unjudged = [...new Set(unseen.filter((name) => !known(name)))].map((name) =>
      this.#problem("warning", name, `cannot be judged for ${name}, which is external and not in this source.`),
    );
    const doubts = worstCase && broken.length + unknown.length === 0 ? this.#addressDoubts(worstCase) : [];
    return [...broken, ...unknown, ...unjudged, ...doubts];
  }

  /** The search goes on past the unknown pairs that are reported, since a broken one may follow. */
  #firstOfEach(problems: Iterable<PartialFinding>): Record<"broken" | "unknown", PartialFinding[]> {
    const [broken, unknown]: [PartialFinding[], PartialFinding[]] = [[], []];
    let count = 0;
    for (const problem of problems) {
      const [list, fate] = problem.severity === "error" ? [broken, "is broken by"] : [unknown, "cannot be judged for"];
      if (list.length < MAX_PAIRS) list.push(problem);
      else list[MAX_PAIRS] ??= this.#problem(problem.severity, "", `${fate} more pairs than these ${MAX_PAIRS}.`);
      if (broken.length > MAX_PAIRS || ++count > MAX_UNKNOWN_PAIRS) break;
    }
    return { broken, unknown };
  }

  #addressDoubts(worstCase: Evaluator): PartialFinding[] {
    if (this.#expectation.reach !== "never") return [];
    const [pair] = worstCase.reach({ from: this.#from, to: this.#to, ports: this.#ports });
    if (!pair) return [];
    const why =
      "holds only if address blocks cover no pods, which is up to the network plugin. " +
      `Otherwise ${pair.from} reaches ${pair.to} on ${portsPhrase(pair.ports.length > 0 ? pair.ports : (pair.unknown?.ports ?? []))}.`;
    return [this.#problem("warning", pair.from, why)];
  }

  *#openPairs(): Generator<PartialFinding> {
    const open = this.#evaluator.reach({ from: this.#from, to: this.#to, ports: this.#ports });
    for (const { from, to, ports, unknown } of open) {
      if (unknown && ports.length === 0) {
        yield this.#unknown(from, to, unknown.ports, unknown.doubts);
        continue;
      }
      const through = this.#evaluator
        .verdict(from, to, ports)
        .ingress.decidedBy.filter(({ action, passing }) => action === "allow" && passing.length > 0)
        .map(({ rule }) => {
          if (!rule) return `pods in ${to} that no policy selects`;
          return rule.plain ? namespacedName(rule.plain.policy) : ruleInWords(rule);
        });
      const why = `is broken: ${from} reaches ${to} on ${portsPhrase(ports)}, through ${[...new Set(through)].join(", ")}.`;
      yield this.#problem("error", from, why);
    }
    // An external target's gate surely opens some port, but which is unknown, so an outbound join breaks only a `never`
    // of every port. An inbound join and a Tower join open every port.
    for (const { joiner, target, gate, direction } of this.#evaluator.snapshot.externalJoins) {
      const asksForPorts = !this.#ports || gate === NO_GATE;
      const outbound = direction !== "inbound" && asksForPorts && this.#from(joiner) && this.#to(target);
      const inbound = direction !== "outbound" && this.#from(target) && this.#to(joiner);
      if (outbound || inbound) {
        yield this.#problem("error", joiner, `is broken: ${joiner} joins ${target} (gate ${gate}, ${direction}).`);
      }
    }
  }

  *#closedPairs(sources: string[], destinations: string[]): Generator<PartialFinding> {
    const destinationClasses = equivalentNamespaces(this.#evaluator, destinations, "Ingress", sources);
    for (const sourceClass of equivalentNamespaces(this.#evaluator, sources, "Egress", destinations)) {
      for (const destinationClass of destinationClasses) {
        let access: Access | undefined;
        for (const [from, to] of pairs(sourceClass, destinationClass)) {
          access ??= this.#evaluator.access(from, to, this.#ports);
          const shortfall = this.#shortfall(from, to, access);
          if (!shortfall) break;
          yield shortfall;
        }
      }
    }
  }

  #shortfall(from: string, to: string, { ports, unknown, doubts }: Access): PartialFinding | undefined {
    const unsure = subtract(this.#ports ?? ALL_PORTS, ports);
    if (this.#ports ? unsure.length === 0 : ports.length > 0) return undefined;
    const denied = subtract(unsure, unknown);
    if (this.#ports ? denied.length === 0 : unknown.length > 0) return this.#unknown(from, to, unknown, doubts);
    return this.#problem(
      "error",
      from,
      `is broken: ${from} cannot reach ${to}${this.#ports ? ` on ${portsPhrase(denied)}` : ""}.`,
    );
  }

  #unknown(from: string, to: string, ports: PortSet, doubts: readonly Doubt[]): PartialFinding {
    const why = someOf(doubts.map(doubtInWords), 3);
    return this.#problem(
      "warning",
      from,
      `cannot be judged: whether ${from} reaches ${to} on ${portsPhrase(ports)} is unknown, because ${why}.`,
    );
  }

  #problem(severity: PartialFinding["severity"], namespace: string, predicate: string): PartialFinding {
    return { severity, namespace, message: `The expectation "${describeExpectation(this.#expectation)}" ${predicate}` };
  }
}

function* pairs(sources: string[], destinations: string[]): Generator<[string, string]> {
  for (const from of sources) for (const to of destinations) if (from !== to) yield [from, to];
}
