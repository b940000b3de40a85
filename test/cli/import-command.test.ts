import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
