import type * as pulumi from "@pulumi/pulumi";
import { RunError } from "@pulumi/pulumi/errors.js";
import { Output } from "@pulumi/pulumi/output.js";
import * as config from "@pulumi/pulumi/runtime/config.js";
import { MockMonitor } from "@pulumi/pulumi/runtime/mocks.js";
import { getMonitor, resetOptions } from "@pulumi/pulumi/runtime/settings.js";
import * as state from "@pulumi/pulumi/runtime/state.js";

/**
 * Every use of the inside of Pulumi's SDK. test/pulumi/sdk.test.ts fails when the SDK changes one of them.
 *
 * The exports of this first part are public, but the SDK's main module also loads the TypeScript compiler, which would
 * be a tenth of a small run. They are therefore taken from the modules that define them.
 */

export { Config } from "@pulumi/pulumi/config.js";
export * as log from "@pulumi/pulumi/log/index.js";
export { getOrganization, getProject, getRootDirectory, getStack } from "@pulumi/pulumi/metadata.js";
export { isUnknown, Output, output, secret } from "@pulumi/pulumi/output.js";
export {
  ComponentResource,
  CustomResource,
  createUrn,
  ProviderResource,
  Resource,
  resourceName,
  resourceType,
} from "@pulumi/pulumi/resource.js";
export { allConfig } from "@pulumi/pulumi/runtime/config.js";
export { invoke } from "@pulumi/pulumi/runtime/invoke.js";
export { unknownValue } from "@pulumi/pulumi/runtime/rpc.js";
export { getMonitor, isDryRun, rpcKeepAlive } from "@pulumi/pulumi/runtime/settings.js";
export { getStackResource } from "@pulumi/pulumi/runtime/stack.js";

/**
 * An error that ends the program, and that Pulumi shows as its message alone. It has no stack trace, because Pulumi would
 * format that all the same, and on the SDK's own frames Node 24.16 then loops until it has filled 3 GB.
 */
export class ProgramFailure extends RunError {
  override stack = `Error: ${this.message}`;
}

/** Whether a unit test stands in for the engine, in which case there is no cluster to ask. */
export function isMocked(): boolean {
  return getMonitor() instanceof MockMonitor;
}

interface Resolved<T> {
  readonly value: T | undefined;
  /** False in a preview, for a value that exists only once another resource has been created. */
  readonly isKnown: boolean;
  readonly isSecret: boolean;
}

interface OutputInternals<T> {
  readonly isKnown: Promise<boolean>;
  readonly isSecret: Promise<boolean>;
  promise(withUnknowns: true): Promise<T>;
}

/** Waits for an input, even if it is unknown. `apply` never calls back for such a value. */
export async function resolveInput<T>(input: pulumi.Input<T>): Promise<Resolved<T>> {
  if (input instanceof Promise) return resolveInput<T>(await input);
  if (!Output.isInstance(input)) return { value: input, isKnown: true, isSecret: false };
  const output = input as unknown as OutputInternals<T>;
  const [value, isKnown, isSecret] = await Promise.all([output.promise(true), output.isKnown, output.isSecret]);
  return { value, isKnown, isSecret };
}

/** Whether a resource has not been sent to the engine yet. */
export function isWaitingForInputs(resource: pulumi.Resource): boolean {
  const sdk = state as unknown as { getPendingResourceRegistrations(): Map<pulumi.Resource, unknown> };
  return sdk.getPendingResourceRegistrations().has(resource);
}

export function isConfigSecret(key: string): boolean {
  return (config as unknown as { isConfigSecret(key: string): boolean }).isConfigSecret(key);
}

interface ResourceInternals {
  __protect?: boolean;
  __childResources?: Set<pulumi.Resource>;
}

/** Whether a resource has `protect`, by its own options or from an ancestor. */
export function isProtected(resource: pulumi.Resource): boolean {
  return (resource as ResourceInternals).__protect === true;
}

/** Makes whatever depends on a component depend on a resource that is not its child, too. */
export function countAsChild(component: pulumi.Resource, resource: pulumi.Resource): void {
  const internals = component as ResourceInternals;
  internals.__childResources = (internals.__childResources ?? new Set<pulumi.Resource>()).add(resource);
}

/** The engine hides what a provider prints, so a provider's `log` has to be given the engine's address. */
export function sendLogsTo(engineAddress: string): void {
  resetOptions("", "", 1, engineAddress, "", false, "");
}
