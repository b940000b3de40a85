import { expect, onTestFinished, test } from "vitest";
import type { Tower } from "../../src/stack/model/stack.ts";
import { runJob } from "../../src/tower/job.ts";
import { StandInTower, type Template, TOKEN } from "./stand-in.ts";

const VARIABLES = { into: "payments", from: "pr-1" };
const forever = () => new Promise(() => {});

async function towerWith(templates: Partial<Template>[], prefix?: string) {
  const standIn = await new StandInTower(
    templates.map((template) => ({ name: "join & go", ...template })),
    prefix,
  ).start();
  onTestFinished(() => standIn.stop());
  const run = (settings: Partial<Tower> = {}, token = TOKEN, signal?: AbortSignal) => {
    const tower = {
      url: standIn.url,
      apiPath: "/api/v2/",
      joinTemplate: "",
      variables: {},
      timeout: "10m",
      ...settings,
    };
    return runJob(tower, token, "join & go", VARIABLES, signal);
  };
  return { standIn, jobs: standIn.jobs, run };
}

test("a job is launched once with its variables, and waited for through failed looks", async () => {
  const { standIn, jobs, run } = await towerWith([{}]);
  standIn.failingLooks = 2;
  await run();
  expect(jobs).toMatchObject([{ variables: VARIABLES, status: "successful" }]);
});

test("a gateway's prefix works without its last slash, and a sliced job is polled at its own address", async () => {
  const { jobs, run } = await towerWith([{ sliced: true }], "/api/controller/v2/");
  await run({ apiPath: "/api/controller/v2" });
  expect(jobs).toMatchObject([{ status: "successful" }]);
});

test("a failed job's error holds the end of its whole output, however large, and never the token", async () => {
  const output = `${"ok: [localhost]\n".repeat(80_000)}fatal: denied for ${TOKEN}`;
  const { run } = await towerWith([{ playbook: () => Promise.reject(new Error(output)) }]);
  const { message } = await run().catch((error) => error);
  expect(message).toMatch(
    /^Tower job 1 \("join & go"\) ended as failed.\n(ok: \[localhost\]\n){59}fatal: denied for \[secret\]$/,
  );
});

test("a name that two organizations use is refused until one is named", async () => {
  const { jobs, run } = await towerWith([{ organization: "old" }, { organization: "new" }]);
  await expect(run()).rejects.toThrow('2 job templates are called "join & go". Set tower.organization.');
  await expect(run({ organization: "other" })).rejects.toThrow('no job template "join & go" in "other"');
  await run({ organization: "new" });
  expect(jobs.map(({ template }) => template.organization)).toEqual(["new"]);
});

const question = (variable: string, required: boolean) => ({ variable, required });

test.each([
  ["asks for no variables", { askVariables: false }, "ignores the variables into, from"],
  [
    "has a survey that lacks one",
    { askVariables: false, survey: [question("into", true)] },
    "ignores the variables from",
  ],
  ["needs another", { survey: [question("ticket", true)] }, "cannot start without: ticket"],
])("a template that %s is not launched", async (_, template, message) => {
  const { jobs, run } = await towerWith([template]);
  await expect(run()).rejects.toThrow(message);
  expect(jobs).toEqual([]);
});

test("a survey's optional questions are accepted", async () => {
  const { jobs, run } = await towerWith([
    { askVariables: false, survey: [question("into", true), question("from", false)] },
  ]);
  await run();
  expect(jobs).toMatchObject([{ variables: VARIABLES }]);
});

test("a job that starts without its variables is cancelled", async () => {
  const { jobs, run } = await towerWith([{ changesItsMind: true, playbook: forever }]);
  await expect(run()).rejects.toThrow(/ended as canceled.*ignores the variables into, from/);
  expect(jobs).toMatchObject([{ status: "canceled" }]);
});

test.each(["lost", "gateway-error"] as const)("a launch whose answer is %s is not repeated", async (launchAnswer) => {
  const { jobs, run } = await towerWith([{ launchAnswer }]);
  await expect(run()).rejects.toThrow("The job may have started, so it was not launched again");
  expect(jobs).toHaveLength(1);
});

test("a job is cancelled when its time is up, and when the run is interrupted", async () => {
  const { jobs, run } = await towerWith([{ playbook: forever }]);
  await expect(run({ timeout: "1s" })).rejects.toThrow("ended as canceled. It did not finish within 1s");
  await expect(run({}, TOKEN, AbortSignal.abort())).rejects.toThrow("ended as canceled. The run was interrupted.");
  expect(jobs.map(({ status }) => status)).toEqual(["canceled", "canceled"]);
});

test("a redirect, a wrong prefix and a wrong token are each named, and launch nothing", async () => {
  const { jobs, run } = await towerWith([{}]);
  await expect(run({ apiPath: "/moved/api/v2/" })).rejects.toThrow("301. nsjoin follows no redirect");
  await expect(run({ apiPath: "/api/controller/v2/" })).rejects.toThrow("404. Check tower.apiPath");
  await expect(run({}, "wrong")).rejects.toThrow("401. It does not accept the token");
  expect(jobs).toEqual([]);
});
