import type { Labels, NamespaceObject, Requirement } from "../../kube/objects.ts";
import { satisfies } from "../../kube/selector.ts";
import { append } from "../../multimap.ts";
import type { Workload } from "../snapshot/workload.ts";

export interface SnapshotNamespace {
  readonly name: string;
  /** With the name label, which the API server adds. */
  readonly labels: Labels;
  /** The Namespace as declared. Absent where a policy or workload only implies it, so its labels are not known. */
  readonly object?: NamespaceObject;
}

/** One end of a connection: a pod that exists or, without `pod`, any pod that the namespace could hold. */
export interface Endpoint {
  /** `namespace` or `namespace/workload`. */
  readonly name: string;
  readonly namespace: SnapshotNamespace;
  readonly pod?: Workload;
  /** Its labels in the form that indexes use. */
  readonly facts: readonly string[];
}

/** The pods that meet `pods` in the namespaces that meet `namespaces`. */
export interface Selection {
  readonly namespaces: readonly Requirement[];
  readonly pods: readonly Requirement[];
}

export function endpoint(namespace: SnapshotNamespace, pod?: Workload): Endpoint {
  return {
    name: pod ? `${namespace.name}/${pod.name}` : namespace.name,
    namespace,
    pod,
    facts: [...labelFacts("namespace", namespace.labels), ...labelFacts("pod", pod?.labels ?? {})],
  };
}

/** For a whole namespace this leaves `pods` aside: whether one pod can meet both sides' selectors is asked later. */
export function selects({ namespaces, pods }: Selection, { namespace, pod }: Endpoint): boolean {
  return (
    namespaces.every((requirement) => satisfies(namespace.labels, requirement)) &&
    (!pod || pods.every((requirement) => satisfies(pod.labels, requirement)))
  );
}

/** Most namespaces have a few policies, and trying each of them is quicker than building an index. */
const FEWEST_TO_INDEX = 8;

/** Endpoints indexed by label, so that matching costs what it finds and not endpoints times selectors. */
export class Population {
  readonly endpoints: readonly Endpoint[];
  readonly hasPods: boolean;
  readonly #byFact = new Map<string, Endpoint[]>();

  constructor(endpoints: readonly Endpoint[]) {
    this.endpoints = endpoints;
    this.hasPods = endpoints.some(({ pod }) => pod);
    for (const each of endpoints) {
      for (const fact of each.facts) append(this.#byFact, fact, each);
    }
  }

  members(selection: Selection): Endpoint[] {
    const candidates = this.#rarestFacts(selection)?.flatMap((fact) => this.#byFact.get(fact) ?? []) ?? this.endpoints;
    return candidates.filter((candidate) => selects(selection, candidate));
  }

  /** True only if the selection has one member or none. It asks the index alone, so it may be false even then. */
  hasAtMostOne(selection: Selection): boolean {
    const facts = this.#rarestFacts(selection);
    return facts !== undefined && this.#count(facts) <= 1;
  }

  /** The reverse of `members`: a function that gives the items whose selection takes in an endpoint. */
  lookup<Item>(given: Iterable<Item>, selectionOf: (item: Item) => Selection): (endpoint: Endpoint) => Item[] {
    const items = [...given];
    if (items.length < FEWEST_TO_INDEX)
      return (endpoint) => items.filter((item) => selects(selectionOf(item), endpoint));
    const byFact = new Map<string, Item[]>();
    const unindexed: Item[] = [];
    for (const item of items) {
      const facts = this.#rarestFacts(selectionOf(item));
      if (!facts) unindexed.push(item);
      for (const fact of facts ?? []) append(byFact, fact, item);
    }
    return (endpoint) => {
      const found = unindexed.filter((item) => selects(selectionOf(item), endpoint));
      for (const fact of endpoint.facts) {
        for (const item of byFact.get(fact) ?? []) {
          if (selects(selectionOf(item), endpoint)) found.push(item);
        }
      }
      return found;
    };
  }

  /** The index keys of the requirement that fewest endpoints meet. Each selected endpoint has exactly one of them. */
  #rarestFacts({ namespaces, pods }: Selection): string[] | undefined {
    let rarest: string[] | undefined;
    let fewest = Number.POSITIVE_INFINITY;
    const consider = (owner: Owner, { key, operator, values }: Requirement) => {
      if (operator !== "In" && operator !== "Exists") return;
      const facts = operator === "In" ? [...new Set(values)].map((v) => fact(owner, key, v)) : [fact(owner, key)];
      const count = this.#count(facts);
      if (count < fewest) [rarest, fewest] = [facts, count];
    };
    for (const requirement of namespaces) consider("namespace", requirement);
    if (this.hasPods) for (const requirement of pods) consider("pod", requirement);
    return rarest;
  }

  #count(facts: string[]): number {
    return facts.reduce((sum, each) => sum + (this.#byFact.get(each)?.length ?? 0), 0);
  }
}

type Namespaces = ReadonlyMap<string, SnapshotNamespace>;

/** Each namespace as one endpoint, which stands for any pod in it. */
export function wholeNamespaces(namespaces: Namespaces): Population {
  return new Population([...namespaces.values()].map((namespace) => endpoint(namespace)));
}

/** A function that gives the policies of which some subject takes in an endpoint. */
export function policyFinder<Policy extends { readonly subjects: readonly unknown[] }>(
  policies: readonly Policy[],
  namespaces: Namespaces,
  selectionOf: (subject: Policy["subjects"][number], policy: Policy) => Selection,
): (own: Endpoint) => Policy[] {
  if (policies.length === 0) return () => [];
  const subjects = policies.flatMap((policy) =>
    policy.subjects.map((it) => ({ policy, pods: selectionOf(it, policy) })),
  );
  const takingIn = wholeNamespaces(namespaces).lookup(subjects, ({ pods }) => pods);
  return (own) => [...new Set(takingIn(own).map(({ policy }) => policy))];
}

type Owner = "namespace" | "pod";

function fact(owner: Owner, key: string, value?: string): string {
  return value === undefined ? `${owner} ${key}` : `${owner} ${key}=${value}`;
}

function labelFacts(owner: Owner, labels: Labels): string[] {
  return Object.entries(labels).flatMap(([key, value]) => [fact(owner, key), fact(owner, key, value)]);
}
