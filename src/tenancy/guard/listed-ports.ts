import { MAX_PORT, PROTOCOLS } from "../../reach/connections/ports.ts";
import { MOST_LISTED_PORTS } from "../../rules/listed-ports.ts";
import { literal } from "./cel.ts";

/** The CEL form of rules/listed-ports.ts. The variable `exposing` holds a policy's rules that admit addresses. */

export function admitsAddresses(rule: string): string {
  return `(${rule}.?from.orValue([]).size() == 0 || ${rule}.from.exists(peer, has(peer.ipBlock)))`;
}

export function listsPorts(rule: string): string {
  return `(${rule}.?ports.orValue([]).size() > 0 && ${rule}.ports.all(p, has(p.port)))`;
}

const FIRST = "int(p.port)";
const LAST = "int(p.?endPort.orValue(p.port))";

/** Reduces `value` over the numbered ports `p` that meet `condition`. `start` is the result if there are none. */
function reduce(method: "sum" | "min" | "max", start: number, value: string, condition: string): string {
  const ports = `rule.?ports.orValue([]).filter(p, has(p.port) && type(p.port) == int && ${condition})`;
  const over = (list: string) => `(${list} + [${start}]).${method}()`;
  return over(`variables.exposing.map(rule, ${over(`${ports}.map(p, ${value})`)})`);
}

export function portCount(condition: string): string {
  return reduce("sum", 0, `${LAST} - ${FIRST} + 1`, condition);
}

const OF_PROTOCOL = "p.protocol == protocol";

/** CEL cannot merge ranges that overlap, so it takes the lesser of two upper bounds: their sum, and their span. */
export const NO_PROTOCOL_IS_OPEN = `${literal(PROTOCOLS)}.all(protocol,
  ${portCount(OF_PROTOCOL)} <= ${MOST_LISTED_PORTS}
  || ${reduce("max", 0, LAST, OF_PROTOCOL)} - ${reduce("min", MAX_PORT, FIRST, OF_PROTOCOL)} < ${MOST_LISTED_PORTS})`;
