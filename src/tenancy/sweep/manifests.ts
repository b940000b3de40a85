import type { KubeObject } from "../../kube/objects.ts";
import { type ClusterRole, RBAC_GROUP, RBAC_VERSION, type RoleBinding } from "../../kube/rbac.ts";
import { durationMs } from "../../stack/model/expiry.ts";
import { MANAGED, OWNER } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type AdmissionObject, admissionObjects } from "../guard/admission.ts";
import { SWEEP_ACCOUNT, sweepConfinement } from "./confinement.ts";
import { nodePod } from "./node-pod.ts";
import { SWEEP_SCRIPT } from "./script.generated.ts";

/** The sweep in the cluster: a CronJob that ends lapsed joins and grants, its account, and that account's rights. */

/** The CronJob's annotation that says how often it runs, as a duration. */
export const EVERY = "nsjoin/every";
/** A run that takes longer is stopped, so that it cannot keep the next from starting. */
export const LONGEST_RUN_MS = 240_000;

const { name: NAME, namespace } = SWEEP_ACCOUNT;

function metadata({ owner }: Stack, annotations: Record<string, string> = {}) {
  return { name: NAME, labels: MANAGED, annotations: { [OWNER]: owner, ...annotations } };
}

/** The confinement always denies, also while the guard only warns. */
export function sweepAdmission(stack: Stack): AdmissionObject[] {
  return stack.sweep ? admissionObjects(sweepConfinement(), ["Deny"], stack.owner) : [];
}

/** The confinement must be in force first. */
export function sweepRights(stack: Stack): (ClusterRole | RoleBinding)[] {
  if (!stack.sweep) return [];
  const common = { apiVersion: RBAC_VERSION, metadata: metadata(stack) };
  const rules = [
    { apiGroups: [""], resources: ["namespaces"], verbs: ["get", "list", "patch"] },
    { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: ["list", "delete"] },
  ];
  const roleRef = { apiGroup: RBAC_GROUP, kind: "ClusterRole", name: NAME } as const;
  return [
    { ...common, kind: "ClusterRole", rules },
    { ...common, kind: "ClusterRoleBinding", roleRef, subjects: [SWEEP_ACCOUNT] },
  ];
}

/** The objects in the sweep's own namespace. */
export function sweepWorkload(stack: Stack): KubeObject[] {
  if (!stack.sweep) return [];
  const { every, image } = stack.sweep;
  const minutes = (durationMs(every) ?? 0) / 60_000;
  const { annotations, spec } = nodePod({
    script: SWEEP_SCRIPT,
    image,
    platform: stack.platform,
    resources: { requests: { cpu: "10m", memory: "64Mi" }, limits: { cpu: "500m", memory: "512Mi" } },
  });
  const template = {
    metadata: { labels: { "app.kubernetes.io/name": NAME }, annotations },
    spec: { ...spec, serviceAccountName: NAME, automountServiceAccountToken: true },
  };
  const account = {
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { ...metadata(stack), namespace },
    automountServiceAccountToken: false,
  };
  const cronJob = {
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { ...metadata(stack, { [EVERY]: every }), namespace },
    spec: {
      schedule: minutes < 60 ? `*/${minutes} * * * *` : `0 */${minutes / 60} * * *`,
      timeZone: "Etc/UTC",
      concurrencyPolicy: "Forbid",
      // It is spelt out so that `up` resumes a sweep that was suspended by hand.
      suspend: false,
      startingDeadlineSeconds: minutes * 60,
      successfulJobsHistoryLimit: 3,
      failedJobsHistoryLimit: 1,
      jobTemplate: { spec: { activeDeadlineSeconds: LONGEST_RUN_MS / 1000, backoffLimit: 1, template } },
    },
  };
  return [account, cronJob];
}
