import type { Labels } from "../../kube/objects.ts";
import type { Snapshot, Workload } from "./snapshot.ts";

/** Stands for a label value that a controller makes up, such as a hash, and that a template therefore cannot show. */
export const GENERATED = "generated";

/** Controllers give these a new value for each pod, revision or run. */
const CHANGING_LABELS = new Set([
  "pod-template-hash",
  "pod-template-generation",
  "controller-revision-hash",
  "controller-uid",
  "batch.kubernetes.io/controller-uid",
  "batch.kubernetes.io/job-completion-index",
  "statefulset.kubernetes.io/pod-name",
  "apps.kubernetes.io/pod-index",
]);

/** The labels by which a selector can pick a workload's pods, now and after its next rollout or run. */
export function lastingLabels({ labels, kind, controller }: Pick<Workload, "labels" | "kind" | "controller">): Labels {
  const isRun = kind === "CronJob" || (kind === "Job" && controller !== undefined);
  const changes = (key: string) => CHANGING_LABELS.has(key) || (isRun && /(^|\/)job-name$/.test(key));
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !changes(key)));
}

/**
 * The snapshot with workloads as people name them: a Deployment with its ReplicaSets and their pods, and a CronJob
 * with its Jobs. A template is left out where a running pod shows the same and more, such as its address.
 */
export function byController(snapshot: Snapshot): Snapshot {
  const identity = (pod: Workload) =>
    JSON.stringify([pod.namespace, pod.name, Object.entries(lastingLabels(pod)).sort(), pod.namedPorts]);
  const renamed = snapshot.workloads.map((pod) => ({ ...pod, name: pod.controller ?? pod.name }));
  const running = new Set(renamed.filter(({ instance }) => instance?.addresses.length).map(identity));
  return {
    ...snapshot,
    workloads: renamed.filter((pod) => pod.instance?.addresses.length || !running.has(identity(pod))),
  };
}
