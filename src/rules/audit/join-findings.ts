import type { NamespaceObject, NetworkPolicy, Peer } from "../../kube/objects.ts";
import { NAME_LABEL, requirements } from "../../kube/selector.ts";
import type { Evaluator, SideVerdict } from "../../reach/evaluator/evaluator.ts";
import { namespaceKeys, peersOf, rulesOf } from "../../reach/evaluator/openings.ts";
import { mayLack } from "../../reach/snapshot/gaps.ts";
import { namespaceKeysRead } from "../../reach/snapshot/ordered-policy.ts";
import type { Snapshot, SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { isJoinPolicy, isJoinPolicyName, joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import type { GateName } from "../../stack/lifecycle/grants.ts";
import { advertisedConsent, checkedConsent, consentFault } from "../../stack/model/consent.ts";
import type { Finding } from "../../stack/model/finding.ts";
import {
  advertisedGates,
  CONTACT,
  gateLabel,
  grantsAccess,
  ISOLATE,
  OWNER,
  PART,
  parseGateLabel,
} from "../../stack/model/labels.ts";
import { RESTRICT_EGRESS } from "../../stack/model/names.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { quote, someOf } from "../../wording.ts";
import { type AnyPolicy, findingIn, rulesFor } from "../any-policy.ts";
import { finding } from "../catalogue.ts";
import type { Network } from "../network.ts";
import { type NamespaceDirectory, naming } from "../recognition/named-peers.ts";
import { isOfSystemPeers } from "../recognition/own-policies.ts";

/** What is wrong with the joins that gate labels stand for. Only a `complete` snapshot shows that a target is gone. */
export function gateLabelFindings(evaluator: Evaluator, complete: boolean): Finding[] {
  const { namespaces, external } = evaluator.snapshot;
  const gates = gateLabelsInUse(evaluator.snapshot);
  return [...namespaces.values()].flatMap(({ name, labels, object }) =>
    Object.entries(object?.metadata.deletionTimestamp ? {} : labels).flatMap(([key, direction]): Finding[] => {
      const { target, gate } = parseGateLabel(key) ?? {};
      if (!target || external.has(target)) return [];
      const label = `It has the label ${key}`;
      if (!namespaces.has(target)) {
        return complete && !mayLack(evaluator.snapshot, "Namespace", target)
          ? [finding("join-target-gone", { name }, `${label}, and ${quote(target)} is gone.`)]
          : [];
      }
      if (!gates.has(key)) {
        if (mayLack(evaluator.snapshot, "NetworkPolicy", target)) return [];
        const message = `${label}, and ${quote(target)} has no gate ${quote(gate)}.`;
        return [finding("gate-label-without-gate", { name }, message)];
      }
      const ways = [
        ...(direction === "inbound" ? [] : [[name, target] as const]),
        ...(direction === "inbound" || direction === "both" ? [[target, name] as const] : []),
      ];
      return ways
        .flatMap(([from, to]) => blockage(evaluator, from, to) ?? [])
        .map((why) => finding("one-sided-join", { name }, `${label}, but ${why}.`));
    }),
  );
}

/** The policies of joins that have ended, which a sweep or a run leaves if it is killed between a label and its policy. */
export function leftoverJoinFindings({ name, object }: SnapshotNamespace, network: Network): Finding[] {
  if (!object) return [];
  // A Tower join has a way out and no label. Only its policy in the target tells that from a leftover.
  const mayBeTowers = (target: string) =>
    !network.snapshot.namespaces.get(target)?.object ||
    network.policiesIn(target).some((it) => admittedByTower(it) === name);
  return network
    .policiesIn(name)
    .filter((policy) => isLeftOfJoin(policy, object) && !network.directory.isStale(policy))
    .flatMap((policy) => {
      const targets = peersOf(policy).flatMap((peer) => naming(peer)?.names ?? []);
      const admits = rulesOf(policy, "Ingress").length > 0;
      if (!admits && targets.some(mayBeTowers)) return [];
      const message = `It ${admits ? "admits" : "lets pods out to"} ${someOf(targets.map(quote))}, and its namespace has no such join.`;
      return finding("leftover-join-policy", policy.metadata, message);
    });
}

/** Whether a policy is a join's, and its namespace has no such join, or has one that admits nobody. */
export function isLeftOfJoin(policy: NetworkPolicy, namespace: NamespaceObject): boolean {
  const { name } = policy.metadata;
  const wants = ({ target, gate }: GateName) =>
    isJoinPolicyName(name, { target, gate }) &&
    !(name.startsWith("allow-from-") && namespace.metadata.labels?.[gateLabel(target, gate)] === "outbound");
  return isJoinPolicy(policy) && !joinedGates({ namespace }).some(wants);
}

function gateLabelsInUse({ namespaces, policies }: Snapshot): Set<string> {
  const selected = policies.flatMap((policy) =>
    peersOf(policy)
      .flatMap(namespaceKeys)
      .filter((key) => parseGateLabel(key)?.target === policy.metadata.namespace),
  );
  // A namespace with isolate: false has gates, and no policies for them yet.
  const promised = [...namespaces.values()].flatMap(({ name, object }) => {
    const annotations = object?.metadata.annotations;
    return annotations?.[ISOLATE] === "false" ? advertisedGates(annotations).map((gate) => gateLabel(name, gate)) : [];
  });
  return new Set([...selected, ...promised]);
}

/** The namespaces that a policy names and the other side shuts out, and Tower joins that lack their other half. */
export function oneSidedFindings(policy: AnyPolicy, evaluator: Evaluator, directory: NamespaceDirectory): Finding[] {
  const {
    plain,
    metadata: { name, namespace },
  } = policy;
  // A join's own policies are judged by its label, and system peers are not joins.
  if (plain && (plain.metadata.annotations?.[PART] || isOfSystemPeers(plain) || name === RESTRICT_EGRESS)) return [];
  const named = (type: "Ingress" | "Egress") => {
    const members = rulesFor(policy, type).flatMap(({ peers }) => peers.flatMap((peer) => directory.members(peer)));
    return [...new Set(members)].filter(
      (other) => other.name !== namespace && !other.object?.metadata.deletionTimestamp,
    );
  };
  const isOwned = (name: string) => evaluator.snapshot.namespaces.get(name)?.object?.metadata.annotations?.[OWNER];
  const isHalf = (other: string) =>
    plain &&
    admittedByTower(plain) === other &&
    !isOwned(namespace) &&
    !isOwned(other) &&
    !isOpen(evaluator, namespace, other);
  const messages = [
    ...named("Ingress").flatMap(({ name: other }) => {
      const why = blockage(evaluator, other, namespace);
      if (why) return `It admits ${quote(other)}, but ${why}.`;
      return isHalf(other) ? `It admits ${quote(other)}, and nothing passes the other way.` : [];
    }),
    ...named("Egress").flatMap(({ name: other }) => {
      const why = blockage(evaluator, namespace, other);
      return why ? `It lets pods out to ${quote(other)}, but ${why}.` : [];
    }),
  ];
  return messages.map((message) => findingIn(policy, "one-sided-join", message));
}

/** The `x` of a policy as Tower makes it: `allow-from-<x>`, whose one peer selects the label `name: x`. */
export function admittedByTower(policy: NetworkPolicy): string | undefined {
  const [peer, ...others] = peersOf(policy);
  const { key, names = [] } = (peer && naming(peer)) ?? {};
  const isTowers =
    key === "name" &&
    others.length === 0 &&
    names.length === 1 &&
    rulesOf(policy, "Ingress").length === 1 &&
    policy.metadata.name === `allow-from-${names[0]}`;
  return isTowers ? names[0] : undefined;
}

/** Traffic that may pass counts as passing, so that a rule which is not understood never causes a finding. */
function isOpen(evaluator: Evaluator, from: string, to: string): boolean {
  const { ports, unknown } = evaluator.access(from, to);
  return ports.length > 0 || unknown.length > 0;
}

function blockage(evaluator: Evaluator, from: string, to: string): string | undefined {
  if (isOpen(evaluator, from, to)) return undefined;
  const isWhole = (name: string) => !mayLack(evaluator.snapshot, "NetworkPolicy", name);
  const { egress, ingress } = evaluator.verdict(from, to);
  const isShut = ({ ports, unknown }: SideVerdict) => ports.length === 0 && unknown.length === 0;
  // The labels of a namespace that the source only implies are not known, and may be the ones that a policy selects.
  const mayOpen = ({ isolatedBy }: SideVerdict, peer: string) =>
    !evaluator.snapshot.namespaces.get(peer)?.object &&
    (isolatedBy.flatMap(peersOf).some(selectsByOwnLabel) ||
      namespaceKeysRead(evaluator.snapshot.otherPolicies)
        .keys()
        .some((key) => key !== NAME_LABEL));
  if (isShut(egress) && isWhole(from) && !mayOpen(egress, to))
    return `the egress of ${quote(from)} does not allow ${quote(to)}`;
  if (isShut(ingress) && isWhole(to) && !mayOpen(ingress, from)) return `${quote(to)} does not admit ${quote(from)}`;
  if (mayOpen(egress, to) || mayOpen(ingress, from) || !isWhole(from) || !isWhole(to)) return undefined;
  return `the egress of ${quote(from)} and the ingress of ${quote(to)} have no pod and port in common`;
}

function selectsByOwnLabel({ namespaceSelector }: Peer): boolean {
  return requirements(namespaceSelector).some(({ key }) => key !== NAME_LABEL && !grantsAccess(key));
}

/** The joins, live or declared, that their gates do not allow. A gate speaks through its stack, or else its annotation. */
export function consentFindings({ namespaces }: Snapshot, stacks: readonly Stack[]): Finding[] {
  const models = stacks.flatMap((stack) => stack.namespaces);
  const declared = new Map(
    models.flatMap(({ name, gates }) => gates.map((gate) => [gateLabel(name, gate.name), gate])),
  );
  const gateNames = new Map(models.map(({ name, gates }) => [name, gates.map((gate) => gate.name)]));
  const contacts = new Map(models.map(({ name, contact }) => [name, contact]));
  const gatesOf = (target: string) =>
    gateNames.get(target) ?? advertisedGates(namespaces.get(target)?.object?.metadata.annotations);
  const joins = [
    ...[...namespaces.values()]
      .filter(({ object }) => !object?.metadata.deletionTimestamp)
      .flatMap(({ name, labels }) => Object.keys(labels).map((label) => ({ name, label }))),
    ...models.flatMap(({ name, joins }) =>
      // A Tower join opens the whole target, and so needs the consent of each of its gates.
      joins.flatMap(({ to, gate, strategy }) =>
        (strategy === "tower" ? gatesOf(to) : [gate]).map((each) => ({ name, label: gateLabel(to, each) })),
      ),
    ),
  ];
  return joins.flatMap(({ name, label }) => {
    const { target, gate } = parseGateLabel(label) ?? {};
    if (!target || !gate) return [];
    const own = declared.get(label);
    const consent = own
      ? (checkedConsent(own) ?? {})
      : advertisedConsent(namespaces.get(target)?.object?.metadata.annotations, gate);
    const contact = contacts.get(target) ?? namespaces.get(target)?.object?.metadata.annotations?.[CONTACT];
    const fault = consentFault(name, `${target}/${gate}`, consent, contact);
    return fault ? [finding("join-without-consent", { name }, fault)] : [];
  });
}
