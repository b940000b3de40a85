import { isDeepStrictEqual } from "node:util";
import type { PolicyResource } from "@pulumi/policy";
import { type PackedNamespaces, unpackNamespaces } from "../src/cluster/compact/packed-namespaces.ts";
import type { DeclaredNamespace } from "../src/cluster/declared-namespace.ts";
import type { NamespaceObject, NetworkPolicy } from "../src/kube/objects.ts";
import type { ResourceLimit } from "../src/kube/resource-limits.ts";
import { CLAIM_TYPE, NAMESPACES_TYPE, TOWER_RULE_TYPE } from "../src/pulumi/provider/types.ts";
import { towerPolicy } from "../src/stack/manifests/tower.ts";

import { ifKnown } from "./known-values.ts";

export type Resource = Pick<PolicyResource, "type" | "props" | "urn" | "provider">;

/** An object that a Pulumi resource writes. Reading a value that is not known yet throws. */
export type Written = { readonly how: "whole" | "patch" | "tower" | "hub" } & (
  | { readonly kind: "Namespace"; readonly object: NamespaceObject }
  | { readonly kind: "NetworkPolicy"; readonly object: NetworkPolicy }
  | { readonly kind: ResourceLimit["kind"]; readonly object: ResourceLimit }
);

const TYPE =
  /^kubernetes:(?:core|networking\.k8s\.io|extensions)\/\w+:(Namespace|NetworkPolicy|ResourceQuota|LimitRange)(Patch|List)?$/;
const HUB_TYPE = /^kubernetes:policy\.open-cluster-management\.io\/\w+:(Configuration)?Policy(Patch)?$/;

/** The objects of one resource, whether it is hand-written, a patch, a list, part of a file or chart, a hub's Policy or compact. */
export async function writtenBy({ type, props }: Resource): Promise<Written[]> {
  if (type === TOWER_RULE_TYPE) {
    const object = towerPolicy({ into: String(props.into), from: String(props.from) });
    return [{ kind: "NetworkPolicy", how: "tower", object }];
  }
  if (type === NAMESPACES_TYPE) {
    return compactNamespaces(props)
      .flatMap(({ namespace, policies }) => [namespace, ...policies])
      .map((object) => ({ kind: object.kind, how: "whole", object }) as Written);
  }
  if (HUB_TYPE.test(type)) {
    // Most programs have no hub, and every run would pay for loading its YAML parser.
    const { embeddedObjects } = await import("../src/hub/embedded.ts");
    return embeddedObjects(props)
      .filter(({ apiVersion, kind }) => TYPE.test(`kubernetes:${apiVersion === "v1" ? "core/v1" : apiVersion}:${kind}`))
      .map((object) => ({ kind: object.kind, how: "hub", object }) as Written);
  }
  const [, kind, form] = TYPE.exec(type) ?? [];
  if (!kind) return [];
  const objects = form === "List" ? ((props.items as unknown[] | undefined) ?? []) : [props];
  return objects.map((object) => ({ kind, how: form === "Patch" ? "patch" : "whole", object }) as Written);
}

/** The namespaces that nsjoin's provider takes for a resource. The provider refuses those of another owner. */
export function claimsOf({ type, props }: Resource): { name: string; adopts: boolean }[] {
  if (type === NAMESPACES_TYPE) {
    return compactNamespaces(props).map(({ namespace, adopt }) => ({
      name: namespace.metadata.name,
      adopts: Boolean(adopt),
    }));
  }
  return type === CLAIM_TYPE ? (ifKnown(() => [{ name: props.name, adopts: Boolean(props.adopt) }]) ?? []) : [];
}

/** Pulumi hands each policy its own copy of a resource, one policy after another. */
let latest: { packed: PackedNamespaces; unpacked: DeclaredNamespace[] } | undefined;

/** What a compact resource writes. A value that is unknown or malformed throws, which fails the run. */
function compactNamespaces(props: Record<string, unknown>): DeclaredNamespace[] {
  const { namespaces, objects } = props as unknown as PackedNamespaces;
  const packed = { namespaces, objects };
  if (!latest || !isDeepStrictEqual(latest.packed, packed)) latest = { packed, unpacked: unpackNamespaces(packed) };
  return latest.unpacked;
}
