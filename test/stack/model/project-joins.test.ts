import { expect, test } from "vitest";
import { joinsBeyondProjects } from "../../../src/stack/model/project-joins.ts";
import { load } from "../config/project.ts";

function beyond(projects: Record<string, object>, name = "shop") {
  const member = { lifetime: "short-lived", project: Object.keys(projects), joins: ["pay/db", "pay", "pr-db"] };
  const namespaces = { [name]: member, "pr-db": { lifetime: "short-lived", gates: { default: {} } } };
  const { stack } = load({ external: ["pay"], projects, namespaces });
  return joinsBeyondProjects(stack).map(({ index, isError }) => `${index} ${isError ? "error" : "warning"}`);
}

test("a project that lists no joins holds its namespaces to none, unless it enforces that", () => {
  expect(beyond({ web: { role: "deploy" } })).toEqual([]);
  expect(beyond({ web: { role: "deploy", enforceJoins: true } })).toEqual(["0 error", "1 error", "2 error"]);
});

test("a join that the project does not list is a warning, and an error with enforceJoins", () => {
  const web = { role: "deploy", joins: ["pay/db"] };
  expect(beyond({ web })).toEqual(["1 warning", "2 warning"]);
  expect(beyond({ web: { ...web, enforceJoins: true } })).toEqual(["1 error", "2 error"]);
});

test("any one of a namespace's projects may permit a join, and one that lists nothing permits nothing", () => {
  const projects = { web: { role: "deploy", joins: ["pay/db"] }, idle: { role: "monitoring" } };
  expect(beyond({ ...projects, data: { role: "deploy", joins: ["pay"] } })).toEqual(["2 warning"]);
});

test("the namespaces of a previews project may join each other", () => {
  expect(beyond({ ci: { role: "previews", namespaces: ["pr-*"], joins: ["pay"] } }, "pr-1")).toEqual(["0 warning"]);
});
