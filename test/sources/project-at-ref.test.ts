import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectAtRef } from "../../src/sources/project-at-ref.ts";
import { projectOnDisk } from "../../src/sources/project-on-disk.ts";
import { useRepository } from "../review/diff/repository.ts";

const repository = useRepository();
const project = join(repository.folder, "my infra");
repository.write({
  "my infra/Pulumi.yaml": "\ufeffname: é\n",
  "my infra/stacks/dev/a.yaml": "a",
  "my infra/stacks/dev/b é.yml": "",
  "my infra/stacks/dev/.hidden.yaml": "hidden",
  "my infra/stacks/dev/deep.yaml/c.yaml": "c",
  "shared/d.yaml": "d",
});
symlinkSync("../../../shared/d.yaml", join(project, "stacks/dev/link.yaml"));
symlinkSync("../../shared", join(project, "stacks/linked"));
symlinkSync("../../elsewhere", join(project, "outside"));
repository.commit("first");

test.each([
  ["Pulumi.{yaml,yml}", 1],
  ["stacks/dev/a.yaml", 1],
  ["stacks/dev/*.yaml", 2],
  ["stacks/dev/**/*.{yaml,yml}", 4],
  ["stacks/dev/[!a]*.yaml", 1],
  ["stacks/linked/*.yaml", 1],
  ["stacks/none/*.yaml", 0],
])("%s finds in a commit what it finds on disk", (pattern, count) => {
  const [committed, onDisk] = [projectAtRef(project, "first"), projectOnDisk(project)];
  const paths = committed.glob(pattern);
  expect(paths).toHaveLength(count);
  expect(paths).toEqual(onDisk.glob(pattern));
  expect(paths.map(committed.read)).toEqual(paths.map(onDisk.read));
});

test("a project at the top of the repository is read, and a folder is not a file", () => {
  const files = projectAtRef(repository.folder, "first");
  expect(files.glob("*/d.yaml")).toEqual(["shared/d.yaml"]);
  expect([files.read("shared"), files.read("shared/d.yaml/x"), files.read("no such 12")]).toEqual(
    Array(3).fill(undefined),
  );
});

test("a link out of the repository is refused, as no commit knows what it held", () => {
  expect(() => projectAtRef(project, "first").read("outside")).toThrow("outside links out of the repository");
});

test.each(["nope", "", "--all", "--output=written", "first..first", "^first", "first:shared"])(
  "the ref %j is refused, and never taken for an option",
  (ref) => {
    expect(() => projectAtRef(project, ref)).toThrow(/has no commit|does not name one commit/);
    expect(existsSync(join(project, "written"))).toBe(false);
  },
);
