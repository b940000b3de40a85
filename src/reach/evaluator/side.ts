import type { NetworkPolicy, PolicyType, Requirement } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { remembered } from "../../remembered.ts";
import { exampleLabels } from "../connections/pod-condition.ts";
import { hasAddressBlocks, isolates, type Opening, policyOpenings, unisolatedOpening } from "./openings.ts";
import type { Endpoint, Population } from "./population.ts";

/** The policies that share one pod selector. */
interface Group {
  readonly pods: readonly Requirement[];
  readonly policies: readonly NetworkPolicy[];
  readonly openings: readonly Opening[];
  readonly openingsTo: (peer: Endpoint) => Opening[];
}

/** One direction of one namespace's policies, indexed so that thousands of them cost no more to ask than three. */
export class Side {
  /** One policy for each pod selector. Together these isolate the same pods as all of the policies do. */
  readonly oneForEachSelector: readonly NetworkPolicy[];
  readonly hasAddressBlocks: boolean;
  readonly #groupsOf: (own: Endpoint) => Group[];
  readonly #unisolated: Opening;
  #leavesPodsOpen: boolean | undefined;

  constructor(policies: readonly NetworkPolicy[], type: PolicyType, population: Population) {
    const isolating = policies.filter((policy) => isolates(policy, type));
    const bySelector = [...Map.groupBy(isolating, ({ spec }) => JSON.stringify(spec.podSelector)).values()].map(
      (policies) => ({ pods: requirements(policies[0]?.spec.podSelector), policies }),
    );
    // A whole namespace stands for every pod, so all of its policies go in one index.
    const groups = (population.hasPods ? bySelector : [{ pods: [], policies: isolating }]).map((group): Group => {
      const openings = group.policies.flatMap((policy) => policyOpenings(policy, type));
      return { ...group, openings, openingsTo: population.lookup(openings, ({ peer }) => peer) };
    });
    this.#groupsOf = population.lookup(groups, ({ pods }) => ({ namespaces: [], pods }));
    this.oneForEachSelector = bySelector.flatMap(({ policies }) => policies.slice(0, 1));
    this.hasAddressBlocks = isolating.some((policy) => hasAddressBlocks(policy, type));
    this.#unisolated = unisolatedOpening(bySelector.map(({ pods }) => pods));
  }

  /** The policies that select the endpoint. In an index of whole namespaces, these are all that select any pod. */
  isolating(own: Endpoint): NetworkPolicy[] {
    return this.#groupsOf(own).flatMap(({ policies }) => policies);
  }

  /** The endpoint's openings: to `peer`, or to anyone if none is given. */
  openings(own: Endpoint, peer?: Endpoint): Opening[] {
    const groups = this.#groupsOf(own);
    const openings = groups.flatMap((group) => (peer ? group.openingsTo(peer) : group.openings));
    if (own.pod ? groups.length === 0 : this.#somePodIsUnisolated()) openings.push(this.#unisolated);
    return openings;
  }

  #somePodIsUnisolated(): boolean {
    this.#leavesPodsOpen ??= exampleLabels(this.#unisolated.own) !== undefined;
    return this.#leavesPodsOpen;
  }
}

/** Gives the side of an endpoint's namespace, which is indexed when it is first asked for. */
export function sideFinder(policies: readonly NetworkPolicy[], population: Population) {
  const byNamespace = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const sides = { Ingress: new Map<string, Side>(), Egress: new Map<string, Side>() };
  return (type: PolicyType, { namespace: { name } }: Endpoint): Side =>
    remembered(sides[type], name, () => new Side(byNamespace.get(name) ?? [], type, population));
}
