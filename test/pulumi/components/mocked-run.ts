import * as pulumi from "@pulumi/pulumi";
import { MockMonitor } from "@pulumi/pulumi/runtime/mocks.js";
import { waitForRPCs } from "@pulumi/pulumi/runtime/settings.js";
import type { Cluster } from "../../../src/index.ts";

export interface Registered {
  readonly type: string;
  readonly name: string;
  /** The name of its parent. */
  readonly parent: string;
  /** The name of its provider. */
  readonly provider: string;
  readonly protect: boolean;
  // biome-ignore lint/suspicious/noExplicitAny: each type has inputs of its own.
  inputs: any;
}

export interface RunOptions {
  /** nsjoin's keys without their prefix. A key with a colon is taken as it is. */
  readonly config?: Record<string, unknown>;
  readonly secretKeys?: string[];
  readonly preview?: boolean;
}

/** What a program registered. */
export class MockedRun {
  readonly resources: Registered[] = [];

  ofType(type: string): Registered[] {
    return this.resources.filter((resource) => resource.type.endsWith(`:${type}`));
  }

  get(type: string, name: string): Registered {
    const found = this.ofType(type).find((resource) => resource.name === name);
    if (!found) throw new Error(`No ${type} ${name} among: ${this.ofType(type).map(({ name }) => name)}`);
    return found;
  }

  /** The context that a Kubernetes resource goes to. */
  contextOf({ provider }: Registered): string {
    return this.get("providers:kubernetes", provider).inputs.context;
  }
}

/** Runs a program under `setMocks`, as a user's unit test would. The program returns a cluster whose check to await. */
export async function mockedRun(
  program: () => Cluster | undefined | Promise<Cluster | undefined>,
  { config = {}, secretKeys, preview }: RunOptions = {},
): Promise<MockedRun> {
  const run = new MockedRun();
  const mocks: pulumi.runtime.Mocks = {
    newResource: ({ name, inputs }) => ({ id: name, state: inputs }),
    call: ({ inputs }) => inputs,
  };
  await pulumi.runtime.setMocks(mocks, "shop", "dev", preview);
  const entries = Object.entries({ "kubernetes:context": "prod", ...config }).map(([key, value]) => [
    key.includes(":") ? key : `nsjoin:${key}`,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  pulumi.runtime.setAllConfig(Object.fromEntries(entries), secretKeys);

  // The mocks are not told a resource's parent or options, and the monitor is.
  const monitor = pulumi.runtime.getMonitor() as unknown as MockMonitor;
  monitor.registerResource = (request, callback) => {
    run.resources.push({
      type: request.getType(),
      name: request.getName(),
      parent: request.getParent().split("::")[3] ?? "",
      provider: request.getProvider().split("::")[3] ?? "",
      protect: request.getProtect(),
      inputs: request.getObject().toJavaScript(),
    });
    return MockMonitor.prototype.registerResource.call(monitor, request, callback);
  };
  const cluster = await program();
  await cluster?.checked().finally(waitForRPCs);
  await waitForRPCs();
  return run;
}

/** A value that a preview does not know yet. */
export function unknownOutput(): pulumi.Output<string> {
  return pulumi.output(pulumi.unknown) as unknown as pulumi.Output<string>;
}
