import { expect, test } from "vitest";
import { acrossStacksFindings } from "../../src/rules/across-stacks.ts";
import { stackFindings } from "../../src/rules/stack-findings.ts";
import { ProjectStacks } from "../../src/stack/config/project-stacks.ts";
import { long } from "../review/diff/stacks.ts";
import { projectInMemory } from "../stack/config/project.ts";

function stackFile(context: string, config: object): string {
  const keys = Object.entries(config).map(([key, value]) => [`nsjoin:${key}`, value]);
  return JSON.stringify({ config: { "kubernetes:context": context, ...Object.fromEntries(keys) } });
}

const PLATFORM = {
  projects: { web: { role: "deploy", joins: ["pay/api"], enforceJoins: true } },
  namespaces: {
    pay: long({ gates: { api: {}, logs: {}, db: { allow: ["billing", "oncall-*"], deny: ["oncall-t*"] } } }),
  },
};

/** What `check` says of the joins of a team's stack, which stands beside the platform's stack and an invalid one. */
function joinFindings(config: object, contextOfPlatform = "eu") {
  const stacks = new ProjectStacks(
    projectInMemory({
      "stacks/Pulumi.broken.yaml": "config: [",
      "stacks/Pulumi.platform.yaml": stackFile(contextOfPlatform, PLATFORM),
      "stacks/Pulumi.team.yaml": stackFile("eu", { external: ["pay"], ...config }),
    }),
  );
  const team = stacks.load("team");
  return [...stackFindings(team.stack, 0), ...acrossStacksFindings(team.stack, () => stacks.beside(team))]
    .filter(({ rule }) => rule.startsWith("join-"))
    .map(({ rule, severity, at }) => `${severity} ${rule} ${at?.join(".")}`);
}

test("a join is held to the allow and deny that another stack declares, if that stack is of the same cluster", () => {
  const joiner = long({ joins: ["pay/api", "pay/db"] });
  const namespaces = { billing: joiner, blog: joiner, "oncall-1": joiner, "oncall-test": joiner };
  expect(joinFindings({ namespaces })).toEqual([
    "error join-without-consent namespaces.blog.joins.1",
    "error join-without-consent namespaces.oncall-test.joins.1",
  ]);
  expect(joinFindings({ namespaces }, "us")).toEqual([]);
});

test("a Tower join opens the whole target, so it needs the consent of every gate", () => {
  const tower = { url: "https://tower.example.com", joinTemplate: "join" };
  const namespaces = { blog: long({ joins: [{ to: "pay", strategy: "tower" }] }) };
  expect(joinFindings({ tower, namespaces })).toEqual(["error join-without-consent namespaces.blog.joins.0"]);
});

test("a join is held to the joins of another stack's project, which may permit what the stack's own does not", () => {
  const projects = { web: { role: "external" }, own: { role: "deploy", joins: ["pay/db"], enforceJoins: true } };
  const namespaces = { billing: long({ project: ["own", "web"], joins: ["pay/api", "pay/db", "pay/logs"] }) };
  expect(joinFindings({ projects, namespaces })).toEqual(["error join-outside-project namespaces.billing.joins.2"]);
  expect(joinFindings({ projects, namespaces }, "us")).toEqual([]);
});
