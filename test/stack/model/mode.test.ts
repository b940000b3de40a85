import { expect, test } from "vitest";
import { stackFindings, underMode } from "../../../src/rules/stack-findings.ts";
import { decideMode } from "../../../src/stack/model/mode.ts";
import { admissionManifests } from "../../../src/tenancy/projects/cluster-manifests.ts";
import { load, PROJECT, problemsOf } from "../config/project.ts";

const placement = { matchLabels: { env: "prod" } };
const enforceOn = { matchExpressions: [{ key: "version", operator: "In", values: ["4.17.3", "4.17.4"] }] };
const decide = (enforcement: object | undefined, labels: object) =>
  decideMode(load({ cluster: { name: "eu", labels }, enforcement }).stack);

test.for([
  [undefined, {}, "enforce", "there is no enforcement key"],
  [{ mode: "inform" }, {}, "inform", "mode is inform"],
  [{ mode: "inform", placement: {}, enforceOn: {} }, {}, "enforce", "enforceOn selects it"],
  [{ mode: "enforce", placement }, { env: "prod" }, "enforce", "mode is enforce"],
  [{ mode: "enforce", placement }, {}, "off", "placement needs env prod, and it has none"],
  [{ mode: "inform", placement, enforceOn }, { env: "prod", version: "4.17.3" }, "enforce", "enforceOn selects it"],
  [
    { mode: "inform", placement, enforceOn },
    { env: "prod", version: "4.16.0" },
    "inform",
    'enforceOn needs version 4.17.3 or 4.17.4, and it has "4.16.0"',
  ],
] as const)("%j on a cluster labelled %j comes to %s", ([enforcement, labels, mode, why]) => {
  expect(decide(enforcement, labels)).toEqual({ mode, why });
});

test("enforceOn never adds a cluster and never downgrades one", () => {
  expect(decide({ mode: "inform", placement, enforceOn }, { env: "dev", version: "4.17.3" }).mode).toBe("off");
  expect(decide({ mode: "enforce", placement, enforceOn }, { env: "prod", version: "4.16.0" }).mode).toBe("enforce");
});

test("a hub's stack must pass the rules as soon as any cluster can enforce it", () => {
  const hub = { namespace: "policies", clusterSets: ["all"] };
  const mode = (enforcement: object) => decideMode(load({ hub, enforcement }).stack).mode;
  expect([mode({ mode: "inform", placement }), mode({ mode: "inform", placement, enforceOn })]).toEqual([
    "inform",
    "enforce",
  ]);
});

test("a rollout in the project's config holds for its stacks", () => {
  const project = `${PROJECT}config:\n  nsjoin:enforcement:\n    value: { mode: inform }\n`;
  expect(decideMode(load({ namespaces: {} }, { "Pulumi.yaml": project }).stack).mode).toBe("inform");
});

test("a rollout that the project's config does not put under value is an error, and not ignored", () => {
  const project = `${PROJECT}config:\n  nsjoin:enforcement: { mode: inform }\n`;
  expect(problemsOf({ namespaces: {} }, { "Pulumi.yaml": project })).toMatchObject([
    { file: "Pulumi.yaml", line: 4, message: expect.stringContaining("under value") },
  ]);
});

test("bad config is an error in every mode, all of it at once", () => {
  const enforcement = { mode: "inform", placement, enforceOn: { matchExpressions: [{ key: "v", operator: "In" }] } };
  const namespaces = { web: { lifetime: "long-lived", joins: ["nowhere"] } };
  expect(
    problemsOf({ enforcement, namespaces })
      .map(({ path }) => path)
      .sort(),
  ).toEqual(["cluster", "enforcement.enforceOn.matchExpressions[0]", "namespaces.web.joins[0]"]);
});

test("a rule's error stands when enforcing, warns when informing, and is gone when off", () => {
  const policies = { old: { podSelector: {}, ingress: [{}] } };
  const findings = stackFindings(load({ namespaces: { pay: { lifetime: "long-lived", policies } } }).stack, 0);
  const severities = (["enforce", "inform", "off"] as const).map((mode) =>
    underMode(findings, mode).map(({ rule, severity }) => `${rule} ${severity}`),
  );
  expect(severities).toEqual([["no-allow-from-in-long-lived error"], ["no-allow-from-in-long-lived warning"], []]);
});

test("the guard follows the mode, and the confinement of a previews project always denies", () => {
  const actions = (enforcement: object, config: object) => {
    const { stack } = load({ cluster: { name: "eu" }, enforcement, ...config });
    const specs = admissionManifests(stack).map(({ spec }) => spec as { validationActions?: string[] });
    return [...new Set(specs.flatMap(({ validationActions = [] }) => validationActions))];
  };
  const modes = [{ mode: "enforce" }, { mode: "inform" }, { mode: "enforce", placement }];
  expect(modes.map((mode) => actions(mode, { guard: true, sweep: false }))).toEqual([["Deny"], ["Warn", "Audit"], []]);
  expect(modes.map((mode) => actions(mode, { guard: true }))).toEqual([["Deny"], ["Warn", "Audit", "Deny"], []]);
  const projects = { ci: { role: "previews", namespaces: ["pr-*"] } };
  expect(modes.map((mode) => actions(mode, { projects }))).toEqual([["Deny"], ["Deny"], ["Deny"]]);
});
