import type { KubeObject } from "./objects.ts";

/** One name for every stack and every run, so that what one applied another can take back. */
export const FIELD_MANAGER = "nsjoin";

export const NAMESPACES = "/api/v1/namespaces";

export function namespacePath(name: string): string {
  return `${NAMESPACES}/${name}`;
}

export function policiesPath(namespace: string): string {
  return `/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies`;
}

export function policyPath({ namespace, name }: { namespace: string; name: string }): string {
  return `${policiesPath(namespace)}/${name}`;
}

export function podsPath(namespace: string): string {
  return `${namespacePath(namespace)}/pods`;
}

/** For the kinds that nsjoin writes, all of whose plurals are regular. */
export function collectionPath({ apiVersion, kind }: Omit<KubeObject, "metadata">, namespace?: string): string {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
}

export function objectPath(object: KubeObject): string {
  return `${collectionPath(object, object.metadata.namespace)}/${object.metadata.name}`;
}

/** As kubectl writes it: `namespace/name`. */
export function namespacedName({ metadata }: Pick<KubeObject, "metadata">): string {
  return `${metadata.namespace}/${metadata.name}`;
}
