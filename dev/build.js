// Makes dist/, which is all that the package ships: Node strips no types under node_modules.
// npm runs this with whatever Node it has, so it is JavaScript and does not go through dev/run.
// With --no-types it leaves out index.d.ts, which takes most of the time.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { buildSync, transformSync } from "esbuild";
import { rollup } from "rollup";

const COPIED = {
  "policy-pack/PulumiPolicy.yaml": "dist/policy-pack/PulumiPolicy.yaml",
  "stacks/stack.schema.json": "dist/stack.schema.json",
  "stacks/namespaces.schema.json": "dist/namespaces.schema.json",
};

const ZOD = dirname(fileURLToPath(import.meta.resolve("zod/package.json")));
const ZOD_LICENCE = `/*! This file holds parts of zod.\n\n${licenceOf(ZOD)}*/`;

/** By path, the source files without their types. */
const scripts = new Map();

rmSync("dist", { recursive: true, force: true });
// The command line loads only the command that it runs, so it keeps the files of the source.
await bundle("src/cli/main.ts", { dir: "dist/src", preserveModules: true, preserveModulesRoot: "src" });
await bundleReportPage();
// Each run of Pulumi starts these three, and Node takes longer to load many files than to run them.
const inlined = [
  // The program must share its Pulumi SDK with the user's own code. The provider is a process of its own.
  ...(await bundleWithPackages("src/index.ts", "dist/src", ["@pulumi/*"])),
  ...(await bundleWithPackages("src/pulumi/provider/main.ts", "dist/src/pulumi/provider", [])),
];
writeFileSync("dist/LICENSES.txt", [...new Set(inlined)].sort().map(licenceOf).join("\n"));
await bundlePack();
for (const [from, to] of Object.entries(COPIED)) cpSync(from, to);
for (const command of ["dist/src/cli/main.js", "dist/src/pulumi/provider/main.js"]) chmodSync(command, 0o755);
if (!process.argv.includes("--no-types")) await bundleTypes();

/** Writes a file and what it imports of the source as JavaScript. Returns the packages that this imports. */
async function bundle(input, output) {
  const packages = new Set();
  const withoutTypes = (path) => {
    const options = {
      loader: "ts",
      target: "node22",
      tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: true } },
    };
    if (!scripts.has(path)) scripts.set(path, transformSync(readFileSync(path, "utf8"), options).code);
    return scripts.get(path);
  };
  // zod is a hundred files, half of them translations, so a bundle holds the part of it that it uses.
  const holds = (specifier) => specifier === "zod" && !output.preserveModules;
  const plugin = {
    name: "nsjoin",
    resolveId: (specifier) => (holds(specifier) ? fileURLToPath(import.meta.resolve(specifier)) : null),
    load: (path) => (path.endsWith(".ts") ? withoutTypes(path) : null),
    banner: ({ moduleIds }) => (moduleIds.some((path) => path.startsWith(ZOD)) ? ZOD_LICENCE : ""),
  };
  const result = await rollup({
    input,
    plugins: [plugin],
    onwarn: (warning, warn) => (warning.id ?? warning.ids?.[0])?.startsWith(ZOD) || warn(warning),
    // A schema that is never used is dropped.
    treeshake: !output.preserveModules && { moduleSideEffects: "no-external", manualPureFunctions: ["z"] },
    external(specifier, importer) {
      if (!importer || specifier.startsWith(".") || isAbsolute(specifier) || holds(specifier)) return false;
      if (!isBuiltin(specifier)) packages.add(specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/"));
      return true;
    },
  });
  await result.write({ chunkFileNames: "[name].js", hoistTransitiveImports: false, ...output });
  return packages;
}

/** The same, with the packages inside too, many of which rollup cannot read. Returns the folders of those packages. */
async function bundleWithPackages(input, outdir, external) {
  await bundle(input, { dir: "dist/unfinished" });
  const { metafile } = buildSync({
    entryPoints: [join("dist/unfinished", `${basename(input, ".ts")}.js`)],
    outdir,
    external,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    metafile: true,
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  });
  rmSync("dist/unfinished", { recursive: true });
  return Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
}

function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = globSync("{LICEN,licen,NOTICE}*", { cwd: folder }).map((file) =>
    readFileSync(join(folder, file), "utf8"),
  );
  return [`${name} ${version} (${license})\n`, ...texts].join("\n");
}

/** File by file, the public types would pull in zod's, which do not compile with every program's settings. */
async function bundleTypes() {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  execFileSync(process.execPath, [tsc, "--project", "tsconfig.build.json"], { stdio: "inherit" });
  const { dts } = await import("rollup-plugin-dts");
  const types = await rollup({ input: "dist/types/index.d.ts", plugins: [dts()] });
  await types.write({ file: "dist/src/index.d.ts" });
  rmSync("dist/types", { recursive: true });
}

/** The package gets the report's page ready made, in place of the code that makes it. */
async function bundleReportPage() {
  const file = resolve("dist/src/review/report/bundle.js");
  const page = await (await import(pathToFileURL(file).href)).bundlePage(resolve("."));
  writeFileSync(file, `export const bundlePage = async () => (${JSON.stringify(page)});\n`);
}

/** `pulumi policy publish` uploads only the pack's folder, so that gets its share of src/ and lists its own packages. */
async function bundlePack() {
  const packages = (await bundle("policy-pack/index.js", { dir: "dist/policy-pack" })).add("@pulumi/pulumi");
  const read = (path) => JSON.parse(readFileSync(path, "utf8"));
  const { version, engines, dependencies, peerDependencies } = read("package.json");
  const needed = Object.entries({ ...peerDependencies, ...dependencies }).filter(([name]) => packages.has(name));
  const manifest = { ...read("policy-pack/package.json"), version, engines, dependencies: Object.fromEntries(needed) };
  writeFileSync("dist/policy-pack/package.json", `${JSON.stringify(manifest, null, 2)}\n`);
}
