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
