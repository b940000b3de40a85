import { expect, test } from "vitest";
import { idleWaiverFindings } from "../../src/rules/waivers.ts";

const messages = (rule: string) =>
  idleWaiverFindings([{ rule, namespace: "*", reason: "why", expires: "2099-01-01" }]).map(({ message }) => message);

test.each(["no-allow-from-in-long-lived", "stale-*", "join-takes-effect", "*"])("a waiver may name %s", (rule) => {
  expect(messages(rule)).toEqual([]);
});

test("a waiver of a misspelt rule, or of expectations, is warned of", () => {
  expect(messages("stale-joins")).toEqual(['"stale-joins" is no rule that can be waived. Did you mean "stale-join"?']);
  expect(messages("expectation")).toEqual(['"expectation" is no rule that can be waived.']);
});
