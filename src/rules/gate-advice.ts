import type { NetworkPolicy, Peer } from "../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements, selectorKey } from "../kube/selector.ts";
import { type GateAccess, gateKey, gateName } from "../reach/advice/names.ts";
import { flowText } from "../reach/advice/printing.ts";
import { sameGate } from "../reach/advice/proof.ts";
import { shortJoin, withNumberedPorts } from "../reach/advice/spelling.ts";
import { isolates } from "../reach/evaluator/openings.ts";
import { brokenNevers, neversOf } from "../reach/nevers.ts";
import { impliedNamespace } from "../reach/snapshot/snapshot.ts";
import { TOWER_LABEL } from "../stack/model/labels.ts";
import { gatePolicyName, RESTRICT_EGRESS } from "../stack/model/names.ts";
import { quote, someOf } from "../wording.ts";
import { isPlatformNamespace } from "./recognition/platforms.ts";
import type { RuleContext } from "./rule.ts";

/** Beyond this many joiners, the config is too long to read in a message. */
const MOST_JOINERS = 10;

const NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** The namespaces that a peer admits. Undefined if that cannot be told, or if the peer is meant for all of them. */
export function admittedBy(peer: Peer, { network, listsNamespaces }: RuleContext): string[] | undefined {
  const asked = requirements(peer.namespaceSelector);
  if (!asked.some(({ operator }) => operator === "In")) return undefined;
  const selected = network?.directory.selected(peer) ?? [];
  if (selected.length > MOST_JOINERS) return undefined;
  const known = selected.map(({ name }) => name);
  if (listsNamespaces) return known;
  const key = [NAME_LABEL, TOWER_LABEL].find((key) => asked.every((requirement) => requirement.key === key));
  if (!key) return known.length > 0 ? known : undefined;
  // A namespace that is known and not selected lacks the label, and has no access today.
  const isKnown = (name: string) => network?.snapshot.namespaces.get(name)?.object;
  const unseen = pinnedValues(peer.namespaceSelector, key)?.filter((name) => !isKnown(name));
  return unseen && [...new Set([...known, ...unseen])];
}

/**
 * What to do about the `strangers` that an ingress rule admits. It ends in config only if that config passes `check`,
 * admits the same pods to the same pods and ports, and touches no pair of namespaces that a `never` speaks of.
 */
export function gateAdvice(
  policy: NetworkPolicy,
  index: number,
  strangers: readonly Peer[],
  ruleContext: RuleContext,
): string {
  const { namespace: target } = policy.metadata;
  const { network, hasTower } = ruleContext;
  if (!isolates(policy, "Ingress")) return "The rule has no effect while policyTypes lacks Ingress, so remove it.";
  const admitted = new Map(strangers.map((peer) => [peer, admittedBy(peer, ruleContext)]));
  if (!admitted.values().every(Boolean)) return "Declare a gate, and let each namespace that needs the access join it.";
  const joinersOf = (peers: readonly Peer[]) =>
    [...new Set(peers.flatMap((peer) => admitted.get(peer) ?? []))].filter((name) => name !== target);
  const joiners = joinersOf(strangers);
  const obstacle = joinObstacle(joiners, target, ruleContext);
  if (obstacle) return obstacle;
  const nevers = neversOf(ruleContext);
  const [never] = joiners.flatMap((joiner) => brokenNevers(nevers, joiner, target));
  if (never) return `A gate and a join could break the expectation ${quote(never.text)}, so none is offered.`;

  const rule = policy.spec.ingress?.[index];
  const gates: { name: string; gate: GateAccess; joiners: string[] }[] = [];
  for (const peers of Map.groupBy(strangers, ({ podSelector }) => selectorKey(podSelector)).values()) {
    const joiners = joinersOf(peers);
    if (joiners.length === 0) continue;
    const gate = sameGate({ pods: policy.spec.podSelector, from: peers[0]?.podSelector, ports: rule?.ports });
    if (!gate) return "No gate can say the same.";
    gates.push({ name: nameFor(gate, ruleContext), gate, joiners });
  }

  const entry = (namespace: string, key: string, value: object) =>
    `  ${flowText(namespace)}:\n    ${key}: ${flowText(value)}`;
  const joinsOf = (joiner: string) =>
    gates
      .filter(({ joiners }) => joiners.includes(joiner))
      .map(({ name }) => shortJoin({ to: target, gate: name, direction: "outbound" }, { mayBeTowers: hasTower }));
  const restricted = joiners.filter((name) =>
    network?.policiesIn(name).some(({ metadata }) => metadata.name === RESTRICT_EGRESS),
  );
  const isByLabel = strangers.some(({ namespaceSelector }) => !pinnedValues(namespaceSelector, NAME_LABEL));
  return [
    [
      isByLabel && "A join admits one namespace, so a later bearer of the label will not get in.",
      !network && `If a joiner's egress is restricted, its join also lets it out to ${quote(target)}.`,
      restricted.length > 0 && `The join also lets ${someOf(restricted.map(quote))} out to ${quote(target)}.`,
      `${rule?.from?.length === strangers.length ? "Write" : "Keep the rule's other peers, and write"} a gate and a join instead:`,
    ]
      .filter(Boolean)
      .join(" "),
    entry(target, "gates", Object.fromEntries(gates.map(({ name, gate }) => [name, withNumberedPorts(gate)]))),
    ...joiners.map((joiner) => entry(joiner, "joins", joinsOf(joiner))),
  ].join("\n");
}

function joinObstacle(joiners: readonly string[], target: string, { network }: RuleContext): string | undefined {
  if (joiners.length === 0) return "No namespace of the source is selected today, so correct the peer or remove it.";
  if (joiners.length > MOST_JOINERS) return "Declare a gate, and let each namespace that needs the access join it.";
  if (!isDeclarable(target))
    return "Gates belong to a namespace that a stack declares, and no stack can declare this one.";
  const platform = joiners.find((name) => !isDeclarable(name) || network?.isWidelyAdmitted(name));
  if (platform) {
    return `If ${quote(platform)} is part of the platform, list it under systemPeers with optIn: true, and admit it here.`;
  }
  const unknown = joiners.find((name) => network && !network.snapshot.namespaces.has(name));
  return unknown && `Declare a gate, and let ${quote(unknown)} join it from the stack that owns ${quote(unknown)}.`;
}

/** A stack cannot declare the platform's namespaces, and the pack does not always know a namespace's name. */
function isDeclarable(name: string): boolean {
  return (
    NAME.test(name) && !/^(default|(same|global)-namespace)$/.test(name) && !isPlatformNamespace(impliedNamespace(name))
  );
}

/** For the policies of each namespace: their names, and the `gateKey` of each gate that advice has named there. */
const NAMES = new WeakMap<readonly NetworkPolicy[], Map<string, string>>();

/** A name that no other advice gives to a different gate, and that no gate of the target has yet. */
function nameFor(gate: GateAccess, { neighbours }: RuleContext): string {
  if (!neighbours) return gateName(gate);
  const names = NAMES.get(neighbours) ?? new Map(neighbours.map(({ metadata }) => [metadata.name, ""]));
  const key = gateKey(gate);
  const name = gateName(gate, (name) => (names.get(gatePolicyName(name)) ?? key) !== key);
  NAMES.set(neighbours, names.set(gatePolicyName(name), key));
  return name;
}
