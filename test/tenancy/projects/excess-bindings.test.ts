import { expect, test } from "vitest";
import { excessBindings, type RoleHolders } from "../../../src/tenancy/projects/excess-bindings.ts";
import { memberBindings } from "../../../src/tenancy/projects/manifests.ts";
import { load } from "../../stack/config/project.ts";

const [ANN, BO] = [
  { kind: "User", name: "ann" },
  { kind: "User", name: "bo" },
] as const;
const { stack } = load({
  projects: { web: { role: "external", subjects: [ANN, BO] } },
  namespaces: { shop: { lifetime: "long-lived", project: "web" } },
});
const live = stack.namespaces.flatMap((namespace) => memberBindings(namespace, stack));
const remaining = (change: Partial<RoleHolders>) =>
  excessBindings(live, { owner: "nsjoin/platform", name: "web", subjects: [ANN, BO], ...change }).map(({ subjects }) =>
    subjects.map(({ name }) => name),
  );

test("another stack's binding loses a removed subject, and never gains a new one", () => {
  expect(remaining({})).toEqual([]);
  expect(remaining({ subjects: [BO, { kind: "Group", name: "ann" }] })).toEqual([["bo"]]);
});

test("a binding to the project's former role loses every subject", () => {
  expect(remaining({ clusterRole: "view" })).toEqual([[]]);
});

test("the declaring stack's own bindings, and another project's, are left alone", () => {
  expect([remaining({ owner: stack.owner, subjects: [] }), remaining({ name: "we", subjects: [] })]).toEqual([[], []]);
});
