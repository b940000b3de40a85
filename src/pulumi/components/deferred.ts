import type * as pulumi from "@pulumi/pulumi";
import { ComponentResource } from "../sdk.ts";

/** @internal */
export const NAMESPACE_TYPE = "nsjoin:index:Namespace";
/** @internal */
export const GATE_TYPE = "nsjoin:index:Gate";
/** @internal */
export const JOIN_TYPE = "nsjoin:index:Join";

/** A component whose children are registered only once its stack has been checked. `dependsOn` waits for them. */
export abstract class Deferred extends ComponentResource {
  /** @internal Resolves to the component's outputs when its children have been registered. */
  abstract readonly registered: Promise<pulumi.Inputs>;

  protected override async initialize(): Promise<void> {
    // Pulumi calls this from the base constructor, before the subclass has set its fields.
    await Promise.resolve();
    this.registerOutputs(await this.registered);
  }
}

/**
 * A gate or join is always a child of its namespace, so that its policies' URNs cannot change without the claim's. It
 * does not inherit `protect`, and a provider must lead to its namespace's cluster.
 */
export type PartOptions = Pick<
  pulumi.ComponentResourceOptions,
  "aliases" | "dependsOn" | "protect" | "provider" | "providers"
>;

/** @internal */
export function partOptions(namespace: pulumi.Resource, options?: PartOptions): pulumi.ComponentResourceOptions {
  return { ...options, parent: namespace, protect: options?.protect ?? false };
}
