import { expect, test } from "vitest";
import { hasStrayPunctuation, nameFilter } from "../../../src/stack/model/name-filter.ts";

const NAMES = ["pr-0", "pr-1", "pr-02", "pr-15", "pr-21", "pr-b", "web"];

test.each([
  ["pr-?", ["pr-0", "pr-1", "pr-b"]],
  ["pr-[!1]", ["pr-0", "pr-b"]],
  ["pr-{1..20}", ["pr-1", "pr-15"]],
  ["pr-{01..15}", ["pr-02", "pr-15"]],
  ["pr-{a..c}", ["pr-b"]],
  ["{web,pr-{0,21}}", ["pr-0", "pr-21", "web"]],
  ["!pr-*", ["web"]],
])("%s matches %j", (glob, matched) => {
  expect(NAMES.filter(nameFilter([glob]))).toEqual(matched);
  expect(hasStrayPunctuation(glob)).toBe(false);
});

test.each(["a,b", "{a}", "{a,b", "pr-[1", "pr-.*", "pr-!1"])("%s has stray punctuation", (glob) => {
  expect(hasStrayPunctuation(glob)).toBe(true);
});

test.each(["pr-{1..99999}", "pr-{1..9..2}", "pr-{1..z}"])("the range in %s is refused", (glob) => {
  expect(() => nameFilter([glob])).toThrow("is not a range");
});
