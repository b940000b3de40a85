import { Failure } from "../../failure.ts";
import type { KubeObject, NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName, namespacePath, policiesPath, policyPath } from "../../kube/paths.ts";
import { distinctBy } from "../../multimap.ts";
import { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import { surroundingsOf } from "../../reach/snapshot/surroundings.ts";
import { isJoinPolicy } from "../../stack/lifecycle/granted-contents.ts";
import { stackManifests } from "../../stack/manifests/stack.ts";
import { LIFETIME_LABEL, MANAGED_BY_LABEL, parseGateLabel } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { counted, someOf } from "../../wording.ts";
import { ifForbidden } from "../client/client.ts";
import {
  DATABASE,
  END_OF_JOIN,
  type Feature,
  type FeatureTrial,
  NAMED_PORT,
  NEIGHBOUR,
  type PodName,
} from "./features.ts";
import { assertRunning, OPEN, observe, type Pod, type PodSettings, startProbe } from "./probe-pod.ts";
import type { Target } from "./probe-script.ts";
import {
  type Check,
  causeOf,
  describeConnection,
  predict,
  probeWorkload,
  type TriedConnection,
  worst,
} from "./result.ts";
import type { VerifyRun } from "./verify-run.ts";

interface Node extends KubeObject {
  readonly spec?: { readonly unschedulable?: boolean; readonly taints?: readonly { readonly effect: string }[] };
}

/** The outcome of each trial, by `keyOf`. */
type Outcomes = ReadonlyMap<string, string>;

const keyOf = ({ from, to, port }: FeatureTrial) => `${from} ${to} ${port}`;

/** Creates the scratch stack's namespaces, with the labels of its joins. They have no owner and no lifetime. */
export async function createScratchNamespaces(run: VerifyRun, scratch: Stack): Promise<NamespaceObject[]> {
  const created: NamespaceObject[] = [];
  for (const { metadata } of stackManifests(scratch).filter(({ kind }) => kind === "Namespace")) {
    const { [LIFETIME_LABEL]: _lifetime, [MANAGED_BY_LABEL]: _manager, ...labels } = metadata.labels ?? {};
    created.push(await run.createNamespace(metadata.name, labels));
  }
  return created;
}

interface Scratch extends PodSettings {
  readonly stack: Stack;
  readonly namespaces: readonly NamespaceObject[];
  /** The cluster's policies of other APIs may reach into the scratch namespaces. */
  readonly cluster: Snapshot;
}

/** Tries every connection without policies, then with them, and then after a join has ended. */
export async function tryFeatures(run: VerifyRun, scratch: Scratch, features: readonly Feature[]) {
  const checks: Check[] = [];
  const all = [...features, END_OF_JOIN];
  const pods = new Pods(
    run,
    all.flatMap(({ trials }) => trials),
  );
  try {
    run.say("Starting probe pods in scratch namespaces");
    await pods.start(scratch);
    run.say("Trying each connection without policies");
    const baseline = await pods.observe(pods.trials.map((trial) => ({ ...trial, isOpen: true })));
    const listed = scratch.namespaces.map(({ metadata }) =>
      run.ask((client) => client.list<NetworkPolicy>(policiesPath(metadata.name))),
    );
    const foreign = (await Promise.all(listed)).flat();
    const others = [
      ...foreign.map(namespacedName),
      ...scratch.cluster.otherPolicies.map((it) => `${it.kind} ${it.name}`),
    ];
    const hint = others.length > 0 ? ` Policies that verify did not write may be the cause: ${someOf(others, 3)}.` : "";

    const judge = async (phase: readonly Feature[], namespaces: readonly NamespaceObject[], own: NetworkPolicy[]) => {
      const parts = { ...surroundingsOf(scratch.cluster), namespaces, policies: [...foreign, ...own] };
      const evaluator = new Evaluator(snapshotOf(parts), "workloads");
      const predicted = (trial: FeatureTrial) => prediction(evaluator, trial, (role) => run.namespaceName(role));
      const isTelling = (trial: FeatureTrial) =>
        baseline.get(keyOf(trial)) === OPEN && predicted(trial) === (trial.isOpen ? "open" : "closed");
      const outcomes = await pods.observe(phase.flatMap(({ trials }) => trials).filter(isTelling));
      for (const feature of phase) checks.push(checkOf(feature, { baseline, outcomes, predicted, hint }));
    };

    run.say("Trying them with nsjoin's policies");
    const policies = stackManifests(scratch.stack).filter((object) => object.kind === "NetworkPolicy");
    await Promise.all(policies.map((policy) => run.ask((client) => client.apply(policyPath(policy.metadata), policy))));
    await judge(features, scratch.namespaces, policies);

    const join = checks.find(({ name }) => name === "a join");
    if (join?.result !== "pass") throw new Failure("It can be tried only where a join works.");
    run.say("Ending a join");
    const joiner = run.namespaceName("joiner");
    const ofJoins = policies.filter((policy) => policy.metadata.namespace === joiner && isJoinPolicy(policy));
    const namespaces = await Promise.all(
      scratch.namespaces.map((it) => (it.metadata.name === joiner ? removeGateLabels(run, it) : it)),
    );
    for (const { metadata } of ofJoins) await run.ask((client) => client.delete(policyPath(metadata)));
    await judge(
      [END_OF_JOIN],
      namespaces,
      policies.filter((policy) => !ofJoins.includes(policy)),
    );
  } catch (error) {
    const detail = causeOf(error);
    for (const { name } of all.slice(checks.length)) checks.push({ name, result: "unknown", detail, connections: [] });
  }
  return { checks, nodes: pods.nodes };
}

function removeGateLabels(run: VerifyRun, { metadata }: NamespaceObject): Promise<NamespaceObject> {
  const keys = Object.keys(metadata.labels ?? {}).filter(parseGateLabel);
  const labels = Object.fromEntries(keys.map((key) => [key, null]));
  return run.ask((client) => client.patch(namespacePath(metadata.name), { metadata: { labels } }));
}

/** Where the DNS server runs is the very thing in question, so its answer is not left to the evaluator. */
export function prediction(evaluator: Evaluator, { from, to, port }: FeatureTrial, nameOf: (role: string) => string) {
  if (to === "DNS") return "open";
  const workload = (name: PodName) => {
    const [role = "", app = ""] = name.split("/");
    const namedPorts = [{ name: NAMED_PORT.name, protocol: "TCP" as const, port: Number(NAMED_PORT.port.slice(4)) }];
    return { ...probeWorkload(nameOf(role), { app }), namedPorts };
  };
  return predict(evaluator, workload(from), workload(to), port);
}

interface Evidence {
  readonly baseline: Outcomes;
  readonly outcomes: Outcomes;
  predicted(trial: FeatureTrial): TriedConnection["predicted"];
  /** What else may have closed or opened a connection. */
  readonly hint: string;
}

function checkOf({ name, trials }: Feature, { baseline, outcomes, predicted, hint }: Evidence): Check {
  const judged = trials.map((trial) => {
    const { from, to, port, isOpen } = trial;
    const connection = { from, to, port, predicted: predicted(trial), outcome: outcomes.get(keyOf(trial)) };
    const as = (result: Check["result"], words = "") => ({
      connection,
      result,
      detail: `${describeConnection(connection)} ${words}`,
    });
    const before = baseline.get(keyOf(trial));
    if (before !== OPEN) return as("unknown", `failed even without nsjoin's policies (${before}).${hint}`);
    if (connection.outcome === undefined) return as("unknown", `is not decided by nsjoin's policies alone.${hint}`);
    if ((connection.outcome === OPEN) === isOpen) return as("pass");
    if (!isOpen) return as("fail", "got through, and the policies deny it.");
    const advice = to === "DNS" ? " Set the stack's platform, or list the DNS server under dns.cidrs." : "";
    return as("fail", `was blocked (${connection.outcome}), and the policies should allow it.${advice}`);
  });
  const { result = "pass", detail = `${counted(trials.length, "connection")} as predicted.` } = worst(judged) ?? {};
  return { name, result, detail, connections: judged.map(({ connection }) => connection) };
}

/** The pods that some trials need. Each client tries all of its connections again and again. */
class Pods {
  readonly trials: readonly FeatureTrial[];
  readonly #run: VerifyRun;
  readonly #running = new Map<PodName, Pod>();

  constructor(run: VerifyRun, trials: readonly FeatureTrial[]) {
    this.#run = run;
    this.trials = distinctBy(trials, keyOf);
  }

  get nodes(): string[] {
    return [...new Set([...this.#running.values()].flatMap(({ spec }) => spec.nodeName ?? []))].sort();
  }

  /** The servers go first, because a client is told their addresses. */
  async start({ image, platform }: PodSettings): Promise<void> {
    const start = async (pod: PodName, request: object) => {
      const [role = "", name = ""] = pod.split("/");
      const common = { namespace: this.#run.namespaceName(role), name, labels: { app: name }, image, platform };
      this.#running.set(pod, await startProbe(this.#run, { ...common, ...request }));
    };
    const servers = [...Map.groupBy(this.trials, ({ to }) => to)].map(([pod, trials]) => {
      const ports = [...new Set(trials.map(({ port }) => port))];
      const listen = ports.map((port) => (port === NAMED_PORT.port ? NAMED_PORT : { port }));
      return pod === "DNS" ? undefined : start(pod, { listen });
    });
    const [hasSeveralNodes] = await Promise.all([this.#hasSeveralNodes(), ...servers]);
    const node = this.#running.get(DATABASE)?.spec.nodeName;
    const targetOf = ({ to, port }: FeatureTrial): Target =>
      to === "DNS" ? to : { address: this.#running.get(to)?.status?.podIP ?? "", port };
    const clients = [...this.#byClient()].map(([pod, trials]) => {
      const placement = hasSeveralNodes && node ? { operator: pod === NEIGHBOUR ? "In" : "NotIn", node } : undefined;
      return start(pod, { targets: trials.map(targetOf), placement });
    });
    await Promise.all(clients);
  }

  /** The outcomes of these trials, once they are as each says, or the plugin has had its time. */
  async observe(wanted: readonly FeatureTrial[]): Promise<Outcomes> {
    const isOpen = new Map(wanted.map((trial) => [keyOf(trial), trial.isOpen]));
    const seen = [...this.#byClient()].map(async ([name, trials]) => {
      const [pod, keys] = [this.#running.get(name) as Pod, trials.map(keyOf)];
      if (!keys.some((key) => isOpen.has(key))) return [];
      const outcomes = await observe(
        this.#run,
        pod,
        keys.map((key) => isOpen.get(key)),
      );
      return keys.flatMap((key, index) => (isOpen.has(key) ? [[key, outcomes[index] ?? ""] as const] : []));
    });
    const outcomes = new Map((await Promise.all(seen)).flat());
    await Promise.all([...this.#running.values()].map((pod) => assertRunning(this.#run, pod)));
    return outcomes;
  }

  #byClient(): Map<PodName, FeatureTrial[]> {
    return Map.groupBy(this.trials, ({ from }) => from);
  }

  /** Whether a second node would take a probe pod. A login that may not list nodes leaves it to the scheduler. */
  async #hasSeveralNodes(): Promise<boolean> {
    const nodes = await this.#run.ask((client) =>
      client.list<Node>("/api/v1/nodes", { labelSelector: "kubernetes.io/os=linux" }).catch(ifForbidden([])),
    );
    const isUsable = ({ spec }: Node) =>
      !spec?.unschedulable && !spec?.taints?.some(({ effect }) => /^No/.test(effect));
    return nodes.filter(isUsable).length > 1;
  }
}
