import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Failure } from "../../src/failure.ts";
import { projectOnDisk } from "../../src/sources/project-on-disk.ts";
import { folderOf } from "./repository/folder.ts";

test("a file that cannot be read is named, with the cause, and is not taken for a missing one", () => {
  const folder = folderOf({});
  symlinkSync("loop.yaml", join(folder, "loop.yaml"));
  const files = projectOnDisk(folder);
  for (const use of [() => files.read("loop.yaml"), () => files.glob("*.yaml")]) {
    expect(use).toThrow(Failure);
    expect(use).toThrow("Cannot read loop.yaml: ELOOP: too many symbolic links");
  }
  expect(files.read("missing.yaml")).toBeUndefined();
});
