import type { KubeObject, Labels } from "../kube/objects.ts";

/** The parts of Open Cluster Management's objects that nsjoin writes. */

export const POLICY_GROUP = "policy.open-cluster-management.io";
export const CLUSTER_GROUP = "cluster.open-cluster-management.io";

export const HUB_POLICY = { apiVersion: `${POLICY_GROUP}/v1`, kind: "Policy" } as const;
export const CONFIGURATION_POLICY = { apiVersion: `${POLICY_GROUP}/v1`, kind: "ConfigurationPolicy" } as const;
export const PLACEMENT_BINDING = { apiVersion: `${POLICY_GROUP}/v1`, kind: "PlacementBinding" } as const;
export const PLACEMENT = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: "Placement" } as const;
export const MANAGED_CLUSTER = { apiVersion: `${CLUSTER_GROUP}/v1`, kind: "ManagedCluster" } as const;
export const SET_BINDING = { apiVersion: `${CLUSTER_GROUP}/v1beta2`, kind: "ManagedClusterSetBinding" } as const;

export interface ObjectTemplate {
  readonly complianceType: "musthave" | "mustonlyhave" | "mustnothave";
  readonly metadataComplianceType?: "musthave" | "mustonlyhave";
  readonly objectDefinition: KubeObject;
}

/** `musthave` merges lists, and so would never take a rule or a peer away. */
export function exactly(objectDefinition: KubeObject): ObjectTemplate {
  return { complianceType: "mustonlyhave", metadataComplianceType: "musthave", objectDefinition };
}

export interface ConfigurationPolicy extends KubeObject {
  readonly spec: {
    readonly remediationAction: "inform" | "enforce";
    readonly severity: "high";
    readonly pruneObjectBehavior: "None" | "DeleteIfCreated";
    readonly customMessage?: { readonly compliant: string };
    readonly namespaceSelector?: { readonly matchLabels: Labels };
    readonly "object-templates"?: readonly ObjectTemplate[];
    readonly "object-templates-raw"?: string;
  };
}

export interface Policy extends KubeObject {
  readonly spec: {
    readonly disabled: boolean;
    readonly remediationAction: "inform" | "enforce";
    readonly "policy-templates": readonly { readonly objectDefinition: ConfigurationPolicy }[];
  };
  /** On a cluster's copy of a Policy: what each ConfigurationPolicy has reported, the latest first. */
  readonly status?: {
    readonly details?: readonly {
      readonly templateMeta?: { readonly name?: string };
      readonly compliant?: string;
      readonly history?: readonly { readonly message?: string }[];
    }[];
  };
}
