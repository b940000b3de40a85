// Makes dist/, which is all that the package ships: Node strips no types under node_modules.
// npm runs this with whatever Node it has, so it is JavaScript and does not go through dev/run.
import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { rollup } from "rollup";
import { dts } from "rollup-plugin-dts";

const COPIED = {
  "policy-pack/PulumiPolicy.yaml": "dist/policy-pack/PulumiPolicy.yaml",
  "policy-pack/package.json": "dist/policy-pack/package.json",
  "stacks/stack.schema.json": "dist/stack.schema.json",
  "stacks/namespaces.schema.json": "dist/namespaces.schema.json",
};

rmSync("dist", { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const flags = ["--project", "tsconfig.build.json", "--declarationDir", "dist/types"];
execFileSync(process.execPath, [tsc, ...flags], { stdio: "inherit" });
for (const [from, to] of Object.entries(COPIED)) cpSync(from, to);

// File by file, the public types would pull in zod's, which do not compile with every program's settings.
const types = await rollup({ input: "dist/types/src/index.d.ts", plugins: [dts()] });
await types.write({ file: "dist/src/index.d.ts" });
rmSync("dist/types", { recursive: true });
