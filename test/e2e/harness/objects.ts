import type { PolicySpec } from "../../../src/kube/objects.ts";

export const DEFAULTS = ["allow-from-global-namespace", "allow-from-same-namespace", "default-deny"];

export const longLived = (rest: object = {}) => ({ lifetime: "long-lived", ...rest });
export const shortLived = (rest: object = {}) => ({ lifetime: "short-lived", ...rest });
export const target = (rest: object = {}) => longLived({ gates: { default: {} }, ...rest });

export function namespaceObject(name: string, metadata: object = {}) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, ...metadata } };
}

export function policyObject(namespace: string, name: string, spec: PolicySpec, metadata: object = {}) {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { namespace, name, ...metadata },
    spec,
  };
}

export function secretObject(namespace: string, name: string) {
  return { apiVersion: "v1", kind: "Secret", metadata: { namespace, name }, stringData: { key: "value" } };
}

export const POD_SPEC = { containers: [{ name: "app", image: "example.invalid/app" }] };

export function podObject(namespace: string, name: string, metadata: object = {}) {
  return { apiVersion: "v1", kind: "Pod", metadata: { namespace, name, ...metadata }, spec: POD_SPEC };
}
