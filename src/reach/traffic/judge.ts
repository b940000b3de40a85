import { Failure } from "../../failure.ts";
import type { LabelSelector, Labels, NetworkPolicy } from "../../kube/objects.ts";
import { requirements, selectorKey } from "../../kube/selector.ts";
import { edgesOf } from "../connections/address-blocks.ts";
import { exampleLabels } from "../connections/pod-condition.ts";
import { onePort, type PortSet, wholeProtocol } from "../connections/ports.ts";
import { type End, Evaluator } from "../evaluator/evaluator.ts";
import { writtenPeers } from "../evaluator/openings.ts";
import { ANYONE_OUTSIDE, addressEnd, apiServerEnd, type OutsideEnd } from "../evaluator/outside.ts";
import { endpoint } from "../evaluator/population.ts";
import type { Access, Verdict } from "../evaluator/verdict.ts";
import { impliedNamespace, type Snapshot, type Workload } from "../snapshot/snapshot.ts";
import type { Recording, Traffic, TrafficEnd } from "./recording.ts";

/** A pod, with labels to assume for its namespace if the snapshot lacks that namespace. */
interface PodReading {
  readonly pod: Workload;
  readonly namespaceLabels?: Labels;
}

/** One thing that recorded traffic may have been. Where the flows leave something out, such as labels, there are several. */
interface Reading {
  readonly from: PodReading | OutsideEnd;
  readonly to: PodReading | OutsideEnd;
  readonly ports: PortSet;
}

/** The traffic that policies have a say in. Throws if that cannot be told, so that blind flows never pass for quiet ones. */
export function judgedTraffic({ traffic }: Recording): Traffic[] {
  const named = traffic.filter(({ from }) => !("address" in from));
  if (named.length === 0 && traffic.length > 0) {
    throw new Failure(
      "No address in the flows is that of a known pod. Give --cluster, or --files with a dump of the pods, from the time of the recording.",
    );
  }
  return named.filter(({ from, outcome }) => outcome !== "denied" && from.kind !== "own-node");
}

/** Asks one snapshot's policies about recorded traffic. */
export class TrafficJudge {
  readonly snapshot: Snapshot;
  readonly #evaluator: Evaluator;
  readonly #policies: Map<string, NetworkPolicy[]>;

  constructor(snapshot: Snapshot) {
    this.snapshot = snapshot;
    this.#evaluator = new Evaluator(snapshot);
    this.#policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
  }

  /** The readings that the policies of this judge, or of `others`, can tell apart. */
  readings(traffic: Traffic, ...others: TrafficJudge[]): Reading[] {
    const { from, to, protocol, port } = traffic;
    const namespaces = new Set([from, to].flatMap((end) => ("namespace" in end ? end.namespace : [])));
    const policies = [this, ...others].flatMap((judge) =>
      [...namespaces].flatMap((it) => judge.#policies.get(it) ?? []),
    );
    // Behind a Service, the pod's port can be any.
    const ports = to.kind === "service" ? [wholeProtocol(protocol)] : onePort(protocol, port);
    const servers = this.#endReadings(to, traffic, policies).flatMap((server) => {
      if (!("pod" in server) || (to.kind === "pod" && to.declared)) return server;
      const namedPorts = portNames(policies).map((name) => ({ name, protocol, port }));
      return namedPorts.length > 0 ? [server, { ...server, pod: { ...server.pod, namedPorts } }] : server;
    });
    return this.#endReadings(from, traffic, policies).flatMap((from) => servers.map((to) => ({ from, to, ports })));
  }

  access({ from, to, ports }: Reading): Access {
    return this.#evaluator.access(this.#end(from), this.#end(to), ports);
  }

  verdict({ from, to, ports }: Reading): Verdict {
    return this.#evaluator.verdict(this.#end(from), this.#end(to), ports);
  }

  #end(reading: PodReading | OutsideEnd): End {
    if (!("pod" in reading)) return reading;
    const { pod, namespaceLabels } = reading;
    const implied = impliedNamespace(pod.namespace);
    const assumed = { ...implied, labels: { ...namespaceLabels, ...implied.labels } };
    return endpoint(namespaceLabels ? assumed : (this.snapshot.namespaces.get(pod.namespace) ?? implied), pod);
  }

  #endReadings(end: TrafficEnd, { blocks }: Traffic, policies: readonly NetworkPolicy[]): (PodReading | OutsideEnd)[] {
    if (end.kind !== "pod" && end.kind !== "service") return this.#outsideReadings(end, blocks);
    const { namespace, name } = end;
    const known = end.kind === "pod" ? end : undefined;
    const peers = policies.flatMap(({ spec }) => writtenPeers(spec));
    const podLabels = known?.labels
      ? [known.labels]
      : [{}, ...examples([...policies.map(({ spec }) => spec), ...peers].map((it) => it.podSelector))];
    const isListed = this.snapshot.namespaces.get(namespace)?.object !== undefined;
    const namespaceLabels = [undefined, ...(isListed ? [] : examples(peers.map((peer) => peer.namespaceSelector)))];
    return podLabels.flatMap((labels) => {
      const pod = {
        namespace,
        name,
        kind: "Pod",
        labels,
        namedPorts: known?.declared?.namedPorts ?? [],
        hostNetwork: false,
      };
      return namespaceLabels.map((assumed) => ({ pod, namespaceLabels: assumed }));
    });
  }

  #outsideReadings({ kind }: TrafficEnd, blocks: readonly string[]): OutsideEnd[] {
    if (blocks.length === 0) return [kind === "api-server" ? apiServerEnd(this.snapshot) : ANYONE_OUTSIDE];
    return [...new Set(blocks.flatMap((block) => edgesOf(block)))].map((address) => {
      const end = addressEnd(this.snapshot, address);
      if (kind === "api-server") return { ...apiServerEnd(this.snapshot), addresses: [address] };
      return kind === "node" && !end.kinds.includes("node") ? { ...end, kinds: ["node"] } : end;
    });
  }
}

/** Whether a reading rests on labels that were assumed for a namespace which the snapshot lacks. */
export function assumesNamespace({ from, to }: Reading): boolean {
  return [from, to].some((end) => "pod" in end && end.namespaceLabels);
}

/** Example labels for each selector. Selectors that match everything are left out. */
function examples(selectors: readonly (LabelSelector | undefined)[]): Labels[] {
  return [...new Map(selectors.map((selector) => [selectorKey(selector), requirements(selector)])).values()]
    .filter((all) => all.length > 0)
    .map((all) => exampleLabels({ all, none: [] }))
    .filter((labels) => labels !== undefined);
}

function portNames(policies: readonly NetworkPolicy[]): string[] {
  const ports = policies
    .flatMap(({ spec }) => [...(spec.ingress ?? []), ...(spec.egress ?? [])])
    .flatMap(({ ports = [] }) => ports);
  return [...new Set(ports.flatMap(({ port }) => (typeof port === "string" ? port : [])))];
}
