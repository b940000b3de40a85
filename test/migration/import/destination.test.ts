import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../../../src/migration/import/destination.ts";
import { projectOnDisk } from "../../../src/sources/project-on-disk.ts";
import { namespace } from "../../reach/makers.ts";
import { clusterOf, withMetadata } from "../../rules/audit/old-style.ts";
import { housed, STACK_FILE, tryImport } from "./imported.ts";

test("import writes nothing if an included file is in its way", () => {
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-import-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "second.yaml"), "mine");
  const texts = new Map(["first.yaml", "second.yaml", STACK_FILE].map((path) => [path, "imported"]));
  expect(() => writeFiles(projectOnDisk(folder), texts, STACK_FILE, false)).toThrow("second.yaml\n  It already exists");
  expect([readdirSync(folder), readFileSync(join(folder, "second.yaml"), "utf8")]).toEqual([["second.yaml"], "mine"]);
});

test("import never replaces the config of a stack that owns namespaces", () => {
  const owned = withMetadata(namespace("live"), { annotations: { "nsjoin/owner": "nsjoin/x" } });
  expect(() => tryImport(clusterOf(housed("a"), owned))).toThrow("nsjoin/x already owns live");
});
