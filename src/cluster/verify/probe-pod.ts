import { Failure } from "../../failure.ts";
import type { KubeObject, Labels } from "../../kube/objects.ts";
import { namespacedName, namespacePath, objectPath } from "../../kube/paths.ts";
import { parseQuantity } from "../../kube/quantity.ts";
import type { LimitRange, ResourceList } from "../../kube/resource-limits.ts";
import type { Platform } from "../../stack/model/stack.ts";
import { CONTAINER, nodePod } from "../../tenancy/sweep/node-pod.ts";
import { hasStatus, ifForbidden } from "../client/client.ts";
import { type ProbedPort, probeScript, type Round, type Target } from "./probe-script.ts";
import { RUN_LABEL, type VerifyRun } from "./verify-run.ts";

/** Starting probe pods, and reading from their logs what they see. */

export interface Pod extends KubeObject {
  readonly spec: { readonly nodeName?: string; readonly containers: readonly { readonly name: string }[] };
  readonly status?: {
    readonly phase?: string;
    readonly podIP?: string;
    readonly message?: string;
    readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
    readonly containerStatuses?: readonly { readonly state?: Record<string, { reason?: string; message?: string }> }[];
  };
}

export interface PodSettings {
  readonly image?: string;
  readonly platform: Platform;
}

interface ProbeRequest extends PodSettings {
  readonly namespace: string;
  /** It is made unique with the run's id. */
  readonly name: string;
  readonly labels?: Labels;
  readonly listen?: readonly { readonly port: ProbedPort; readonly name?: string }[];
  readonly targets?: readonly Target[];
  /** Whether it must run on a node (`In`), or on any other (`NotIn`). Default: anywhere. */
  readonly placement?: { readonly operator: "In" | "NotIn"; readonly node: string };
}

export const OPEN = "open";

const RESOURCES = { cpu: "100m", memory: "96Mi" };
/** Refusals that pass by themselves, in a namespace that is new or whose quota is being counted. */
const PASSING_REFUSAL = /service ?account|quota|uid-range/i;
const HOPELESS = /ErrImage|ImagePullBackOff|InvalidImageName|CreateContainer|RunContainerError/;

/** Creates a probe pod, and waits until it runs. Throws a Failure with the cause if it will not. */
export async function startProbe(run: VerifyRun, request: ProbeRequest): Promise<Pod> {
  const limits = await run.ask((client) =>
    client.list<LimitRange>(`${namespacePath(request.namespace)}/limitranges`).catch(ifForbidden([])),
  );
  const manifest = probeManifest(run, request, resourcesWithin(limits));
  const giveUp = Date.now() + run.patienceMs / 2;
  await run.until(
    () => `${request.namespace} to take a probe pod`,
    () =>
      run.create(manifest).catch((error) => {
        if (!hasStatus(error, 403) || !PASSING_REFUSAL.test(error.message) || Date.now() > giveUp) throw error;
        return undefined;
      }),
  );
  let state = "";
  return run.until(
    () => `the probe pod ${namespacedName(manifest)} to start. ${state || "No node has taken it"}`,
    async (client) => {
      const pod = await client.get<Pod>(objectPath(manifest));
      state = whyNotRunning(pod);
      if (!pod || ["Failed", "Succeeded"].includes(pod.status?.phase ?? "") || HOPELESS.test(state)) {
        const advice = /Image/.test(state) ? " Name a Node image that the cluster can pull with --image." : "";
        throw new Failure(`The probe pod ${namespacedName(manifest)} cannot run. ${state}.${advice}`);
      }
      const added = pod.spec.containers.find(({ name }) => name !== CONTAINER);
      if (added)
        throw new Failure(`Something adds the container ${added.name} to probe pods, and it may answer for them.`);
      return pod.status?.phase === "Running" && pod.status.podIP ? pod : undefined;
    },
  );
}

function probeManifest(run: VerifyRun, request: ProbeRequest, resources: ResourceList): Pod {
  const { namespace, name, labels, listen = [], targets = [], placement, image, platform } = request;
  const seconds = Math.ceil((run.deadline - Date.now()) / 1000) + 10;
  const ports = listen.map(({ port, name }) => ({
    name,
    protocol: port.slice(0, 3),
    containerPort: Number(port.slice(4)),
  }));
  const { annotations, spec } = nodePod({
    script: probeScript({ listen: listen.map(({ port }) => port), targets, seconds }),
    image,
    platform,
    resources: { requests: resources, limits: resources },
    container: { ports, env: [{ name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } }] },
  });
  const onNode = placement && { key: "metadata.name", operator: placement.operator, values: [placement.node] };
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields: [onNode] }] },
  };
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      namespace,
      name: `nsjoin-verify-${run.id}-${name}`,
      labels: { ...labels, [RUN_LABEL]: run.id, "istio.io/dataplane-mode": "none" },
      annotations,
      ownerReferences: [run.owner],
    },
    spec: {
      ...spec,
      automountServiceAccountToken: false,
      activeDeadlineSeconds: seconds,
      terminationGracePeriodSeconds: 1,
      // Nothing ever sets this condition, so the pod is never ready, and Services send it no traffic.
      readinessGates: [{ conditionType: "nsjoin/never-ready" }],
      ...(onNode && { affinity: { nodeAffinity } }),
    },
  };
  return pod;
}

/** A probe's usual resources, raised or lowered as the namespace's LimitRanges demand. */
export function resourcesWithin(ranges: readonly LimitRange[]): ResourceList {
  const bounds = ranges.flatMap(({ spec }) => spec.limits).filter(({ type }) => type === "Container" || type === "Pod");
  const isBelow = (a: string, b: string) => (parseQuantity(a) ?? 0n) < (parseQuantity(b) ?? 0n);
  const resources: ResourceList = {};
  for (let [name, amount] of Object.entries(RESOURCES)) {
    for (const { min, max } of bounds) {
      if (min?.[name] && isBelow(amount, min[name])) amount = min[name];
      if (max?.[name] && isBelow(max[name], amount)) amount = max[name];
    }
    resources[name] = amount;
  }
  return resources;
}

function whyNotRunning(pod: Pod | undefined): string {
  if (!pod) return "It was deleted";
  const { message, conditions = [], containerStatuses = [] } = pod.status ?? {};
  const [state] = containerStatuses.flatMap(({ state }) => state?.waiting ?? state?.terminated ?? []);
  const unscheduled = conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  const words = [message, state?.reason, state?.message, unscheduled?.message].filter(Boolean).join(": ");
  return words
    .replace(/\s+/g, " ")
    .slice(0, 400)
    .replace(/[. ]+$/, "");
}

/** Throws unless the pod still runs. A pod that has ended refuses connections just as a policy does. */
export async function assertRunning(run: VerifyRun, pod: Pod): Promise<void> {
  const live = await run.ask((client) => client.get<Pod>(objectPath(pod)));
  if (live?.status?.phase === "Running" && !live.metadata.deletionTimestamp) return;
  throw new Failure(
    `The probe pod ${namespacedName(pod)} ended early. ${whyNotRunning(live) || "It is being deleted"}.`,
  );
}

/** How many rounds in a row must agree. */
const STEADY = 3;

/**
 * What a pod sees from now on, for each of its targets. A plugin takes a while to follow a change, so this waits
 * until the outcomes are steadily as `predicted`, where true is open, or until the patience is used up.
 */
export async function observe(
  run: VerifyRun,
  pod: Pod,
  predicted: readonly (boolean | undefined)[],
  patienceMs = run.patienceMs,
): Promise<string[]> {
  const giveUp = Date.now() + patienceMs;
  const rounds = new Map<number, Round["outcomes"]>();
  let earlier: number | undefined;
  let trouble = "";
  return run.until(
    () => `the results of the probe pod ${namespacedName(pod)}${trouble}`,
    async (client) => {
      const query = { container: CONTAINER, tailLines: "1" };
      const line = await client
        .request<Round>("GET", `${objectPath(pod)}/log`, { query, accept: "*/*", retry: false })
        .catch((error: Error) => {
          if (hasStatus(error, 403)) throw error;
          // A log that is still empty is no JSON.
          trouble = hasStatus(error, 200) ? "" : `. ${error.message}`;
        });
      // The round that was under way at the first look began before it.
      earlier ??= line ? line.round + 1 : undefined;
      if (line && earlier && line.round > earlier) rounds.set(line.round, line.outcomes);
      else await assertRunning(run, pod);
      const latest = [...rounds.values()].slice(-STEADY).reverse();
      if (latest.length < STEADY) return undefined;
      const isSurprise = (outcome: string, index: number) =>
        (outcome === OPEN) !== (predicted[index] ?? outcome === OPEN);
      if (Date.now() < giveUp && latest.some((outcomes) => outcomes.some(isSurprise))) return undefined;
      await assertRunning(run, pod);
      return predicted.map((_, index) => {
        const seen = latest.map((outcomes) => outcomes[index] ?? "");
        return seen.find((outcome) => isSurprise(outcome, index)) ?? seen[0] ?? "";
      });
    },
  );
}
