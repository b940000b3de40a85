import * as pulumi from "@pulumi/pulumi";

/** @internal */
export const GATE_TYPE = "nsjoin:index:Gate";
/** @internal */
export const JOIN_TYPE = "nsjoin:index:Join";

/** A component whose children are registered only once its stack has been checked. `dependsOn` waits for them. */
export abstract class Deferred extends pulumi.ComponentResource {
  /** @internal Settles when the children have been registered. */
  abstract readonly registered: Promise<unknown>;

  protected override async initialize(): Promise<void> {
    // Pulumi calls this from the base constructor, before the subclass has set its fields.
    await Promise.resolve();
    await this.registered;
  }
}

/** A gate or join is always a child of its namespace, so that its policies' URNs cannot change without the claim's. */
export type PartOptions = Pick<pulumi.ComponentResourceOptions, "aliases" | "dependsOn">;
