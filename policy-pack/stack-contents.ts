import type { NamespaceObject, NetworkPolicy } from "../src/kube/objects.ts";
import { INSIDE, ISOLATE } from "../src/stack/model/labels.ts";
import { isUnchangedInCluster } from "./cluster.ts";
import { ifKnown, isUnknownValue, knownName, plainNamespace, plainPolicy } from "./known-values.ts";
import { claimsOf, type Resource, writtenBy } from "./written.ts";

/** The namespaces and policies that a whole program writes, each with the URN of its resource. */
export interface StackContents {
  readonly namespaces: { namespace: NamespaceObject; urn?: string; exists: () => Promise<boolean> }[];
  /** By the name of their namespace. */
  readonly policies: Map<string, (NetworkPolicy & { urn: string })[]>;
}

/** Whatever cannot be read has been refused already, resource by resource, and here counts as missing. */
export async function stackContents(resources: readonly Resource[]): Promise<StackContents> {
  const adopted = new Set(resources.flatMap(claimsOf).flatMap(({ name, adopts }) => (adopts ? name : [])));
  const namespaces: StackContents["namespaces"] = [];
  const policies: (NetworkPolicy & { urn: string })[] = [];
  for (const resource of resources) {
    const { urn } = resource;
    const objects = await writtenBy(resource).catch((error) => (isUnknownValue(error) ? [] : Promise.reject(error)));
    for (const written of objects) {
      const { kind, how, object } = written;
      if (how === "patch") continue;
      if (kind === "NetworkPolicy") policies.push(...(ifKnown(() => [{ ...plainPolicy(object), urn }]) ?? []));
      if (kind !== "Namespace") continue;
      // Only a namespace that nsjoin adopts, or a hub delivers, may say that it is not isolated yet.
      const mayBeOpen = how === "hub" || adopted.has(knownName(object));
      const namespace = plainNamespace(object, [], mayBeOpen ? [INSIDE, ISOLATE] : [INSIDE]);
      namespaces.push({ namespace, urn, exists: () => isUnchangedInCluster(written, resource) });
    }
  }
  return { namespaces, policies: Map.groupBy(policies, ({ metadata }) => metadata.namespace) };
}
