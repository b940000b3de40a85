import { Failure } from "../../failure.ts";
import { caveats } from "../caveats.ts";
import { formatPorts, NO_PORTS, type PortSet, portSet, subtract, union } from "../connections/ports.ts";
import { type Access, Evaluator, type SideVerdict, type Verdict } from "../evaluator/evaluator.ts";
import { isOutside } from "../evaluator/outside.ts";
import { ruleInWords } from "../evaluator/tiers.ts";
import { brokenNevers, neversOf } from "../nevers.ts";
import { NETWORK_POLICY_ORDER, NETWORK_POLICY_TIER } from "../snapshot/ordered-policy.ts";
import type { Caveat, ExternalJoin, Snapshot } from "../snapshot/snapshot.ts";
import { type ResolvedEnd, resolveEnd, type Translation, translate } from "./ends.ts";
import { statedLifetime } from "./offers.ts";
import { type Constraints, type Remedy, remedy } from "./remedy.ts";

export interface Explanation extends Access {
  readonly from: string;
  readonly to: string;
  /** What the two names stand for. */
  readonly ends: { readonly from: ResolvedEnd; readonly to: ResolvedEnd };
  /** The ports that were asked about, if any were. Those of a Service have been translated to its pods' ports. */
  readonly asked?: PortSet;
  readonly translations?: readonly Translation[];
  /**
   * `partial`: only some of the ports asked about pass. `unknown`: it is up to an external namespace, or to a rule that
   * is not understood.
   */
  readonly outcome: "allowed" | "partial" | "denied" | "unknown";
  /** Absent for the side of an external namespace. */
  readonly egress?: SideVerdict;
  readonly ingress?: SideVerdict;
  readonly example?: Verdict["example"];
  readonly externalJoins: readonly ExternalJoin[];
  readonly remedy?: Remedy;
  /** The `never` expectations about these two. */
  readonly expectations: readonly string[];
  readonly remarks: readonly string[];
  readonly caveats: readonly Caveat[];
}

/** Why traffic passes or not, and what would allow it. */
export function explain(
  snapshot: Snapshot,
  from: string,
  to: string,
  ports?: PortSet,
  constraints: Constraints = {},
): Explanation {
  const judged = judge(snapshot, from, to, ports);
  const { ends, asked, outcome } = judged;
  const [source, destination] = [ends.from.namespace, ends.to.namespace];
  const nevers = neversOf({ expect: constraints.expectations });
  const forbidden = source && destination ? brokenNevers(nevers, source, destination).map(({ text }) => text) : [];
  if (outcome === "allowed" || outcome === "unknown") return { ...judged, expectations: forbidden };
  const need = { from: ends.from.members, to: ends.to.members, ports: asked && subtract(asked, judged.ports) };
  return {
    ...judged,
    expectations: forbidden,
    remedy: remedy(snapshot, need, constraints) ?? obstacle(snapshot, judged),
  };
}

/** The explanation without its advice. */
export function judge(snapshot: Snapshot, from: string, to: string, ports?: PortSet): Explanation {
  const ends = { from: resolveEnd(snapshot, from), to: resolveEnd(snapshot, to) };
  const namespaces = [ends.from.namespace, ends.to.namespace];
  if (namespaces.every((name) => name === undefined)) {
    throw new Failure(
      "Both ends are outside the pod network, where no policy applies. One end must be in a namespace.",
    );
  }
  const translations = translate(ends.to, ports);
  const asked = translations ? portSet(translations.flatMap(({ targets }) => targets)) : ports;
  const verdict = new Evaluator(snapshot).verdict(ends.from.members, ends.to.members, asked);
  const level = ends.to.members.some((each) => !isOutside(each) && !each.pod) ? "namespaces" : "workloads";
  const isBetweenPods = !namespaces.includes(undefined);
  const question = {
    from,
    to,
    ends,
    asked,
    translations,
    expectations: [],
    remarks: remarks(snapshot, ends, translations, verdict),
    caveats: caveats(snapshot, level, (name) => namespaces.includes(name)).filter(
      ({ kind }) => isBetweenPods || kind !== "address-block",
    ),
  };

  const [hidesEgress, hidesIngress] = namespaces.map((name) => name !== undefined && snapshot.external.has(name));
  if (!hidesEgress && !hidesIngress)
    return { ...question, ...verdict, outcome: outcomeOf(verdict, asked), externalJoins: [] };
  return {
    ...question,
    // Even the known side may select the external namespace by labels that this source lacks.
    outcome: "unknown",
    ports: NO_PORTS,
    unknown: NO_PORTS,
    doubts: [],
    egress: hidesEgress ? undefined : verdict.egress,
    ingress: hidesIngress ? undefined : verdict.ingress,
    externalJoins: snapshot.externalJoins.filter((join) =>
      [join.joiner, join.target].every((end) => namespaces.includes(end)),
    ),
  };
}

function outcomeOf({ ports, unknown }: Access, asked: PortSet | undefined): Explanation["outcome"] {
  if (unknown.length > 0 && (asked || ports.length === 0)) return "unknown";
  if (ports.length === 0) return "denied";
  return subtract(asked ?? NO_PORTS, union(ports, unknown)).length > 0 ? "partial" : "allowed";
}

function remarks(
  snapshot: Snapshot,
  { from, to }: Explanation["ends"],
  translations: Translation[] | undefined,
  verdict: Verdict,
): string[] {
  const mayBeNode = ({ members }: ResolvedEnd) =>
    members.some((each) => isOutside(each) && [...each.kinds, ...(each.either ?? [])].includes("node"));
  const isShort = verdict.ports.length === 0;
  const sent = translations?.filter(({ port, targets }) => formatPorts(port) !== formatPorts(targets)) ?? [];
  return [
    from.remark,
    to.remark,
    ...sent.map(
      ({ port, targets }) =>
        `The Service ${to.service?.namespace}/${to.service?.name} sends ${formatPorts(port)} to ${formatPorts(targets)}, which is the port that policies see.`,
    ),
    isShort && mayBeNode(from) && "Traffic from a pod's own node is allowed whatever its NetworkPolicies say.",
    isShort &&
      snapshot.plugin === "cilium" &&
      [from, to].some(mayBeNode) &&
      "Cilium does not match a node's address with ipBlock, unless policy-cidr-match-mode is nodes. A CiliumNetworkPolicy can allow the entities kube-apiserver, host and remote-node.",
  ].filter((remark) => typeof remark === "string");
}

/** Why no offer works, such as a rule that comes before the policies of the two namespaces and denies the traffic. */
function obstacle(
  { otherPolicies, namespaces }: Snapshot,
  { egress, ingress, asked, ends }: Explanation,
): Remedy | undefined {
  const comesFirst = (kind: string, name: string) =>
    otherPolicies.some(
      ({ tier, order, ...policy }) =>
        policy.kind === kind &&
        policy.name === name &&
        (tier.order < NETWORK_POLICY_TIER.order ||
          (tier.name === NETWORK_POLICY_TIER.name && order <= NETWORK_POLICY_ORDER)),
    );
  const denials = [...(egress?.decidedBy ?? []), ...(ingress?.decidedBy ?? [])].filter(
    ({ action, rule }) =>
      action === "deny" &&
      rule &&
      (rule.place || rule.tier !== NETWORK_POLICY_TIER.name) &&
      comesFirst(rule.kind, rule.policy),
  );
  const rule = (denials.find(({ isForSomePods }) => !isForSomePods) ?? denials[0])?.rule;
  if (rule)
    return {
      kind: "withheld",
      reason: `${ruleInWords(rule)} comes before any join or NetworkPolicy. Only its owners can lift it.`,
    };
  const [from, to] = [ends.from, ends.to].map(({ namespace = "" }) => namespaces.get(namespace));
  if (from && to && !statedLifetime(from) && statedLifetime(to) === "long-lived") {
    const reason = `Only a join opens the long-lived ${to.name}, and no stack declares ${from.name}. Adopt it with nsjoin import or, if it is part of the platform, list it under systemPeers.`;
    return { kind: "withheld", reason };
  }
  return !asked && ends.from.namespace === undefined
    ? { kind: "withheld", reason: "Name the port to open with --port." }
    : undefined;
}
