import type { KubeObject } from "../../kube/objects.ts";
import { objectPath } from "../../kube/paths.ts";
import { type ClusterRole, RBAC_GROUP, RBAC_VERSION, type RoleBinding } from "../../kube/rbac.ts";
import { durationMs } from "../../stack/model/expiry.ts";
import { GATE_DOMAIN, MANAGED, MANAGED_BY_LABEL, OWNER, PART } from "../../stack/model/labels.ts";
import { SWEEP_NAMESPACE } from "../../stack/model/names.ts";
import type { Stack } from "../../stack/model/stack.ts";
import {
  type AdmissionObject,
  type AdmissionRules,
  admissionObjects,
  EVERY_WRITE,
  NAMESPACE_RESOURCES,
  POLICY_WRITES,
} from "../guard/admission.ts";
import { callerIsOneOf, literal, METADATA_VARIABLES, valueIn } from "../guard/cel.ts";
import { LABEL_OF_RECORD } from "../guard/records.ts";
import { nodePod } from "./node-pod.ts";
import { SWEEP_SCRIPT } from "./script.generated.ts";

/** The sweep in the cluster: a CronJob that ends lapsed joins and grants, its account, and that account's rights. */

export const SWEEP_ACCOUNT = { kind: "ServiceAccount", namespace: SWEEP_NAMESPACE, name: "nsjoin-sweep" } as const;
export const SWEEP_PATH = objectPath({ apiVersion: "batch/v1", kind: "CronJob", metadata: SWEEP_ACCOUNT });
/** The CronJob's annotation that says how often it runs, as a duration. */
export const EVERY = "nsjoin/every";
/** A run that takes longer is stopped, so that it cannot keep the next from starting. */
export const LONGEST_RUN_MS = 240_000;

/** What is read of the live CronJob. */
export interface CronJob extends KubeObject {
  readonly spec?: {
    readonly suspend?: boolean;
    readonly jobTemplate?: { spec?: { template?: { spec?: { containers?: { image?: string }[] } } } };
  };
  readonly status?: { readonly lastSuccessfulTime?: string };
}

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

const isKept = (field: string) => `object.metadata.?${field}.orValue([]) == oldObject.metadata.?${field}.orValue([])`;

/**
 * RBAC lets the sweep patch any namespace and delete any policy, and this leaves it only the taking away of joins.
 * Admission has no clock, so it cannot ask that a join has lapsed, and the sweep may never remove a revocation.
 */
function sweepConfinement(): AdmissionRules {
  return {
    name: SWEEP_ACCOUNT.name,
    watches: [
      { group: "", resources: NAMESPACE_RESOURCES, operations: EVERY_WRITE },
      { ...POLICY_WRITES, operations: EVERY_WRITE },
    ],
    when: callerIsOneOf([SWEEP_ACCOUNT]),
    variables: {
      ...METADATA_VARIABLES,
      // An owner reference would have the garbage collector delete the namespace. A record says when its join ends, so
      // the join would last for ever if the record went before the label.
      endsJoins: `request.kind.kind == "Namespace" && request.operation == "UPDATE"
        && ${isKept("ownerReferences")} && ${isKept("finalizers")}
        && size(variables.setLabels + variables.setAnnotations) == 0
        && variables.lostLabels.all(k, k.contains(${literal(GATE_DOMAIN)}))
        && variables.lostAnnotations.all(k, ${LABEL_OF_RECORD} != k && !(${LABEL_OF_RECORD} in variables.labels))`,
      deletesJoinPolicy: `request.kind.kind == "NetworkPolicy" && request.operation == "DELETE"
        && ${valueIn("variables.oldLabels", MANAGED_BY_LABEL)} == ${literal(MANAGED[MANAGED_BY_LABEL])}
        && ${valueIn("variables.oldAnnotations", PART)} == "join"`,
    },
    validations: [
      {
        allow: "variables.endsJoins || variables.deletesJoinPolicy",
        message: literal("The sweep may only take a join away: its label, its records and its policies."),
      },
    ],
  };
}
