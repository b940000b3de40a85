import { Failure, orFailure } from "../failure.ts";
import type { KubeObject, LabelSelector } from "../kube/objects.ts";
import { errorFinding, type Finding } from "../stack/model/finding.ts";
import { hubName, OVERRIDE } from "../stack/model/hub-names.ts";
import { MANAGED, OWNER } from "../stack/model/labels.ts";
import type { Hub } from "../stack/model/mode.ts";
import type { Stack } from "../stack/model/stack.ts";
import { guardManifests } from "../tenancy/guard/manifests.ts";
import { CLUSTER_GROUP, PLACEMENT, PLACEMENT_BINDING, POLICY_GROUP, type Policy, SET_BINDING } from "./objects.ts";
import { hubPolicies } from "./policies.ts";

/** Everything that a stack creates on its hub. */
export function hubManifests(stack: Stack, hub: Hub): KubeObject[] {
  // A hub writes only to the clusters that enforce, so a guard that arrives is one that denies.
  const policies = hubPolicies(stack, hub, guardManifests(stack, ["Deny"]));
  return [...policies, ...placementManifests(stack, hub, policies)];
}

/** What keeps a stack from fitting into a hub's objects. */
export function hubSizeFindings(stack: Stack): Finding[] {
  const made = orFailure(() => stack.hub && hubManifests(stack, stack.hub));
  return made instanceof Failure ? [{ ...errorFinding("hub-size", made.message), at: ["hub"] }] : [];
}

/** Without these, an outage would take the Policy off a cluster. */
const TOLERATIONS = ["unavailable", "unreachable"].map((taint) => ({
  key: `${CLUSTER_GROUP}/${taint}`,
  operator: "Exists",
}));

/** `restricted` keeps the binding from adding a cluster that the first one does not select. */
const ENFORCING = { bindingOverrides: { remediationAction: "enforce" }, subFilter: "restricted" };

/** What sends a stack's Policies to their clusters: the sets, the first pair and, with `enforceOn`, the second. */
function placementManifests({ owner, enforcement }: Stack, hub: Hub, policies: readonly Policy[]): KubeObject[] {
  const { namespace } = hub;
  const clusterSets = [...new Set(hub.clusterSets)].sort();
  const metadata = (name: string) => ({ name, namespace, labels: MANAGED, annotations: { [OWNER]: owner } });
  const pair = (name: string, labelSelector: LabelSelector | undefined, override?: object) => [
    {
      ...PLACEMENT,
      metadata: metadata(name),
      spec: {
        clusterSets,
        predicates: [{ requiredClusterSelector: { labelSelector: labelSelector ?? {} } }],
        tolerations: TOLERATIONS,
      },
    },
    {
      ...PLACEMENT_BINDING,
      metadata: metadata(name),
      placementRef: { apiGroup: CLUSTER_GROUP, kind: PLACEMENT.kind, name },
      subjects: policies.map(({ kind, metadata }) => ({ apiGroup: POLICY_GROUP, kind, name: metadata.name })),
      ...override,
    },
  ];
  const name = hubName(owner, namespace);
  return [
    ...clusterSets.map((clusterSet) => ({ ...SET_BINDING, metadata: metadata(clusterSet), spec: { clusterSet } })),
    ...pair(name, enforcement?.placement),
    ...(enforcement?.enforceOn ? pair(name + OVERRIDE, enforcement.enforceOn, ENFORCING) : []),
  ];
}
