import { ALL_PORTS, intersect, type PortSet, portSet } from "../../reach/connections/ports.ts";
import { describeExpectation } from "../../reach/expectations.ts";
import { NO_GATE } from "../../reach/snapshot/snapshot.ts";
import type { Locate } from "../../stack/config/parse.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type AccessChange, ANY_NAMESPACE, ANYWHERE, EVERY_NAMESPACE, isParty } from "./access-change.ts";
import type { JoinChange } from "./external-joins.ts";
import { fileAndLine } from "./places.ts";

/** A `never` expectation, prepared for being asked about many pairs of namespaces. */
export interface Never {
  readonly text: string;
  /** Its file and line. */
  readonly where: string;
  readonly from: (namespace: string) => boolean;
  readonly to: (namespace: string) => boolean;
  readonly ports: PortSet;
}

export function neversOf({ expect }: Stack, locate: Locate): Never[] {
  return expect.flatMap((expectation, index) =>
    expectation.reach === "never"
      ? {
          text: describeExpectation(expectation),
          where: fileAndLine(locate(["expect", index])),
          from: nameFilter([expectation.from]),
          to: nameFilter([expectation.to]),
          ports: expectation.ports ? portSet(expectation.ports) : ALL_PORTS,
        }
      : [],
  );
}

export function brokenNevers(nevers: readonly Never[], from: string, to: string, ports: PortSet): Never[] {
  return nevers.filter((never) => never.from(from) && never.to(to) && intersect(never.ports, ports).length > 0);
}

/** The `never` entries that a row of newly opened access breaks. A party such as "(anywhere)" takes in every name. */
export function neversBrokenBy(nevers: readonly Never[], { from, to, ports }: AccessChange): Never[] {
  const isAnySource = from === ANYWHERE || from === ANY_NAMESPACE;
  const isAnyDestination = to === EVERY_NAMESPACE;
  if ((isParty(from) && !isAnySource) || (isParty(to) && !isAnyDestination)) return [];
  return nevers.filter(
    (never) =>
      (isAnySource || never.from(from)) &&
      (isAnyDestination || never.to(to)) &&
      intersect(never.ports, ports).length > 0,
  );
}

/** The gate of an external target is not known, so only a `never` of every port is surely broken on the way out. */
export function neversBrokenByJoin(nevers: readonly Never[], { joiner, target, gate, after }: JoinChange): Never[] {
  const outward = nevers.filter(({ ports }) => gate === NO_GATE || ports === ALL_PORTS);
  return [
    ...(after === "inbound" ? [] : brokenNevers(outward, joiner, target, ALL_PORTS)),
    ...(after === "outbound" ? [] : brokenNevers(nevers, target, joiner, ALL_PORTS)),
  ];
}
