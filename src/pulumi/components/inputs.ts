import * as pulumi from "@pulumi/pulumi";
import * as sdkState from "@pulumi/pulumi/runtime/state.js";
import { isMap } from "../../stack/config/shapes.ts";
import { quote } from "../../wording.ts";

/** Turns Pulumi's Outputs into the plain values that nsjoin checks, and refuses them where a value must be plain. */

export interface Resolved<T> {
  readonly value: T | undefined;
  /** False in a preview, for a value that exists only once another resource has been created. */
  readonly isKnown: boolean;
  readonly isSecret: boolean;
}

/** `apply` never calls back for an unknown value, and the SDK has no public way to wait for one. */
interface OutputInternals<T> {
  readonly isKnown: Promise<boolean>;
  readonly isSecret: Promise<boolean>;
  promise(withUnknowns: true): Promise<T>;
}

export async function resolveInput<T>(input: pulumi.Input<T>): Promise<Resolved<T>> {
  if (input instanceof Promise) return resolveInput<T>(await input);
  if (!pulumi.Output.isInstance(input)) return { value: input, isKnown: true, isSecret: false };
  const output = input as unknown as OutputInternals<T>;
  const [value, isKnown, isSecret] = await Promise.all([output.promise(true), output.isKnown, output.isSecret]);
  return { value, isKnown, isSecret };
}

/** Whether a resource has not been sent to the engine yet. The SDK leaves this list out of its types. */
export function isWaitingForInputs(resource: pulumi.Resource): boolean {
  const sdk = sdkState as unknown as { getPendingResourceRegistrations(): Map<pulumi.Resource, unknown> };
  return sdk.getPendingResourceRegistrations().has(resource);
}

function isPending(value: unknown): boolean {
  return pulumi.Output.isInstance(value) || value instanceof Promise;
}

/** Pulumi puts these words where a template literal or `JSON.stringify` is given an Output. */
function isOutputAsText(value: unknown): boolean {
  return typeof value === "string" && /Calling \[to(String|JSON)\] on an \[Output<T>\]/.test(value);
}

/** Throws if an Output or a Promise is anywhere in `value`. `owner` names the component for the message. */
export function assertPlain(owner: string, value: unknown, path = ""): void {
  if (isPending(value) || isOutputAsText(value)) {
    const kind = value instanceof Promise ? "a Promise" : isPending(value) ? "an Output" : "text made from an Output";
    throw new pulumi.RunError(
      `${owner}: ${path} is ${kind}, and must be a plain value, since nsjoin checks it before anything is created. ` +
        "Only a namespace's labels and annotations, and a cluster's kubeconfig and towerToken, take Outputs.",
    );
  }
  if (!(value instanceof Object) || pulumi.Resource.isInstance(value)) return;
  for (const [key, item] of Object.entries(value)) {
    assertPlain(owner, item, Array.isArray(value) ? `${path}[${key}]` : path ? `${path}.${key}` : key);
  }
}

/** Throws unless an argument is one of nsjoin's objects. No compiler tells a JavaScript program that. */
export function assertInstance(
  owner: string,
  key: string,
  value: unknown,
  type: abstract new (...args: never) => unknown,
): void {
  if (!(value instanceof type))
    throw new pulumi.RunError(`${owner}: ${key} must be one of nsjoin's ${type.name} objects.`);
}

/** The entries of labels or annotations that need no waiting. */
export function plainEntries(map: unknown): unknown {
  if (isPending(map)) return undefined;
  return isMap(map) ? Object.fromEntries(Object.entries(map).filter(([, value]) => !isPending(value))) : map;
}

/** Waits for labels or annotations. Pulumi's engine shows its marker for an unknown value as `[unknown]`. */
export async function resolveEntries(owner: string, field: string, input: unknown): Promise<unknown> {
  const resolveInClear = async (input: unknown, path: string) => {
    const resolved = await resolveInput(input);
    if (isOutputAsText(resolved.value)) {
      throw new pulumi.RunError(`${owner}: ${path} is text made from an Output. Make it with pulumi.interpolate.`);
    }
    if (!resolved.isSecret) return resolved;
    throw new pulumi.RunError(
      `${owner}: ${path} is a secret, which nsjoin would write to the cluster in clear. If it may be public, wrap it in pulumi.unsecret().`,
    );
  };
  const { value: map, isKnown } = await resolveInClear(input, field);
  if (!isKnown && (!isMap(map) || pulumi.isUnknown(map))) {
    pulumi.log.warn(`${owner}: its ${field} are not known yet, so this preview leaves them out.`);
    return undefined;
  }
  if (!isMap(map)) return map;
  const entries = await Promise.all(
    Object.entries(map).map(async ([key, input]) => {
      const { value, isKnown } = await resolveInClear(input, `${field}[${quote(key)}]`);
      if (isKnown && !pulumi.isUnknown(value)) return [[key, value]];
      // A Pod Security label takes only a few values, so the schema would refuse the marker there.
      return key.startsWith("pod-security.") ? [] : [[key, pulumi.runtime.unknownValue]];
    }),
  );
  return Object.fromEntries(entries.flat());
}
