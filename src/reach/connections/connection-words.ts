import type { Requirement } from "../../kube/objects.ts";
import { type AllowedConnections, concerning, portsOf } from "./allowed-connections.ts";
import { portsPhrase } from "./ports.ts";

/** A selector as kubectl writes it. */
export function selectorInWords(requirements: readonly Requirement[]): string {
  const words = requirements.map(({ key, operator, values = [] }) => {
    if (operator === "Exists" || operator === "DoesNotExist") return operator === "Exists" ? key : `!${key}`;
    if (values.length === 1) return `${key}${operator === "In" ? "=" : "!="}${values[0]}`;
    return `${key} ${operator.toLowerCase()} (${values.toSorted().join(",")})`;
  });
  return [...new Set(words)].sort().join(",");
}

/** The ports and pods of some connections. The words leave exceptions out, so they never understate. */
export function connectionsInWords(sets: readonly AllowedConnections[]): string[] {
  const podsOf = ({ all }: AllowedConnections) => {
    const end = (subject: "from" | "to") => {
      const selector = selectorInWords(concerning(subject, all));
      return selector && `${subject} pods with ${selector}`;
    };
    const names = concerning("port", all).map(({ key }) => `where the port is named ${key}`);
    return [...new Set(names), [end("from"), end("to")].filter(Boolean).join(" ") || "for every pod"].join(", ");
  };
  return [...Map.groupBy(sets, podsOf)].map(([pods, alike]) => `${portsPhrase(portsOf(alike))}, ${pods}`);
}
