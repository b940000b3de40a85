import { type ResourceLimit, withServerDefaults } from "../../kube/resource-limits.ts";
import { MANAGED } from "../model/labels.ts";
import { LIMITS_NAME, QUOTA_NAME } from "../model/names.ts";
import type { Namespace } from "../model/stack.ts";

/** A namespace's ResourceQuota and LimitRange, of which it may have either, both or neither. */
export function resourceLimits({ name: namespace, quota, limits }: Namespace): ResourceLimit[] {
  const metadata = (name: string) => ({ name, namespace, labels: { ...MANAGED } });
  const objects: ResourceLimit[] = [];
  if (quota) {
    objects.push({ apiVersion: "v1", kind: "ResourceQuota", metadata: metadata(QUOTA_NAME), spec: { hard: quota } });
  }
  if (limits) {
    const spec = { limits: [{ type: "Container", ...withServerDefaults(limits) }] };
    objects.push({ apiVersion: "v1", kind: "LimitRange", metadata: metadata(LIMITS_NAME), spec });
  }
  return objects;
}
