import { expect, test } from "vitest";
import { longLived, shortLived, target } from "../../e2e/harness/objects.ts";
import { problemsOf } from "./project.ts";

const pathsOf = (config: object) => problemsOf(config).map(({ path }) => path);
const joiner = (join: object, keys: object = {}) => ({
  namespaces: { t: target(), a: shortLived({ joins: [{ to: "t", ...join }], ...keys }) },
});

test("keys that disagree are reported together with malformed ones beside them, each at its line", () => {
  const problems = problemsOf(`config:
  kubernetes:context: test
  nsjoin:projects:
    ci:
      role: Previews
      namespaces: [kube-*, "?"]
  nsjoin:namespaces:
    shop:
      lifetime: Long-Lived
      ttl: soon
      gates:
        api: { ports: [0] }
      joins:
        - { to: pr, expires: never }
    pr:
      lifetime: short-lived
      global: "true"
      gates: { default: {} }
      joins:
        - shop/api
        - { to: shop/apx, colour: red }
`);
  expect(problems.map(({ line, path }) => `${line} ${path}`).sort()).toEqual([
    "10 namespaces.shop.ttl",
    "12 namespaces.shop.gates.api.ports[0]",
    "14 namespaces.shop.joins[0]",
    "14 namespaces.shop.joins[0].expires",
    "17 namespaces.pr.global",
    "21 namespaces.pr.joins[1]",
    "21 namespaces.pr.joins[1].colour",
    "6 projects.ci.namespaces[0]",
    "6 projects.ci.namespaces[1]",
  ]);
});

test.each<[string, object]>([
  ["namespaces.a.egress", joiner({ ports: [80] }, { egress: "restrictd" })],
  ["namespaces.a.joins[0].direction", joiner({ direction: "in", ports: [80] })],
  ["defaults.direction", { ...joiner({ ports: [80] }), defaults: { direction: "in" } }],
  ["tower", { ...joiner({ strategy: "tower" }), tower: "https://tower.example.com" }],
  ["namespaces.a.adopt", joiner({}, { adopt: "maybe", isolate: false })],
  ["namespaces.t", { namespaces: { t: "long-lived", a: shortLived({ joins: ["t"] }) } }],
  ["namespaces.t.gates", { namespaces: { t: longLived({ gates: ["default"] }), a: shortLived({ joins: ["t"] }) } }],
  ["projects.ci.role", { projects: { ci: { role: "preview", namespaces: ["pr-*"], labels: ["team"] } } }],
])("a malformed %s is not taken for a missing one, and so causes no second error", (path, config) => {
  expect(pathsOf(config)).toEqual([path]);
});

test("a namespace or gate is not found among the properties that every object has", () => {
  expect(pathsOf(joiner({ to: "constructor" }))).toEqual(["namespaces.a.joins[0]"]);
  expect(pathsOf(joiner({ gate: "constructor" }))).toEqual(["namespaces.a.joins[0]"]);
});

test("a hub refuses a Tower join in each of its spellings", () => {
  const tower = { url: "https://tower.example.com", joinTemplate: "join" };
  const hub = { namespace: "policies", clusterSets: ["all"] };
  for (const strategy of ["tower", "ANSIBLE_TOWER"]) {
    expect(problemsOf({ ...joiner({ strategy }), tower, hub })[0]?.message).toContain("cannot work through a hub");
  }
});
