import { ALL_PORTS, formatPorts, intersect, type PortSet, portSet } from "../../reach/ports.ts";
import type { Locate } from "../../stack/config/parse.ts";
import type { Place } from "../../stack/config/problem.ts";
import { nameFilter } from "../../stack/model/name-filter.ts";
import type { Stack } from "../../stack/model/stack.ts";

/** A `never` expectation, prepared for being asked about many pairs of namespaces. */
export interface Never {
  readonly text: string;
  /** Its file and line. */
  readonly where: string;
  readonly from: (namespace: string) => boolean;
  readonly to: (namespace: string) => boolean;
  readonly ports: PortSet;
}

export function neversOf({ expect }: Stack, locate?: Locate): Never[] {
  return expect.flatMap((expectation, index) =>
    expectation.reach === "never"
      ? {
          text: `${expectation.from} never reaches ${expectation.to}${expectation.ports ? ` on ${formatPorts(portSet(expectation.ports))}` : ""}`,
          where: locate ? fileAndLine(locate(["expect", index])) : "",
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

export function fileAndLine({ file, line }: Place): string {
  return line === undefined ? file : `${file}:${line}`;
}
