import * as fc from "fast-check";
import picomatch from "picomatch";
import { expect, test } from "vitest";
import { overlap } from "../../../src/stack/model/glob-overlap.ts";

test.each([
  ["pr-*", "pr-1", true],
  ["pr-*", "prod", false],
  ["pr*", "prod", true],
  ["a*-db", "ab-*", true],
  ["a*-db", "a*-web", false],
  ["pr-?", "pr-10", false],
])("%s and %s overlap: %s", (a, b, expected) => {
  expect([overlap(a, b), overlap(b, a)]).toEqual([expected, expected]);
});

test("two patterns overlap exactly if a search of all short names finds one that matches both", async () => {
  const names = Array.from({ length: 510 }, (_, index) => `x${(index + 2).toString(2).slice(1)}`).concat("x");
  const glob = fc.array(fc.constantFrom("0", "1", "*", "?"), { maxLength: 4 }).map((parts) => `x${parts.join("")}`);
  for (const [a, b] of await fc.sample(fc.tuple(glob, glob), { seed: 1, numRuns: 500 })) {
    const [isA, isB] = [picomatch(a), picomatch(b)];
    expect(overlap(a, b), `${a} ${b}`).toBe(names.some((name) => isA(name) && isB(name)));
  }
});
