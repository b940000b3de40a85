import type { Locate } from "../stack/config/parse.ts";
import type { Expectation } from "../stack/model/stack.ts";
import { ALL_PORTS, intersect, type PortSet, portSet } from "./connections/ports.ts";
import { describeExpectation, namesOf } from "./expectations.ts";

/** A `never` expectation, prepared for being asked about many pairs of namespaces. */
export interface Never {
  readonly text: string;
  /** Its place in `expect`. */
  readonly index: number;
  /** Its file and line, if `locate` was given. */
  readonly where?: string;
  readonly from: (namespace: string) => boolean;
  readonly to: (namespace: string) => boolean;
  readonly ports: PortSet;
}

export function neversOf({ expect = [] }: { readonly expect?: readonly Expectation[] }, locate?: Locate): Never[] {
  return expect.flatMap((expectation, index) => {
    if (expectation.reach !== "never") return [];
    const { file, line } = locate?.(["expect", index]) ?? {};
    return {
      ...namesOf(expectation),
      text: describeExpectation(expectation),
      index,
      where: line ? `${file}:${line}` : file,
      ports: expectation.ports ? portSet(expectation.ports) : ALL_PORTS,
    };
  });
}

/** Those that forbid some of `ports` between two different namespaces. An end that is undefined is any namespace. */
export function brokenNevers<Kind extends Never>(
  nevers: readonly Kind[],
  from: string | undefined,
  to: string | undefined,
  ports = ALL_PORTS,
): Kind[] {
  if (from !== undefined && from === to) return [];
  return nevers
    .filter((never) => (from === undefined || never.from(from)) && (to === undefined || never.to(to)))
    .filter((never) => intersect(never.ports, ports).length > 0);
}
