import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { ROOT, Sandbox } from "../../dev/sandbox.ts";
import { close, open, up } from "../../src/cli/pipeline/jobs.ts";
import { newsFilter } from "../../src/cli/pipeline/pulumi.ts";
import { stackNames, sweepJob } from "../../src/cli/pipeline/sweep-job.ts";

/** What the jobs decide, with a script in Pulumi's place. test/e2e/pipelines.test.ts runs them with the real one. */

let sandbox: Sandbox;
const file = (path: string) => join(sandbox.folder, path);
const calls = () => (existsSync(file("calls")) ? readFileSync(file("calls"), "utf8").trim().split("\n") : []);

function standIn(stacks: string[], cases = ""): void {
  const script = `#!/bin/bash
[[ "$1 $2" == "stack ls" ]] && { echo '${JSON.stringify(stacks.map((name) => ({ name })))}'; exit; }
grep -oP '^.*?--stack=\\S+' <<< "$*" >> calls
case "$*" in ${cases} esac
`;
  writeFileSync(file("bin/pulumi"), script, { mode: 0o755 });
}

function job(args: string[], input = "") {
  return sandbox.start(process.execPath, [join(ROOT, "src/cli/main.ts"), "pipeline", ...args], {}, input);
}

beforeEach(() => {
  sandbox = new Sandbox(mkdtempSync(join(tmpdir(), "nsjoin-jobs-")), "");
  mkdirSync(file("bin"));
  Object.assign(sandbox.env, { KUBECONFIG: file("no-kubeconfig"), KUBERNETES_SERVICE_HOST: "" });
  sandbox.env.PATH = `${file("bin")}:${process.env.PATH}`;
  writeFileSync(
    file("stacks/preview.template.yaml"),
    'config:\n  kubernetes:context: test\n  nsjoin:namespaces: { "{{name}}": { lifetime: short-lived } }\n',
  );
});
afterEach(() => rmSync(sandbox.folder, { recursive: true }));

test("a branch's name stays data, and close finds the stack that open made of it", async () => {
  const branch = "--force; $(touch made) `Fix` #1";
  standIn([]);
  const { status, stdout } = await job(["open", "--", branch]).result;
  expect([status, stdout]).toEqual([0, expect.stringMatching(/^pr-force-touch-made-fix-1-\w+\n$/)]);
  const stack = stdout.trim();
  standIn([`acme/${stack}`]);
  expect((await job(["close", "--", branch]).result).stdout).toBe(`Removed ${stack}\n`);
  expect(calls()).toEqual(["stack init", "up", "destroy", "stack rm"].map((verb) => `${verb} --stack=${stack}`));
  expect(existsSync(file("made"))).toBe(false);
});

test("sweep leaves other stacks alone, keeps the state of one that fails, and goes on to the next", async () => {
  standIn(["prod", "pr-1", "pr-3"], "destroy*pr-1*) exit 255;;");
  const { status, stdout } = await job(["sweep", "--json"], "prod\npr-1\npr-2\npr-3\npr-3\n").result;
  expect([status, JSON.parse(stdout)]).toEqual([
    2,
    {
      removed: ["pr-3"],
      kept: ["prod"],
      failed: [
        { stack: "pr-1", reason: "pulumi destroy failed, with exit status 255." },
        { stack: "pr-2", reason: expect.stringContaining("The backend has no such stack.") },
      ],
    },
  ]);
  expect(calls()).toEqual(["destroy --stack=pr-1", "destroy --stack=pr-3", "stack rm --stack=pr-3"]);
});

test("with no stack to remove and no cluster to sweep, sweep fails", async () => {
  expect(await job(["sweep"]).result).toMatchObject({ status: 2, output: expect.stringContaining("kubeconfig") });
});

const options = () => ({ cwd: sandbox.folder, prefix: "pr-", secretsProvider: "default" });

/** Lets a job run in this process, with the stand-in as its Pulumi. */
function inProcess(): void {
  vi.stubEnv("PATH", sandbox.env.PATH);
  const folder = process.cwd();
  process.chdir(sandbox.folder);
  onTestFinished(() => {
    process.chdir(folder);
    vi.unstubAllEnvs();
  });
}

test.each<[string, () => unknown]>([
  ["Line 2 of standard input", () => stackNames("pr-1\nnsjoin/pr-2: all expired\n")],
  ["--prefix is empty.", () => sweepJob({ ...options(), prefix: "" })],
  ["The branch or number is empty.", () => close("", options())],
  ["close takes the number or branch that open was given.", () => close("pr-1", options())],
  ["There is no template none.yaml", () => open("1", { ...options(), template: "none.yaml" })],
  ["nsjoin pack-config for typo failed", () => up({ ...options(), stack: "typo" })],
])("a job refuses bad input with %j, and Pulumi changes nothing", async (message, run) => {
  standIn(["pr-1"]);
  inProcess();
  await expect(async () => run()).rejects.toThrow(message);
  expect(calls()).toEqual([]);
});

test("with an organization, each Pulumi command gets the stack's name in it", async () => {
  standIn(["acme/pr-1"]);
  inProcess();
  await close("1", { ...options(), org: "acme" });
  expect(calls()).toEqual(["destroy --stack=acme/pr-1", "stack rm --stack=acme/pr-1"]);
});

test("a backend that cannot be read is not taken for one without the stack", async () => {
  writeFileSync(file("bin/pulumi"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  expect(await job(["close", "1"]).result).toMatchObject({
    status: 2,
    output: "pulumi stack ls failed, with exit status 1.\n",
  });
  sandbox.env.PATH = file("stacks");
  expect((await job(["close", "1"]).result).output).toContain("Is pulumi on PATH?");
});

test("a cancelled job interrupts Pulumi, waits for it, and starts nothing more", async () => {
  standIn(
    ["pr-1", "pr-2"],
    "destroy*) trap 'echo unlocked >> calls; exit' INT; touch ready; while :; do sleep 0.1; done;;",
  );
  const { child, result } = job(["sweep"], "pr-1\npr-2\n");
  await vi.waitUntil(() => existsSync(file("ready")), { timeout: 100_000 });
  child.kill("SIGTERM");
  expect(await result).toMatchObject({ status: 2, output: expect.stringContaining("pulumi destroy was interrupted.") });
  expect(calls()).toEqual(["destroy --stack=pr-1", "unlocked"]);
});

test("the log keeps each change, drift, warning and failure once, and every line that is not a row", () => {
  const policy = "kubernetes:networking.k8s.io/v1:NetworkPolicy shop";
  const lines: [string, boolean][] = [
    ["Updating (dev):", true],
    [` ~  ${policy}/default-deny refreshing (0s) `, false],
    [` ~  ${policy}/default-deny refresh `, false],
    [`    ${policy}/default-deny  `, false],
    [` ~  ${policy}/gate-api updated (0.2s) [diff: ~spec]`, true],
    [` +  ${policy}/gate-db creating (0s) `, true],
    [` +  ${policy}/gate-db creating (1s) `, false],
    [` +  ${policy}/gate-db **creating failed** error: forbidden`, true],
    [` +- ${policy}/gate-old replace `, true],
    [" ~  pulumi:pulumi:Stack nsjoin-dev refreshing warning: Leaving the stack:", true],
    ["    pulumi:pulumi:Stack nsjoin-dev running warning: Leaving the stack:", false],
    ["  pulumi:pulumi:Stack (nsjoin-dev):", true],
    ["    warning: Leaving the stack:", true],
    ["    warning: Leaving the stack:", true],
  ];
  const isLogged = newsFilter();
  expect(lines.map(([line]) => [line, isLogged(line)])).toEqual(lines);
});
