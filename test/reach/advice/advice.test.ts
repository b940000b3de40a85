import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { entryFor } from "../../../src/reach/advice/merge.ts";
import { type GateAccess, gateName } from "../../../src/reach/advice/names.ts";
import { blockLines } from "../../../src/reach/advice/printing.ts";
import { brokenNevers, neversOf } from "../../../src/reach/nevers.ts";
import type { StackConfig } from "../../../src/stack/config/schema.ts";
import { tcp } from "../makers.ts";
import { seeded } from "../random-cluster.ts";

const db = { pods: { app: "db" }, ports: ["5432"], from: { app: "web" } };

test.each<[GateAccess, string[], RegExp]>([
  [{}, [], /^default$/],
  [{}, ["default"], /^all$/],
  [{ ports: ["53/UDP"] }, [], /^port-53-udp$/],
  [{ from: { canary: "true" } }, [], /^from-canary$/],
  [db, [], /^db-5432$/],
  [db, ["db-5432"], /^db-5432-from-web$/],
  [db, ["db-5432", "db-5432-from-web"], /^db-5432-[0-9a-f]{10}$/],
  [{ pods: { app: "default" } }, [], /^default-[0-9a-f]{10}$/],
  [{ pods: { app: "x".repeat(63) } }, [], /^x{29}-[0-9a-f]{10}$/],
])("the gate %j, beside %j, is called %s", (gate, taken, name) => {
  expect(gateName(gate, (it) => taken.includes(it))).toMatch(name);
});

test.each<[StackConfig | undefined, unknown]>([
  [{}, "pay/db"],
  [{ defaults: { direction: "both" } }, { to: "pay/db", direction: "outbound" }],
  [{ defaults: { strategy: "tower" } }, { to: "pay/db", strategy: "native" }],
  [undefined, { to: "pay/db", direction: "outbound" }],
])("in the stack %j an outbound join is written %j", (config, join) => {
  const joins = [{ to: "pay", gate: "db", direction: "outbound" as const }];
  expect(entryFor(config, "web", { joins })).toEqual({ joins: [join] });
});

test("printed text is read back as the same text, in either version of YAML", () => {
  const tricky = fc.constantFrom(
    "on",
    "No",
    "1.10",
    "010",
    "1e3",
    "e3",
    "2027-01-31",
    "8000-8010",
    "a:b",
    "12:30",
    "~",
  );
  const text = fc.oneof(tricky, fc.string(), fc.stringMatching(/^[a-e\d:/._-]{1,5}$/));
  const property = fc.property(text, text, (key, value) => {
    const config = { "nsjoin:namespaces": { web: { labels: { [`x/${key}`]: value }, joins: [value] } } };
    for (const version of ["1.1", "1.2"] as const) {
      expect(parse(blockLines(config).join("\n"), { version })).toEqual(config);
    }
  });
  fc.assert(property, seeded(200));
});

test("a never speaks of two different namespaces, as check reads it", () => {
  const nevers = neversOf({ expect: [{ from: "pr-*", to: "*", reach: "never", ports: tcp(22) }] });
  const breaks = (from: string | undefined, to: string, port = 22) => brokenNevers(nevers, from, to, tcp(port)).length;
  expect([breaks("pr-1", "pay"), breaks(undefined, "pay")]).toEqual([1, 1]);
  const others = [
    breaks("pr-1", "pay", 80),
    breaks("web", "pay"),
    breaks("pr-1", "pr-1"),
    breaks("pr-1", "nsjoin-system"),
  ];
  expect(others).toEqual([0, 0, 0, 0]);
});
