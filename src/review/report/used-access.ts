import type { PolicyType } from "../../kube/objects.ts";
import { blockHolds, blocksOverlap } from "../../reach/connections/address-blocks.ts";
import { intersect, NO_PORTS, union } from "../../reach/connections/ports.ts";
import type { OtherParties, PartyConnection } from "../../reach/other-parties.ts";
import { coverageInWords, coverageOf, ENOUGH_DAYS } from "../../reach/traffic/coverage.ts";
import { judgedTraffic } from "../../reach/traffic/judge.ts";
import type { Recording, Traffic, TrafficEnd } from "../../reach/traffic/recording.ts";
import { remembered } from "../../remembered.ts";
import { printable } from "../../wording.ts";
import { type Flows, pairKey, type Use } from "./contents.ts";

/** The recorded traffic of each pair. A client's address is not kept: it counts towards the parties that hold it. */
export function usedAccess(recording: Recording, parties: OtherParties, isHeld: (name: string) => boolean): Flows {
  const used = new Map<string, Use>();
  const known = new Map<string, PartyConnection[]>();
  const partiesOf = (name: string, type: PolicyType) =>
    remembered(known, `${type} ${name}`, () => parties.of(name, type));
  for (const traffic of judgedTraffic(recording)) {
    const { protocol, port, count, last } = traffic;
    const ports = traffic.to.kind === "service" ? NO_PORTS : [{ protocol, first: port, last: port }];
    const [from, to] = [namespaceOf(traffic.from), namespaceOf(traffic.to)];
    const beyond = (name: string | undefined, type: PolicyType, far: TrafficEnd) =>
      (name && isHeld(name) ? partiesOf(name, type) : []).filter(
        (way) =>
          mayBeParty(far, traffic, way) &&
          (ports.length === 0 || intersect(union(way.ports, way.unknown?.ports ?? NO_PORTS), ports).length > 0),
      );
    const pairs = [
      ...(from && to ? [{ from, to }] : []),
      ...(from && isHeld(from) ? [] : beyond(to, "Ingress", traffic.from)),
      ...(to && isHeld(to) ? [] : beyond(from, "Egress", traffic.to)),
    ];
    for (const key of new Set(pairs.map(({ from, to }) => pairKey(from, to)))) {
      const earlier = used.get(key);
      used.set(key, {
        ports: union(earlier?.ports ?? NO_PORTS, ports),
        count: (earlier?.count ?? 0) + count,
        last: Math.max(earlier?.last ?? 0, last ?? 0) || undefined,
      });
    }
  }
  const coverage = coverageOf(recording);
  const doubt = `That is too short to tell which access is unused, which takes ${ENOUGH_DAYS} days.`;
  return { used, coverage: [...coverageInWords(coverage), ...(coverage.isLongEnough ? [] : [doubt])].map(printable) };
}

function namespaceOf(end: TrafficEnd): string | undefined {
  return end.kind === "pod" || end.kind === "service" ? end.namespace : undefined;
}

/** Traffic that may have used a way counts as having used it, so that nobody closes a way which is in use. */
function mayBeParty(end: TrafficEnd, { blocks }: Traffic, { party }: PartyConnection): boolean {
  const namespace = namespaceOf(end);
  switch (party.kind) {
    case "anywhere":
      return true;
    case "unfilled":
      return namespace === undefined;
    case "namespaces":
      return namespace !== undefined && (party.name === namespace || party.name.startsWith("("));
    case "nodes":
    case "api-server":
      return end.kind === "node" || end.kind === "api-server";
    case "addresses": {
      const { cidrs, except } = party.blocks;
      const isInside = (block: string) =>
        cidrs.some((cidr) => blocksOverlap(cidr, block)) && !except.some((hole) => blockHolds(hole, block));
      return namespace === undefined && (blocks.length === 0 || blocks.some(isInside));
    }
  }
}
