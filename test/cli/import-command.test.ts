import { spawnSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { oldNamespace, towerJoin, towerPolicy } from "../rules/audit/old-style.ts";

const MAIN = join(import.meta.dirname, "../../src/cli/main.ts");
const CLUSTER = [...oldNamespace("a"), ...oldNamespace("pr-1"), ...towerJoin("a", "pr-1"), towerPolicy("a", "gone")];

const project = mkdtempSync(join(tmpdir(), "nsjoin-import-"));
writeFileSync(join(project, "Pulumi.yaml"), "name: nsjoin\nruntime: nodejs\n");
afterAll(() => rmSync(project, { recursive: true }));
const read = (path: string) => readFileSync(join(project, path), "utf8");

function nsjoin(line: string, objects: unknown[] = CLUSTER) {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items: objects });
  return spawnSync(process.execPath, [MAIN, ...line.split(" ")], { cwd: project, input, encoding: "utf8" });
}

test("import adds to a new stack's file, and replaces its config only with --force", () => {
  writeFileSync(join(project, "Pulumi.prod.yaml"), "# mine\nencryptionsalt: v1:abc\n");
  expect(nsjoin("import --files - --into prod --context eu").stdout).toContain("2 namespaces, 1 gate, 1 join.");
  const written = read("Pulumi.prod.yaml");
  expect(written).toMatch(/^# mine\nencryptionsalt: v1:abc\nconfig:\n {2}kubernetes:context: eu\n/);
  expect(nsjoin("audit --stack prod")).toMatchObject({ status: 0, stdout: "No findings.\n" });

  const refused = nsjoin("import --files - --into prod", oldNamespace("b"));
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining("so nothing was written")]);
  expect(read("Pulumi.prod.yaml")).toBe(written);

  expect(nsjoin("import --files - --into prod --force", oldNamespace("b")).status).toBe(0);
  expect(read("Pulumi.prod.yaml")).toMatch(/encryptionsalt: v1:abc\n.*context: eu\n.*namespaces:\n {4}b:\n/s);
});

test("import lists what the project's own config would open, and exits with 1", () => {
  mkdirSync(join(project, "shared"));
  writeFileSync(
    join(project, "shared/Pulumi.yaml"),
    "name: nsjoin\nconfig:\n  nsjoin:systemPeers: [{ namespace: c }]\n",
  );
  const { status, stdout } = nsjoin("import --files - --into x --cwd shared", [
    ...oldNamespace("a"),
    ...oldNamespace("c"),
  ]);
  expect(stdout).toContain("a/allow-from-system  Traffic from c on all ports would be allowed.");
  expect(status).toBe(1);
});

const GROUPS = ["sg-0a1b2c3d", "sg-4e5f6a7b"];
const SERVICE = [
  ...["api", ...GROUPS].flatMap((name) => oldNamespace(name)),
  ...GROUPS.flatMap((group) => towerJoin("api", group)),
  ...["sg-9c8d7e6f", "sg-1f2e3d4c"].map((gone) => towerPolicy("api", gone)),
];

test("import after init needs no --force, leaves no example, and says how to convert the groups", () => {
  expect(nsjoin("init --cwd fresh --context eu --previews").status).toBe(0);
  const { status, stdout } = nsjoin("import --files - --into dev --cwd fresh --unowned sg-*", SERVICE);
  expect([status, stdout]).toEqual([0, expect.stringContaining("--force-conflicts -f fresh/stacks/dev.unowned.yaml")]);
  expect(readdirSync(join(project, "fresh/stacks"))).toEqual(["Pulumi.dev.yaml", "dev.unowned.yaml"]);
  expect(read("fresh/stacks/Pulumi.dev.yaml")).not.toMatch(/example|pr-\*/);
  expect(nsjoin("check --cwd fresh").stdout).toContain("dev: ok");

  const file = "fresh/stacks/Pulumi.dev.yaml";
  const again = (glob: string) => nsjoin(`import --files - --into dev --cwd fresh --force --unowned ${glob}`, SERVICE);
  writeFileSync(join(project, file), read(file).replace("role: previews,", "role: previews, labels: [team],"));
  expect([again("sg-*").status, read(file)]).toEqual([0, expect.stringContaining("labels: [ team ]")]);
  expect([again("s*").status, read(file)]).toEqual([0, expect.not.stringContaining("sg-*")]);
});

test("import replaces the example of a plain init, unless that has been edited", () => {
  nsjoin("init --cwd plain --context eu");
  expect(nsjoin("import --files - --into dev --cwd plain").status).toBe(0);
  expect(read("plain/stacks/Pulumi.dev.yaml")).not.toContain("example");

  nsjoin("init --cwd edited --context eu");
  const file = "edited/stacks/Pulumi.dev.yaml";
  writeFileSync(join(project, file), read(file).replace("8080", "9090"));
  expect(nsjoin("import --files - --into dev --cwd edited").stderr).toContain('It already sets "nsjoin:namespaces"');
});

test("import does not write through a link to another stack's file", () => {
  writeFileSync(join(project, "Pulumi.real.yaml"), "# real\n");
  symlinkSync("Pulumi.real.yaml", join(project, "Pulumi.link.yaml"));
  expect(nsjoin("import --files - --into link").stderr).toContain("The stack real reads this same file");
  expect(read("Pulumi.real.yaml")).toBe("# real\n");
});

test("a file that cannot be written whole stays as it was", () => {
  const text = `\uFEFF${"# a comment\r\n".repeat(70)}`;
  writeFileSync(join(project, "Pulumi.full.yaml"), text, { mode: 0o640 });
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items: CLUSTER });
  // A limit on the size of files fails a write half way, as a full disk does.
  const limited = ["--fsize=1024", process.execPath, MAIN, ..."import --files - --into full".split(" ")];
  const env = { ...process.env, NODE_COMPILE_CACHE: undefined };
  const { status, stderr } = spawnSync("prlimit", limited, { cwd: project, input, env, encoding: "utf8" });
  expect([status, stderr]).toEqual([2, expect.stringContaining("so no file was changed")]);
  expect([read("Pulumi.full.yaml"), readdirSync(project).filter((name) => name.endsWith(".tmp"))]).toEqual([text, []]);

  expect(nsjoin("import --files - --into full").status).toBe(0);
  expect(read("Pulumi.full.yaml").startsWith(`${text}config:\r\n`)).toBe(true);
  expect(statSync(join(project, "Pulumi.full.yaml")).mode & 0o777).toBe(0o640);
});
