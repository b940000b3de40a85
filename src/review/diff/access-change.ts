import type { PolicyType, Requirement } from "../../kube/objects.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import { type AllowedConnections, concerning, stoppedPorts } from "../../reach/connections/allowed-connections.ts";
import { selectorInWords } from "../../reach/connections/connection-words.ts";
import { type PortSet, portSet, portsPhrase, subtract } from "../../reach/connections/ports.ts";

/**
 * `opened` if some connection is gained. `narrowed` if some are lost, others stay and none is gained, and `closed` for
 * any other loss, so a port that moves is both opened and closed. `unknown` if a rule that is not understood decides.
 */
export type ChangeKind = "opened" | "unknown" | "closed" | "narrowed";

/** The parties that stand for more than one namespace. Parentheses tell every party from a namespace's name. */
export const ANYWHERE = "(anywhere)";
export const ANY_NAMESPACE = "(any namespace)";
export const EVERY_NAMESPACE = "(every namespace)";
export const OWN_PODS = "(its own pods)";

export function isParty(name: string): boolean {
  return name.startsWith("(");
}

export interface AccessChange extends Difference {
  /** A namespace or, in parentheses, a description of others. */
  readonly from: string;
  readonly to: string;
  /** Present if the row stands for several sources: each of these but `to`. `from` is then one of them. */
  readonly sources?: ReadonlySet<string>;
  /** The policies that let the connections through at each time. */
  readonly policies: { readonly before: readonly PolicyUse[]; readonly after: readonly PolicyUse[] };
}

export interface PolicyUse {
  readonly namespace: string;
  readonly type: PolicyType;
  /** Absent where the pods are open because no policy selects them. */
  readonly policy?: string;
}

export interface Difference {
  readonly kind: ChangeKind;
  /** The ports on which some pods gain access if `opened`, and otherwise those on which some lose it, or may. */
  readonly ports: PortSet;
  /** The ways through, in words. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  /** For an `unknown` change, the rules that are not understood, in words. */
  readonly doubts?: readonly string[];
}

/** The access between two parties at one time. */
export interface Access {
  readonly routes: readonly AllowedConnections[];
  /** A connection is allowed if each side allows it. */
  readonly sides: readonly (readonly AllowedConnections[])[];
}

/** What is surely allowed, and what may be. The two are the same object where no rule is in doubt. */
export interface AccessBounds {
  readonly certain: Access;
  readonly possible: Access;
}

export function exactly(access: Access): AccessBounds {
  return { certain: access, possible: access };
}

/** Compares for pods with any labels, so a gate that keeps its ports and takes in more pods has opened. */
export function differences(before: AccessBounds, after: AccessBounds): Difference[] {
  const onlyIn = (one: Access, other: Access) => stoppedPorts(one.routes, other.sides);
  const gained = onlyIn(after.certain, before.possible);
  const lost = onlyIn(before.certain, after.possible);
  const isExact = before.certain === before.possible && after.certain === after.possible;
  const doubtful = (["certain", "possible"] as const).flatMap((bound) =>
    isExact
      ? []
      : [
          ...subtract(onlyIn(after[bound], before[bound]), gained),
          ...subtract(onlyIn(before[bound], after[bound]), lost),
        ],
  );
  const found: [ChangeKind, PortSet, keyof AccessBounds][] = [
    ["opened", gained, "certain"],
    [gained.length > 0 || after.possible.routes.length === 0 ? "closed" : "narrowed", lost, "certain"],
    ["unknown", portSet(doubtful), "possible"],
  ];
  return found
    .filter(([, ports]) => ports.length > 0)
    .map(([kind, ports, bound]) => ({
      kind,
      ports,
      before: inWords(before[bound].routes),
      after: inWords(after[bound].routes),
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
export function isDenial({ key, operator }: Requirement): boolean {
  return key === NAME_LABEL && operator === "NotIn";
}
