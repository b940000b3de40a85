import type { Peer } from "../../kube/objects.ts";
import { requirements } from "../../kube/selector.ts";
import { portsOf } from "../../reach/connections/allowed-connections.ts";
import { isolates, rulesOf } from "../../reach/evaluator/openings.ts";
import { ANYONE_OUTSIDE } from "../../reach/evaluator/outside.ts";
import { endpoint } from "../../reach/evaluator/population.ts";
import type { SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { GLOBAL_LABEL, LIFETIME_LABEL } from "../../stack/model/labels.ts";
import { ALLOW_GLOBAL, ALLOW_SAME_NAMESPACE, DEFAULT_DENY } from "../../stack/model/names.ts";
import { quote } from "../../wording.ts";
import type { Network } from "../network.ts";
import { isDefaultSpec } from "../recognition/own-policies.ts";

export const OPEN_TO_EVERYONE = "so a pod that none selects is open to everyone";

/** Judges a namespace that nsjoin does not manage by what its policies do, and not by what they are called. */
export class DefaultEffects {
  readonly #network: Network;
  /** Whether the cluster has global namespaces, and so expects all three default policies everywhere. */
  readonly #usesDefaults: boolean;

  constructor(network: Network) {
    const { policies, namespaces } = network.snapshot;
    this.#network = network;
    this.#usesDefaults =
      policies.some(({ metadata }) => metadata.name === ALLOW_GLOBAL) ||
      namespaces.values().some(({ labels }) => GLOBAL_LABEL in labels);
  }

  /** What is left of a finding that a default policy is missing or altered. */
  judge(namespace: SnapshotNamespace, found: Finding): Finding[] {
    if (!this.#network.showsPoliciesIn(namespace.name)) return [];
    const policies = this.#network.policiesIn(namespace.name);
    const usesDefaults = this.#usesDefaults || LIFETIME_LABEL in namespace.labels;
    if (usesDefaults && policies.some(({ metadata }) => metadata.name === found.name)) return [found];
    if (found.name === DEFAULT_DENY) {
      const message = `${quote(namespace.name)} has no ingress policy that selects every pod, ${OPEN_TO_EVERYONE}.`;
      return this.#deniesByDefault(namespace) ? [] : [{ ...found, message }];
    }
    if (!usesDefaults || policies.some(({ spec }) => isDefaultSpec(spec, found.name))) return [];
    // Rules for its own pods either do what the missing policy would, or show that it is closed inside on purpose.
    const isOwn = (peer: Peer) => this.#network.meansOnlyHome(peer, namespace.name);
    const hasInsideRules = policies.flatMap((it) => rulesOf(it, "Ingress")).some(({ peers }) => peers.some(isOwn));
    return found.name === ALLOW_SAME_NAMESPACE && hasInsideRules ? [] : [found];
  }

  #deniesByDefault(namespace: SnapshotNamespace): boolean {
    const { snapshot, evaluator } = this.#network;
    const selectsAll = this.#network
      .policiesIn(namespace.name)
      .some((policy) => isolates(policy, "Ingress") && requirements(policy.spec.podSelector).length === 0);
    if (selectsAll || snapshot.otherPolicies.length === 0) return selectsAll;
    const strangers = [ANYONE_OUTSIDE, endpoint(this.#network.namespace(""))];
    return strangers.some((stranger) => {
      const { decisions } = evaluator.allowed("Ingress", endpoint(namespace), stranger);
      const undecided = decisions.filter(
        ({ action, rule, doubts }) => action === "allow" && !rule && doubts.length === 0,
      );
      return portsOf(undecided).length === 0;
    });
  }
}
