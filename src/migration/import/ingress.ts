import { policyTypes } from "../../kube/policy-spec.ts";
import { podsConfig, type SelectionConfig } from "../../reach/advice/spelling.ts";
import { joinPolicyName } from "../../stack/model/names.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { type Allowance, isInside, openedBy, otherNamespace } from "./allowances.ts";
import type { NamespaceDraft } from "./namespace-draft.ts";
import type { Survey } from "./survey.ts";
import { type OptInPeer, peerKey, peerName } from "./system-peers.ts";

/** Turns ingress allowances into `admit`, `expose`, gates and joins. Returns those that the config now allows. */
export function draftIngress(
  survey: Survey,
  drafts: ReadonlyMap<string, NamespaceDraft>,
  peers: ReadonlyMap<string, OptInPeer>,
): Allowance[] {
  const all = [...survey.allowances.values()].flat().filter(({ direction }) => direction === "Ingress");
  const homeOf = ({ policy }: Allowance) => drafts.get(policy.metadata.namespace);
  const sourceOf = (allowance: Allowance) => {
    const name = otherNamespace(allowance);
    return name === undefined || survey.systemPeers.has(name) ? undefined : drafts.get(name);
  };

  function express(allowance: Allowance): boolean {
    const { end, peer } = allowance;
    const [home, source, selection] = [homeOf(allowance), sourceOf(allowance), openedBy(allowance)];
    if (!home) return false;
    if (peer && survey.isTrusted(peer)) return true;
    if (isInside(allowance)) return home.inside !== "closed";
    if (!selection || end.kind === "class" || end.kind === "global") return false;
    if (end.kind !== "namespace") {
      if (selection.ports) home.expose(end, selection.pods, selection.ports);
      return selection.ports !== undefined;
    }
    const from = podsConfig(end.pods);
    const systemPeer = peers.get(peerKey(end.name, from));
    if (systemPeer) {
      home.admit(peerName(systemPeer), selection);
      return true;
    }
    if (!source) return false;
    if (needsInboundJoin(allowance)) return !from && joinInbound(home, source, selection, survey);
    source.join(home.name, home.openGate({ ...selection, from }), "outbound");
    return true;
  }

  /** No namespace joins one that is likely to go before it does. That one joins it instead, inbound. */
  function needsInboundJoin(allowance: Allowance): boolean {
    const [source, home] = [sourceOf(allowance), homeOf(allowance)];
    if (!source || home?.adopted.lifetime !== "short-lived") return false;
    return (
      source.adopted.lifetime === "long-lived" || (survey.groups.has(home.name) && !survey.groups.has(source.name))
    );
  }

  // Inbound joins come last, so that they can use the gates that outbound joins have opened.
  const { outbound = [], inbound = [] } = Object.groupBy(all, (each) =>
    needsInboundJoin(each) ? "inbound" : "outbound",
  );
  return [...outbound, ...inbound].filter(express);
}

/** An inbound join passes no gate, but must name one. It uses a gate that is open anyway before it opens another. */
function joinInbound(
  joiner: NamespaceDraft,
  target: NamespaceDraft,
  selection: SelectionConfig,
  survey: Survey,
): boolean {
  const earlier = (gate: string) => joiner.joins.get(`${target.name}/${gate}`)?.direction;
  const isUsable = (gate: string) => {
    const old = joiner.existing.get(joinPolicyName("allow-from", target.name, gate));
    // Overwriting a policy that does more would cut the rest off until other joins are in place.
    const [only, ...others] = (old && survey.allowances.get(old)) ?? [];
    const isThisJoin = only && others.length === 0 && otherNamespace(only) === target.name;
    const canOverwrite = !old || (isThisJoin && !policyTypes(old.spec).includes("Egress"));
    return canOverwrite && (earlier(gate) ?? "outbound") === "outbound";
  };
  if (target.gates.size === 0 && isUsable(DEFAULT_GATE)) target.openGate({});
  const rank = (gate: string) => (gate === DEFAULT_GATE ? 0 : earlier(gate) ? 1 : 2);
  const gate = [...target.gates.keys()].sort((a, b) => rank(a) - rank(b)).find(isUsable);
  if (gate) joiner.join(target.name, gate, "inbound", selection);
  return gate !== undefined;
}
