import type { NetworkPolicy, PolicyType, Requirement } from "../../kube/objects.ts";
import { matches } from "../../kube/selector.ts";
import { remembered } from "../../remembered.ts";
import { concerning, podSubjects } from "../connections/allowed-connections.ts";
import { negated } from "../connections/pod-condition.ts";
import { fitsPattern, type OrderedPolicy } from "../snapshot/ordered-policy.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { decide, type SideAccess, sideAccess } from "./decisions.ts";
import type { Opening } from "./openings.ts";
import { isOutside } from "./outside.ts";
import { type FarEnd, isAnyPod } from "./peer-match.ts";
import { type Endpoint, policyFinder, selects, wholeNamespaces } from "./population.ts";
import { type Side, sideFinder } from "./side.ts";
import { matchedTiers } from "./tiers.ts";

/** The policies of every API, found by the end that they apply to. It judges one side of a connection at a time. */
export class PolicyIndex {
  readonly #snapshot: Snapshot;
  readonly #side: (type: PolicyType, own: Endpoint) => Side;
  readonly #applyingTo: (own: Endpoint) => OrderedPolicy[];
  readonly #others = { Ingress: new Map<Endpoint, OrderedPolicy[]>(), Egress: new Map<Endpoint, OrderedPolicy[]>() };
  readonly #hasAddresses: boolean;
  readonly #judged: Record<PolicyType, WeakMap<Endpoint, Map<string, SideAccess>>> = {
    Ingress: new WeakMap(),
    Egress: new WeakMap(),
  };
  readonly #openingNumbers = new Map<Opening, number>();

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    this.#side = sideFinder(snapshot.policies, wholeNamespaces(snapshot.namespaces));
    this.#applyingTo = policyFinder(snapshot.otherPolicies, snapshot.namespaces, (subject) => subject);
    this.#hasAddresses = snapshot.workloads.some(({ instance }) => instance?.addresses.length);
  }

  /** The policies of other APIs that apply to the endpoint, or to some pod in it. None applies to a host-network pod. */
  otherPolicies(type: PolicyType, own: Endpoint): OrderedPolicy[] {
    return remembered(this.#others[type], own, () =>
      (own.pod?.hostNetwork ? [] : this.#applyingTo(own)).filter(
        ({ rules, isolates }) => rules[type].length > 0 || isolates.includes(type),
      ),
    );
  }

  /** The NetworkPolicies that select the endpoint, or some pod in it. */
  isolating(type: PolicyType, own: Endpoint): NetworkPolicy[] {
    return this.#side(type, own)
      .isolating(own)
      .filter(({ spec }) => !own.pod || matches(spec.podSelector, own.pod.labels));
  }

  allowed(type: PolicyType, own: Endpoint, far: FarEnd): SideAccess {
    const view = isAnyPod(far) || isOutside(far) ? undefined : this.#viewOf(type, own, far);
    if (view === undefined) return sideAccess(this.#decisions(type, own, far));
    const byView = remembered(this.#judged[type], own, () => new Map());
    return remembered(byView, view, () => sideAccess(this.#decisions(type, own, far)));
  }

  /**
   * All that a side's rules can see of a far end. Most far ends look alike to a side, and share one answer.
   * Undefined where remembering would not pay: under NetworkPolicies alone, and for a pod that is told by its address.
   */
  #viewOf(type: PolicyType, own: Endpoint, far: Endpoint): string | undefined {
    const { plugin, otherPolicies } = this.#snapshot;
    if ((otherPolicies.length === 0 && plugin !== "calico") || far.pod?.hostNetwork) return undefined;
    const side = this.#side(type, own);
    let readsAddresses = plugin === "calico" && side.hasAddressBlocks;
    let view = "";
    for (const { rules } of this.otherPolicies(type, own)) {
      for (const { pods, blocks } of rules[type].flatMap(({ peers }) => peers)) {
        if (!pods) continue;
        readsAddresses ||= blocks !== undefined;
        view += Number(selects(pods, far));
        for (const pattern of pods.patterns ?? []) view += Number(fitsPattern(far[pattern.of]?.labels ?? {}, pattern));
      }
    }
    if (readsAddresses && far.pod?.instance?.addresses.length) return undefined;
    const numbers = this.#openingNumbers;
    const openings = side.openings(own, far).map((opening) => remembered(numbers, opening, () => numbers.size));
    return `${view} ${openings} ${far.pod ? JSON.stringify(type === "Egress" && far.pod.namedPorts) : ""}`;
  }

  /** Openings that hold everything that the side may allow to pods, and little more. */
  widestOpenings(type: PolicyType, own: Endpoint): Opening[] {
    const subjects = podSubjects(type);
    return this.#decisions(type, own, { hasAddresses: this.#hasAddresses })
      .filter(({ action }) => action === "allow")
      .map(({ all, none, ports }) => {
        const facts: Requirement[] = [
          ...all,
          ...none
            .filter(({ length }) => length === 1)
            .flat()
            .map(negated),
        ];
        return {
          own: { all: concerning(subjects.own, facts), none: [] },
          peer: { namespaces: concerning("peer", facts), pods: concerning(subjects.far, facts) },
          ports,
          namedPorts: [],
        };
      });
  }

  #decisions(type: PolicyType, own: Endpoint, far: FarEnd) {
    const [side, otherPolicies] = [this.#side(type, own), this.otherPolicies(type, own)];
    return decide(matchedTiers({ type, own, far, side, otherPolicies, source: this.#snapshot }));
  }
}
