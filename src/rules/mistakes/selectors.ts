import type { LabelSelector, Labels, Peer } from "../../kube/objects.ts";
import { matches, NAME_LABEL, pinnedValues, requirements, selectorKey } from "../../kube/selector.ts";
import { selectorInWords } from "../../reach/connections/connection-words.ts";
import { mayLack } from "../../reach/snapshot/gaps.ts";
import { DNS } from "../../stack/manifests/egress.ts";
import { grantsAccess, isManaged } from "../../stack/model/labels.ts";
import { quote, someOf } from "../../wording.ts";
import { type AllowRule, type AnyPolicy, findingIn, type Party } from "../any-policy.ts";
import type { Network } from "../network.ts";
import { type CorrectableFinding, withRuleChanged } from "./correction.ts";
import { LabelsInUse } from "./labels-in-use.ts";

const MOST_NAMESPACES_FOR_HINTS = 20;

/** The selectors of a policy that match nothing, or that look in the wrong namespace. */
export function selectorFindings(policy: AnyPolicy, network: Network): CorrectableFinding[] {
  const home = policy.metadata.namespace;
  const isEmptyHere = (selector: LabelSelector | undefined) =>
    network.showsPodsIn(home) && !network.awaitsOperator(selector) && network.podsIn(home, selector).length === 0;
  const lookalikes = (selector: LabelSelector | undefined, namespaces: readonly { name: string }[]) =>
    new LabelsInUse(namespaces.flatMap(({ name }) => network.podsIn(name).map(({ pod }) => pod?.labels ?? {}))).hint(
      selector,
    );

  const ofPeer = (peer: Party, rule: AllowRule): CorrectableFinding[] => {
    // Calico's selectors take in sets of addresses too, which then stand beside the pods.
    if (peer.isVague || (!policy.plain && rule.peers.some(({ ipBlock, isOther }) => ipBlock || isOther))) return [];
    const { namespaceSelector, podSelector } = peer;
    const unselected = unselectedNamespace(peer, network);
    if (unselected) return [findingIn(policy, "selects-nothing", `${rule.place} ${unselected}`)];
    if (requirements(podSelector).length === 0 || isSplit(peer, rule, network)) return [];
    const pods = `${rule.place} selects the pods ${quotedSelector(podSelector)}`;
    if (!namespaceSelector && network.podsIn(home, podSelector).length === 0) {
      const isDns = Object.values(DNS).some((dns) => home !== dns.namespace && pinsAll(podSelector, dns.pods));
      const elsewhere = isEmptyHere(podSelector) ? network.podsAnywhere(podSelector) : [];
      if (isDns || elsewhere.length > 0) {
        const where = isDns
          ? "the DNS namespace"
          : someOf([...new Set(elsewhere.map((it) => quote(it.namespace.name)))], 3);
        const found = findingIn(policy, "peer-lacks-namespace", `${pods} in ${quote(home)}, and they run in ${where}.`);
        return [
          {
            ...found,
            corrected: withRuleChanged(rule, { peers: [...rule.peers, { namespaceSelector: {}, podSelector }] }),
          },
        ];
      }
    }
    if (requirements(podSelector).some(({ key, operator }) => key === NAME_LABEL && operator === "In")) {
      return [
        findingIn(policy, "selects-nothing", `${pods}, and only namespaces have that label. Write namespaceSelector.`),
      ];
    }
    if (network.awaitsOperator(podSelector) || isOptIn(podSelector)) return [];
    const namespaces = network.namespacesOf(peer, home);
    // Namespaces that are selected by label may include some that the source lacks, so those need a near miss.
    const isNearMiss = () =>
      namespaces.length <= MOST_NAMESPACES_FOR_HINTS &&
      namespaces.every(({ name }) => network.podsIn(name, podSelector).length === 0) &&
      lookalikes(
        podSelector,
        namespaces.filter(({ name }) => network.showsPodsIn(name)),
      ) !== "";
    if (network.allPodsOf(peer, home)?.length !== 0 && !isNearMiss()) return [];
    const where = someOf(
      namespaces.map(({ name }) => quote(name)),
      3,
    );
    const message = `${pods}, and no workload in ${where} has those labels.${lookalikes(podSelector, namespaces)}`;
    return [findingIn(policy, "selects-nothing", message)];
  };

  const isIdle = ({ namespaceSelector, podSelector, isVague }: Party) =>
    !namespaceSelector && !isVague && requirements(podSelector).length > 0 && isEmptyHere(podSelector);
  const own = policy.subjects.every(isIdle) ? policy.subjects[0]?.podSelector : undefined;
  const message = () =>
    `It selects the pods ${quotedSelector(own)}, and no workload in ${quote(home)} has those labels, so it has no effect.`;
  return [
    ...(own ? [findingIn(policy, "selects-nothing", message() + lookalikes(own, [{ name: home }]))] : []),
    ...policy.rules.flatMap((rule) => [
      ...rule.peers.flatMap((peer) => ofPeer(peer, rule)),
      ...(policy.plain && !isManaged(policy.plain) && rule.peers.some((peer) => isSplit(peer, rule, network))
        ? [findingIn(policy, "split-peer", SPLIT)]
        : []),
    ]),
  ];
}

/** Charts admit whichever pod gives itself a label such as `redis-client: "true"`, and often none has yet. */
function isOptIn(selector: LabelSelector | undefined): boolean {
  return requirements(selector).some(({ operator, values }) => operator === "In" && values?.join() === "true");
}

const SPLIT = "It allows every pod of the selected namespaces, and the selected pods only of its own namespace.";

/** Whether a peer of pods alone was meant to narrow the namespace beside it, and not to add the policy's own pods. */
function isSplit(peer: Peer, { peers, policy }: AllowRule, network: Network): boolean {
  const { namespaceSelector, podSelector } = peer;
  const home = policy.metadata.namespace;
  // An empty pod selector beside a namespace is the usual way to say "and this namespace".
  if (!policy.plain || namespaceSelector || requirements(podSelector).length === 0) return false;
  const wholeNamespaces = peers.filter((other) => other.namespaceSelector && !other.podSelector);
  if (wholeNamespaces.length === 0 || network.podsIn(home, podSelector).length > 0) return false;
  const isBeside = wholeNamespaces.some((other) =>
    network.podsAnywhere(podSelector).some(({ namespace }) => matches(other.namespaceSelector, namespace.labels)),
  );
  if (isBeside || network.showsPodsIn(home)) return isBeside || !network.awaitsOperator(podSelector);
  // A policy or a Service for those pods shows that they are this namespace's own.
  const ownSelectors = [
    ...network.policiesIn(home).map(({ spec }) => spec.podSelector),
    ...network.servicesIn(home).map(({ selector }) => ({ matchLabels: selector })),
  ];
  const hasOwn = ownSelectors.some((own) => selectorKey(own) === selectorKey(podSelector));
  return !hasOwn && network.podsIn(home).length === 0;
}

/** A label that no namespace has yet is no mistake, so this reports only a namespace whose labels nearly match. */
function unselectedNamespace(peer: Peer, network: Network): string | undefined {
  const { directory, snapshot } = network;
  const asked = requirements(peer.namespaceSelector);
  if (asked.length === 0 || asked.some(({ key }) => grantsAccess(key)) || directory.selected(peer).length > 0) {
    return undefined;
  }
  const naming = directory.naming(peer);
  const named = naming?.key === NAME_LABEL && naming.names.find((name) => snapshot.namespaces.get(name)?.object);
  if (naming ? !named : mayLack(snapshot, "Namespace")) return undefined;
  const why = named
    ? ` ${quote(named)} lacks the other labels.`
    : network.namespaceLabels.hint(peer.namespaceSelector) || podsInstead(peer, network);
  return why
    ? `selects the namespaces ${quotedSelector(peer.namespaceSelector)}, and none has those labels.${why}`
    : undefined;
}

/** Pods often share a label such as `team` with namespaces, so this goes by the labels that name an application. */
function podsInstead({ namespaceSelector }: Peer, network: Network): string {
  const namesApplication = ["app", "k8s-app", "app.kubernetes.io/name"].some((key) =>
    pinnedValues(namespaceSelector, key),
  );
  const [found] = namesApplication ? network.podsAnywhere(namespaceSelector) : [];
  return found
    ? ` Pods in ${quote(found.namespace.name)} have them, and a namespaceSelector does not look at pods.`
    : "";
}

function pinsAll(selector: LabelSelector | undefined, labels: Labels): boolean {
  return Object.entries(labels).every(([key, value]) => pinnedValues(selector, key)?.includes(value));
}

function quotedSelector(selector: LabelSelector | undefined): string {
  return quote(selectorInWords(requirements(selector)));
}
