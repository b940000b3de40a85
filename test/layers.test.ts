import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const INNER = "kube,config,model,manifests,guard,projects,rancher,hub,rules,enforcement,lifecycle,reach,diff,graph";

/** Every file and package that a file loads as it starts, at any depth. */
function loadedBy(file: string, seen = new Set<string>()): Set<string> {
  if (seen.has(file)) return seen;
  seen.add(file);
  for (const [, target = ""] of readFileSync(file, "utf8").matchAll(
    /^(?:import|export) (?!type )[^;]*?from "([^"]+)";/gm,
  )) {
    if (target.startsWith(".")) loadedBy(join(dirname(file), target), seen);
    else seen.add(target);
  }
  return seen;
}

const outerRing = (file: string) =>
  [...loadedBy(file)].filter((name) => /^@pulumi|^@kubernetes|^src\/cluster\/client/.test(name));

test("the inner folders and the command line's start load neither Pulumi nor the Kubernetes client", () => {
  expect(outerRing("src/program.ts")).toEqual(expect.arrayContaining(["@pulumi/pulumi", "src/cluster/client.ts"]));
  const files = [...globSync(`src/{${INNER}}/*.ts`), "src/cli/main.ts", "src/cli/check.ts", "src/cli/render.ts"];
  expect(files.filter((file) => outerRing(file).length > 0)).toEqual([]);
});
