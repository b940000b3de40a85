import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { poll } from "../../src/cluster/read/termination.ts";
import { NAMESPACES, namespacePath } from "../../src/kube/paths.ts";
import { type LocalCluster, startLocalCluster } from "../local-cluster.ts";
import { processTree, Sandbox } from "../sandbox.ts";
import { TIME_LIMIT_MS } from "./section.ts";

export type Form = "separate" | "compact";

export const PACK = ["--policy-pack", "policy-pack"];
export const UP = ["up", "--yes", "--skip-preview"];
export const DESTROY = ["destroy", "--yes", "--skip-preview"];

export const TARGET = { payments: { lifetime: "long-lived", gates: { default: {} } } };

export function previews(count: number, first = 0): Record<string, object> {
  const entry = { lifetime: "short-lived", joins: ["payments"] };
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`pr-${first + index}`, entry]));
}

/** A new control plane, and a project that runs the built package against it, as an installed nsjoin runs. */
export class Rig {
  readonly cluster: LocalCluster;
  readonly sandbox: Sandbox;

  private constructor(cluster: LocalCluster, folder: string) {
    this.cluster = cluster;
    this.sandbox = new Sandbox(folder, cluster.kubeconfig).useBuild();
    // dev/run turns on Node's compile cache, which an installed nsjoin does not have.
    this.sandbox.env.NODE_COMPILE_CACHE = undefined;
  }

  static async use<T>(scratch: string, work: (rig: Rig) => Promise<T>): Promise<T> {
    const folder = mkdtempSync(join(scratch, "rig-"));
    const cluster = await startLocalCluster({ folder: join(folder, "cluster"), contexts: ["bench"] });
    return work(new Rig(cluster, join(folder, "project"))).finally(async () => {
      await cluster.stop();
      rmSync(folder, { recursive: true });
    });
  }

  write(path: string, content: object | string): void {
    writeFileSync(join(this.sandbox.folder, path), typeof content === "string" ? content : JSON.stringify(content));
  }

  /** Makes and selects a stack whose namespaces are in an included file, which `declare` rewrites. */
  async stack(name: string, form: Form, namespaces: object, external: string[] = []): Promise<void> {
    mkdirSync(join(this.sandbox.folder, "stacks", name));
    this.declare(name, namespaces);
    const config = {
      "kubernetes:context": "bench",
      "nsjoin:guard": false,
      "nsjoin:resources": form,
      "nsjoin:include": [`${name}/*.yaml`],
      "nsjoin:external": external,
    };
    this.write(`stacks/Pulumi.${name}.yaml`, { config });
    await this.sandbox.run("pulumi", ["stack", "init", name]);
  }

  declare(stack: string, namespaces: object): void {
    this.write(`stacks/${stack}/namespaces.yaml`, namespaces);
  }

  /** Throws unless this many previews are in the cluster, each joined and with its three default policies. */
  async expectPreviews(count: number): Promise<void> {
    const { client } = this.cluster;
    const joined = await client.list(NAMESPACES, { labelSelector: "payments.gate.nsjoin/default" });
    const policies = await client.list("/apis/networking.k8s.io/v1/networkpolicies");
    const { length } = policies.filter(({ metadata }) => metadata.namespace?.startsWith("pr-"));
    if (joined.length === count && length === 3 * count) return;
    throw new Error(`There should be ${count} previews, but ${joined.length} are joined, with ${length} policies.`);
  }

  waitUntilGone(name: string): Promise<void> {
    return waitUntil(`${name} is gone`, async () => !(await this.cluster.client.get(namespacePath(name))));
  }

  /** Times a command that must succeed, and notes the most memory that any one of its processes held. */
  async time(
    command: string,
    args: string[],
    env: NodeJS.ProcessEnv = {},
  ): Promise<{ seconds: number; peakBytes: number }> {
    const started = performance.now();
    const { child, result, kill } = this.sandbox.start(command, args, env);
    let peakBytes = 0;
    const sampler = setInterval(() => {
      peakBytes = Math.max(peakBytes, ...processTree(child.pid).map(highWaterMark));
    }, 500);
    const limit = setTimeout(kill, TIME_LIMIT_MS);
    const { status, output } = await result.finally(() => {
      clearInterval(sampler);
      clearTimeout(limit);
    });
    if (status !== 0)
      throw new Error(
        `${command} ${args.join(" ")} ${status === null ? "was killed" : "failed"}:\n${output.slice(-3000)}`,
      );
    return { seconds: (performance.now() - started) / 1000, peakBytes };
  }
}

export async function waitUntil(what: string, isSo: () => Promise<unknown>): Promise<void> {
  if (await poll(Date.now() + TIME_LIMIT_MS, async () => Boolean(await isSo()))) return;
  throw new Error(`Gave up waiting until ${what}.`);
}

function highWaterMark(pid: number): number {
  try {
    return 1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}
