import type { Labels } from "../kube/objects.ts";
import { GENERATED } from "../reach/snapshot/controllers.ts";
import type { Workload } from "../reach/snapshot/snapshot.ts";
import { controllerSchema, cronJobSchema, identitySchema, podSchema, podStatusSchema, type Read } from "./schemas.ts";

/** A workload as its own object declares it, before the rest of the source is known. */
export interface DeclaredWorkload extends Workload {
  /** The numbers that a StatefulSet or an indexed Job gives its pods. */
  readonly indexes?: { readonly first: number; readonly count: number };
}

/** The pod or pod template of an object, or undefined for a Deployment's past revision. */
export function workloadOf(kind: string, read: Read): DeclaredWorkload | undefined {
  const { name: ownName, generateName, namespace, ownerReferences } = read(identitySchema).metadata;
  const name = ownName ?? generateName ?? "";
  // A node owns all of its static pods, which have nothing else in common.
  const owner = ownerReferences?.find(({ controller, kind }) => controller && kind !== "Node");
  const spec =
    kind === "Pod"
      ? undefined
      : (kind === "CronJob" ? read(cronJobSchema).spec.jobTemplate : read(controllerSchema)).spec;
  if (owner && spec?.replicas === 0) return undefined;

  const pod = spec?.template ?? read(podSchema);
  const { containers = [], initContainers = [], hostNetwork = false, nodeName } = pod.spec ?? {};
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === "Always");
  const ports = [...containers, ...sidecars]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ name, protocol = "TCP", containerPort: port }) => (port ? [{ name, protocol, port }] : []));
  const common = {
    namespace: namespace || "default",
    labels: pod.metadata?.labels ?? {},
    namedPorts: ports.flatMap(({ name, protocol, port }) => (name ? [{ name, protocol, port }] : [])),
    ports: ports.map(({ protocol, port }) => ({ protocol, port })),
    hostNetwork,
    ...injectionOf(pod.metadata?.annotations),
  };
  if (!spec) {
    const instance = { name, addresses: addressesOf(read), node: nodeName };
    return { ...common, name: owner?.name ?? name, kind: owner?.kind ?? kind, instance };
  }
  const count = kind === "StatefulSet" ? spec.replicas : spec.completions;
  const isIndexed = kind === "StatefulSet" || spec.completionMode === "Indexed";
  return {
    ...common,
    name,
    kind,
    controller: owner && ["Deployment", "CronJob"].includes(owner.kind) ? owner.name : undefined,
    labels: { ...(spec.manualSelector !== true && addedLabels(kind, ownName)), ...common.labels },
    ...(isIndexed && { indexes: { first: spec.ordinals?.start ?? 0, count: Number(count) || 1 } }),
  };
}

function injectionOf(annotations: Record<string, unknown> = {}): Pick<Workload, "injection"> {
  const [linkerd, istio] = ["linkerd.io/inject", "sidecar.istio.io/inject"].map((key) => annotations[key]?.toString());
  return linkerd || istio ? { injection: { linkerd, istio } } : {};
}

function addressesOf(read: Read): string[] {
  const { phase, podIP, podIPs } = read(podStatusSchema).status ?? {};
  if (phase === "Succeeded" || phase === "Failed") return [];
  return podIPs?.map(({ ip }) => ip) ?? (podIP ? [podIP] : []);
}

/** The labels that a controller gives every pod of its template. */
function addedLabels(kind: string, name = GENERATED): Labels {
  const ofJob = (job: string) => ({
    "job-name": job,
    "batch.kubernetes.io/job-name": job,
    "controller-uid": GENERATED,
    "batch.kubernetes.io/controller-uid": GENERATED,
  });
  const byKind: Record<string, Labels> = {
    Deployment: { "pod-template-hash": GENERATED },
    StatefulSet: { "controller-revision-hash": GENERATED },
    DaemonSet: { "controller-revision-hash": GENERATED, "pod-template-generation": GENERATED },
    Job: ofJob(name),
    CronJob: ofJob(GENERATED),
  };
  return byKind[kind] ?? {};
}

/** The workloads of a whole source. `selected` holds the label values that its selectors name. */
export function podsOf(declared: readonly DeclaredWorkload[], selected: ReadonlySet<string>): Workload[] {
  const key = ({ kind, namespace, name }: Workload) => `${kind} ${namespace}/${name}`;
  const controllers = new Map(declared.filter(({ controller }) => controller).map((it) => [key(it), it.controller]));
  const namedIndexes = new Set([...selected].flatMap((value) => /(?:^|-)(\d+)$/.exec(value)?.[1] ?? []).map(Number));
  return declared.flatMap(({ indexes, ...workload }) => {
    const controller = controllers.get(key(workload)) ?? deploymentOf(workload);
    if (!indexes) return [{ ...workload, controller }];
    return tellingIndexes(indexes, namedIndexes).map((index) => ({
      ...workload,
      controller,
      labels: { ...workload.labels, ...indexLabels(workload, index) },
    }));
  });
}

/** A Deployment names each ReplicaSet after itself and the hash, so a dump of pods alone still shows the Deployment. */
function deploymentOf({ kind, name, labels }: Workload): string | undefined {
  const suffix = `-${labels["pod-template-hash"]}`;
  return kind === "ReplicaSet" && name.endsWith(suffix) ? name.slice(0, -suffix.length) : undefined;
}

/** Each index that a selector may name, and one that stands for all the others. */
function tellingIndexes({ first, count }: { first: number; count: number }, named: ReadonlySet<number>): number[] {
  let other = first;
  while (named.has(other)) other++;
  return [...named, other].filter((index) => index >= first && index < first + count).sort((a, b) => a - b);
}

function indexLabels({ kind, name }: Workload, index: number): Labels {
  return kind === "StatefulSet"
    ? { "statefulset.kubernetes.io/pod-name": `${name}-${index}`, "apps.kubernetes.io/pod-index": String(index) }
    : { "batch.kubernetes.io/job-completion-index": String(index) };
}
