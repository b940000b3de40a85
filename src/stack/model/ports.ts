import type { PolicyPort, Protocol } from "../../kube/objects.ts";

export interface PortRange {
  readonly protocol: Protocol;
  readonly first: number;
  readonly last: number;
}

/** A port that each pod numbers for itself, in its containers' `ports`. */
interface NamedPort {
  readonly protocol: Protocol;
  readonly name: string;
}

export type ParsedPort = PortRange | NamedPort;

export const PORT_NAME = /^(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*$/;

const NUMBERED = /^([1-9]\d*)(?:-([1-9]\d*))?(?:\/(TCP|UDP|SCTP))?$/i;

/** Reads `80`, `8000-8010` or `53/UDP`. Undefined if the text is none of these, or out of range. */
export function parsePortRange(text: string): PortRange | undefined {
  const [, first, last = first, protocol = "TCP"] = NUMBERED.exec(text) ?? [];
  const range = { protocol: protocol.toUpperCase() as Protocol, first: Number(first), last: Number(last) };
  return range.first <= range.last && range.last <= 65535 ? range : undefined;
}

/** Reads what `parsePortRange` does, and a name such as `metrics` or `dns/UDP`. */
export function parsePort(text: string): ParsedPort | undefined {
  const [, name = "", protocol = "TCP"] = /^([^/]*)(?:\/(TCP|UDP|SCTP))?$/i.exec(text) ?? [];
  return PORT_NAME.test(name) ? { protocol: protocol.toUpperCase() as Protocol, name } : parsePortRange(text);
}

export function policyPort(port: ParsedPort): PolicyPort {
  if ("name" in port) return { protocol: port.protocol, port: port.name };
  const { protocol, first, last } = port;
  return { protocol, port: first, ...(last > first && { endPort: last }) };
}
