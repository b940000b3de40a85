import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join, resolve } from "node:path";
import { run } from "./process.ts";

/** Both are laid out alike in the source and in dist/, so the pack is always of this command's version. */
const PACK = resolve(import.meta.dirname, "../../../policy-pack");
const CLI = resolve(import.meta.dirname, `../main${extname(import.meta.filename)}`);

/** A stack's outputs list every namespace and join, and would bury what changes or fails. */
const ONLY_CHANGES = ["--suppress-outputs", "--suppress-progress"];

/** The Pulumi CLI, on one project and the backend that the environment names. */
export class Pulumi {
  readonly #folder: string;
  readonly #organization: string | undefined;

  /** Stacks are those of `organization`, or else of the backend's default one. */
  constructor(folder: string, organization?: string) {
    this.#folder = folder;
    this.#organization = organization;
  }

  async stacks(): Promise<string[]> {
    const flags = ["--json", ...(this.#organization ? [`--organization=${this.#organization}`] : [])];
    const listed: { name: string }[] = JSON.parse(await this.#run(["stack", "ls"], flags, true));
    // Pulumi Cloud puts the organization first.
    return listed.map(({ name }) => name.slice(name.lastIndexOf("/") + 1));
  }

  async create(stack: string, secretsProvider: string): Promise<void> {
    await this.#run(
      ["stack", "init"],
      [this.#stackFlag(stack), `--secrets-provider=${secretsProvider}`, "--no-select"],
    );
  }

  /** The pack gets the stack's own settings, such as its waivers. */
  async withPack(verb: "preview" | "up", stack: string, flags: readonly string[]): Promise<void> {
    const settings = await run({
      title: `nsjoin pack-config for ${stack}`,
      argv: [process.execPath, CLI, "pack-config", `--stack=${stack}`, `--cwd=${this.#folder}`],
      capture: true,
    });
    const folder = mkdtempSync(join(tmpdir(), "nsjoin-"));
    try {
      const file = join(folder, "pack-config.json");
      writeFileSync(file, settings);
      const pack = [`--policy-pack=${PACK}`, `--policy-pack-config=${file}`];
      await this.#run([verb], [this.#stackFlag(stack), ...pack, ...ONLY_CHANGES, ...flags]);
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  /** Neither step is forced, so a stack whose destroy fails keeps its state for the next try. */
  async remove(stack: string): Promise<void> {
    await this.#run(["destroy"], [this.#stackFlag(stack), "--yes", "--skip-preview", ...ONLY_CHANGES]);
    await this.#run(["stack", "rm"], [this.#stackFlag(stack), "--yes", "--remove-backups"]);
  }

  #stackFlag(stack: string): string {
    return `--stack=${this.#organization ? `${this.#organization}/` : ""}${stack}`;
  }

  #run(verb: readonly string[], flags: readonly string[], capture = false): Promise<string> {
    return run({
      title: `pulumi ${verb.join(" ")}`,
      argv: ["pulumi", ...verb, ...flags, "--non-interactive", `--cwd=${this.#folder}`],
      // A stack file made afresh from its template names no secrets provider, and Pulumi would switch to a new one.
      env: { PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER: "true" },
      capture,
      isLogged: newsFilter(),
    });
  }
}

/**
 * Without a terminal, Pulumi prints a resource's row again at each event, and several rows for each resource that it
 * refreshes. A row is a sign, the type, the name, a status, and the first line of the latest remark.
 */
const ROW = /^ .{2,3} ([\w-]+:[\w./-]*:\w+) /;
const ELAPSED = / \([\d.]+s\)/;
const REFRESHING = /^ ~ .* refresh(ing)? *$/;
/** Such a row has no sign, and its status and remark are empty. */
const UNCHANGED = /^ {4}.*\S {2}$/;
const REMARK = / (warning|error): .*/;

/** Makes a test of whether a line of one run's log says anything new. A line that is not a row always does. */
export function newsFilter(): (line: string) => boolean {
  const seen = new Set<string>();
  return (line) => {
    const type = ROW.exec(line)?.[1];
    if (!type) return true;
    const row = line.replace(ELAPSED, "");
    if (REFRESHING.test(row) || UNCHANGED.test(row)) return false;
    // The stack's own row repeats its latest warning whenever its status changes.
    const news = (type === "pulumi:pulumi:Stack" && REMARK.exec(row)?.[0]) || row;
    const isNew = !seen.has(news);
    seen.add(news);
    return isNew;
  };
}
