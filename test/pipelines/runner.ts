import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { type Result, ROOT, type Running, type Sandbox } from "../../dev/sandbox.ts";

/**
 * Runs the scripts of the files in docs/pipelines as their CI system would. It is no CI system: it starts the job that
 * it is told to, and leaves out the steps that fetch code and tools, since a sandbox has both.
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

  gitlab(name: string, predefined: Variables = {}): Promise<Result> {
    const file = pipelineFile("gitlab-ci.yml");
    const job = Object.assign({}, ...[file[name].extends ?? []].flat().map((parent) => file[parent]), file[name]);
    const variables: Variables = { ...job.variables, ...predefined };
    const environment = job.environment?.name.replace(/\$(\w+)/g, (_: string, key: string) => variables[key]);
    // The scope previews/* covers each merge request's environment. The token of `comment` comes in `predefined`.
    const credentials = environment && environment !== "comment" && this.#credentials(environment.split("/")[0]);
    if (credentials) writeFileSync(this.#file("kubeconfig"), credentials.kubeconfig);
    return this.#bash(job.script.join("\n"), {
      ...variables,
      ...(credentials && {
        KUBECONFIG: this.#file("kubeconfig"),
        PGPASSWORD: credentials.password,
        PULUMI_CONFIG_PASSPHRASE: credentials.passphrase,
        PULUMI_BACKEND_URL: credentials.backend,
      }),
    });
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
