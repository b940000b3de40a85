import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Running, Sandbox } from "../../../dev/sandbox.ts";

export const CONTEXT = "test";
export const PACK = ["--policy-pack", "policy-pack"];

/** nsjoin's config keys, without their prefix. A key with a colon is taken as it is. */
export type Config = Record<string, unknown>;

export interface Step {
  readonly op: string;
  readonly type: string;
  readonly name: string;
  readonly retain: boolean;
}

type Verb = "up" | "destroy" | "preview";

/** One stack, driven by the real Pulumi CLI. Each run takes seconds, so tests make one run answer for several cases. */
export class TestStack {
  readonly name: string;
  readonly sandbox: Sandbox;
  readonly file: string;
  /** More environment for each run, such as another identity's KUBECONFIG. */
  env: NodeJS.ProcessEnv = {};

  constructor(name: string, sandbox: Sandbox) {
    this.name = name;
    this.sandbox = sandbox;
    this.file = join(sandbox.folder, "stacks", `Pulumi.${name}.yaml`);
  }

  /**
   * Replaces the stack file, with text or with config. A stack that says nothing of the guard gets `guard: false`, since
   * a guard takes many seconds to install. To leave the key out, write `guard: undefined`.
   */
  write(config: Config | string): this {
    const salt = /^encryptionsalt: .*\n/m.exec(readFileSync(this.file, "utf8"))?.[0] ?? "";
    const entries = Object.entries(config).map(([key, value]) => [key.includes(":") ? key : `nsjoin:${key}`, value]);
    const { guard, projects, namespaces, include } = config as Config;
    if ((guard || projects) && !namespaces && !include) entries.push(["nsjoin:namespaces", {}]);
    if (!entries.some(([key]) => key === "nsjoin:guard")) entries.push(["nsjoin:guard", false]);
    const document = { config: { "kubernetes:context": CONTEXT, ...Object.fromEntries(entries) } };
    const text =
      typeof config === "string" ? withGuardKey(config) : stringify(document, { aliasDuplicateObjects: false });
    writeFileSync(this.file, text + salt);
    return this;
  }

  /** Starts a run. `up` and `destroy` skip their preview, which would only double the time. */
  start(verb: Verb, ...flags: string[]): Running {
    return this.sandbox.start("pulumi", this.#args(verb, flags), this.#env);
  }

  /** Each of these must succeed, and returns all that the run printed. */
  up(...flags: string[]): Promise<string> {
    return this.#succeed(this.#args("up", flags));
  }

  destroy(...flags: string[]): Promise<string> {
    return this.#succeed(this.#args("destroy", flags));
  }

  preview(...flags: string[]): Promise<string> {
    return this.#succeed(this.#args("preview", flags));
  }

  /** A run that must fail, and must say why within the memory of a small CI runner. Returns all that it printed. */
  async refused(verb: Verb, ...flags: string[]): Promise<string> {
    const env = { NODE_OPTIONS: "--max-old-space-size=512", ...this.#env };
    const { status, output } = await this.sandbox.start("pulumi", this.#args(verb, flags), env).result;
    if (status === 0) throw new Error(`pulumi ${verb} was meant to fail:\n${output}`);
    if (output.includes("heap out of memory")) throw new Error(`pulumi ${verb} ran out of memory:\n${output}`);
    return output;
  }

  /** The changes that a preview shows. */
  async plan(): Promise<Step[]> {
    const { steps } = JSON.parse(await this.pulumi("preview", "--json"));
    return (steps as { op: string; urn: string; oldState?: { retainOnDelete?: boolean } }[])
      .filter(({ op }) => op !== "same" && op !== "refresh")
      .map(({ op, urn, oldState }) => {
        const [, , types = "", name = ""] = urn.split("::");
        return { op, type: types.split("$").at(-1) ?? "", name, retain: oldState?.retainOnDelete ?? false };
      });
  }

  /** Any other Pulumi command on this stack. It must succeed, and its standard output is returned. */
  async pulumi(...args: string[]): Promise<string> {
    return (await this.sandbox.run("pulumi", [...args, "--stack", this.name, "--non-interactive"], this.#env)).stdout;
  }

  async urns(): Promise<string[]> {
    const { deployment } = JSON.parse(await this.pulumi("stack", "export"));
    return ((deployment.resources ?? []) as { urn: string }[]).map(({ urn }) => urn).sort();
  }

  /** Forgets the whole state, and keeps the config. */
  async loseState(): Promise<void> {
    await this.pulumi("stack", "rm", "--yes", "--force", "--preserve-config");
    await this.pulumi("stack", "init", "--no-select");
  }

  /** Each Node process would parse the machine's extra certificates as it starts, and a run talks only to loopback. */
  get #env(): NodeJS.ProcessEnv {
    return { NODE_EXTRA_CA_CERTS: undefined, ...this.env };
  }

  #args(verb: Verb, flags: string[]): string[] {
    const confirmed = verb === "preview" ? [] : ["--yes", "--skip-preview"];
    return [verb, "--stack", this.name, "--non-interactive", "--color=never", ...confirmed, ...flags];
  }

  async #succeed(args: string[]): Promise<string> {
    return (await this.sandbox.run("pulumi", args, this.#env)).output;
  }
}

/** The key goes last, so that the other lines keep their numbers. */
function withGuardKey(text: string): string {
  const hasNamespaces = /^ {2}nsjoin:(namespaces|include):/m.test(text);
  return hasNamespaces && !text.includes("nsjoin:guard") ? `${text.trimEnd()}\n  nsjoin:guard: false\n` : text;
}
