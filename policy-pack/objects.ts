import { embeddedObjects, OpaqueTemplate } from "../src/hub/embedded.ts";
import type { NamespaceObject, NetworkPolicy } from "../src/kube/objects.ts";
import { TOWER_RULE_TYPE } from "../src/pulumi/provider/types.ts";
import { towerPolicy } from "../src/stack/manifests/tower.ts";

/** A Namespace or NetworkPolicy that a Pulumi resource writes. Reading a value that is not known yet throws. */
export type Written =
  | { readonly kind: "Namespace"; readonly isPatch: boolean; readonly object: NamespaceObject }
  | {
      readonly kind: "NetworkPolicy";
      readonly isPatch: boolean;
      readonly object: NetworkPolicy;
      readonly byTower?: true;
      readonly byHub?: true;
    };

const TYPE = /^kubernetes:(?:core|networking\.k8s\.io|extensions)\/\w+:(Namespace|NetworkPolicy)(Patch|List)?$/;
const HUB_TYPE = /^kubernetes:policy\.open-cluster-management\.io\/\w+:(Configuration)?Policy(Patch)?$/;

/** The objects of one resource, however it was made: by hand, as a patch, as a list, from a file or chart, or by a hub. */
export function writtenBy({ type, props }: { type: string; props: Record<string, unknown> }): Written[] {
  if (type === TOWER_RULE_TYPE) {
    const object = towerPolicy({ into: String(props.into), from: String(props.from) });
    return [{ kind: "NetworkPolicy", isPatch: false, object, byTower: true }];
  }
  if (HUB_TYPE.test(type)) {
    return embeddedObjects(props)
      .filter(({ apiVersion, kind }) => TYPE.test(`kubernetes:${apiVersion === "v1" ? "core/v1" : apiVersion}:${kind}`))
      .map((object) => ({ kind: object.kind, isPatch: false, object, byHub: true }) as Written);
  }
  const [, kind, form] = TYPE.exec(type) ?? [];
  if (!kind) return [];
  const objects = form === "List" ? ((props.items as unknown[] | undefined) ?? []) : [props];
  return objects.map((object) => ({ kind, isPatch: form === "Patch", object }) as Written);
}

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

/** Stands for a name that is unknown or left to Pulumi or the provider. No namespace can have it. */
export const UNKNOWN = "(unknown)";

/** A policy with only what the rules read, so that an unknown annotation, say, does not count against it. */
export function plainPolicy(policy: NetworkPolicy): NetworkPolicy {
  const metadata = {
    name: ifKnown(() => policy.metadata?.name) ?? UNKNOWN,
    namespace: ifKnown(() => policy.metadata?.namespace) ?? UNKNOWN,
  };
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata, spec: plain(policy.spec ?? {}) };
}

export function plainNamespace(
  namespace: NamespaceObject,
  labelKeys: readonly string[],
  annotationKeys: readonly string[] = [],
): NamespaceObject {
  const pick = (read: () => Record<string, string> | undefined, keys: readonly string[]) =>
    plain(Object.fromEntries(keys.map((key) => [key, read()?.[key]]))) as Record<string, string>;
  const metadata = {
    name: ifKnown(() => namespace.metadata?.name) ?? UNKNOWN,
    labels: pick(() => namespace.metadata?.labels, labelKeys),
    annotations: ifKnown(() => pick(() => namespace.metadata?.annotations, annotationKeys)),
  };
  return { apiVersion: "v1", kind: "Namespace", metadata };
}

/** Reads every value once, and drops the nulls that YAML files and the API server treat as absent. */
function plain<T>(value: T): T {
  return JSON.parse(JSON.stringify(value, (_key, item) => item ?? undefined));
}
