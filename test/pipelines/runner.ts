import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { parse, stringify } from "yaml";
import { type Result, ROOT, type Running, type Sandbox } from "../../dev/sandbox.ts";

/**
 * Runs the jobs of the files in docs/pipelines. GitLab's are run by gitlab-ci-local. For GitHub's this file stands in:
 * it starts the job that it is told to, and leaves out the steps that fetch code and tools, since a sandbox has both.
 */

export const PIPELINES = join(ROOT, "docs/pipelines");
type Variables = Record<string, string>;

/** What a CI environment holds. */
export interface Credentials {
  readonly kubeconfig: string;
  readonly backend: string;
  readonly password: string;
  readonly passphrase: string;
}

interface Step {
  readonly run?: string;
  readonly uses?: string;
  readonly env?: Variables;
  readonly with?: Variables;
}

const ON_MAIN = { CI_COMMIT_BRANCH: "main", CI_DEFAULT_BRANCH: "main" };

/** What GitLab tells a pipeline of each kind, and the jobs that it is to have. */
export const GITLAB_EVENTS: Record<string, { variables: Variables; jobs: string[] }> = {
  "merge request": {
    variables: {
      CI_PIPELINE_SOURCE: "merge_request_event",
      CI_COMMIT_BRANCH: "",
      CI_DEFAULT_BRANCH: "main",
      CI_MERGE_REQUEST_IID: "12",
      CI_MERGE_REQUEST_PROJECT_ID: "3",
      CI_MERGE_REQUEST_SOURCE_PROJECT_ID: "3",
    },
    jobs: ["check", "comment", "preview", "open", "close"],
  },
  merge: { variables: { ...ON_MAIN, CI_PIPELINE_SOURCE: "push" }, jobs: ["dev", "staging", "prod"] },
  schedule: { variables: { ...ON_MAIN, CI_PIPELINE_SOURCE: "schedule" }, jobs: ["sweep", "audit"] },
};

export function pipelineFile(path: string) {
  return parse(readFileSync(join(PIPELINES, path), "utf8"));
}

export class Runner {
  readonly sandbox: Sandbox;
  /** The step that is running. */
  current: Running | undefined;
  readonly #environments: Record<string, Credentials>;
  readonly #temp: string;

  /** A job gets the credentials of the environment that its file names, and no others. */
  constructor(sandbox: Sandbox, environments: Record<string, Credentials> = {}) {
    this.sandbox = sandbox;
    this.#environments = environments;
    this.#temp = join(sandbox.folder, "runner");
    mkdirSync(this.#temp);
    Object.assign(sandbox.env, { KUBECONFIG: this.#file("no-kubeconfig"), PULUMI_BACKEND_URL: "file:///dev/null" });
  }

  /** What the steps wrote to one of the files that GitHub names, such as GITHUB_OUTPUT. */
  written(variable: string): string {
    return readFileSync(this.#file(variable), "utf8");
  }

  async github(workflow: string, name: string, context: Variables = {}): Promise<Result> {
    const job = pipelineFile(`github/workflows/nsjoin-${workflow}.yml`).jobs[name];
    const credentials = job.environment && this.#credentials(expand(job.environment, context));
    const known: Variables = {
      ...context,
      ...(credentials && {
        "secrets.KUBECONFIG": credentials.kubeconfig,
        "secrets.PGPASSWORD": credentials.password,
        "secrets.PULUMI_CONFIG_PASSPHRASE": credentials.passphrase,
        "vars.PULUMI_BACKEND_URL": credentials.backend,
      }),
    };
    const files = ["GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"].map((key) => [key, this.#file(key)] as const);
    for (const [, path] of files) writeFileSync(path, "");
    const login: Step = pipelineFile("github/actions/nsjoin/action.yml").runs.steps.at(-1);

    let output = "";
    for (const written of job.steps as Step[]) {
      const kubeconfig = written.with?.kubeconfig;
      const step = kubeconfig ? login : written;
      if (!step.run) continue;
      const values = { ...known, ...(kubeconfig && { "inputs.kubeconfig": expand(kubeconfig, known) }) };
      const own = Object.entries<string>({ ...job.env, ...step.env }).map(([key, text]) => [key, expand(text, values)]);
      const exported = this.written("GITHUB_ENV").match(/.+/g) ?? [];
      const env = [...files, ["RUNNER_TEMP", this.#temp], ...exported.map((line) => line.split("=")), ...own];
      const result = await this.#bash(step.run, Object.fromEntries(env));
      output += result.output;
      if (result.status !== 0) return { ...result, output };
    }
    return { status: 0, stdout: "", output };
  }

  /** Runs one job with gitlab-ci-local, in a pipeline of the event that the job is for. `STACK` chooses from a matrix. */
  async gitlab(name: string, { STACK, ...predefined }: Variables = {}): Promise<Result> {
    const job = STACK ? `${name}: [${STACK}]` : name;
    const [event = {}] = Object.values(GITLAB_EVENTS)
      .filter(({ jobs }) => jobs.includes(name))
      .map((it) => it.variables);
    // gitlab-ci-local takes no notice of `GIT_STRATEGY: empty`, so such a job is given an empty folder here.
    const isEmpty = pipelineFile("gitlab-ci.yml")[name].variables?.GIT_STRATEGY === "empty";
    const folder = isEmpty ? mkdtempSync(this.#file("empty-")) : this.sandbox.folder;
    const origin = { CI_REPOSITORY_URL: await this.#origin() };
    const { status, output } = await this.gitlabCiLocal([job], { ...event, ...origin, ...predefined }, folder);
    // Each line of a job's output comes after the job's name. The last gives the job's own status.
    const lines = output
      .split("\n")
      .flatMap((line) => (line.startsWith(job) ? line.slice(job.length).trimStart() : []));
    const ending = lines.map((line) => /^finished in .*?(?:(?:FAIL|WARN) +(\d+))? *$/.exec(line)).find(Boolean);
    if (!ending) throw new Error(`gitlab-ci-local exited with ${status}, and did not run ${job}:\n${output}`);
    const printed = lines
      .filter((line) => line.startsWith(">"))
      .map((line) => `${line.slice(2)}\n`)
      .join("");
    return { status: Number(ending[1] ?? 0), stdout: printed, output: printed };
  }

  /** Starts gitlab-ci-local on the shipped file. Each credential is a variable that is scoped to its environment. */
  gitlabCiLocal(args: readonly string[], variables: Variables, folder = this.sandbox.folder): Promise<Result> {
    const scoped = (key: keyof Credentials) => ({
      type: key === "kubeconfig" ? "file" : "variable",
      values: Object.fromEntries(
        Object.entries(this.#environments).map(([name, it]) => [name === "previews" ? "previews/*" : name, it[key]]),
      ),
    });
    const credentials = {
      KUBECONFIG: scoped("kubeconfig"),
      PGPASSWORD: scoped("password"),
      PULUMI_CONFIG_PASSPHRASE: scoped("passphrase"),
      PULUMI_BACKEND_URL: scoped("backend"),
    };
    writeFileSync(this.#file("variables.yml"), stringify(credentials));
    // The sandbox has its packages already, and a fresh clone gets the same ones.
    mkdirSync(this.#file("bin"), { recursive: true });
    const npm = `#!/bin/sh\n[ -e node_modules ] || ln -s '${join(ROOT, "node_modules")}' .\n`;
    writeFileSync(this.#file("bin/npm"), npm, { mode: 0o755 });
    const paths = {
      file: join(PIPELINES, "gitlab-ci.yml"),
      "state-dir": this.#file("state"),
      "variables-file": this.#file("variables.yml"),
    };
    this.current = this.sandbox.start(
      join(ROOT, "dev/run"),
      [
        ...["--node-only", "--with", "rsync", "gitlab-ci-local", ...args, "--force-shell-executor", "--no-color"],
        // The linters' test checks the schema.
        "--json-schema-validation=false",
        ...["--cwd", relative(this.sandbox.folder, folder) || ".", "--home", this.#temp],
        ...Object.entries(paths).flatMap(([option, path]) => [`--${option}`, relative(folder, path)]),
        ...Object.entries(variables).map(([key, value]) => `--variable=${key}=${value}`),
        `--ignore-predefined-vars=${Object.keys(variables)}`,
      ],
      { PATH: `${this.#file("bin")}:${this.sandbox.env.PATH}` },
    );
    return this.current.result;
  }

  /** Makes the sandbox a repository, which gitlab-ci-local needs and a job can clone. */
  async #origin(): Promise<string> {
    const git = (...args: string[]) =>
      this.sandbox.run("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args]);
    await git("init", "--quiet", "--initial-branch=main");
    const files = ["Pulumi.yaml", "package.json", "program.js", "bin", "stacks", "src", "policy-pack"];
    await git("add", ...files.filter((path) => existsSync(join(this.sandbox.folder, path))));
    await git("commit", "--quiet", "--allow-empty", "--message", "Checkout");
    return `file://${this.sandbox.folder}`;
  }

  #credentials(environment: string): Credentials {
    const credentials = this.#environments[environment];
    if (!credentials)
      throw new Error(`The job asks for the environment ${environment}, which the test did not give it.`);
    return credentials;
  }

  #file(name: string): string {
    return join(this.#temp, name);
  }

  #bash(script: string, env: Variables): Promise<Result> {
    this.current = this.sandbox.start("bash", ["-e", "-o", "pipefail", "-c", script], env);
    return this.current.result;
  }
}

function expand(text: string, context: Variables): string {
  return text.replace(/\$\{\{ (.*?) \}\}/g, (_, expression: string) => {
    const value = context[expression];
    if (value === undefined) throw new Error(`The job reads ${expression}, which the test did not give it.`);
    return value;
  });
}
