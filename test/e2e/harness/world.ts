import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { type LocalCluster, type LocalClusterOptions, startLocalCluster } from "../../../dev/local-cluster.ts";
import { type Result, Sandbox } from "../../../dev/sandbox.ts";
import { poll } from "../../../src/cluster/read/termination.ts";
import type { KubeObject, NamespaceObject, NetworkPolicy } from "../../../src/kube/objects.ts";
import { namespacePath, policiesPath } from "../../../src/kube/paths.ts";
import { CONTEXT, TestStack } from "./stack.ts";

type WorldOptions = Partial<Omit<LocalClusterOptions, "folder" | "detached">>;

/** A real control plane, and a copy of the project with its own Pulumi backend. */
export class World {
  folder!: string;
  cluster!: LocalCluster;
  sandbox!: Sandbox;

  async start(options: WorldOptions = {}): Promise<this> {
    this.folder = mkdtempSync(join(tmpdir(), "nsjoin-test-"));
    this.cluster = await startLocalCluster({ contexts: [CONTEXT], ...options, folder: join(this.folder, "cluster") });
    this.sandbox = this.newProject("project");
    return this;
  }

  async stop(): Promise<void> {
    await this.cluster?.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  get client() {
    return this.cluster.client;
  }

  /** Another Pulumi project on the same cluster. */
  newProject(name: string): Sandbox {
    const sandbox = new Sandbox(join(this.folder, name), this.cluster.kubeconfig).useBuild();
    // Most of a small run is the start of its processes. Fewer collections make that cheaper, and change no behaviour.
    sandbox.env.GOGC = "400";
    return sandbox;
  }

  async stack(name: string, sandbox = this.sandbox): Promise<TestStack> {
    await sandbox.run("pulumi", ["stack", "init", name, "--no-select"]);
    return new TestStack(name, sandbox);
  }

  /** Writes a file of the project. */
  write(path: string, text: string, sandbox = this.sandbox): void {
    const file = join(sandbox.folder, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }

  nsjoin(...args: string[]): Promise<Result> {
    return this.sandbox.start("nsjoin", args).result;
  }

  /** Runs a kubectl command that must succeed, and returns what it prints. */
  async kubectl(...args: string[]): Promise<string> {
    return (await this.sandbox.run("kubectl", args)).stdout;
  }

  /** Creates objects as someone with kubectl would. */
  async create(...items: object[]): Promise<void> {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    await this.sandbox.run("kubectl", ["create", "--filename", "-"], {}, list);
  }

  namespace(name: string): Promise<NamespaceObject | undefined> {
    return this.client.get(namespacePath(name));
  }

  async labels(name: string): Promise<Record<string, string>> {
    return (await this.client.request<NamespaceObject>("GET", namespacePath(name))).metadata.labels ?? {};
  }

  async annotations(name: string): Promise<Record<string, string>> {
    return (await this.client.request<NamespaceObject>("GET", namespacePath(name))).metadata.annotations ?? {};
  }

  policies(namespace: string): Promise<NetworkPolicy[]> {
    return this.client.list(policiesPath(namespace));
  }

  async policyNames(namespace: string): Promise<string[]> {
    return (await this.policies(namespace)).map(({ metadata }) => metadata.name).sort();
  }

  /** The resourceVersion of a namespace and of each of its policies. Any write changes it. */
  async versions(name: string): Promise<string[]> {
    const objects = [
      await this.client.request<NamespaceObject>("GET", namespacePath(name)),
      ...(await this.policies(name)),
    ];
    return objects.map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`);
  }

  /** Every change to a collection since a resourceVersion, in order. */
  async history(path: string, since: string): Promise<{ type: string; object: KubeObject }[]> {
    const events = await this.kubectl("get", "--raw", `${path}?watch=true&timeoutSeconds=2&resourceVersion=${since}`);
    return events.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
  }

  /** Deletes namespaces by hand, and waits until they are gone. */
  async deleteNamespaces(...names: string[]): Promise<void> {
    await this.kubectl("delete", "namespace", "--wait=false", ...names);
    for (const name of names) await eventually(`${name} is gone`, async () => !(await this.namespace(name)));
  }
}

/** A world for the tests of one file. */
export function useWorld(options?: WorldOptions): World {
  const world = new World();
  beforeAll(async () => void (await world.start(options)));
  afterAll(() => world.stop());
  return world;
}

export async function eventually(what: string, isSo: () => Promise<boolean>): Promise<void> {
  if (!(await poll(Date.now() + 300_000, isSo))) throw new Error(`Gave up waiting until ${what}.`);
}
