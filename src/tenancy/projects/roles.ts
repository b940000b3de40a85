import * as kinds from "../../kube/kinds.ts";
import { RBAC_GROUP, type RbacRule } from "../../kube/rbac.ts";
import { DRAIN_QUOTA } from "../../stack/model/names.ts";
import type { Project } from "../../stack/model/projects.ts";
import { ADMISSION_GROUP } from "../guard/admission.ts";

export const READ = ["get", "list", "watch"];
const WRITE = [...READ, "create", "update", "patch", "delete"];

export function rbacRule(group: string, resources: string[], verbs: string[], resourceNames?: string[]): RbacRule {
  return { apiGroups: [group], resources, verbs, ...(resourceNames && { resourceNames }) };
}

const MONITORING = [
  rbacRule("monitoring.coreos.com", ["probes", "prometheusrules"], WRITE),
  rbacRule("", ["configmaps"], WRITE),
];

/** Endpoints are read-only: writing them sends a load balancer's traffic into another namespace (CVE-2021-25740). */
const DEPLOY = [
  rbacRule("", ["pods", "services", "configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims"], WRITE),
  rbacRule("", ["pods/log", "events", "endpoints"], READ),
  rbacRule("discovery.k8s.io", ["endpointslices"], READ),
  rbacRule("apps", ["deployments", "replicasets", "statefulsets", "daemonsets"], WRITE),
  rbacRule("apps", ["deployments/scale", "statefulsets/scale"], ["get", "update", "patch"]),
  rbacRule("batch", ["jobs", "cronjobs"], WRITE),
  rbacRule("autoscaling", ["horizontalpodautoscalers"], WRITE),
  rbacRule("policy", ["poddisruptionbudgets"], WRITE),
  rbacRule("networking.k8s.io", ["ingresses"], WRITE),
];

/** What a claim does before it deletes a namespace on Kubernetes below 1.34. */
const DRAIN = [
  rbacRule("", ["pods"], ["deletecollection"]),
  rbacRule("", ["resourcequotas"], ["get", "create", "patch", "delete"], [DRAIN_QUOTA]),
];

/** `egress.apiServer` reads the API server's addresses from this one object of `default`. */
export const API_SERVER_RULE = rbacRule("discovery.k8s.io", ["endpointslices"], ["get"], ["kubernetes"]);

/** What decides whether one namespace reaches another. */
export const EXPLAIN = [
  rbacRule("", ["namespaces"], READ),
  rbacRule("networking.k8s.io", ["networkpolicies"], READ),
  { apiGroups: kinds.OTHER_POLICY_GROUPS, resources: ["*"], verbs: ["list"] },
  API_SERVER_RULE,
];

/** What tells an audit which pods are reached from outside. */
const BACK_END_KINDS = [
  kinds.SERVICE,
  kinds.INGRESS,
  kinds.API_SERVICE,
  kinds.CUSTOM_RESOURCE_DEFINITION,
  ...kinds.WEBHOOK_KINDS,
  ...kinds.CALLER_KINDS,
];

/** Everything that nsjoin reads. Pods are left out with Secrets, since their specs often hold some. */
export const REVIEW = [
  ...EXPLAIN,
  rbacRule("", ["serviceaccounts"], READ),
  // These say whether the network plugin enforces policies, and whether the sweep is alive.
  rbacRule("apps", ["daemonsets"], ["list"]),
  rbacRule("", ["configmaps"], ["get"], ["cilium-config"]),
  rbacRule("batch", ["cronjobs"], ["get"]),
  rbacRule(RBAC_GROUP, ["clusterroles", "clusterrolebindings", "rolebindings"], READ),
  rbacRule(ADMISSION_GROUP, ["validatingadmissionpolicies", "validatingadmissionpolicybindings"], READ),
  ...[...kinds.LIMIT_KINDS, ...BACK_END_KINDS].map(({ apiVersion, plural }) =>
    rbacRule(kinds.groupOf(apiVersion), [plural], READ),
  ),
];

/** What a project's subjects may do in each of its namespaces. */
export function memberRules({ role }: Project): readonly RbacRule[] {
  if (typeof role !== "string") return role;
  return { monitoring: MONITORING, deploy: DEPLOY, previews: [...DEPLOY, ...DRAIN], review: [], external: [] }[role];
}

/** The name of the ClusterRole that holds a project's `join` rights. */
export function joinsRoleName(project: string): string {
  return `nsjoin-joins-${project}`;
}
