import type { NamespaceObject, NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import { podsConfig } from "../../reach/advice/spelling.ts";
import { rulesOf } from "../../reach/evaluator/openings.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { recordedExpiry } from "../../stack/lifecycle/expired.ts";
import { joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import { advertisedConsent } from "../../stack/model/consent.ts";
import { advertisedGates, gateLabel } from "../../stack/model/labels.ts";
import { gatePolicyName, joinPolicyName } from "../../stack/model/names.ts";
import { openedBy } from "./allowances.ts";
import type { ExistingJoins, GateDraft, JoinDraft } from "./namespace-draft.ts";

export function existingJoins(
  namespace: NamespaceObject,
  own: readonly NetworkPolicy[],
  today: Snapshot,
): ExistingJoins {
  const { name, labels = {}, annotations } = namespace.metadata;
  const policies: NetworkPolicy[] = [];
  const take = (policyName: string) => {
    const policy = own.find(({ metadata }) => metadata.name === policyName);
    const [rule, ...more] = policy ? rulesOf(policy, "Ingress") : [];
    const [peer, ...others] = rule?.peers ?? [];
    const selection = policy && rule && openedBy({ policy, ports: rule.ports });
    return policy && peer && selection && more.length + others.length === 0 ? { policy, peer, selection } : undefined;
  };

  const gates = advertisedGates(annotations).flatMap((gate): [string, GateDraft][] => {
    const found = take(gatePolicyName(gate));
    const asked = requirements(found?.peer.namespaceSelector);
    if (!found || !asked.some(({ key }) => key === gateLabel(name, gate))) return [];
    policies.push(found.policy);
    const { allow, deny = [] } = advertisedConsent(annotations, gate);
    const denied = [...asked.flatMap(({ operator, values = [] }) => (operator === "NotIn" ? values : [])), ...deny];
    const keys = {
      from: podsConfig(found.peer.podSelector),
      allow: allow && [...allow],
      deny: denied.length > 0 ? denied : undefined,
      reachJoiners: rulesOf(found.policy, "Egress").length > 0 || undefined,
    };
    return [[gate, { ...found.selection, ...keys }]];
  });

  const joins = joinedGates({ namespace }).flatMap(({ target: to, gate }): JoinDraft[] => {
    const label = labels[gateLabel(to, gate)];
    if (!advertisedGates(today.namespaces.get(to)?.object?.metadata.annotations).includes(gate)) return [];
    const found = label === "inbound" || label === "both" ? take(joinPolicyName("allow-from", to, gate)) : undefined;
    const inward = pinnedValues(found?.peer.namespaceSelector, NAME_LABEL)?.join() === to ? found : undefined;
    const isOutbound = label === "outbound" || label === "both";
    if (!inward && !isOutbound) return [];
    // A join's way out is read with the rest of the namespace's egress.
    if (inward) policies.push(inward.policy);
    const direction = !inward ? "outbound" : isOutbound ? "both" : "inbound";
    return [{ to, gate, direction, ...inward?.selection, expires: recordedExpiry(namespace, { target: to, gate }) }];
  });
  return { gates: new Map(gates), joins, policies };
}
