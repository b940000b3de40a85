import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const INNER = "kube model config manifests reach rules lifecycle enforcement guard projects rancher hub diff graph";
const OUTER = "cluster tower sources audit prune import fleet init provider components cli";
const ORDER = `${INNER} ${OUTER}`.split(" ");

/** The files and packages that a file loads as it starts. Types are not loaded. */
function importsOf(file: string): string[] {
  const found = readFileSync(file, "utf8").matchAll(/^(?:import|export) (?!type )[^;]*?from "([^"]+)";/gm);
  return [...found].map(([, target = ""]) => (target.startsWith(".") ? join(dirname(file), target) : target));
}

/** The same, at any depth. */
function loadedBy(file: string, seen = new Set<string>()): Set<string> {
  if (seen.has(file)) return seen;
  seen.add(file);
  if (file.startsWith("src/")) for (const target of importsOf(file)) loadedBy(target, seen);
  return seen;
}

const outerRing = (file: string) =>
  [...loadedBy(file)].filter((name) => /^@pulumi|^@kubernetes|^src\/cluster\/client/.test(name));

test("the inner folders and the command line's start load neither Pulumi nor the Kubernetes client", () => {
  expect(outerRing("src/program.ts")).toEqual(expect.arrayContaining(["@pulumi/pulumi", "src/cluster/client.ts"]));
  const inner = globSync(`src/{${INNER.replaceAll(" ", ",")}}/*.ts`);
  const files = [...inner, "src/cli/main.ts", "src/cli/check.ts", "src/cli/render.ts"];
  expect(files.filter((file) => outerRing(file).length > 0)).toEqual([]);
});

test("each folder loads only those before it", () => {
  const files = globSync("src/*/**/*.ts");
  const folder = (file: string) => file.split("/")[1] ?? "";
  expect(new Set(files.map(folder))).toEqual(new Set(ORDER));
  const backwards = files.flatMap((file) =>
    importsOf(file)
      .filter((target) => target.startsWith("src/") && ORDER.indexOf(folder(target)) > ORDER.indexOf(folder(file)))
      .map((target) => `${file} loads ${target}`),
  );
  expect(backwards).toEqual([]);
});
