import type { LabelSelector, Labels, Protocol } from "../../kube/objects.ts";
import type { ResourceLimit } from "../../kube/resource-limits.ts";
import type { Gap } from "./gaps.ts";
import type { OrderedPolicy } from "./ordered-policy.ts";
import type { Workload } from "./workload.ts";

export type { Workload };

/** What a source holds beside namespaces and NetworkPolicies. A list is empty if its kind was not read. */
export interface Surroundings {
  readonly workloads: readonly Workload[];
  /** The policies of other APIs: the cluster-wide ones, Cilium's, Calico's and those that are not understood. */
  readonly otherPolicies: readonly OrderedPolicy[];
  /** ResourceQuotas and LimitRanges. */
  readonly limits: readonly ResourceLimit[];
  readonly services: readonly Service[];
  readonly backends: readonly Backend[];
  readonly nodes: readonly ClusterNode[];
  /** The endpoints behind the Service default/kubernetes. */
  readonly apiServer?: { readonly addresses: readonly string[]; readonly ports: readonly number[] };
  /** Fields that a NetworkPolicy does not have, with paths such as `spec.podSelector.app`. The API server drops them. */
  readonly ignoredFields: readonly { readonly namespace: string; readonly name: string; readonly path: string }[];
  /** The network plugin, if the source shows that it is one that reads NetworkPolicies in its own way. */
  readonly plugin?: "cilium" | "calico";
  /** Calico's pools of pod addresses, and its NetworkSets as `namespace/name`. */
  readonly calico?: { readonly podBlocks: readonly string[]; readonly networkSets: readonly string[] };
  /** What the source does not show. Ask it through `mayLack`. */
  readonly gaps: readonly Gap[];
  /** What the reader met and could not judge. `caveats()` adds what follows from the objects themselves. */
  readonly unjudged: readonly Caveat[];
}

/** The surroundings alone, to carry into a new snapshot: `snapshotOf({ ...surroundingsOf(old), namespaces, policies })`. */
export function surroundingsOf(source: Partial<Surroundings>): Surroundings {
  return {
    workloads: source.workloads ?? [],
    otherPolicies: source.otherPolicies ?? [],
    limits: source.limits ?? [],
    services: source.services ?? [],
    backends: source.backends ?? [],
    nodes: source.nodes ?? [],
    apiServer: source.apiServer,
    ignoredFields: source.ignoredFields ?? [],
    plugin: source.plugin,
    calico: source.calico,
    gaps: source.gaps ?? [],
    unjudged: source.unjudged ?? [],
  };
}

export interface Service {
  readonly namespace: string;
  readonly name: string;
  readonly type: string;
  /** Absent if the Service does not pick its own pods. */
  readonly selector?: Labels;
  /** Its cluster addresses. */
  readonly addresses: readonly string[];
  readonly ports: readonly ServicePort[];
}

export interface ServicePort {
  readonly name?: string;
  readonly protocol: Protocol;
  readonly port: number;
  /** The port on the pod, which is the one that policies see. */
  readonly targetPort: number | string;
}

/** Pods that some object has a caller send requests to: those of a `service`, or those that `pods` selects. */
export interface Backend {
  readonly caller: "ingress" | "gateway" | "router" | "acme" | "scraper" | "apiServer";
  /** The object that asks for the traffic, such as `Ingress shop/web`. */
  readonly declaredBy: string;
  /** Empty for `pods` of every namespace. */
  readonly namespace: string;
  readonly service?: string;
  readonly pods?: LabelSelector;
  /** The Service's port or the pods' own, by number or by name. */
  readonly port: number | string;
  /** Whether the caller may run in the same namespace, as a gateway does that is declared there. */
  readonly mayCallFromInside?: boolean;
}

export interface ClusterNode {
  readonly name: string;
  readonly labels: Labels;
  readonly addresses: readonly string[];
}

/** A reason why the real network may differ from the answer. */
export interface Caveat {
  readonly kind:
    | "host-network"
    | "address-block"
    | "other-policy"
    | "named-port"
    | "implied-namespace"
    | "external"
    | "not-judged"
    | "input";
  readonly message: string;
  /** The objects concerned, as `namespace/name` or `name`. */
  readonly subjects: readonly string[];
}
