import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { namespace } from "../reach/makers.ts";
import { oldNamespace, towerJoin, towerPolicy, withMetadata } from "../rules/audit/old-style.ts";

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

test("import writes nothing if an included file is in its way", () => {
  mkdirSync(join(project, "big"));
  writeFileSync(join(project, "big/imported-002.yaml"), "mine");
  const many = Array.from({ length: 400 }, (_, i) => oldNamespace(`a-namespace-with-a-long-name-${i}`)).flat();
  expect(nsjoin("import --files - --into big", many).stderr).toContain("big/imported-002.yaml\n  It already exists");
  expect([readdirSync(join(project, "big")), read("big/imported-002.yaml")]).toEqual([["imported-002.yaml"], "mine"]);
  expect(readdirSync(project)).not.toContain("Pulumi.big.yaml");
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

test("import never replaces the config of a stack that owns namespaces, even with --force", () => {
  const owned = withMetadata(namespace("live"), { annotations: { "nsjoin/owner": "nsjoin/applied" } });
  const { status, stderr } = nsjoin("import --files - --into applied --force", [...CLUSTER, owned]);
  expect([status, stderr]).toEqual([2, expect.stringContaining("nsjoin/applied already owns live")]);
  expect(readdirSync(project)).not.toContain("Pulumi.applied.yaml");
});
