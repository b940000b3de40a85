import pLimit from "p-limit";
import pMap from "p-map";
import type { KubeObject } from "../../kube/objects.ts";
import { namespacePath, objectPath, podsPath } from "../../kube/paths.ts";
import { distinctBy } from "../../multimap.ts";
import { formatPorts, intersect, portSet } from "../../reach/connections/ports.ts";
import { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { describeExpectation, namesOf } from "../../reach/expectations.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { remembered } from "../../remembered.ts";
import { Inventory } from "../../sources/inventory.ts";
import type { Expectation } from "../../stack/model/stack.ts";
import { counted } from "../../wording.ts";
import {
  type Attempt,
  connectionOf,
  type ExpectationTrial,
  type Inhabitants,
  judgeTrials,
  type LiveService,
  type ProbeOutcome,
  planTrials,
  TCP,
} from "./expectations.ts";
import { observe, type Pod, type PodSettings, startProbe } from "./probe-pod.ts";
import { type Check, causeOf, type Judgement, worst } from "./result.ts";
import { RUN_LABEL, type VerifyRun } from "./verify-run.ts";

/** A glob can stand for thousands of pairs. So many are tried, after looking at no more than so many. */
const [MOST_PAIRS, MOST_LOOKED_AT] = [5, 50];
const NAMESPACES_AT_ONCE = 12;

interface Plan {
  readonly entry: Expectation;
  /** The trials of each pair of namespaces that is tried. */
  readonly pairs: readonly (readonly ExpectationTrial[])[];
  readonly allPairs: number;
  /** Why the entry cannot pass, whatever those trials find. */
  readonly doubt?: string;
}

/** Tries `expect` entries from probe pods in their real source namespaces. Nothing else is written there. */
export async function tryExpectations(
  run: VerifyRun,
  entries: readonly Expectation[],
  cluster: Snapshot,
  settings: PodSettings,
): Promise<Check[]> {
  if (entries.length === 0) return [];
  const planner = new Planner(run, cluster);
  const plans = await Promise.all(
    entries.map((entry) =>
      planner.plan(entry).catch((error): Plan => ({ entry, pairs: [], allPairs: 0, doubt: causeOf(error) })),
    ),
  );
  const attempts = plans.flatMap(({ pairs }) => pairs.flat()).flatMap((it) => (it.witness ? [it, it.witness] : [it]));
  run.say(`Trying ${counted(entries.length, "expect entry", "expect entries")} from their own namespaces`);
  const sightings = await makeAttempts(run, attempts, settings);
  const sightingOf = (attempt: Attempt) => sightings.get(keyOf(attempt)) as ProbeOutcome;

  return plans.map(({ entry, pairs, allPairs, doubt }) => {
    const connections = pairs.flat().map((trial) => connectionOf(trial, sightingOf(trial)));
    const tried = `${counted(connections.length, "connection")} as predicted, in ${pairs.length} of ${counted(allPairs, "pair")}.`;
    const judgements: Judgement[] = pairs.flatMap((trials) => judgeTrials(entry, trials, sightingOf) ?? []);
    if (doubt) judgements.push({ result: "unknown", detail: doubt });
    const { result = "pass", detail = tried } = worst(judgements) ?? {};
    return { name: describeExpectation(entry), result, detail, connections };
  });
}

class Planner {
  readonly #run: VerifyRun;
  readonly #ofNamespaces: Evaluator;
  readonly #ofPods: Evaluator;
  readonly #read = new Map<string, Promise<Inhabitants>>();

  constructor(run: VerifyRun, cluster: Snapshot) {
    this.#run = run;
    this.#ofNamespaces = new Evaluator(cluster);
    this.#ofPods = new Evaluator(cluster, "workloads");
  }

  async plan(entry: Expectation): Promise<Plan> {
    const names = [...this.#ofNamespaces.snapshot.namespaces.values()]
      .filter(({ labels, object }) => !(RUN_LABEL in labels) && !object?.metadata.deletionTimestamp)
      .map(({ name }) => name);
    const isEnd = namesOf(entry);
    const [sources, targets] = [new Set(names.filter(isEnd.from)), new Set(names.filter(isEnd.to))];
    const allPairs = sources.size * targets.size - sources.intersection(targets).size;
    const pairs: ExpectationTrial[][] = [];
    const seen = new Set<string>();
    let whyNone = "No two namespaces of this cluster match it.";
    let doubt: string | undefined;
    for (const { from, to, isSuspect } of this.#pairsByInterest(entry, sources, targets)) {
      if (pairs.length === MOST_PAIRS || seen.size === MOST_LOOKED_AT) break;
      if (seen.has(`${from} ${to}`)) continue;
      seen.add(`${from} ${to}`);
      const { ports } = this.#ofNamespaces.access(from, to, entry.ports && portSet(entry.ports));
      if (ports.length > 0 && intersect(ports, TCP).length === 0) {
        doubt ??= `The policies let ${from} reach ${to} on ${formatPorts(ports)}, and only TCP can be tried.`;
        continue;
      }
      const target = await this.#inhabitants(to);
      const trials = planTrials(this.#ofPods, entry, await this.#inhabitants(from), target);
      if (trials.length > 0) {
        pairs.push(trials);
        if (isSuspect && trials.every(({ predicted }) => predicted === "closed") && entry.reach === "never") {
          doubt ??= `The policies let some pods of ${from} reach ${to} on ${formatPorts(ports)}, which no running pod can show.`;
        }
      } else {
        const lack = `No pod in ${to} declares a TCP port, and the entry lists none.`;
        whyNone = target.pods.length > 0 ? lack : `No pod is running in ${to}.`;
        if (isSuspect) doubt ??= `The policies break it from ${from} to ${to}, which cannot be tried. ${whyNone}`;
      }
    }
    const others = entry.ports?.filter(({ protocol }) => protocol !== "TCP") ?? [];
    if (others.length > 0) {
      doubt = `${formatPorts(portSet(others))} cannot be tried: a real server need not answer a probe's packet.`;
    }
    return { entry, pairs, allPairs, doubt: doubt ?? (pairs.length > 0 ? undefined : whyNone) };
  }

  /** The pairs that the policies suggest break the entry come first. The rest are spread over both sides. */
  *#pairsByInterest({ reach, ports }: Expectation, sources: Set<string>, targets: Set<string>) {
    const filter = { from: (name: string) => sources.has(name), to: (name: string) => targets.has(name) };
    const asked = ports && portSet(ports);
    const [froms, tos] = [[...sources], [...targets]];
    function* spread(isSuspect: boolean) {
      for (let shift = 0; shift < tos.length; shift++) {
        for (const [index, from] of froms.entries()) {
          const to = tos[(index + shift) % tos.length] as string;
          if (from !== to) yield { from, to, isSuspect };
        }
      }
    }
    if (reach === "never") {
      for (const { from, to } of this.#ofNamespaces.reach({ ...filter, ports: asked }))
        yield { from, to, isSuspect: true };
    } else {
      yield* spread(true)
        .take(10_000)
        .filter(({ from, to }) => this.#ofNamespaces.access(from, to, asked).ports.length === 0);
    }
    yield* spread(false);
  }

  #inhabitants(name: string): Promise<Inhabitants> {
    return remembered(this.#read, name, () =>
      this.#run.ask(async (client) => {
        const inventory = new Inventory({ workloads: true });
        const pods = await client.list<Pod>(podsPath(name), { labelSelector: `!${RUN_LABEL}` });
        inventory.add(
          pods.filter((pod) => pod.status?.phase === "Running" && !pod.metadata.deletionTimestamp),
          name,
        );
        const services = await client.list<LiveService & KubeObject>(`${namespacePath(name)}/services`);
        // Policies do not apply to a pod on its node's network.
        const isOrdinary = (pod: Inhabitants["pods"][number]) => !pod.hostNetwork && pod.instance?.addresses.length;
        return { name, pods: inventory.parts().workloads?.filter(isOrdinary) ?? [], services };
      }),
    );
  }
}

const sourceKey = ({ source: { pod } }: Attempt) => JSON.stringify([pod.namespace, pod.labels]);
const addressOf = ({ target }: Attempt) => target.instance?.addresses[0] ?? "";
const keyOf = (attempt: Attempt) => `${sourceKey(attempt)} ${addressOf(attempt)} ${attempt.port}`;

/** A namespace with a quota gets one probe pod at a time, so that the probes need room for just one. */
async function makeAttempts(
  run: VerifyRun,
  attempts: Attempt[],
  settings: PodSettings,
): Promise<Map<string, ProbeOutcome>> {
  const sightings = new Map<string, ProbeOutcome>();
  let count = 0;
  const probe = async (own: Attempt[]): Promise<ProbeOutcome[]> => {
    const {
      pod: { namespace, labels },
      obstacle,
    } = (own[0] as Attempt).source;
    if (obstacle) return own.map(() => ({ cause: obstacle }));
    const targets = own.map((attempt) => ({ address: addressOf(attempt), port: attempt.port }));
    const pod = await startProbe(run, { ...settings, namespace, name: String(++count), labels, targets });
    const predicted = own.map(({ predicted }) => (predicted === "unknown" ? undefined : predicted === "open"));
    const outcomes = await observe(run, pod, predicted, run.patienceMs / 2);
    await run.ask((client) => client.delete(objectPath(pod)));
    return outcomes.map((outcome) => ({ outcome }));
  };
  const inNamespace = async ([namespace, all]: [string, Attempt[]]) => {
    const quotas = run.ask((client) => client.list(`${namespacePath(namespace)}/resourcequotas`));
    const inTurn = pLimit((await quotas.then(({ length }) => length > 0).catch(() => true)) ? 1 : 4);
    await inTurn.map(Map.groupBy(all, sourceKey).values(), async (own) => {
      const found = await probe(own).catch((error) => own.map(() => ({ cause: causeOf(error) })));
      for (const [index, attempt] of own.entries()) sightings.set(keyOf(attempt), found[index] as ProbeOutcome);
    });
  };
  const byNamespace = Map.groupBy(distinctBy(attempts, keyOf), ({ source }) => source.pod.namespace);
  await pMap(byNamespace, inNamespace, { concurrency: NAMESPACES_AT_ONCE });
  return sightings;
}
