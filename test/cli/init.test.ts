import { spawnSync } from "node:child_process";
import {
  globSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { parse } from "yaml";
import { init, writeProject } from "../../src/cli/init.ts";
import { projectOnDisk } from "../../src/sources/project-on-disk.ts";
import { loadStack } from "../../src/stack/config/load.ts";
import { fillTemplate } from "../../src/stack/config/stack-template.ts";
import { projectRecord } from "../../src/tenancy/projects/manifests.ts";
import { profileFault } from "../../src/tenancy/projects/required-profile.ts";

const PROJECT = { name: "nsjoin", stack: "dev", context: "test" };
let folder: string;
const listing = () => readdirSync(folder, { recursive: true }).sort();
const nsjoin = (...args: string[]) =>
  spawnSync(process.execPath, ["src/cli/main.ts", ...args, "--cwd", folder], {
    encoding: "utf8",
    env: { ...process.env, KUBECONFIG: join(folder, "no-kubeconfig") },
  });

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "nsjoin-init-"));
});
afterEach(() => rmSync(folder, { recursive: true }));

const read = (path: string) => readFileSync(join(folder, path), "utf8");
const contents = () => Object.fromEntries(globSync("**/*.*", { cwd: folder }).map((path) => [path, read(path)]));
const addPreviews = (more = {}) => init({ cwd: folder, name: "nsjoin", stack: "dev", previews: true, ...more });

test("init writes one guarded stack that passes check, and a provider that Pulumi can run", () => {
  const { stdout } = nsjoin("init", "--context", "test", "--stack", "staging", "--name", "platform", "--json");
  expect(JSON.parse(stdout).written).toEqual([
    ...["Pulumi.yaml", "program.js", "pulumi-resource-nsjoin", "stacks/Pulumi.staging.yaml"],
    ...["package.json", ".gitignore"],
  ]);
  expect(nsjoin("check")).toMatchObject({ stdout: "staging: ok (2 namespaces, 1 gate, 1 join)\n", stderr: "" });
  expect(parse(read("stacks/Pulumi.staging.yaml")).config["nsjoin:guard"]).toBe(true);
  expect(Object.values(contents()).join()).not.toMatch(/reclaim|nsjoin:projects|nsjoin:profiles/);
  expect(statSync(join(folder, "pulumi-resource-nsjoin")).mode & 0o100).toBe(0o100);
});

test("--previews gives the same files at first and later, and they pass check", () => {
  writeProject(folder, { ...PROJECT, previews: true });
  const atFirst = contents();
  rmSync(folder, { recursive: true });
  writeProject(folder, PROJECT);
  expect(nsjoin("init", "--previews").stdout).toContain("Added to stacks/Pulumi.dev.yaml");
  expect(contents()).toEqual(atFirst);
  expect(nsjoin("new-stack", "4").stdout).toBe("pr-4\n");
  expect(nsjoin("check").stdout).toBe(
    "dev: ok (3 namespaces, 1 gate, 1 join)\npr-4: ok (1 namespace, 0 gates, 1 join)\n",
  );
});

test("--previews keeps the text of a user's own project, follows its platform, and opens none of its gates", () => {
  const project =
    "\uFEFFname: mine # ours\r\nconfig:\r\n  nsjoin:profiles:\r\n    default:\r\n      app: { lifetime: long-lived }";
  const stack = `config:
    kubernetes:context: eu
    nsjoin:guard: true
    nsjoin:platform: openshift
    nsjoin:namespaces: { payments: { profile: app, gates: { default: { ports: [80] } } } }  # money
`;
  writeFileSync(join(folder, "Pulumi.yml"), project);
  writeFileSync(join(folder, "Pulumi.prod.yaml"), stack);
  expect(nsjoin("init", "--previews", "--stack", "prod").status).toBe(0);
  expect([read("Pulumi.yml").startsWith(project), read("Pulumi.prod.yaml").startsWith(stack)]).toEqual([true, true]);
  expect(parse(read("Pulumi.prod.yaml")).config["nsjoin:projects"].previews.joins).toEqual([]);
  expect(parse(read("preview.template.yaml")).config).toMatchObject({
    "kubernetes:context": "eu",
    "nsjoin:platform": "openshift",
  });
  nsjoin("new-stack", "4");
  expect(nsjoin("check")).toMatchObject({ status: 0, stdout: expect.stringContaining("pr-4: ok") });
});

test.each<[string, string, object, string]>([
  ["stacks/preview.template.yaml", "# mine", {}, "already has stacks/preview.template.yaml"],
  [
    "Pulumi.yaml",
    "config: { nsjoin:profiles: { value: { preview: {} } } }",
    {},
    'already has "preview" under nsjoin:profiles',
  ],
  ["stacks/Pulumi.dev.yaml", "    pr-1: { lifetime: long-lived }", {}, "would not be valid"],
  ["stacks/Pulumi.eu.yaml", "config: { nsjoin:profiles: { preview: {} } }", {}, "Pulumi.eu.yaml already has"],
  ["program.js", "", { context: "other" }, 'applies to the context "test"'],
  ["program.js", "", { stack: "prod" }, "has no stacks/Pulumi.prod.yaml"],
])("with %s ending in %j, --previews %j is refused and changes nothing", (path, text, options, message) => {
  writeProject(folder, PROJECT);
  writeFileSync(join(folder, path), text, { flag: "a" });
  const before = contents();
  expect(() => addPreviews(options)).toThrow(message);
  expect(contents()).toEqual(before);
});

test("the template's preview has the hardened profile that the previews project requires", () => {
  writeProject(folder, { ...PROJECT, previews: true });
  const template = readFileSync(join(folder, "stacks/preview.template.yaml"), "utf8");
  writeFileSync(join(folder, "stacks/Pulumi.pr-4.yaml"), fillTemplate(template, { name: "pr-4" }));
  const stackOf = (name: string) => loadStack(projectOnDisk(folder), name).stack;
  const [platform, preview] = [stackOf("dev"), stackOf("pr-4")];
  const required = platform.projects.flatMap((project) => projectRecord(project, platform).profile ?? []);
  expect(required).toEqual([
    {
      name: "preview",
      labels: { "pod-security.kubernetes.io/enforce": "restricted" },
      keys: ["quota", "limits", "egress"],
    },
  ]);
  expect(preview.namespaces.flatMap((it) => required.map((profile) => profileFault(it, "previews", profile)))).toEqual([
    undefined,
  ]);
});

test("without a kubeconfig, init asks for the context and writes nothing", () => {
  const { status, stderr } = nsjoin("init");
  expect([status, stderr, listing()]).toEqual([2, expect.stringContaining("with --context"), []]);
});

test.each(["arn:aws:eks:eu-west-1:1:cluster/a", "4.10", "on", "a: b #c"])(
  "the context %j is written as text",
  (context) => {
    writeProject(folder, { ...PROJECT, context });
    const { config } = parse(readFileSync(join(folder, "stacks/Pulumi.dev.yaml"), "utf8"), { version: "1.1" });
    expect([config["kubernetes:context"], loadStack(projectOnDisk(folder), "dev").context]).toEqual([context, context]);
  },
);

test("a package.json and a .gitignore that are there stay as they are", () => {
  for (const path of ["package.json", ".gitignore"]) writeFileSync(join(folder, path), "{}");
  const { kept } = writeProject(folder, PROJECT);
  expect(kept.map((path) => [path, readFileSync(join(folder, path), "utf8")])).toEqual([
    ["package.json", "{}"],
    [".gitignore", "{}"],
  ]);
});

test.each(["Pulumi.yaml", "Pulumi.yml", "program.js", "pulumi-resource-nsjoin", "stacks/Pulumi.dev.yaml"])(
  "if %s exists, even as a broken link, nothing is written",
  (path) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    symlinkSync("nowhere", join(folder, path));
    const before = listing();
    expect(() => writeProject(folder, PROJECT)).toThrow(`${folder} already has ${path}. Nothing was written.`);
    expect(listing()).toEqual(before);
  },
);

test.each([
  ["module", "(await import(process.argv[1])).default"],
  ["commonjs", "require(process.argv[1])"],
])("beside a package.json of type %s, the program gives Pulumi applyStack", (type, load) => {
  writeFileSync(join(folder, "package.json"), `\uFEFF${JSON.stringify({ type })}`);
  writeProject(folder, PROJECT);
  mkdirSync(join(folder, "node_modules/nsjoin"), { recursive: true });
  writeFileSync(join(folder, "node_modules/nsjoin/index.js"), 'exports.applyStack = () => "applied";');
  const args = [`--input-type=${type}`, "--eval", `console.log((${load})())`, join(folder, "program.js")];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" }).stdout).toBe("applied\n");
});

test("a package.json that is not JSON is named, and nothing is written", () => {
  writeFileSync(join(folder, "package.json"), "{");
  expect(() => writeProject(folder, PROJECT)).toThrow(`Cannot read ${join(folder, "package.json")}`);
  expect(listing()).toEqual(["package.json"]);
});

test("a write that fails half way takes back the files before it", () => {
  symlinkSync("nowhere", join(folder, "stacks"));
  expect(() => writeProject(folder, PROJECT)).toThrow(`Cannot write a project in ${folder}`);
  expect(listing()).toEqual(["stacks"]);
});

test.each([
  [{ stack: "../dev" }, '--stack "../dev"'],
  [{ name: "my project" }, '--name "my project"'],
  [{ name: "kubernetes" }, "Choose another."],
  [{ context: " " }, "--context"],
])("%j is refused", (change, message) => {
  expect(() => writeProject(folder, { ...PROJECT, ...change })).toThrow(message);
  expect(listing()).toEqual([]);
});
