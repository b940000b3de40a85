import { OpaqueTemplate } from "../src/hub/opaque-template.ts";
import type { KubeObject, NamespaceObject, NetworkPolicy, PolicySpec } from "../src/kube/objects.ts";

/** In a preview, reading a value that another resource has yet to compute throws. These read only what the rules need. */

/** Stands for a name that is unknown or left to Pulumi or the provider. No namespace can have it. */
export const UNKNOWN = "(unknown)";

/** What `read` returns, or undefined if it meets a value that is not known yet. */
export function ifKnown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isUnknownValue(error)) return undefined;
    throw error;
  }
}

export function isUnknownValue(error: unknown): error is Error {
  return error instanceof OpaqueTemplate || (error instanceof Error && "unknownTypeSentinel" in error);
}

export function knownName(object: KubeObject, key: "name" | "namespace" = "name"): string {
  return ifKnown(() => object.metadata?.[key]) ?? UNKNOWN;
}

/** In the compact form, thousands of policies share one spec. */
const plainSpecs = new WeakMap<PolicySpec, PolicySpec>();

/** A policy with only what the rules read, so that an unknown annotation, say, does not count against it. */
export function plainPolicy(policy: NetworkPolicy): NetworkPolicy {
  const metadata = { name: knownName(policy), namespace: knownName(policy, "namespace") };
  const written = policy.spec ?? {};
  const spec = plainSpecs.get(written) ?? plain(written);
  plainSpecs.set(written, spec);
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec };
}

export function plainNamespace(
  namespace: NamespaceObject,
  labelKeys: readonly string[],
  annotationKeys: readonly string[] = [],
): NamespaceObject {
  const pick = (read: () => Record<string, string> | undefined, keys: readonly string[]) =>
    plain(Object.fromEntries(keys.map((key) => [key, read()?.[key]]))) as Record<string, string>;
  const metadata = {
    name: knownName(namespace),
    labels: pick(() => namespace.metadata?.labels, labelKeys),
    annotations: ifKnown(() => pick(() => namespace.metadata?.annotations, annotationKeys)),
  };
  return { apiVersion: "v1", kind: "Namespace", metadata };
}

/** Reads every value once, and drops the nulls that YAML files and the API server treat as absent. */
function plain<T>(value: T): T {
  return JSON.parse(JSON.stringify(value, (_key, item) => item ?? undefined));
}
