import { isDeepStrictEqual } from "node:util";
import type { KubeObject, ObjectMeta } from "./objects.ts";
import { parseQuantity } from "./quantity.ts";

/** Quantities by the name of a resource, such as `cpu` or `count/pods`. */
export type ResourceList = Record<string, string>;

export interface ResourceQuota extends KubeObject {
  apiVersion: "v1";
  kind: "ResourceQuota";
  metadata: ObjectMeta & { namespace: string };
  spec: { hard?: ResourceList; scopes?: string[]; scopeSelector?: object };
}

export interface ContainerLimits {
  default?: ResourceList;
  defaultRequest?: ResourceList;
  min?: ResourceList;
  max?: ResourceList;
  maxLimitRequestRatio?: ResourceList;
}

export interface LimitRange extends KubeObject {
  apiVersion: "v1";
  kind: "LimitRange";
  metadata: ObjectMeta & { namespace: string };
  spec: { limits: (ContainerLimits & { type: string })[] };
}

/** The two kinds of object that bound what a namespace's pods may use. */
export type ResourceLimit = ResourceQuota | LimitRange;

/** The limits with the defaults that the API server fills in. */
export function withServerDefaults(limits: ContainerLimits): ContainerLimits {
  const byDefault = { ...limits.max, ...limits.default };
  const all = {
    ...limits,
    default: byDefault,
    defaultRequest: { ...limits.min, ...byDefault, ...limits.defaultRequest },
  };
  return Object.fromEntries(Object.entries(all).filter(([, quantities]) => Object.keys(quantities ?? {}).length > 0));
}

/** Whether two objects set the same bounds. The API server respells quantities, so that `1000m` comes back as `1`. */
export function sameBounds(a: ResourceLimit, b: ResourceLimit): boolean {
  return isDeepStrictEqual(withNumbers(a.spec), withNumbers(b.spec));
}

function withNumbers(value: unknown): unknown {
  if (!(value instanceof Object)) return parseQuantity(String(value)) ?? value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withNumbers(inner)]));
}
