import type { KubeObject, ObjectMeta } from "../../kube/objects.ts";
import { FIELD_MANAGER } from "../../kube/paths.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import { grantsAccess, TOWER_LABEL } from "../../stack/model/labels.ts";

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

/**
 * Metadata for a merge patch that records a new namespace's keys as applied, and so saves the request that would apply
 * them. The Kubernetes provider then finds nothing to write if the namespace moves to the separate form.
 */
export function asIfApplied(live: KubeObject, { metadata }: KubeObject): object {
  const fields = (map = {}) => Object.fromEntries(Object.keys(map).map((key) => [`f:${key}`, {}]));
  const fieldsV1 = {
    "f:metadata": { "f:labels": fields(metadata.labels), "f:annotations": fields(metadata.annotations) },
  };
  const entry = { manager: FIELD_MANAGER, operation: "Apply", apiVersion: "v1", fieldsType: "FieldsV1", fieldsV1 };
  return { managedFields: [...(live.metadata.managedFields ?? []), entry] };
}

/**
 * Has the Kubernetes provider apply as nsjoin's one field manager, and win over edits made by hand. The compact form
 * writes these annotations too, so that a move between the forms finds every object as it should be.
 */
export function forced<T extends KubeObject>(object: T): T {
  const annotations = {
    ...object.metadata.annotations,
    "pulumi.com/patchFieldManager": FIELD_MANAGER,
    "pulumi.com/patchForce": "true",
  };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function forcedContents<T extends Required<Contents>>(contents: T): T {
  const { namespace, policies, limits, bindings } = contents;
  return {
    ...contents,
    namespace: forced(namespace),
    policies: policies.map(forced),
    limits: limits.map(forced),
    bindings: bindings.map(forced),
  };
}

/**
 * The labels or annotations that a stack's own `labels` or `annotations` have put on a namespace, as the API server has
 * recorded them. The state cannot tell, since a run that stopped half way has written more than it recorded.
 */
export function writtenKeys(live: ObjectMeta | undefined, field: "labels" | "annotations"): string[] {
  const isBookkeeping = (key: string) =>
    /(^|\.)(nsjoin|pulumi\.com)\//.test(key) || grantsAccess(key) || key === TOWER_LABEL || key === NAME_LABEL;
  return (live?.managedFields ?? [])
    .filter(({ manager }) => manager === FIELD_MANAGER)
    .flatMap(({ fieldsV1 }) => Object.keys(fieldsV1?.["f:metadata"]?.[`f:${field}`] ?? {}))
    .flatMap((key) => (key.startsWith("f:") ? key.slice(2) : []))
    .filter((key) => !isBookkeeping(key));
}
