import type { PolicyPort, Protocol } from "../../kube/objects.ts";

export interface PortRange {
  readonly protocol: Protocol;
  readonly first: number;
  readonly last: number;
}

const NUMBERED = /^([1-9]\d*)(?:-([1-9]\d*))?(?:\/(TCP|UDP|SCTP))?$/i;

/** Reads `80`, `8000-8010` or `53/UDP`. Undefined if the text is none of these, or out of range. */
export function parsePortRange(text: string): PortRange | undefined {
  const [, first, last = first, protocol = "TCP"] = NUMBERED.exec(text) ?? [];
  const range = { protocol: protocol.toUpperCase() as Protocol, first: Number(first), last: Number(last) };
  return range.first <= range.last && range.last <= 65535 ? range : undefined;
}

export function policyPort({ protocol, first, last }: PortRange): PolicyPort {
  return { protocol, port: first, ...(last > first && { endPort: last }) };
}
