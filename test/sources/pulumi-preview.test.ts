import { expect, test } from "vitest";
import { CONFIG_RECORD_TYPE, previewedStack } from "../../src/sources/pulumi-preview.ts";

const urn = (type: string, name: string) => `urn:pulumi:dev::shop::${type}::${name}`;
const state = (context: string, ...names: string[]) => ({
  inputs: {
    context,
    config: { namespaces: Object.fromEntries(names.map((name) => [name, { lifetime: "long-lived" }])) },
  },
});
const record = (op: string, states: object, name = "cluster") => ({
  op,
  urn: urn(CONFIG_RECORD_TYPE, name),
  ...states,
});
const NAMESPACE = { op: "same", urn: urn("nsjoin:index:Namespace", "a") };
const UPDATE = record("update", { oldState: state("eu", "a"), newState: state("eu", "a", "b") });

const preview = (steps: object[], rest: object = {}) => JSON.stringify({ steps, changeSummary: {}, ...rest });
const names = (...args: Parameters<typeof previewedStack>) => {
  const { before, after } = previewedStack(...args);
  return [before, after].map((loaded) => loaded?.stack.namespaces.map(({ name }) => name));
};

test("a preview gives the stack before and after, with its owner", () => {
  const text = preview([record("refresh", { oldState: state("eu", "a") }), UPDATE]);
  expect(names(text, "plan.json")).toEqual([["a"], ["a", "b"]]);
  expect(previewedStack(text, "plan.json").after?.stack.owner).toBe("shop/dev");
});

test("a new stack has no before, and one whose components are all gone has no after", () => {
  expect(names(preview([record("create", { newState: state("eu", "a") })]), "")).toEqual([undefined, ["a"]]);
  expect(names(preview([record("delete", { oldState: state("eu", "a") })]), "")).toEqual([["a"], undefined]);
});

test("one of several clusters is chosen by its context", () => {
  const text = preview([UPDATE, record("create", { newState: state("us", "c") }, "us")]);
  expect(() => previewedStack(text, "")).toThrow("with --context. It has: eu, us.");
  expect(names(text, "", { context: "us" })).toEqual([undefined, ["c"]]);
});

test("a state from before the record was kept can be compared only with its cluster", () => {
  const text = preview([NAMESPACE, record("create", { newState: state("eu", "a") })]);
  expect(() => previewedStack(text, "")).toThrow("Add --cluster");
  expect(names(text, "", { cluster: true })).toEqual([undefined, ["a"]]);
});

test.each([
  ["is not JSON", "Previewing update (dev):"],
  ["has no steps", "{}"],
  ["shows no cluster of nsjoin's components", preview([NAMESPACE])],
  ["failed, so it shows only part", preview([UPDATE], { diagnostics: [{ severity: "error", message: "No." }] })],
  ["failed, so it shows only part", preview([UPDATE], { changeSummary: undefined })],
  ["leaves out the resources that stay the same", preview([UPDATE], { changeSummary: { same: 9 } })],
  ["has no readable config", preview([record("create", { newState: { inputs: {} } })])],
])("a preview is refused with %j", (message, text) => {
  expect(() => previewedStack(text, "plan.json")).toThrow(message);
});
