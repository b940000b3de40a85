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

/**
 * Judges a namespace that nsjoin does not manage by what its policies do, and not by what they are called. It returns
 * what is left of a finding that a default policy is missing or altered.
 */
export function defaultsJudge(network: Network): (namespace: SnapshotNamespace, found: Finding) => Finding[] {
  // A cluster that has global namespaces expects all three default policies everywhere.
  const hasGlobals =
    network.snapshot.policies.some(({ metadata }) => metadata.name === ALLOW_GLOBAL) ||
    network.snapshot.namespaces.values().some(({ labels }) => GLOBAL_LABEL in labels);
  return (namespace, found) => {
    if (!network.showsPoliciesIn(namespace.name)) return [];
    const policies = network.policiesIn(namespace.name);
    const usesDefaults = hasGlobals || LIFETIME_LABEL in namespace.labels;
    if (usesDefaults && policies.some(({ metadata }) => metadata.name === found.name)) return [found];
    if (found.name === DEFAULT_DENY) {
      const message = `${quote(namespace.name)} has no ingress policy that selects every pod, ${OPEN_TO_EVERYONE}.`;
      return deniesByDefault(namespace, network) ? [] : [{ ...found, message }];
    }
    if (!usesDefaults || policies.some(({ spec }) => isDefaultSpec(spec, found.name))) return [];
    // Rules for its own pods either do what the missing policy would, or show that it is closed inside on purpose.
    const isOwn = (peer: Peer) => network.meansOnlyHome(peer, namespace.name);
    const hasInsideRules = policies.flatMap((it) => rulesOf(it, "Ingress")).some(({ peers }) => peers.some(isOwn));
    return found.name === ALLOW_SAME_NAMESPACE && hasInsideRules ? [] : [found];
  };
}

function deniesByDefault(namespace: SnapshotNamespace, network: Network): boolean {
  const { snapshot, evaluator } = network;
  const selectsAll = network
    .policiesIn(namespace.name)
    .some((policy) => isolates(policy, "Ingress") && requirements(policy.spec.podSelector).length === 0);
  if (selectsAll || snapshot.otherPolicies.length === 0) return selectsAll;
  const strangers = [ANYONE_OUTSIDE, endpoint(network.namespace(""))];
  return strangers.some((stranger) => {
    const { decisions } = evaluator.allowed("Ingress", endpoint(namespace), stranger);
    const undecided = decisions.filter(
      ({ action, rule, doubts }) => action === "allow" && !rule && doubts.length === 0,
    );
    return portsOf(undecided).length === 0;
  });
}
