import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const PURE = ["kube", "stack", "reach", "rules", "tenancy"];
const ORDER = [...PURE, "sources", "cluster", "tower", "hub", "review", "migration", "pulumi", "cli"];

const LOADED_AT_START = /^(?:import|export) (?!type )[^;]*?from "([^"]+)";/gm;
const ANY_IMPORT = /(?:^(?:import|export) [^;]*?from |\bimport\()"([^"]+)"/gm;

/** The files and packages that a file imports in the way that `pattern` finds. */
function importsOf(file: string, pattern: RegExp): string[] {
  const found = readFileSync(file, "utf8").matchAll(pattern);
  return [...found].map(([, target = ""]) => (target.startsWith(".") ? join(dirname(file), target) : target));
}

/** The same, at any depth. The file itself is in the result only if it is part of a cycle. */
function reachedFrom(file: string, pattern: RegExp, seen = new Set<string>()): Set<string> {
  for (const target of importsOf(file, pattern)) {
    if (seen.has(target)) continue;
    seen.add(target);
    if (/^src\/.*\.ts$/.test(target)) reachedFrom(target, pattern, seen);
  }
  return seen;
}

const heavyImports = (file: string) =>
  [...reachedFrom(file, LOADED_AT_START)].filter((name) =>
    /^@pulumi|^@kubernetes|^src\/cluster\/client\/client/.test(name),
  );

test("the pure folders and the command line's start load neither Pulumi nor the Kubernetes client", () => {
  expect(heavyImports("src/program.ts")).toEqual(
    expect.arrayContaining(["@pulumi/pulumi/resource.js", "src/cluster/client/client.ts"]),
  );
  const files = [...globSync(`src/{${PURE}}/**/*.ts`), "src/cli/main.ts", "src/cli/check.ts", "src/cli/render.ts"];
  expect(files.filter((file) => heavyImports(file).length > 0)).toEqual([]);
});

test("each folder imports only those before it, types included", () => {
  const files = globSync("src/*/**/*.ts");
  const folder = (file: string) => file.split("/")[1] ?? "";
  expect(new Set(files.map(folder))).toEqual(new Set(ORDER));
  const backwards = files.flatMap((file) =>
    importsOf(file, ANY_IMPORT)
      .filter((target) => target.startsWith("src/") && ORDER.indexOf(folder(target)) > ORDER.indexOf(folder(file)))
      .map((target) => `${file} imports ${target}`),
  );
  expect(backwards).toEqual([]);
});

test("one file imports the inner modules of Pulumi's SDK", () => {
  const isInner = (name: string) => /^@pulumi\/pulumi\/(?!provider\/index)/.test(name);
  const files = globSync(["src/**/*.ts", "policy-pack/*.ts"]);
  expect(files.filter((file) => importsOf(file, ANY_IMPORT).some(isInner))).toEqual(["src/pulumi/sdk.ts"]);
});

test("the model of a stack imports nothing of the config that it is read from", () => {
  const imports = globSync("src/stack/model/*.ts").flatMap((file) => importsOf(file, ANY_IMPORT));
  expect(imports.filter((target) => /^src\/stack\/(?!model\/)/.test(target))).toEqual([]);
});

test("no file imports itself by way of others, types included", () => {
  expect(globSync("src/**/*.ts").filter((file) => reachedFrom(file, ANY_IMPORT).has(file))).toEqual([]);
});
