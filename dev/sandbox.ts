import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, globSync, mkdirSync, readFileSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "..");

export interface Result {
  readonly status: number | null;
  readonly stdout: string;
  /** Standard output and standard error, as they came. */
  readonly output: string;
}

export interface Running {
  readonly child: ChildProcess;
  readonly result: Promise<Result>;
  /** Sends SIGKILL to the command and everything that it started. */
  kill(): void;
}

/** A copy of the Pulumi project with a backend of its own, cut off from the user's cluster and Pulumi login. */
export class Sandbox {
  readonly folder: string;
  readonly env: NodeJS.ProcessEnv;

  /** `root` is the checkout whose code runs. */
  constructor(folder: string, kubeconfig: string, root = ROOT) {
    this.folder = folder;
    for (const name of ["stacks", "state", "home"]) mkdirSync(join(folder, name), { recursive: true });
    for (const name of ["src", "policy-pack", "node_modules"]) symlinkSync(join(root, name), join(folder, name));
    for (const name of ["Pulumi.yaml", "package.json"]) copyFileSync(join(root, name), join(folder, name));
    // Only the plugins are shared with the user's Pulumi, so that the Kubernetes provider is downloaded once.
    const plugins = join(process.env.PULUMI_HOME ?? join(homedir(), ".pulumi"), "plugins");
    mkdirSync(plugins, { recursive: true });
    symlinkSync(plugins, join(folder, "home", "plugins"));
    const inherited = Object.entries(process.env).filter(
      ([key]) => !key.startsWith("PULUMI_") || key === "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION",
    );
    this.env = {
      ...Object.fromEntries(inherited),
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: join(folder, "home", "kube"),
      PULUMI_HOME: join(folder, "home"),
      // The manual gives this option for a file backend, so that a killed run leaves no torn side file.
      PULUMI_BACKEND_URL: `file://${join(folder, "state")}?metadata=skip`,
      PULUMI_CONFIG_PASSPHRASE: "",
      PULUMI_SKIP_UPDATE_CHECK: "true",
    };
  }

  /** Has this project run the package in dist/, as users do, in place of the source. */
  useBuild(): this {
    const links = {
      src: "dist/src",
      "policy-pack": "dist/policy-pack",
      "bin/nsjoin": "dist/src/cli/main.js",
      "bin/pulumi-resource-nsjoin": "dist/src/pulumi/provider/main.js",
    };
    for (const name of ["src", "policy-pack"]) unlinkSync(join(this.folder, name));
    mkdirSync(join(this.folder, "bin"));
    for (const [name, target] of Object.entries(links)) {
      symlinkSync(join(ROOT, target), join(this.folder, name));
    }
    writeFileSync(join(this.folder, "program.js"), 'export { applyStack as default } from "./src/index.js";\n');
    const project = readFileSync(join(ROOT, "Pulumi.yaml"), "utf8");
    const built = project.replace("src/program.ts", "program.js").replace("src/pulumi/provider", "bin");
    writeFileSync(join(this.folder, "Pulumi.yaml"), built);
    this.env.PATH = `${join(this.folder, "bin")}:${this.env.PATH}`;
    return this;
  }

  start(command: string, args: readonly string[], env: NodeJS.ProcessEnv = {}, input = ""): Running {
    const child = spawn(command, args, { cwd: this.folder, env: { ...this.env, ...env }, detached: true });
    let [stdout, output] = ["", ""];
    child.stdout.setEncoding("utf8").on("data", (text) => {
      stdout += text;
      output += text;
    });
    child.stderr.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
    child.stdin.on("error", () => {}).end(input);
    const kill = () => killTree(child.pid);
    process.prependListener("exit", kill);
    const result = once(child, "close")
      .then(([status]): Result => ({ status, stdout, output }))
      .finally(() => process.off("exit", kill));
    return { child, result, kill };
  }

  /** Runs a command that must succeed. */
  async run(command: string, args: readonly string[], env?: NodeJS.ProcessEnv, input?: string): Promise<Result> {
    const result = await this.start(command, args, env, input).result;
    if (result.status !== 0)
      throw new Error(`${command} ${args.join(" ")} exited with ${result.status}:\n${result.output}`);
    return result;
  }
}

/** A process and all of its descendants, parents first. */
export function processTree(pid: number | undefined): number[] {
  if (!pid) return [];
  const lists = globSync(`/proc/${pid}/task/*/children`).map((path) => unlessGone(() => readFileSync(path, "utf8")));
  const children = lists.join(" ").split(/\s+/).filter(Boolean);
  return [pid, ...children.flatMap((child) => processTree(Number(child)))];
}

/** Pulumi gives each plugin a process group of its own, so one signal to a group would not do. */
function killTree(pid: number | undefined): void {
  // Stopped first, it starts nothing new while its tree is read.
  if (pid) unlessGone(() => process.kill(pid, "SIGSTOP"));
  for (const member of processTree(pid)) unlessGone(() => process.kill(member, "SIGKILL"));
}

function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (["ESRCH", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
