import type { LabelSelector, NetworkPolicy, Peer, PolicySpec, PolicyType } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { NAME_LABEL, namespaceNamed, requirements } from "../../kube/selector.ts";
import { rulesOf } from "../../reach/openings.ts";
import { type Directory, NAMING_LABELS, naming } from "../../rules/recognition/named-peers.ts";

/** A policy's spec as config takes it. It allows the same today, and names only live namespaces, by their true names. */
export function rawSpec(policy: NetworkPolicy, directory: Directory): PolicySpec {
  const rules = (type: PolicyType, side: "from" | "to") =>
    rulesOf(policy, type).flatMap(({ peers, ports }) => {
      const live = peers.flatMap((peer) => trulyNamed(peer, directory));
      // A rule that lost all of its peers would allow everyone.
      if (peers.length > 0 && live.length === 0) return [];
      return [{ ...(live.length > 0 && { [side]: live }), ...(ports.length > 0 && { ports }) }];
    });
  const [ingress, egress] = [rules("Ingress", "from"), rules("Egress", "to")];
  return {
    podSelector: policy.spec.podSelector ?? {},
    policyTypes: policyTypes(policy.spec),
    ...(ingress.length > 0 && { ingress }),
    ...(egress.length > 0 && { egress }),
  };
}

function trulyNamed(peer: Peer, directory: Directory): Peer[] {
  const named = naming(peer);
  if (!named) return [peer];
  const dead = directory.dead(peer);
  const byTrueName = named.key === NAME_LABEL;
  if (byTrueName && dead.length === 0) return [peer];
  const names = byTrueName
    ? named.names.filter((name) => !dead.includes(name))
    : directory.members(peer).map(({ name }) => name);
  const [first] = names;
  if (first === undefined) return [];
  const replaced = byTrueName ? [NAME_LABEL] : NAMING_LABELS;
  const others = requirements(peer.namespaceSelector).filter(({ key }) => !replaced.includes(key));
  const namespaceSelector: LabelSelector =
    names.length === 1 && others.length === 0
      ? namespaceNamed(first)
      : { matchExpressions: [{ key: NAME_LABEL, operator: "In", values: names.toSorted() }, ...others] };
  return [{ ...peer, namespaceSelector }];
}
