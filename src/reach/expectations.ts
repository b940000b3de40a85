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

/** The pairs and ports that an entry speaks of. */
type Scope = ReturnType<typeof namesOf> & { readonly ports?: PortSet };

/** Its message follows the words that name the entry. */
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
    const name = describeExpectation(expectation);
    const ports = expectation.ports && portSet(expectation.ports);
    return problemsOf(expectation, { ...namesOf(expectation), ports }, evaluator, worstCase).map((problem) => ({
      ...problem,
      message: `The expectation "${name}" ${problem.message}`,
      rule: "expectation",
      name,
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

function problemsOf(
  expectation: Expectation,
  scope: Scope,
  evaluator: Evaluator,
  worstCase?: Evaluator,
): PartialFinding[] {
  const stray = [expectation.from, expectation.to].find(hasStrayPunctuation);
  if (stray)
    return [problemWith("error", "", `checks nothing: no name can match "${stray}". Write *, ?, [a-z] or {a,b}.`)];

  const { external } = evaluator.snapshot;
  const names = [...evaluator.names, ...external];
  const [sources, destinations] = [names.filter(scope.from), names.filter(scope.to)];
  const hasOther = (among: string[]) => (name: string) => among.some((other) => other !== name);
  if (!sources.some(hasOther(destinations))) {
    const why = "matches no pair of different namespaces, so it checks nothing.";
    return expectation.reach === "always" ? [problemWith("error", "", why)] : [];
  }

  const known = (name: string) => !external.has(name);
  const found =
    expectation.reach === "never"
      ? openPairs(scope, evaluator)
      : closedPairs(sources.filter(known), destinations.filter(known), scope, evaluator);
  const { broken, unknown } = firstOfEach(found);
  const unseen = [...sources.filter(hasOther(destinations)), ...destinations.filter(hasOther(sources))];
  const unjudged = [...new Set(unseen.filter((name) => !known(name)))].map((name) =>
    problemWith("warning", name, `cannot be judged for ${name}, which is external and not in this source.`),
  );
  const holdsAsNever = expectation.reach === "never" && broken.length + unknown.length === 0;
  const doubts = worstCase && holdsAsNever ? addressDoubts(scope, worstCase) : [];
  return [...broken, ...unknown, ...unjudged, ...doubts];
}

/** The search goes on past the unknown pairs that are reported, since a broken one may follow. */
function firstOfEach(problems: Iterable<PartialFinding>): Record<"broken" | "unknown", PartialFinding[]> {
  const [broken, unknown]: [PartialFinding[], PartialFinding[]] = [[], []];
  let count = 0;
  for (const problem of problems) {
    const [list, fate] = problem.severity === "error" ? [broken, "is broken by"] : [unknown, "cannot be judged for"];
    if (list.length < MAX_PAIRS) list.push(problem);
    else list[MAX_PAIRS] ??= problemWith(problem.severity, "", `${fate} more pairs than these ${MAX_PAIRS}.`);
    if (broken.length > MAX_PAIRS || ++count > MAX_UNKNOWN_PAIRS) break;
  }
  return { broken, unknown };
}

function addressDoubts(scope: Scope, worstCase: Evaluator): PartialFinding[] {
  const [pair] = worstCase.reach(scope);
  if (!pair) return [];
  const why =
    "holds only if address blocks cover no pods, which is up to the network plugin. " +
    `Otherwise ${pair.from} reaches ${pair.to} on ${portsPhrase(pair.ports.length > 0 ? pair.ports : (pair.unknown?.ports ?? []))}.`;
  return [problemWith("warning", pair.from, why)];
}

function* openPairs(scope: Scope, evaluator: Evaluator): Generator<PartialFinding> {
  for (const { from, to, ports, unknown } of evaluator.reach(scope)) {
    if (unknown && ports.length === 0) {
      yield unjudgedPair(from, to, unknown.ports, unknown.doubts);
      continue;
    }
    const through = evaluator
      .verdict(from, to, ports)
      .ingress.decidedBy.filter(({ action, passing }) => action === "allow" && passing.length > 0)
      .map(({ rule }) => {
        if (!rule) return `pods in ${to} that no policy selects`;
        return rule.plain ? namespacedName(rule.plain.policy) : ruleInWords(rule);
      });
    const why = `is broken: ${from} reaches ${to} on ${portsPhrase(ports)}, through ${[...new Set(through)].join(", ")}.`;
    yield problemWith("error", from, why);
  }
  // An external target's gate surely opens some port, but which is unknown, so an outbound join breaks only a `never`
  // of every port. An inbound join and a Tower join open every port.
  for (const { joiner, target, gate, direction } of evaluator.snapshot.externalJoins) {
    const asksForPorts = !scope.ports || gate === NO_GATE;
    const outbound = direction !== "inbound" && asksForPorts && scope.from(joiner) && scope.to(target);
    const inbound = direction !== "outbound" && scope.from(target) && scope.to(joiner);
    if (outbound || inbound) {
      yield problemWith("error", joiner, `is broken: ${joiner} joins ${target} (gate ${gate}, ${direction}).`);
    }
  }
}

function* closedPairs(
  sources: string[],
  destinations: string[],
  scope: Scope,
  evaluator: Evaluator,
): Generator<PartialFinding> {
  const destinationClasses = equivalentNamespaces(evaluator, destinations, "Ingress", sources);
  for (const sourceClass of equivalentNamespaces(evaluator, sources, "Egress", destinations)) {
    for (const destinationClass of destinationClasses) {
      let access: Access | undefined;
      for (const [from, to] of pairs(sourceClass, destinationClass)) {
        access ??= evaluator.access(from, to, scope.ports);
        const shortfall = shortfallOf(from, to, access, scope.ports);
        if (!shortfall) break;
        yield shortfall;
      }
    }
  }
}

function shortfallOf(
  from: string,
  to: string,
  { ports, unknown, doubts }: Access,
  asked?: PortSet,
): PartialFinding | undefined {
  const unsure = subtract(asked ?? ALL_PORTS, ports);
  if (asked ? unsure.length === 0 : ports.length > 0) return undefined;
  const denied = subtract(unsure, unknown);
  if (asked ? denied.length === 0 : unknown.length > 0) return unjudgedPair(from, to, unknown, doubts);
  return problemWith(
    "error",
    from,
    `is broken: ${from} cannot reach ${to}${asked ? ` on ${portsPhrase(denied)}` : ""}.`,
  );
}

function unjudgedPair(from: string, to: string, ports: PortSet, doubts: readonly Doubt[]): PartialFinding {
  const why = someOf(doubts.map(doubtInWords), 3);
  return problemWith(
    "warning",
    from,
    `cannot be judged: whether ${from} reaches ${to} on ${portsPhrase(ports)} is unknown, because ${why}.`,
  );
}

function problemWith(severity: PartialFinding["severity"], namespace: string, message: string): PartialFinding {
  return { severity, namespace, message };
}

function* pairs(sources: string[], destinations: string[]): Generator<[string, string]> {
  for (const from of sources) for (const to of destinations) if (from !== to) yield [from, to];
}
