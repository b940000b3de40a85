import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type LocalCluster, startLocalCluster } from "../local-cluster.ts";
import { processTree, Sandbox } from "../sandbox.ts";

/** The manual's settings for large stacks. */
export const LARGE_STACK = { PULUMI_SKIP_CHECKPOINTS: "true", PULUMI_PARALLEL: "64" };
export const UP = ["up", "--yes", "--skip-preview"];

export const TARGET = { payments: { lifetime: "long-lived", gates: { default: {} } } };

export function previews(count: number, first = 0): Record<string, object> {
  const entry = { lifetime: "short-lived", joins: ["payments"] };
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`pr-${first + index}`, entry]));
}

/** A new control plane, and a project to run against it. */
export class Rig {
  readonly cluster: LocalCluster;
  readonly sandbox: Sandbox;

  private constructor(cluster: LocalCluster, folder: string) {
    this.cluster = cluster;
    this.sandbox = new Sandbox(folder, cluster.kubeconfig);
  }

  static async use<T>(scratch: string, work: (rig: Rig) => Promise<T>): Promise<T> {
    const folder = mkdtempSync(join(scratch, "rig-"));
    const cluster = await startLocalCluster({ folder: join(folder, "cluster"), contexts: ["bench"] });
    return work(new Rig(cluster, join(folder, "project"))).finally(() => cluster.stop());
  }

  write(path: string, content: object | string): void {
    writeFileSync(join(this.sandbox.folder, path), typeof content === "string" ? content : JSON.stringify(content));
  }

  /** Makes and selects a stack whose namespaces are in an included file, which `declare` rewrites. */
  async stack(name: string, namespaces: object, external: string[] = []): Promise<void> {
    mkdirSync(join(this.sandbox.folder, "stacks", name));
    this.declare(name, namespaces);
    const config = { "kubernetes:context": "bench", "nsjoin:include": [`${name}/*.yaml`], "nsjoin:external": external };
    this.write(`stacks/Pulumi.${name}.yaml`, { config });
    await this.sandbox.run("pulumi", ["stack", "init", name]);
  }

  declare(stack: string, namespaces: object): void {
    this.write(`stacks/${stack}/namespaces.yaml`, namespaces);
  }

  /** Times a command that must succeed, and notes the most memory that any one of its processes held. */
  async time(
    command: string,
    args: string[],
    env: NodeJS.ProcessEnv = {},
  ): Promise<{ seconds: number; peakBytes: number }> {
    const started = performance.now();
    const { child, result } = this.sandbox.start(command, args, env);
    let peakBytes = 0;
    const sampler = setInterval(() => {
      peakBytes = Math.max(peakBytes, ...processTree(child.pid).map(highWaterMark));
    }, 500);
    const { status, output } = await result.finally(() => clearInterval(sampler));
    if (status !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${output.slice(-3000)}`);
    return { seconds: (performance.now() - started) / 1000, peakBytes };
  }
}

function highWaterMark(pid: number): number {
  try {
    return 1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}
