import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { HEAD } from "../stack/config/project.ts";

const folder = mkdtempSync(join(tmpdir(), "nsjoin-cli-"));
for (const path of ["Pulumi.yaml", "stacks"]) cpSync(path, join(folder, path), { recursive: true });
afterAll(() => rmSync(folder, { recursive: true }));

const nsjoin = (...args: string[]) =>
  spawnSync("node", ["src/cli/main.ts", ...args, "--cwd", folder], { encoding: "utf8" });
const stackFile = (name: string) => join(folder, "stacks", `Pulumi.${name}.yaml`);

test("the shipped stacks pass check", () => {
  const { status, stdout } = nsjoin("check", "--stack", "dev", "--stack", "staging", "--stack", "prod");
  expect([status, stdout.match(/^\w+: ok/gm)]).toEqual([0, ["dev: ok", "staging: ok", "prod: ok"]]);
});

test("check exits with 1 for findings and 2 for bad input, in JSON too", () => {
  const open = "a: { lifetime: long-lived, policies: { open: { podSelector: {}, ingress: [{}] } } }";
  writeFileSync(stackFile("open"), `\uFEFF${HEAD}  nsjoin:namespaces:\n    ${open}\n`);
  const findings = nsjoin("check", "--stack", "open");
  expect([findings.status, findings.stdout.split("\n")[0]]).toEqual([
    1,
    "stacks/Pulumi.open.yaml:4:44  a/open  error: no-allow-from-in-long-lived",
  ]);

  writeFileSync(stackFile("bad"), `${HEAD}  nsjoin:platform: openshfit\n`);
  const bad = nsjoin("check", "--stack", "bad", "--json");
  expect([bad.status, JSON.parse(bad.stdout).problems]).toMatchObject([2, [{ line: 3, path: "platform" }]]);
  expect(nsjoin("check").status).toBe(2);
});

test("check warns as a stack nears Pulumi's limit, and points to include", () => {
  const namespaces = Array.from({ length: 2500 }, (_, n) => `    pr-${n}: { lifetime: short-lived }\n`).join("");
  writeFileSync(stackFile("big"), `${HEAD}  nsjoin:namespaces:\n${namespaces}`);
  const { status, stdout } = nsjoin("check", "--stack", "big");
  expect([status, stdout]).toEqual([0, expect.stringMatching(/warning: config-size\n.*128 KiB.*nsjoin:include/)]);
});

test("render prints YAML whose strings stay strings for kubectl", () => {
  writeFileSync(
    stackFile("odd"),
    `${HEAD}  nsjoin:namespaces:\n    101: { lifetime: long-lived, labels: { a: on, b: 2027-01-31 } }\n`,
  );
  const documents = parseAllDocuments(nsjoin("render", "--stack", "odd").stdout, { version: "1.1" });
  expect(documents).toHaveLength(4);
  expect(documents[0]?.toJS().metadata).toMatchObject({ name: "101", labels: { a: "on", b: "2027-01-31" } });
});

test("new-stack writes a valid stack, may be run again, and overwrites nobody's config", () => {
  expect([nsjoin("new-stack", "7").stdout, nsjoin("new-stack", "7").stdout]).toEqual(["pr-7\n", "pr-7\n"]);
  expect(nsjoin("check", "--stack", "pr-7").stdout).toBe("pr-7: ok (1 namespace, 0 gates, 2 joins)\n");
  writeFileSync(stackFile("pr-8"), HEAD);
  expect([nsjoin("new-stack", "8").status, readFileSync(stackFile("pr-8"), "utf8")]).toEqual([2, HEAD]);
  writeFileSync(join(folder, "broken.yaml"), `${HEAD}  nsjoin:namespaces: { "{{name}}": {} }\n`);
  expect([nsjoin("new-stack", "9", "--template", "broken.yaml").status, existsSync(stackFile("pr-9"))]).toEqual([
    2,
    false,
  ]);
});
