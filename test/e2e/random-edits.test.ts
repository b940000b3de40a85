import * as fc from "fast-check";
import { expect, test } from "vitest";
import { policyPath } from "../../src/kube/paths.ts";
import { afterUp, type Entry, type Held, observe } from "./harness/oracle.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();
const SEEDS = (process.env.NSJOIN_SEEDS ?? "1").split(",").map(Number);
const [NAMESPACES, UPS] = [6, 5];

const maybe = <T>(value: fc.Arbitrary<T>, freq = 2) => fc.option(value, { nil: undefined, freq });
const gate = fc.constantFrom("default", "db");
const draft = fc.record({
  lifetime: fc.constantFrom("long-lived", "short-lived"),
  reclaim: maybe(fc.constantFrom("retain", "delete")),
  global: fc.boolean(),
  egress: maybe(fc.constant("restricted")),
  gates: fc.uniqueArray(gate, { minLength: 1 }),
  joins: fc.array(
    fc.record({ to: fc.nat(NAMESPACES - 1), gate, direction: fc.constantFrom("outbound", "inbound", "both") }),
    { minLength: 4 },
  ),
});
const edits = fc.array(maybe(draft, 4), { minLength: NAMESPACES, maxLength: NAMESPACES });

const byHand = fc.array(fc.constantFrom("nothing", "add a label", "delete a policy", "admit everyone"), {
  minLength: NAMESPACES,
});

/** Keeps of some random drafts what the lifetime rules allow. */
function validStack(
  names: string[],
  drafts: typeof edits extends fc.Arbitrary<infer T> ? T : never,
): Record<string, Entry> {
  const entries = drafts.flatMap((own, index): [string, Entry][] => {
    if (!own) return [];
    const { lifetime, reclaim, egress } = own;
    const isLong = lifetime === "long-lived";
    const allowed = own.joins
      .filter(({ to, gate }) => to !== index && drafts[to]?.gates.includes(gate))
      .filter(({ to, direction }) => !isLong || (direction === "outbound" && drafts[to]?.lifetime === "long-lived"));
    const joins = [
      ...new Map(allowed.map((join) => [`${join.to}/${join.gate}`, { ...join, to: names[join.to] ?? "" }])).values(),
    ];
    const gates = Object.fromEntries(own.gates.map((name) => [name, {}]));
    return [[names[index] ?? "", { lifetime, reclaim, egress, gates, joins, global: own.global && isLong }]];
  });
  return Object.fromEntries(entries);
}

test.each(SEEDS)("through random edits seeded by %i, the cluster holds what a model says it should", async (seed) => {
  const names = Array.from({ length: NAMESPACES }, (_, index) => `seed-${seed}-${index}`);
  const stack = await world.stack(`seed-${seed}`);
  let earlier: Record<string, Entry> = {};
  let held: Record<string, Held> = {};
  let joins = 0;
  for (const [drafts, meddling] of await fc.sample(fc.noBias(fc.tuple(edits, byHand)), { seed, numRuns: UPS })) {
    for (const [index, name] of names.entries()) {
      const edit = name in earlier && meddling[index];
      const defaultDeny = policyPath({ namespace: name, name: "default-deny" });
      if (edit === "add a label") await world.kubectl("label", "namespace", name, "stray.gate.nsjoin/default=both");
      if (edit === "delete a policy") await world.client.delete(defaultDeny);
      if (edit === "admit everyone") await world.client.patch(defaultDeny, { spec: { ingress: [{}] } });
    }
    const next = validStack(names, drafts);
    await stack.write({ namespaces: next }).up();
    held = afterUp(held, earlier, next);
    expect(await observe(world, names)).toEqual(held);
    earlier = next;
    joins += Object.values(next).flatMap((entry) => entry.joins).length;
  }
  expect(joins).toBeGreaterThan(UPS);
});
