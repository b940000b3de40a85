import type { NetworkPolicy, PolicyType, Requirement } from "../kube/objects.ts";
import { requirements } from "../kube/selector.ts";
import { isolates, type Opening, policyOpenings, unisolatedOpening } from "./openings.ts";
import type { Endpoint, Population } from "./population.ts";
import { witness } from "./witness.ts";

/** The policies that share one pod selector. */
interface Group {
  readonly pods: readonly Requirement[];
  readonly policies: readonly NetworkPolicy[];
  readonly openings: readonly Opening[];
  readonly openingsTo: (peer: Endpoint) => Opening[];
}

/** One direction of one namespace's policies, indexed so that thousands of them cost no more to ask than three. */
export class Side {
  readonly #groupsOf: (own: Endpoint) => Group[];
  readonly #unisolated: Opening;
  #leavesPodsOpen: boolean | undefined;

  constructor(policies: readonly NetworkPolicy[], type: PolicyType, population: Population) {
    const bySelector = Map.groupBy(
      policies.filter((policy) => isolates(policy, type)),
      ({ spec }) => JSON.stringify(requirements(spec.podSelector)),
    );
    const groups = [...bySelector.values()].map((policies): Group => {
      const openings = policies.flatMap((policy) => policyOpenings(policy, type));
      const pods = requirements(policies[0]?.spec.podSelector);
      return { pods, policies, openings, openingsTo: population.lookup(openings, ({ peer }) => peer) };
    });
    this.#groupsOf = population.lookup(groups, ({ pods }) => ({ namespaces: [], pods }));
    this.#unisolated = unisolatedOpening(groups.map(({ pods }) => pods));
  }

  /** The policies that select the endpoint or, for a whole namespace, some pod in it. */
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
    this.#leavesPodsOpen ??= witness(this.#unisolated.own) !== undefined;
    return this.#leavesPodsOpen;
  }
}
