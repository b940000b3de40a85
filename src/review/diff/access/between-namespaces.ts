import type { Requirement } from "../../../kube/objects.ts";
import { NAME_LABEL } from "../../../kube/selector.ts";
import { type Difference, differingPairs, doubtsOf, endsOf, type PairOptions } from "../../../reach/change.ts";
import { type AllowedConnections, concerning, stoppedPorts } from "../../../reach/connections/allowed-connections.ts";
import { selectorInWords } from "../../../reach/connections/connection-words.ts";
import { portSet, portsPhrase } from "../../../reach/connections/ports.ts";
import { Evaluator } from "../../../reach/evaluator/evaluator.ts";
import { doubtInWords } from "../../../reach/snapshot/ordered-policy.ts";
import type { Snapshot } from "../../../reach/snapshot/snapshot.ts";
import { remembered } from "../../../remembered.ts";
import { type AccessChange, OWN_PODS, type PolicyUse } from "../review.ts";

/** What a row says of a difference, whoever its two ends are. */
export type WordedDifference = Pick<AccessChange, "kind" | "ports" | "before" | "after" | "doubts">;

/** The rows between namespaces that a snapshot holds. */
export function changesBetween(
  before: Snapshot,
  after: Snapshot,
  touched: ReadonlySet<string>,
  options?: PairOptions,
): AccessChange[] {
  const [earlier, later] = [new Evaluator(before), new Evaluator(after)];
  // Thousands of joiners of one gate change in the same way.
  const known = new Map<Difference, WordedDifference[]>();
  return differingPairs([earlier, later], touched, options).flatMap(({ difference, ...pair }) => {
    const { from, to } = pair;
    if (from === to && !(before.namespaces.has(to) && after.namespaces.has(to))) return [];
    const found = remembered(known, difference, () => worded(difference));
    const policies = { before: policiesUsed(earlier, from, to), after: policiesUsed(later, from, to) };
    return found.map((each) => ({ ...pair, from: from === to ? OWN_PODS : from, policies, ...each }));
  });
}

function policiesUsed(evaluator: Evaluator, from: string, to: string): PolicyUse[] {
  return endsOf(evaluator, from, to).flatMap(([type, own, peer]) =>
    evaluator
      .openings(type, own, peer)
      .map(({ rule }) => ({ namespace: own.name, type, policy: rule?.policy.metadata.name })),
  );
}

/** A row for each of the sources that a row stands for. */
export function rowForEachSource({ sources, ...change }: AccessChange): AccessChange[] {
  if (!sources) return [change];
  return [...sources]
    .filter((from) => from !== change.to)
    .map((from) => {
      const moved = (uses: readonly PolicyUse[]) =>
        uses.map((use) => (use.type === "Egress" ? { ...use, namespace: from } : use));
      return {
        ...change,
        from,
        policies: { before: moved(change.policies.before), after: moved(change.policies.after) },
      };
    });
}

export function worded(difference: Difference | undefined): WordedDifference[] {
  if (!difference) return [];
  const { before, after, gained, lost, doubtful } = difference;
  const found = [
    ["opened", gained, "certain"],
    [gained.length > 0 || after.possible.routes.length === 0 ? "closed" : "narrowed", lost, "certain"],
    ["unknown", doubtful, "possible"],
  ] as const;
  return found
    .filter(([, ports]) => ports.length > 0)
    .map(([kind, ports, bound]) => ({
      kind,
      ports,
      before: inWords(before[bound].routes),
      after: inWords(after[bound].routes),
      ...(kind === "unknown" && { doubts: doubtsOf(difference).map(doubtInWords) }),
    }));
}

export function inWords(routes: readonly AllowedConnections[]): string[] {
  const merged = [...Map.groupBy(routes, ({ all, none }) => JSON.stringify([all, none])).values()].flatMap((alike) =>
    alike.slice(0, 1).map((route) => ({ ...route, ports: portSet(alike.flatMap(({ ports }) => ports)) })),
  );
  const telling = merged.reduce(
    (kept, route) =>
      kept.some((other) => other !== route && stoppedPorts([route], [[other]]).length === 0)
        ? kept.filter((other) => other !== route)
        : kept,
    merged,
  );
  return telling.map(routeInWords).sort();
}

function routeInWords({ all, none, ports }: AllowedConnections): string {
  const isAbout = (end: "from" | "to", selector: readonly Requirement[]) =>
    concerning(end, selector).length === selector.length;
  const pods = (end: "from" | "to") => {
    const wanted = selectorInWords(concerning(end, all));
    const unwanted = none
      .filter((selector) => isAbout(end, selector))
      .map((it) => selectorInWords(concerning(end, it)));
    const others = unwanted.length > 0 && `other than ${[...new Set(unwanted)].join(" or ")}`;
    return (wanted || others) && [end, "pods", wanted, others].filter(Boolean).join(" ");
  };
  // A denial in another tier can speak of both pods at once, or of a port's name.
  const exceptions = none
    .filter((selector) => !isAbout("from", selector) && !isAbout("to", selector))
    .map((selector) =>
      (["from", "to", "port"] as const)
        .map((subject) => [subject, selectorInWords(concerning(subject, selector))])
        .flatMap(([subject, words]) =>
          words ? `${subject === "port" ? "on the port" : `${subject} pods`} ${words}` : [],
        )
        .join(" "),
    )
    .filter(Boolean);
  const names = concerning("port", all).map(({ key }) => key);
  const denied = concerning("peer", all).flatMap((requirement) => (isDenial(requirement) && requirement.values) || []);
  return [
    names.length > 0 ? `${ports[0]?.protocol}/${[...new Set(names)].join("+")}` : portsPhrase(ports),
    pods("from"),
    pods("to"),
    denied.length > 0 && `except ${denied.join(", ")}`,
    exceptions.length > 0 && `but not ${exceptions.join(" or ")}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Whether a requirement shuts namespaces out by name, as a gate's `deny` does. */
function isDenial({ key, operator }: Requirement): boolean {
  return key === NAME_LABEL && operator === "NotIn";
}
