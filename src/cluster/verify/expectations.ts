import type { Labels } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { matches, requirements } from "../../kube/selector.ts";
import { distinctBy } from "../../multimap.ts";
import {
  ALL_PORTS,
  intersect,
  type PortSet,
  portSet,
  subtract,
  union,
  wholeProtocol,
} from "../../reach/connections/ports.ts";
import type { Evaluator } from "../../reach/evaluator/evaluator.ts";
import { selectionsIn } from "../../reach/snapshot/ordered-policy.ts";
import type { Snapshot, Workload } from "../../reach/snapshot/snapshot.ts";
import type { Expectation } from "../../stack/model/stack.ts";
import { OPEN } from "./probe-pod.ts";
import type { ProbedPort } from "./probe-script.ts";
import {
  describeConnection,
  endOf,
  type Judgement,
  predict,
  probeWorkload,
  type TriedConnection,
  worst,
} from "./result.ts";

/** Which connections test an `expect` entry between two namespaces, and what their outcomes say of it. */

export interface LiveService {
  readonly metadata: { readonly name: string };
  readonly spec: {
    readonly selector?: Labels;
    readonly publishNotReadyAddresses?: boolean;
    readonly ports?: readonly { readonly protocol?: string; readonly targetPort?: number | string }[];
  };
}

/** What runs in a namespace. */
export interface Inhabitants {
  readonly name: string;
  readonly pods: readonly Workload[];
  readonly services: readonly LiveService[];
}

/** A probe pod that stands for the pods of a namespace that policies cannot tell apart. */
interface ProbeSource {
  readonly pod: Workload;
  /** Why it may not be started. */
  readonly obstacle?: string;
}

export interface Attempt {
  readonly source: ProbeSource;
  readonly target: Workload;
  readonly port: ProbedPort;
  readonly predicted: TriedConnection["predicted"];
}

export interface ExpectationTrial extends Attempt {
  /** The same port, tried from where the policies allow it. It shows whether anything listens there. */
  readonly witness?: Attempt;
  /** Trials of one group answer one question, which one telling trial settles. */
  readonly group: string;
}

/** What an attempt found, or why it could not be made. */
export type ProbeOutcome = { readonly outcome: string } | { readonly cause: string };

export const TCP = [wholeProtocol("TCP")];
/** A `never` is tried against so many pods. Each port of an `always` is tried. */
const MOST_GROUPS = 6;
const MOST_IN_GROUP = 3;

/** The sources of a namespace. They bear only the labels that some policy reads, so that little else selects them. */
export function sourcesIn({ name, pods, services }: Inhabitants, snapshot: Snapshot): ProbeSource[] {
  const keys = keysRead(snapshot, name);
  const labelSets = pods.map(({ labels }) => Object.entries(labels).filter(([key]) => keys.has(key)));
  const distinct = new Map((pods.length > 0 ? labelSets : [[]]).map((labels) => [String(labels.sort()), labels]));
  return [...distinct.values()].map((entries) => {
    const pod = probeWorkload(name, Object.fromEntries(entries));
    const service = services.find((it) => it.spec.publishNotReadyAddresses && selects(it, pod));
    const obstacle = `The Service ${name}/${service?.metadata.name} has publishNotReadyAddresses, so it would send traffic to a probe pod.`;
    return service ? { pod, obstacle } : { pod };
  });
}

function keysRead({ policies, otherPolicies }: Snapshot, namespace: string): Set<string> {
  const selectors = policies.flatMap(({ metadata, spec }) => {
    const peers = (spec.ingress ?? []).flatMap(({ from = [] }) => from);
    const isOwn = metadata.namespace === namespace;
    const own = isOwn && policyTypes(spec).includes("Egress") ? [spec.podSelector] : [];
    return [...own, ...peers.filter((peer) => isOwn || peer.namespaceSelector).map((peer) => peer.podSelector)];
  });
  const others = otherPolicies.flatMap(selectionsIn).flatMap(({ pods, patterns = [] }) => [...pods, ...patterns]);
  return new Set([...selectors.flatMap(requirements), ...others].map(({ key }) => key));
}

function selects({ spec: { selector } }: LiveService, pod: Workload): boolean {
  return Object.keys(selector ?? {}).length > 0 && matches({ matchLabels: selector }, pod.labels);
}

/** The connections that best test an entry from one namespace to another. Only TCP shows that a stranger's port is open. */
export function planTrials(
  evaluator: Evaluator,
  entry: Expectation,
  from: Inhabitants,
  to: Inhabitants,
): ExpectationTrial[] {
  const { snapshot } = evaluator;
  const asked = intersect(entry.ports ? portSet(entry.ports) : ALL_PORTS, TCP);
  const sources = sourcesIn(from, snapshot);
  const targets = distinctBy(to.pods, ({ name }) => name);
  const attempt = (source: ProbeSource, target: Workload, port: ProbedPort): Attempt => ({
    source,
    target,
    port,
    predicted: predict(evaluator, source.pod, target, port),
  });

  const declared = targets.flatMap((target) => portsOf(target, to, asked).map((port) => ({ target, port })));
  // A pod can listen on a port without saying so.
  const undeclared = (entry.ports ? asked : [])
    .filter((range) => targets.every((target) => portsOf(target, to, [range]).length === 0))
    .flatMap(({ first }) => targets.map((target) => ({ target, port: `TCP/${first}` as ProbedPort })));
  // An `always` must not pass on one port of a range while the policies close another.
  const allowed = (source: ProbeSource, target: Workload) =>
    evaluator.access(endOf(evaluator, source.pod), endOf(evaluator, target), asked).ports;
  if (entry.reach === "always" && entry.ports) {
    const open = sources.flatMap((source) => targets.map((target) => allowed(source, target))).reduce(union, []);
    for (const { first } of subtract(asked, open)) {
      undeclared.push(...targets.map((target) => ({ target, port: `TCP/${first}` as ProbedPort })));
    }
  }
  const attempts = sources.flatMap((source) => {
    const known = [...declared, ...undeclared].map(({ target, port }) => attempt(source, target, port));
    if (entry.reach === "always" || known.some(({ predicted }) => predicted === "open")) return known;
    // A `never` must not pass on other ports while the policies open one that no pod declares.
    const holes = targets.flatMap((target) => {
      const [hole] = allowed(source, target);
      return hole ? [attempt(source, target, `TCP/${hole.first}`)] : [];
    });
    return [...known, ...holes];
  });

  const groupOf = ({ target, port, predicted }: Attempt) => {
    if (entry.reach === "always") return entry.ports ? port : "any port";
    if (predicted !== "closed") return "not denied";
    return declared.some((it) => it.target === target && it.port === port) ? `pod ${target.name}` : port;
  };
  const rank = ({ source, predicted }: Attempt) =>
    2 * ["open", "unknown", "closed"].indexOf(predicted) + Number(Boolean(source.obstacle));
  const inside = [{ pod: probeWorkload(to.name) }, ...sourcesIn(to, snapshot), ...sources];
  const witnessOf = ({ source, target, port }: Attempt) =>
    inside
      .values()
      .filter((other: ProbeSource) => other !== source && !other.obstacle)
      .map((other) => attempt(other, target, port))
      .find(({ predicted }) => predicted === "open");
  return [
    ...Map.groupBy(
      attempts.sort((a, b) => rank(a) - rank(b)),
      groupOf,
    ),
  ]
    .slice(0, entry.reach === "never" ? MOST_GROUPS : undefined)
    .flatMap(([group, alike]) =>
      alike
        .filter((it) => rank(it) === rank(alike[0] ?? it))
        .slice(0, MOST_IN_GROUP)
        .map((it) => ({ ...it, group, witness: witnessOf(it) })),
    );
}

/** The TCP ports among `asked` that a pod declares, or that a Service sends to it. */
function portsOf(pod: Workload, { services }: Inhabitants, asked: PortSet): ProbedPort[] {
  const served = services
    .filter((service) => selects(service, pod))
    .flatMap(({ spec }) => spec.ports ?? [])
    .map(({ protocol = "TCP", targetPort }) => ({ protocol, port: Number(targetPort) }));
  const numbers = [...(pod.ports ?? []), ...served]
    .filter(
      ({ protocol, port }) => protocol === "TCP" && asked.some(({ first, last }) => first <= port && port <= last),
    )
    .map(({ port }) => port);
  return [...new Set(numbers)].map((port): ProbedPort => `TCP/${port}`);
}

export function connectionOf({ source, target, port, predicted }: Attempt, sighting?: ProbeOutcome): TriedConnection {
  const labels = Object.entries(source.pod.labels).map((label) => label.join("="));
  return {
    from: source.pod.namespace + (labels.length > 0 ? ` (${labels.join(",")})` : ""),
    to: `${target.namespace}/${target.instance?.name ?? target.name}`,
    port,
    predicted,
    outcome: sighting && "outcome" in sighting ? sighting.outcome : undefined,
  };
}

/** The first thing that keeps these trials from bearing an entry out. Undefined if they do. */
export function judgeTrials(
  { reach }: Expectation,
  trials: readonly ExpectationTrial[],
  sightingOf: (attempt: Attempt) => ProbeOutcome,
): Judgement | undefined {
  const judge = (trial: ExpectationTrial): Judgement & { isDown?: boolean } => {
    const sighting = sightingOf(trial);
    if ("cause" in sighting) return { result: "unknown", detail: sighting.cause };
    const { predicted, witness } = trial;
    const say = (words: string) => `${describeConnection(connectionOf(trial))} ${words}`;
    const policies = { open: "allow it", closed: "deny it", unknown: "may allow it" }[predicted];
    const fail = (what: string): Judgement => ({
      result: "fail",
      detail: say(`${what}, and the cluster's policies ${policies}.`),
    });
    if (sighting.outcome === OPEN) {
      return reach === "never" || predicted === "closed" ? fail("got through") : { result: "pass", detail: "" };
    }
    const seen = witness && sightingOf(witness);
    if (seen && "cause" in seen) return { result: "unknown", detail: seen.cause };
    if (seen?.outcome !== OPEN) {
      const why = seen
        ? `and so did a connection that the policies allow: the target is down`
        : "and no other pod may connect there, so the target may just be down";
      return { result: "unknown", detail: say(`failed (${sighting.outcome}), ${why}.`), isDown: true };
    }
    const isWrong = reach === "always" || predicted === "open";
    return isWrong ? fail(`was blocked (${sighting.outcome}) while the target is up`) : { result: "pass", detail: "" };
  };
  return worst(
    [...Map.groupBy(trials, ({ group }) => group).values()].flatMap((group) => {
      const judged = group.map(judge);
      // One silent port says nothing, once another of the same group has answered the question.
      return judged.some(({ result }) => result === "pass") ? judged.filter(({ isDown }) => !isDown) : judged;
    }),
  );
}
