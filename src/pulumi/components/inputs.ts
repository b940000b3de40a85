import { isMap } from "../../stack/config/shapes.ts";
import { quote } from "../../wording.ts";
import { isUnknown, log, Output, ProgramFailure, Resource, resolveInput, unknownValue } from "../sdk.ts";
import { refuseProgram } from "./stopping.ts";

/** Turns Pulumi's Outputs into the plain values that nsjoin checks, and refuses them where a value must be plain. */

function isPending(value: unknown): boolean {
  return Output.isInstance(value) || value instanceof Promise;
}

/** Pulumi puts these words where a template literal or `JSON.stringify` is given an Output. */
function isOutputAsText(value: unknown): boolean {
  return typeof value === "string" && /Calling \[to(String|JSON)\] on an \[Output<T>\]/.test(value);
}

/** Throws if an Output or a Promise is anywhere in `value`. `owner` names the component for the message. */
export function assertPlain(owner: string, value: unknown, path = ""): void {
  if (isPending(value) || isOutputAsText(value)) {
    const kind = value instanceof Promise ? "a Promise" : isPending(value) ? "an Output" : "text made from an Output";
    throw refuseProgram(
      `${owner}: ${path} is ${kind}, and must be a plain value, since nsjoin checks it before anything is created. ` +
        "Only a namespace's labels and annotations, and a cluster's kubeconfig and towerToken, take Outputs.",
    );
  }
  if (!(value instanceof Object) || Resource.isInstance(value)) return;
  for (const [key, item] of Object.entries(value)) {
    assertPlain(owner, item, Array.isArray(value) ? `${path}[${key}]` : path ? `${path}.${key}` : key);
  }
}

/** Throws unless a component was given a name and its arguments. `kind` is its class. */
export function assertCall(kind: string, name: unknown, args: unknown): void {
  if (typeof name === "string" && name !== "" && isMap(args)) return;
  const given = typeof name === "string" ? quote(name) : typeof name;
  throw refuseProgram(`new ${kind}(${given}, …) needs a name that is not empty, and then an object of arguments.`);
}

/** Throws unless an argument is one of nsjoin's objects. No compiler tells a JavaScript program that. */
export function assertInstance(
  owner: string,
  key: string,
  value: unknown,
  type: abstract new (...args: never) => unknown,
): void {
  if (!(value instanceof type)) throw refuseProgram(`${owner}: ${key} must be one of nsjoin's ${type.name} objects.`);
}

export function hasPendingEntries(map: unknown): boolean {
  return isPending(map) || (isMap(map) && Object.values(map).some(isPending));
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
      throw new ProgramFailure(`${owner}: ${path} is text made from an Output. Make it with pulumi.interpolate.`);
    }
    if (!resolved.isSecret) return resolved;
    throw new ProgramFailure(
      `${owner}: ${path} is a secret, which nsjoin would write to the cluster in clear. If it may be public, wrap it in pulumi.unsecret().`,
    );
  };
  const { value: map, isKnown } = await resolveInClear(input, field);
  if (!isKnown && (!isMap(map) || isUnknown(map))) {
    log.warn(`${owner}: its ${field} are not known yet, so this preview leaves them out.`);
    return undefined;
  }
  if (!isMap(map)) return map;
  const entries = await Promise.all(
    Object.entries(map).map(async ([key, input]) => {
      const { value, isKnown } = await resolveInClear(input, `${field}[${quote(key)}]`);
      if (isKnown && !isUnknown(value)) return [[key, value]];
      // A Pod Security label takes only a few values, so the schema would refuse the marker there.
      return key.startsWith("pod-security.") ? [] : [[key, unknownValue]];
    }),
  );
  return Object.fromEntries(entries.flat());
}
