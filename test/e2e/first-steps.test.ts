import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { processTree, ROOT } from "../../dev/sandbox.ts";
import { follow } from "../docs/follow.ts";
import { blocks, commandsOf } from "../docs/pages.ts";
import { eventually } from "./harness/world.ts";

const run = promisify(execFile);

function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-steps-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A user whose own cluster and Pulumi login would fail any command that touched them. */
const userWith = (folder: string) => ({
  ...process.env,
  TMPDIR: folder,
  KUBECONFIG: join(folder, "no-such-kubeconfig"),
  PULUMI_BACKEND_URL: "no-such-backend://",
});

test("the demo tells its story apart from the user's cluster and login, and leaves nothing behind", async () => {
  const folder = scratch();
  // The README's other command is the one that runs this test.
  const [demo, ...others] = commandsOf("README.md", "Run the demo and the tests").map(({ line }) => line);
  expect(others).toEqual([expect.stringMatching(/^npm test +#/)]);
  const { stdout } = await run("bash", ["-c", demo ?? "false"], { env: userWith(folder) });
  expect(stdout).toContain("Joined to payments/default: pr-101, pr-102, pr-103, storefront\n");
  expect(stdout).toContain("Joined to payments/default: storefront\n");
  expect(stdout).toMatch(
    /\[mandatory\] +no-allow-from-in-long-lived[\s\S]*joins: \[\{ to: payments, direction: outbound \}\]\n$/,
  );
  expect(readdirSync(folder)).toEqual([]);
});

test("on Ctrl-C the demo stops everything that it started, and removes its files", async () => {
  const folder = scratch();
  const demo = spawn("node", ["dev/demo.ts"], { env: userWith(folder), stdio: "ignore" });
  // The demo, three servers, Pulumi and two of its plugins.
  await eventually("Pulumi is at work", async () => processTree(demo.pid).length >= 7);
  const started = processTree(demo.pid);
  demo.kill("SIGINT");
  expect(await once(demo, "exit")).toEqual([130, null]);
  await eventually("all have ended", async () => started.every((pid) => !existsSync(`/proc/${pid}/exe`)));
  expect(readdirSync(folder).filter((name) => name.startsWith("nsjoin-demo"))).toEqual([]);
});

test("the tutorial works as written", async () => {
  const folder = scratch();
  for (const path of ["Pulumi.yaml", "package.json", "dev", "src", "stacks", "policy-pack"]) {
    cpSync(join(ROOT, path), join(folder, path), { recursive: true, verbatimSymlinks: true });
  }
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  const inherited = Object.entries(process.env).filter(([key]) => !/^(KUBECONFIG|PULUMI_(BACKEND|CONFIG))/.test(key));
  const shell = (line: string) => {
    const options = { cwd: folder, env: Object.fromEntries(inherited), encoding: "utf8" } as const;
    const { status, stdout, stderr } = spawnSync("bash", ["-c", line], options);
    return { status, stdout, output: stdout + stderr };
  };
  const [stack = ""] = blocks("docs/tutorial.md", "yaml");
  const printed = await follow(commandsOf("docs/tutorial.md"), shell, {
    "nsjoin check": () => writeFileSync(join(folder, "stacks/Pulumi.tutorial.yaml"), stack),
  }).finally(() => existsSync(join(folder, ".cluster")) && shell("dev/cluster down"));
  expect(printed).toMatch(/pr-7 -> payments: denied.*joins:/s);
  expect(printed).toContain("payments.gate.nsjoin/default=outbound");
  expect(printed.match(/^(default-deny|allow-from-\S+|gate-\S+) {2}/gm)).toHaveLength(3 * 4);
  expect(readdirSync(join(folder, "stacks"))).toEqual(readdirSync(join(ROOT, "stacks")));
});
