import type { KubeObject } from "../../kube/objects.ts";

/**
 * Before it updates an object, the Kubernetes provider takes over every field that these managers own, and so removes
 * those that it does not declare: on a Namespace, whatever anyone labelled or annotated with kubectl.
 */
const TAKEN_OVER = /^(kubectl|before-first-apply|pulumi-kubernetes|pulumi-resource-kubernetes)/;

export function hasFieldsAtRisk({ metadata }: KubeObject): boolean {
  return metadata.managedFields?.some(({ manager }) => TAKEN_OVER.test(manager)) ?? false;
}

/** Metadata for a merge patch that leaves those fields with no manager. They keep their values, and no apply drops them. */
export function shieldingFields(object: KubeObject): object {
  const managedFields = object.metadata.managedFields?.filter(({ manager }) => !TAKEN_OVER.test(manager));
  return hasFieldsAtRisk(object) ? { managedFields } : {};
}
