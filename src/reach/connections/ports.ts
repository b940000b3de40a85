import type { Protocol } from "../../kube/objects.ts";
import type { PortRange } from "../../stack/model/ports.ts";

export const PROTOCOLS: readonly Protocol[] = ["TCP", "UDP", "SCTP"];
export const MAX_PORT = 65535;

/** Sorted ranges that neither overlap nor touch, so that equal sets are equal lists. Empty means no port. */
export type PortSet = readonly PortRange[];

export const NO_PORTS: PortSet = [];
export const ALL_PORTS: PortSet = PROTOCOLS.map(wholeProtocol);

export function wholeProtocol(protocol: Protocol): PortRange {
  return { protocol, first: 1, last: MAX_PORT };
}

export function onePort(protocol: Protocol, port: number): PortSet {
  return [{ protocol, first: port, last: port }];
}

export const PROTOCOL_NUMBERS: Record<string, Protocol> = { 6: "TCP", 17: "UDP", 132: "SCTP" };

/** The protocol with this name, in any letter case, or with this number. */
export function protocolCalled(written: string): Protocol | undefined {
  const name = written.toUpperCase();
  return PROTOCOLS.find((protocol) => protocol === name) ?? PROTOCOL_NUMBERS[name];
}

/** The set that holds these ranges, in whatever order they come. */
export function portSet(ranges: readonly PortRange[]): PortSet {
  const merged: PortRange[] = [];
  const sorted = ranges.toSorted(
    (a, b) => PROTOCOLS.indexOf(a.protocol) - PROTOCOLS.indexOf(b.protocol) || a.first - b.first,
  );
  for (const range of sorted) {
    const previous = merged.at(-1);
    if (previous?.protocol === range.protocol && range.first <= previous.last + 1) {
      merged[merged.length - 1] = { ...previous, last: Math.max(previous.last, range.last) };
    } else {
      merged.push(range);
    }
  }
  return merged;
}

export function union(a: PortSet, b: PortSet): PortSet {
  if (a.length === 0 || b === ALL_PORTS) return b;
  if (b.length === 0 || a === ALL_PORTS) return a;
  return portSet([...a, ...b]);
}

export function intersect(a: PortSet, b: PortSet): PortSet {
  if (a === ALL_PORTS) return b;
  if (b === ALL_PORTS) return a;
  return a.flatMap((x) =>
    b
      .filter((y) => x.protocol === y.protocol && x.first <= y.last && y.first <= x.last)
      .map((y) => ({ protocol: x.protocol, first: Math.max(x.first, y.first), last: Math.min(x.last, y.last) })),
  );
}

export function sharePort(a: PortSet, b: PortSet): boolean {
  return intersect(a, b).length > 0;
}

/** The ports of `a` that are not in `b`. */
export function subtract(a: PortSet, b: PortSet): PortSet {
  return a.flatMap(({ protocol, first, last }) => {
    const left: PortRange[] = [];
    let next = first;
    for (const cut of b) {
      if (cut.protocol !== protocol || cut.last < next || cut.first > last) continue;
      if (cut.first > next) left.push({ protocol, first: next, last: cut.first - 1 });
      next = cut.last + 1;
    }
    if (next <= last) left.push({ protocol, first: next, last });
    return left;
  });
}

export function equal(a: PortSet, b: PortSet): boolean {
  return (
    a.length === b.length &&
    a.every(({ protocol, first, last }, i) => protocol === b[i]?.protocol && first === b[i].first && last === b[i].last)
  );
}

/** The form that --json prints: "all", or a list such as ["TCP/80", "TCP/8000-8010"]. */
export function portsJson(ports: PortSet): "all" | string[] {
  if (equal(ports, ALL_PORTS)) return "all";
  return ports.map(({ protocol, first, last }) => `${protocol}/${first === last ? first : `${first}-${last}`}`);
}

/** The form that people read: "all", "none" or "TCP/80, UDP/53". */
export function formatPorts(ports: PortSet): string {
  const json = portsJson(ports);
  return json === "all" ? json : json.join(", ") || "none";
}

/** The form that follows "on" in a sentence. */
export function portsPhrase(ports: PortSet): string {
  return equal(ports, ALL_PORTS) ? "all ports" : formatPorts(ports);
}
