import type { KubeObject, NamespaceObject, NetworkPolicy, ObjectMeta } from "../../kube/objects.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import {
  ADOPTED,
  CONSENT,
  EXPIRES,
  GATES,
  grantsAccess,
  HAND_TO,
  INSIDE,
  ISOLATE,
  isManaged,
  JOIN_RECORD_DOMAIN,
  PART,
  TTL,
} from "../model/labels.ts";

export interface Contents {
  readonly namespace: NamespaceObject;
  readonly policies: readonly NetworkPolicy[];
}

/** How a live namespace differs from its declaration. Other people's labels, annotations and policies never count. */
export interface Drift {
  /** Keys of the declared labels and annotations that are missing or changed. */
  readonly changedKeys: string[];
  readonly strayLabels: string[];
  readonly strayAnnotations: string[];
  /** The declared policies that are missing or changed. */
  readonly changedPolicies: NetworkPolicy[];
  /** The live policies that nsjoin made and that are not declared. */
  readonly strayPolicies: NetworkPolicy[];
}

export const OPTIONAL_ANNOTATIONS = [ADOPTED, CONSENT, INSIDE, GATES, EXPIRES, TTL, HAND_TO, ISOLATE];

/** A policy that was declared `earlier` is nsjoin's own, even if someone has taken its label off. */
export function findDrift(live: Contents, declared: Contents, earlier: Contents = declared): Drift {
  const [declaredPolicies, earlierPolicies] = [byName(declared.policies), byName(earlier.policies)];
  const undeclared = (field: "labels" | "annotations") =>
    Object.keys(live.namespace.metadata[field] ?? {}).filter(
      (key) => !(key in (declared.namespace.metadata[field] ?? {})),
    );
  return {
    changedKeys: changedKeys(live.namespace, declared.namespace),
    strayLabels: undeclared("labels").filter(grantsAccess),
    strayAnnotations: undeclared("annotations").filter(
      (key) => OPTIONAL_ANNOTATIONS.includes(key) || key.includes(JOIN_RECORD_DOMAIN),
    ),
    changedPolicies: changedPolicies(live.policies, declared.policies),
    strayPolicies: live.policies.filter(
      (policy) =>
        (isManaged(policy) || earlierPolicies.has(policy.metadata.name)) && !declaredPolicies.has(policy.metadata.name),
    ),
  };
}

/** Those of the declared policies that are missing from the live ones, or differ. */
export function changedPolicies(live: readonly NetworkPolicy[], declared: readonly NetworkPolicy[]): NetworkPolicy[] {
  const livePolicies = byName(live);
  return declared.filter((policy) => {
    const found = livePolicies.get(policy.metadata.name);
    return !found || !sameSpec(found.spec, policy.spec) || changedKeys(found, policy).length > 0;
  });
}

function byName(policies: readonly NetworkPolicy[]): Map<string, NetworkPolicy> {
  return new Map(policies.map((policy) => [policy.metadata.name, policy]));
}

/** One sentence for each thing that a repair would do. */
export function describeDrift(drift: Drift): string[] {
  return [
    ...drift.changedKeys.map((key) => `restore ${key}`),
    ...drift.strayLabels.map((key) => `remove the label ${key}`),
    ...drift.strayAnnotations.map((key) => `remove the annotation ${key}`),
    ...drift.changedPolicies.map(({ metadata }) => `restore the policy ${metadata.name}`),
    ...drift.strayPolicies.map(describeDeletion),
  ];
}

export function describeDeletion({ metadata }: NetworkPolicy): string {
  return `delete the policy ${metadata.name}`;
}

/** Whether a policy is a gate's or a join's, and so ends when its namespace is released. */
export function endsOnRelease(policy: NetworkPolicy): boolean {
  return isManaged(policy) && policy.metadata.annotations?.[PART] !== undefined;
}

export function changedKeys(live: KubeObject, declared: { metadata: Omit<ObjectMeta, "name"> }): string[] {
  return (["labels", "annotations"] as const).flatMap((field) =>
    Object.entries(declared.metadata[field] ?? {})
      .filter(([key, value]) => live.metadata[field]?.[key] !== value)
      .map(([key]) => key),
  );
}
