import type { LabelSelector, NetworkPolicy, Peer, PolicyPort, PolicySpec, PolicyType } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { NAME_LABEL, namespaceNamed, podSelectorOf, requirements } from "../../kube/selector.ts";
import { podsConfig } from "../../reach/advice/spelling.ts";
import { namespaceKeys } from "../../reach/evaluator/openings.ts";
import type { NamespaceDirectory } from "../../rules/recognition/named-peers.ts";
import { policyName } from "../../stack/config/values.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import { isChangedByAdoption } from "./adoption.ts";
import { type Allowance, isInside } from "./allowances.ts";
import { FEWEST_USERS } from "./profiles.ts";

export interface RawSpec {
  readonly spec: PolicySpec;
  /** The peers that are in the spec as they were written, and so still select by their labels. */
  readonly unchanged: ReadonlySet<Peer>;
}

/**
 * A spec with just these allowances of a policy, as config takes it. It names only live namespaces, by true names. It
 * has the shortest spelling, so that specs which say the same can share a profile.
 */
export function rawSpec(
  policy: NetworkPolicy,
  allowances: readonly Allowance[],
  directory: NamespaceDirectory,
  types: readonly PolicyType[] = policyTypes(policy.spec),
): RawSpec {
  const unchanged = new Set<Peer>();
  const rewritten = (peer: Peer, own: readonly Allowance[]): Peer => {
    const names = own.flatMap(({ end }) => (end.kind === "namespace" ? end.name : []));
    if (!peer.namespaceSelector || names.length === 0 || canStay(peer, names, directory)) {
      unchanged.add(peer);
      return peer;
    }
    const { podSelector } = peer;
    return own.every(isInside)
      ? { podSelector: podSelector ?? {} }
      : { namespaceSelector: byNames(names), podSelector };
  };
  const rules = (direction: PolicyType, side: "from" | "to") => {
    const own = allowances.filter((allowance) => allowance.direction === direction);
    const written = [...Map.groupBy(own, ({ rule }) => rule).values()].map((ofRule) => {
      const peers = [...Map.groupBy(ofRule, ({ peer }) => peer)].flatMap(([peer, ofPeer]) =>
        peer ? shortPeer(rewritten(peer, ofPeer)) : [],
      );
      const ports = shortPorts(ofRule[0]?.ports ?? []);
      return { ...(peers.length > 0 && { [side]: peers }), ...(ports.length > 0 && { ports }) };
    });
    return written.length > 0 ? written : undefined;
  };
  const spec = {
    podSelector: shortSelector(policy.spec.podSelector),
    policyTypes: types.includes("Egress") ? [...new Set(types)].sort().reverse() : undefined,
    ingress: rules("Ingress", "from"),
    egress: rules("Egress", "to"),
  };
  // The round trip drops the keys that are undefined.
  return { spec: JSON.parse(JSON.stringify(spec)), unchanged };
}

function shortSelector(selector: LabelSelector | undefined): LabelSelector {
  const pods = podsConfig(selector);
  return pods ? podSelectorOf(pods) : {};
}

function shortPeer({ namespaceSelector, podSelector, ipBlock }: Peer): Peer {
  const isEveryPod = namespaceSelector && requirements(podSelector).length === 0;
  return {
    namespaceSelector: namespaceSelector && shortSelector(namespaceSelector),
    podSelector: podSelector && !isEveryPod ? shortSelector(podSelector) : undefined,
    ipBlock,
  };
}

/** TCP is what Kubernetes assumes, but a port that says nothing else would be an empty map. */
function shortPorts(ports: readonly PolicyPort[]): PolicyPort[] {
  const order = ({ port, protocol = "TCP" }: PolicyPort) => `${port} ${protocol}`;
  return ports
    .toSorted((a, b) => order(a).localeCompare(order(b), "en", { numeric: true }))
    .map(({ port, endPort, protocol = "TCP" }) => ({
      port,
      endPort,
      protocol: protocol === "TCP" && port !== undefined ? undefined : protocol,
    }));
}

/** Whether a peer selects just these namespaces, by labels that are safe to go on selecting by. */
function canStay(peer: Peer, names: readonly string[], directory: NamespaceDirectory): boolean {
  const keys = namespaceKeys(peer);
  const isForgeable = !keys.includes(NAME_LABEL) && keys.some((key) => directory.namingLabels.includes(key));
  return (
    names.length === directory.selected(peer).length &&
    directory.dead(peer).length === 0 &&
    !isForgeable &&
    !keys.some(isChangedByAdoption)
  );
}

function byNames(names: string[]): LabelSelector {
  const [first = ""] = names;
  return names.length === 1
    ? namespaceNamed(first)
    : { matchExpressions: [{ key: NAME_LABEL, operator: "In", values: names }] };
}

/** What sets apart the allowances that no key expresses: a word for the policy's new name, and a sentence. */
export function describeRest(rest: readonly Allowance[]): { word: string; why: string } {
  const ingress = rest.filter(({ direction }) => direction === "Ingress");
  if (ingress.length === 0) return { word: "egress", why: "It restricts egress in a way that the egress key cannot." };
  const outsider = ingress.find((allowance) => !isInside(allowance));
  if (outsider) return { word: "rest", why: whyNoKey(outsider) };
  return { word: ingress.length < rest.length ? "rest" : "inside", why: "It connects pods inside a closed namespace." };
}

function whyNoKey({ end, ports }: Allowance): string {
  if (end.kind === "class") return "It admits a class of namespaces, and a gate admits only those that join it.";
  if (ports.some(({ port }) => port === undefined)) return "It has a port without a number.";
  if (end.kind === "namespace") return `It admits "${end.name}" in a way that no join can.`;
  return `It admits ${end.kind === "anyone" ? "anyone" : "an address block"} on every port, and expose lists its ports.`;
}

/**
 * One name for each spec that enough namespaces have for a profile to hold it. Takes the specs as text, each with the
 * name that it would get alone. Templates often put the namespace in a name, as in `allow-dns-shop`.
 */
export function sharedNames(policies: readonly { spec: string; name: string }[]): Map<string, string> {
  const shared = [...Map.groupBy(policies, ({ spec }) => spec)].filter(([, same]) => same.length >= FEWEST_USERS);
  return new Map(shared.map(([spec, same]) => [spec, nameForAll(same.map(({ name }) => name))]));
}

/** The commonest name or, if no two are the same, the words that all of them have. */
function nameForAll(names: readonly string[]): string {
  const [commonest = []] = [...Map.groupBy(names, (name) => name).values()].sort((a, b) => b.length - a.length);
  const [first = ""] = commonest;
  const words = first.split("-");
  const common = words.filter((word) => names.every((name) => name.split("-").includes(word)));
  if (commonest.length > 1 || common.length * 2 < words.length) return first;
  // The words may be a name of nsjoin's own, as those of `default-deny-shop` are.
  const choices = [common, [...common, "all"]].map((each) => each.join("-"));
  return choices.find((name) => !DEFAULT_POLICY_NAMES.includes(name) && policyName.safeParse(name).success) ?? first;
}
