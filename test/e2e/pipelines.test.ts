import { randomUUID } from "node:crypto";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import type { Result } from "../../dev/sandbox.ts";
import { LIFETIME_LABEL } from "../../src/stack/model/labels.ts";
import { follow } from "../docs/follow.ts";
import { blocks, commandsOf } from "../docs/pages.ts";
import { type Credentials, PIPELINES, Runner } from "../pipelines/runner.ts";
import { DEFAULTS, podObject, target } from "./harness/objects.ts";
import { type PostgreSql, startPostgreSql } from "./harness/postgresql.ts";
import { TestStack } from "./harness/stack.ts";
import { eventually, useWorld } from "./harness/world.ts";

/** The jobs of docs/pipelines, each in a fresh checkout with its own identity, and with their state in PostgreSQL. */

// On 1.31 a deletion drains first, which asks the most of the previews identity.
const world = useWorld({ version: "1.31.4" });
const environments: Record<string, Credentials> = {};
let postgresql: PostgreSql;
let dev: TestStack;
let jobs = 0;

const PLATFORM = {
  guard: true,
  projects: {
    ...parse(blocks("docs/guides/pipelines.md", "yaml")[0] ?? "")["nsjoin:projects"],
    previews: { role: "previews", namespaces: ["pr-*"], joins: ["payments"] },
  },
  namespaces: { payments: target() },
};

const template = (direction: string) => `config:
  kubernetes:context: test
  nsjoin:external: [payments]
  nsjoin:namespaces:
    "{{name}}":
      lifetime: short-lived
      ttl: 1s
      project: previews
      joins: [{ to: payments, direction: ${direction} }]
`;

/** A checkout of the stack files as they are now. */
function runner(): Runner {
  const sandbox = world.newProject(`job-${++jobs}`);
  cpSync(join(world.sandbox.folder, "stacks"), join(sandbox.folder, "stacks"), { recursive: true });
  return new Runner(sandbox, environments);
}

async function passed(job: Promise<Result>): Promise<string> {
  const { status, output } = await job;
  expect(status, output).toBe(0);
  const secrets = Object.values(environments).flatMap(({ password, passphrase, kubeconfig }) => [
    ...[password, passphrase],
    ...(/token"?: "?([\w.-]+)/.exec(kubeconfig)?.slice(1) ?? ["no token was found"]),
  ]);
  expect(secrets.filter((secret) => output.includes(secret))).toEqual([]);
  return output;
}

async function stateLogin(name: string, role: "writer" | "reader") {
  const password = randomUUID();
  await postgresql.psql("--command", `ALTER ROLE ${name}_${role} PASSWORD '${password}'`);
  const backend = `postgres://${name}_${role}@127.0.0.1:${postgresql.port}/postgres?sslmode=disable&table=${name}_state`;
  return { backend, password, passphrase: `the passphrase of ${name}` };
}

function variables(environment: string) {
  const { backend, password, passphrase } = environments[environment] as Credentials;
  return { PULUMI_BACKEND_URL: backend, PGPASSWORD: password, PULUMI_CONFIG_PASSPHRASE: passphrase };
}

const login = async (project: string) =>
  (await world.sandbox.run("nsjoin", ["kubeconfig", "--project", project])).stdout;
const keys = async (name: string, pattern: string) =>
  (await postgresql.psql("-c", `SELECT key FROM ${name}_state WHERE key ~ '${pattern}' ORDER BY key`)).match(/.+/g) ??
  [];
const github = (number: number) => ({ "github.event.number": String(number) });
const gitlab = (number: number) => ({ CI_MERGE_REQUEST_IID: String(number) });

beforeAll(async () => {
  postgresql = await startPostgreSql();
  await follow(
    commandsOf("docs/guides/pipelines.md", "2. Share the state"),
    (line) => world.sandbox.start("env", ["--chdir", PIPELINES, "bash", "-e", "-c", line], postgresql.env).result,
  );
  environments.dev = {
    ...(await stateLogin("dev", "writer")),
    kubeconfig: await world.kubectl("config", "view", "--raw"),
  };
  await world.sandbox.run("pulumi", ["stack", "init", "dev", "--no-select"], variables("dev"));
  dev = new TestStack("dev", world.sandbox).write(PLATFORM);
  world.write("stacks/preview.template.yaml", template("outbound"));
});
afterAll(() => postgresql?.stop());

test("the up job applies an environment under the pack, and so makes the other jobs' identities", async () => {
  expect(await passed(runner().github("up", "dev", { "github.run_attempt": "1" }))).toMatch(/nsjoin@v[\d.]+ \(local/);
  expect(await world.policyNames("payments")).toEqual([...DEFAULTS, "gate-default"]);
  expect(await keys("dev", "stacks/.*json$")).toEqual([expect.stringMatching(/\.pulumi\/stacks\/nsjoin\/dev\.json$/)]);
  environments["dev-review"] = { ...(await stateLogin("dev", "reader")), kubeconfig: await login("review") };
  environments.previews = { ...(await stateLogin("previews", "writer")), kubeconfig: await login("previews") };
});

test("a pull request is previewed with read-only access to the cluster and to the state", async () => {
  dev.write({ ...PLATFORM, namespaces: { payments: target({ gates: { default: {}, postgres: { ports: [5432] } } }) } });
  const output = await passed(runner().gitlab("preview", { STACK: "dev" })).finally(() => dev.write(PLATFORM));
  expect(output).toMatch(/NetworkPolicy payments\/gate-postgres create/);
  expect(output).toMatch(/nsjoin@v[\d.]+ \(local/);
  expect(output).not.toMatch(/NetworkPolicy payments\/default-deny (refresh.*| )$/m);
  expect(await world.policyNames("payments")).not.toContain("gate-postgres");
});

test("no credential that a pull request gets can write an environment's state", async () => {
  const previews = variables("previews");
  const elsewhere = {
    ...previews,
    PULUMI_BACKEND_URL: previews.PULUMI_BACKEND_URL.replace("previews_state", "dev_state"),
  };
  for (const env of [variables("dev-review"), elsewhere]) {
    const { output } = await runner().sandbox.start("pulumi", ["stack", "init", "other"], env).result;
    expect(output).toContain("permission denied for table dev_state");
  }
});

test("two pipelines open their previews at once in one table, and the target is not written to", async () => {
  const [untouched, second] = [await world.versions("payments"), runner()];
  world.write("stacks/preview.template.yaml", template("outbound").replace(/.*project: previews\n/, ""));
  const first = runner();
  await Promise.all([passed(first.github("preview", "open", github(1))), passed(second.gitlab("open", gitlab(12)))]);
  expect(first.written("GITHUB_OUTPUT")).toBe("stack=pr-1\n");
  for (const name of ["pr-1", "pr-12"]) {
    expect(await world.labels(name)).toMatchObject({ "payments.gate.nsjoin/default": "outbound" });
  }
  expect((await keys("previews", "stacks/.*json$")).map((key) => key.split("/").at(-1))).toEqual([
    "pr-1.json",
    "pr-12.json",
  ]);
  expect(await world.versions("payments")).toEqual(untouched);
});

test("a preview outside the pipeline's project cannot be drained, and closing it says how to mend that", async () => {
  const { status, output } = await runner().gitlab("close", gitlab(1));
  expect([status, output]).toEqual([2, expect.stringContaining("name that under the namespace's project key")]);
});

test("a later push updates the preview from a fresh checkout, and the stack keeps its encryption key", async () => {
  const key = async () => {
    const args = ["stack", "export", "--stack", "pr-1"];
    const { stdout } = await runner().sandbox.run("pulumi", args, variables("previews"));
    return JSON.parse(stdout).deployment.secrets_providers.state.salt;
  };
  const before = await key();
  world.write("stacks/preview.template.yaml", template("both"));
  await passed(runner().github("preview", "open", github(1)));
  expect(await world.policyNames("pr-1")).toContain("allow-from-payments");
  expect([before, await key()]).toEqual([expect.stringMatching(/^v1:/), before]);
});

test("the previews identity can put a workload into the preview", async () => {
  world.write("previews.kubeconfig", await login("previews"));
  const create = ["--kubeconfig=previews.kubeconfig", "create", "deployment", "web", "--image=example.invalid/web"];
  expect(await world.kubectl(...create, "--namespace=pr-12")).toBe("deployment.apps/web created\n");
});

test("a second pipeline on one stack is refused by the lock, which a killed job leaves behind", async () => {
  await world.create(podObject("pr-1", "stuck", { finalizers: ["example.com/stuck"] }));
  const closing = runner();
  const closed = closing.github("preview", "close", github(1));
  await eventually("the close job waits for the pod", async () =>
    (await world.kubectl("get", "pod", "stuck", "--namespace=pr-1", "--output=yaml")).includes("deletionTimestamp"),
  );
  const { status, output } = await runner().gitlab("open", gitlab(1));
  expect([status, output]).toEqual([2, expect.stringContaining("the stack is currently locked by 1 lock")]);

  closing.current?.kill();
  await closed;
  expect(await keys("previews", "locks/")).toEqual([expect.stringContaining("/nsjoin/pr-1/")]);
});

test("the sweep removes an expired stack that has no file, and reports the locked one", async () => {
  const { status, output } = await runner().github("nightly", "sweep");
  expect([status, output]).toEqual([
    2,
    expect.stringMatching(/Removed pr-12\nCould not remove pr-1: pulumi destroy failed/),
  ]);
  expect([await world.namespace("pr-12"), await keys("previews", "pr-12")]).toEqual([undefined, []]);

  const audit = await runner().gitlab("audit", { STACK: "dev" });
  expect([audit.status, audit.output]).toEqual([1, expect.stringContaining("nsjoin/pr-1: all expired")]);
});

test("after pulumi cancel, closing leaves nothing in the cluster or the table, and may be run again", async () => {
  await runner().sandbox.run("pulumi", ["cancel", "--yes", "--stack", "pr-1"], variables("previews"));
  await world.kubectl(
    "patch",
    "pod",
    "stuck",
    "-n",
    "pr-1",
    "--type=merge",
    '--patch={"metadata":{"finalizers":null}}',
  );
  expect(await passed(runner().gitlab("close", gitlab(1)))).toContain("Removed pr-1\n");
  expect([await world.namespace("pr-1"), await keys("previews", "pr-1")]).toEqual([undefined, []]);
  expect(await passed(runner().github("preview", "close", github(1)))).toBe("The backend has no stack pr-1.\n");
});

test("with nothing expired, the sweep and the audit pass", async () => {
  expect(await passed(runner().gitlab("sweep"))).toBe("No stack to remove.\n");
  expect(await passed(runner().github("nightly", "audit", { "matrix.stack": "dev" }))).toContain(
    "Nothing has expired.",
  );
});

test("an admin's sweep ends a grant that has run out, with no state, and the previews' sweep leaves that alone", async () => {
  await world.create({
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name: "oncall", labels: { [LIFETIME_LABEL]: "long-lived" } },
  });
  await world.sandbox.run("nsjoin", [
    "grant",
    "oncall",
    "payments",
    "--for",
    "1s",
    "--reason",
    "Incident",
    "--stack",
    "dev",
  ]);
  await eventually("the grant has lapsed", async () =>
    (await world.nsjoin("expired", "--cluster")).stdout.includes("oncall"),
  );
  await passed(runner().gitlab("sweep"));
  expect(await world.labels("oncall")).toHaveProperty(["payments.gate.nsjoin/default"]);

  const { output } = await world.sandbox.run("nsjoin", ["pipeline", "sweep"], {
    PULUMI_BACKEND_URL: "file:///dev/null",
  });
  expect(output).toContain("Ended the join of oncall to payments/default");
  expect(await world.labels("oncall")).not.toHaveProperty(["payments.gate.nsjoin/default"]);
});
