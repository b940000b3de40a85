import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  ALL_PORTS,
  equal,
  formatPorts,
  intersect,
  NO_PORTS,
  PROTOCOLS,
  portSet,
  portsJson,
  subtract,
  union,
} from "../../../src/reach/connections/ports.ts";
import { tcp } from "../makers.ts";
import { type PROBES, probesIn, seeded } from "../random-cluster.ts";

test("ranges that touch or overlap merge, within one protocol", () => {
  const ports = portSet([{ protocol: "UDP", first: 81, last: 81 }, ...tcp(81, 90), ...tcp(80), ...tcp(85), ...tcp(92)]);
  expect(portsJson(ports)).toEqual(["TCP/80-90", "TCP/92", "UDP/81"]);
});

test("only every port of all three protocols is called all", () => {
  const rest = subtract(ALL_PORTS, tcp(80));
  expect(formatPorts(rest)).toBe("TCP/1-79, TCP/81-65535, UDP/1-65535, SCTP/1-65535");
  expect(portsJson(union(rest, tcp(80)))).toBe("all");
  expect(formatPorts(NO_PORTS)).toBe("none");
});

test("union, intersect and subtract agree with sets of single ports", async () => {
  const end = fc.integer({ min: 79, max: 83 });
  const range = fc
    .tuple(fc.constantFrom(...PROTOCOLS), end, end)
    .map(([protocol, a, b]) => ({ protocol, first: Math.min(a, b), last: Math.max(a, b) }));
  const set = fc.array(range).map(portSet);
  const property = fc.property(set, set, (a, b) => {
    const [inA, inB] = [new Set(probesIn(a)), new Set(probesIn(b))];
    const from = (probes: Set<(typeof PROBES)[number]>) =>
      portSet([...probes].map(({ protocol, port }) => ({ protocol, first: port, last: port })));
    expect(union(a, b)).toEqual(from(inA.union(inB)));
    expect(intersect(a, b)).toEqual(from(inA.intersection(inB)));
    expect(subtract(a, b)).toEqual(from(inA.difference(inB)));
    expect(equal(a, b)).toBe(inA.symmetricDifference(inB).size === 0);
  });
  await fc.assert(property, seeded(300));
});
