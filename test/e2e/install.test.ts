import { execFile } from "node:child_process";
import { cpSync, existsSync, globSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { ROOT } from "../../dev/sandbox.ts";
import { editorSchemas } from "../../src/stack/config/json-schema.ts";
import { blocks, commandsOf, PAGES } from "../docs/pages.ts";
import { DEFAULTS } from "./harness/objects.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();
const CONFIRMED = ["--yes", "--skip-preview", "--non-interactive"];
const NPM_SETTINGS = ["audit=false", "fund=false", "prefer_offline=true"].map((setting) => `npm_config_${setting}`);
const COMMITTER = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

/** Nothing of the checkout is on PATH, so whatever works here came with the package. */
const PATH = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.startsWith(`${ROOT}/`));

/** A folder outside the checkout. */
class Folder {
  readonly path: string;

  constructor(name: string) {
    this.path = join(world.folder, name);
    mkdirSync(this.path);
  }

  /** Runs a command that must succeed. */
  run(...command: string[]) {
    return world.sandbox.run("env", [`--chdir=${this.path}`, ...command], { PATH: PATH.join(delimiter) });
  }

  /** With Pulumi on PATH, the install script of @pulumi/kubernetes would download a plugin. */
  npm(...args: string[]) {
    const withoutPulumi = PATH.filter((folder) => !existsSync(join(folder, "pulumi")));
    return this.run(
      `PATH=${[dirname(process.execPath), ...withoutPulumi].join(delimiter)}`,
      ...NPM_SETTINGS,
      "npm",
      ...args,
    );
  }

  write(files: Record<string, string>): void {
    for (const [path, text] of Object.entries(files)) writeFileSync(join(this.path, path), text);
  }

  read(path: string): string {
    return readFileSync(join(this.path, path), "utf8");
  }
}

/** The working tree as a repository of its own, so that no build writes into the checkout. */
let source: Folder;

beforeAll(async () => {
  source = new Folder("source");
  const list = ["-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  const paths = (await promisify(execFile)("git", list)).stdout.split("\0");
  for (const path of paths.filter((path) => path && existsSync(join(ROOT, path)))) {
    cpSync(join(ROOT, path), join(source.path, path), { verbatimSymlinks: true });
  }
  await source.run("git", "init", "--quiet");
  await source.run("git", "add", ".");
  await source.run("git", ...COMMITTER, "commit", "-qm", "Source");
});

describe("from npm pack", () => {
  /** A clone of the project that the manual's steps made, in which `pulumi install` was the only command. */
  let app: Folder;
  let printed: string;

  beforeAll(async () => {
    await source.run("ln", "-s", join(ROOT, "node_modules"), "node_modules");
    await source.npm("pack");
    app = new Folder("clone");
    const clone = `git init -q; git add .; git ${COMMITTER.join(" ")} commit -qm Project; git clone -q . "$0"; cd "$0"`;
    const script = commandsOf("docs/guides/install.md")
      .map(({ line }) => line)
      .join("\n")
      .replace("/path/to", source.path)
      .replace("dev-eu", "test")
      .replace("pulumi up", "$& --yes")
      .replace("pulumi install", (install) => `${clone}; test ! -e node_modules; ${install}`);
    const settings = [...NPM_SETTINGS, "npm_config_ignore_scripts=true"];
    printed = (await new Folder("from-tarball").run(...settings, "bash", "-e", "-c", script, app.path)).stdout;
  }, 600_000);

  test("the package holds compiled code, the schemas and the manual, and brings no development tooling", () => {
    const files = globSync("**/*.*", { cwd: join(app.path, "node_modules/nsjoin"), exclude: ["node_modules"] });
    expect(files).toEqual(expect.arrayContaining([...PAGES, "docs/pipelines/gitlab-ci.yml"]));
    const rest = files.filter(
      (path) => !/^dist\/(src|policy-pack)\/.*\.js$|^README|^CHANGELOG|^LICENSE|^docs\//.test(path),
    );
    expect(rest.sort()).toEqual([
      "dist/LICENSES.txt",
      "dist/namespaces.schema.json",
      "dist/policy-pack/PulumiPolicy.yaml",
      "dist/policy-pack/package.json",
      "dist/src/index.d.ts",
      "dist/stack.schema.json",
      "package.json",
    ]);
    expect(JSON.parse(app.read("node_modules/nsjoin/dist/stack.schema.json"))).toEqual(
      editorSchemas()["stack.schema.json"],
    );

    const { packages } = JSON.parse(app.read("package-lock.json"));
    const tools = Object.keys(manifest.devDependencies).filter((name) => name !== "@types/node");
    expect(tools.filter((name) => `node_modules/${name}` in packages)).toEqual([]);
    const peers = ["kubernetes", "policy", "pulumi"].map((name) => packages[`node_modules/@pulumi/${name}`].peer);
    expect(peers).toEqual([true, true, true]);
  });

  test("the manual's steps make a project that goes up under the pack, and that a fresh clone previews and destroys", async () => {
    expect(printed).toMatch(/context test.*dev: ok \(2 namespaces, 1 gate, 1 join\).*nsjoin@v[\d.]+ \(local/s);
    await app.run("pulumi", "stack", "select", "dev");
    const schema = /\$schema=(.*)/.exec(app.read("stacks/Pulumi.dev.yaml"))?.[1] ?? "";
    expect(app.read(join("stacks", schema))).toContain("nsjoin:namespaces");

    const { output } = await app.run("node_modules/.bin/nsjoin", "pipeline", "preview", "--stack", "dev");
    expect(output).toMatch(/nsjoin@v[\d.]+ \(local: .*node_modules\/nsjoin\/dist\/policy-pack\)/);
    // Nothing changes, so the log names no resource, although the run refreshes dozens.
    expect(output).not.toMatch(/nsjoin:index:|kubernetes:\S+:\w+/);
    // How many warnings Pulumi has about its plugins depends on the machine.
    expect(output.split("\n").filter((line) => !line.includes("warning")).length, output).toBeLessThan(20);
    expect(await world.policyNames("example-api")).toEqual([...DEFAULTS, "gate-default"]);
    expect(await world.labels("example-client")).toMatchObject({ "example-api.gate.nsjoin/default": "outbound" });
    const joiners = await app.run("pulumi", "stack", "output", "joiners", "--json");
    expect(JSON.parse(joiners.stdout)).toEqual({ "example-api": ["example-client"] });
    const picture = await app.run("node_modules/.bin/nsjoin", "graph", "--cluster", "--format", "svg");
    expect(picture.stdout).toMatch(/<svg.*example&#45;client/s);

    await app.run("pulumi", "destroy", ...CONFIRMED);
    expect([await world.policyNames("example-api"), await world.namespace("example-client")]).toEqual([
      DEFAULTS,
      undefined,
    ]);
  });
});

describe("from a git URL", () => {
  let app: Folder;
  const [PROGRAM = ""] = blocks("docs/guides/components.md", "ts");
  const MISTAKES = `import { Namespace } from "nsjoin";

// @ts-expect-error: not a lifetime
const namespace = new Namespace("shop", { lifetime: "forever" });
// @ts-expect-error: internal
namespace.plainName;
// @ts-expect-error: internal
namespace.cluster.nsjoinProvider;
`;

  beforeAll(async () => {
    app = new Folder("from-git");
    await app.npm("init", "--yes");
    await app.npm("install", `git+file://${source.path}`, "typescript@5", "@types/node@24");
    // The settings of Pulumi's own TypeScript template.
    const compilerOptions = { strict: true, target: "es2020", module: "commonjs", moduleResolution: "node" };
    app.write({
      "index.ts": PROGRAM,
      "tsconfig.json": JSON.stringify({ compilerOptions, files: ["index.ts"] }),
      // Projects that an earlier init wrote find the provider in this way.
      "Pulumi.yaml":
        "name: shop\nruntime: nodejs\nplugins:\n  providers: [{ name: nsjoin, path: node_modules/.bin }]\n",
      "Pulumi.dev.yaml": "config:\n  kubernetes:context: test\n  nsjoin:guard: false\n",
    });
  });

  test("the command runs", async () => {
    expect((await app.run("node_modules/.bin/nsjoin", "--version")).stdout).toBe(`${manifest.version}\n`);
    const { stdout } = await app.run("npx", "--no", "nsjoin", "reach", "--cluster", "--json");
    expect(JSON.parse(stdout)).toContainEqual({ from: "default", to: "kube-system", ports: "all" });
    await app.run("npx", "--no", "nsjoin", "report", "--cluster", "--out", "report.html");
    expect(app.read("report.html")).toMatch(/"kube-system".*What needs attention/s);
  });

  test("the types compile strictly in CommonJS and in a module, catch mistakes and hide what is internal", async () => {
    app.write({ "mistakes.ts": MISTAKES, "mistakes.mts": MISTAKES });
    const tsc = ["node_modules/.bin/tsc", "--noEmit", "--strict", "--target", "es2020"];
    expect((await app.run(...tsc, "--module", "commonjs", "mistakes.ts")).output).toBe("");
    // The first run has checked the declaration files themselves, which is most of the work.
    expect((await app.run(...tsc, "--skipLibCheck", "--module", "nodenext", "mistakes.mts")).output).toBe("");
  });

  /** The pack as `pulumi policy publish` packs it, unpacked where it finds only the packages that it lists. */
  async function publishedPack(): Promise<string> {
    const pack = new Folder("published");
    const packed = await pack.npm("pack", "--silent", join(app.path, "node_modules/nsjoin/dist/policy-pack"));
    await pack.run("tar", "--extract", "--strip-components=1", "--file", packed.stdout.trim());
    for (const name of Object.keys(JSON.parse(pack.read("package.json")).dependencies)) {
      const link = join(pack.path, "node_modules", name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(app.path, "node_modules", name), link);
    }
    // Some of its files are loaded only for a waiver or a hub, so their imports are resolved here.
    const imports = globSync("*.js", { cwd: pack.path }).flatMap((path) =>
      [...pack.read(path).matchAll(/(?:from |import\()['"]([^'"\s]+)['"][;)]/g)].map(([, specifier]) => specifier),
    );
    expect(imports).toContain("@pulumi/policy");
    expect(imports.filter((specifier) => specifier?.startsWith(".."))).toEqual([]);
    await pack.run(
      "node",
      "--input-type=module",
      "--eval",
      `${JSON.stringify(imports)}.map((it) => import.meta.resolve(it))`,
    );
    return pack.path;
  }

  test("the manual's program, under ts-node, uses the components under the published pack, up and destroy", async () => {
    const pack = ["--policy-pack", await publishedPack()];
    await app.run("pulumi", "stack", "init", "dev");
    expect((await app.run("pulumi", "up", ...CONFIRMED, ...pack)).output).toMatch(/nsjoin@v[\d.]+ \(local/);
    expect(await world.policyNames("shop")).toEqual([...DEFAULTS, "gate-api"]);
    expect(await world.labels("pr-101")).toMatchObject({ "shop.gate.nsjoin/api": "outbound" });
    expect(await world.kubectl("get", "configmaps", "-n", "pr-101", "-o", "name")).toContain("configmap/settings-");

    await app.run("pulumi", "destroy", ...CONFIRMED);
    expect([await world.policyNames("shop"), await world.namespace("pr-101")]).toEqual([DEFAULTS, undefined]);
  });
});
