import type { Requirement } from "../../kube/objects.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import { type AllowedConnections, concerning, stoppedPorts } from "../../reach/allowed-connections.ts";
import { type PortSet, portSet, portsPhrase } from "../../reach/ports.ts";

/** `opened` if anything is gained, whatever is lost; `closed` if all is lost; otherwise `narrowed`. */
export type ChangeKind = "opened" | "closed" | "narrowed";

export interface AccessChange {
  readonly kind: ChangeKind;
  /** A namespace or, in parentheses, a description of others. */
  readonly from: string;
  readonly to: string;
  /** The ports on which some pods gain access if `opened`, and otherwise those on which some lose it. */
  readonly ports: PortSet;
  /** The ways through, in words. */
  readonly before: readonly string[];
  readonly after: readonly string[];
}

/** The access between two parties at one time. */
export interface Access {
  readonly routes: readonly AllowedConnections[];
  /** A connection is allowed if it finds a passage in each. */
  readonly sides: readonly (readonly AllowedConnections[])[];
}

export type Difference = Omit<AccessChange, "from" | "to">;

/** Compares for pods with any labels, so a gate that keeps its ports and takes in more pods has opened. */
export function difference(before: Access, after: Access): Difference | undefined {
  const gained = stoppedPorts(after.routes, before.sides);
  const ports = gained.length > 0 ? gained : stoppedPorts(before.routes, after.sides);
  if (ports.length === 0) return undefined;
  const kind = gained.length > 0 ? "opened" : after.routes.length === 0 ? "closed" : "narrowed";
  return { kind, ports, before: inWords(before.routes), after: inWords(after.routes) };
}

function inWords(routes: readonly AllowedConnections[]): string[] {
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
  const pods = (end: "from" | "to") => {
    const wanted = selectorInWords(concerning(end, all));
    const unwanted = none.map((selector) => selectorInWords(concerning(end, selector))).filter(Boolean);
    const others = unwanted.length > 0 && `other than ${unwanted.join(" or ")}`;
    return (wanted || others) && [end, "pods", wanted, others].filter(Boolean).join(" ");
  };
  const names = concerning("port", all).map(({ key }) => key);
  const denied = concerning("peer", all).flatMap((requirement) => (isDenial(requirement) && requirement.values) || []);
  return [
    names.length > 0 ? `${ports[0]?.protocol}/${[...new Set(names)].join("+")}` : portsPhrase(ports),
    pods("from"),
    pods("to"),
    denied.length > 0 && `except ${denied.join(", ")}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Whether a requirement shuts namespaces out by name, as a gate's `deny` does. */
export function isDenial({ key, operator }: Requirement): boolean {
  return key === NAME_LABEL && operator === "NotIn";
}

/** A selector as kubectl writes it. */
export function selectorInWords(requirements: readonly Requirement[]): string {
  const words = requirements.map(({ key, operator, values = [] }) => {
    if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? key : `!${key}`;
    if (values.length === 1) return `${key}${operator === "In" ? "=" : "!="}${values[0]}`;
    return `${key} ${operator.toLowerCase()} (${values.toSorted().join(",")})`;
  });
  return [...new Set(words)].sort().join(",");
}
