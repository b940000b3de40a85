import type { NetworkPolicy, Peer, PolicyType } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import { requirements } from "../../kube/selector.ts";
import { portsPhrase } from "../../reach/connections/ports.ts";
import { namespaceKeys, peersOf, withPeers } from "../../reach/evaluator/openings.ts";
import { type RemovalEffect, removalEffects } from "../../reach/removal.ts";
import { doubtInWords, namespaceKeysRead } from "../../reach/snapshot/ordered-policy.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import { foreignOwner } from "../../rules/recognition/other-owner.ts";
import { namespaceObject, stackManifests } from "../../stack/manifests/stack.ts";
import { TARGET_LABEL } from "../../stack/model/labels.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { type Note, note } from "./notes.ts";

export interface PolicyDifference {
  readonly namespace: string;
  /** The policy that makes the difference, by being there or by being gone. */
  readonly name: string;
  readonly direction?: PolicyType;
  readonly message: string;
}

/** No label key and no policy name has a space. */
const OLD = "old ";

/**
 * How access differs between two states of the same namespaces, with one example for each policy and direction.
 *
 * None is a proof, for each side alone and for any pod. Both states are laid in one snapshot, with the old labels and
 * policies under other names. They allow the same if either state's policies can be removed from it without effect.
 */
export function accessDifferences(before: Snapshot, after: Snapshot): PolicyDifference[] {
  const changedKeys = new Set<string>();
  const namespaces = new Map(
    [...after.namespaces].map(([name, namespace]) => {
      const old = before.namespaces.get(name)?.labels ?? {};
      for (const key of Object.keys({ ...old, ...namespace.labels })) {
        if (old[key] !== namespace.labels[key]) changedKeys.add(key);
      }
      const renamed = Object.entries(old).map(([key, value]) => [OLD + key, value]);
      return [name, { ...namespace, labels: { ...Object.fromEntries(renamed), ...namespace.labels } }];
    }),
  );

  const earlier = new Map(before.policies.map((policy) => [namespacedName(policy), policy]));
  const meansTheSame = (policy: NetworkPolicy) => {
    const old = earlier.get(namespacedName(policy));
    const keys = peersOf(policy).flatMap(namespaceKeys);
    return old && (old === policy || sameSpec(old.spec, policy.spec)) && !keys.some((key) => changedKeys.has(key));
  };
  const { shared = [], added = [] } = Object.groupBy(after.policies, (p) => (meansTheSame(p) ? "shared" : "added"));
  const sharedNames = new Set(shared.map(namespacedName));
  const removed = before.policies
    .filter((policy) => !sharedNames.has(namespacedName(policy)))
    .map((policy) => onOldLabels(policy, changedKeys));

  const both = { ...after, namespaces, policies: [...shared, ...added, ...removed] };
  // Policies of other APIs stay as they are, so they mean the same unless they read a label that changes.
  const reading = [...namespaceKeysRead(before.otherPolicies)].filter(([key]) => changedKeys.has(key));
  return [
    ...reading.map(([key, name]) => ({
      namespace: "",
      name,
      message: `It selects namespaces by ${key}, which nsjoin sets.`,
    })),
    ...removalEffects(both, removed).map((effect) => difference(effect, "lost")),
    ...removalEffects(both, added).map((effect) => difference(effect, "gained")),
  ];
}

function onOldLabels(policy: NetworkPolicy, changedKeys: ReadonlySet<string>): NetworkPolicy {
  const convert = (peers: Peer[]) =>
    peers.map((peer) => {
      if (!peer.namespaceSelector) return peer;
      const matchExpressions = requirements(peer.namespaceSelector).map((each) => ({
        ...each,
        key: changedKeys.has(each.key) ? OLD + each.key : each.key,
      }));
      return { ...peer, namespaceSelector: { matchExpressions } };
    });
  return { ...withPeers(policy, convert), metadata: { ...policy.metadata, name: OLD + policy.metadata.name } };
}

function difference(effect: RemovalEffect, change: "lost" | "gained"): PolicyDifference {
  const { namespace, name } = effect.policy.metadata;
  return {
    namespace,
    name: name.replace(OLD, ""),
    direction: effect.direction,
    message: effectInWords(effect, change),
  };
}

/** What would happen if the effect's policy were lost, or were gained by a cluster that lacks it. */
function effectInWords(effect: RemovalEffect, change: "lost" | "gained"): string {
  if (effect.doubt) return `Access may change: ${doubtInWords(effect.doubt)}.`;
  const way = effect.direction === "Ingress" ? "from" : "to";
  const fate = change === "lost" ? "would stop" : "would be allowed";
  switch (effect.kind) {
    case "unisolates":
      return change === "lost"
        ? `Some pods ${way === "from" ? "would be open to" : "could reach"} everyone.`
        : `The ${effect.direction.toLowerCase()} of some pods would be closed for the first time.`;
    case "closes":
      return `Traffic ${way} ${effect.peer} on ${portsPhrase(effect.ports)} ${fate}.`;
    case "closes-addresses":
      return `Traffic ${way} the addresses ${effect.cidr} ${fate}.`;
  }
}

function policiesOf(stack: Stack): NetworkPolicy[] {
  return stackManifests(stack).filter((object) => object.kind === "NetworkPolicy");
}

/** The policies that pulumi up overwrites, because the stack has a policy of the same name. */
function overwrites(today: Snapshot, stack: Stack): { old: NetworkPolicy; next: NetworkPolicy }[] {
  const existing = new Map(today.policies.map((policy) => [namespacedName(policy), policy]));
  return policiesOf(stack).flatMap((next) => {
    const old = existing.get(namespacedName(next));
    return old ? [{ old, next }] : [];
  });
}

/** The policies that another controller would put back as they are, after every pulumi up. */
export function contestedPolicies(today: Snapshot, stack: Stack): PolicyDifference[] {
  return overwrites(today, stack).flatMap(({ old, next }) => {
    const owner = foreignOwner(old);
    if (!owner || sameSpec(old.spec, next.spec)) return [];
    const { namespace, name } = old.metadata;
    return [{ namespace, name, message: `Its own ${name}, which belongs to ${owner}, would be overwritten.` }];
  });
}

export function overwriteNotes(today: Snapshot, stack: Stack): Note[] {
  const all = overwrites(today, stack);
  const shared = all.flatMap(({ old }) => {
    const owner = foreignOwner(old);
    const message = `It belongs to ${owner}, and nsjoin would write it too. Stop one of them.`;
    return owner ? [note("review", old.metadata, message)] : [];
  });
  // pulumi up writes a namespace's new policies before it overwrites any, but a joiner may get its label much later.
  const changed = all.filter(({ old, next }) => !sameSpec(old.spec, next.spec));
  const homes = new Set(changed.map(({ old }) => old.metadata.namespace));
  const successors = policiesOf(stack)
    .filter(({ metadata }) => homes.has(metadata.namespace))
    .map((next) => ({ ...next, metadata: { ...next.metadata, name: `new ${next.metadata.name}` } }));
  // The targets get their marks before any policy is written.
  const namespaces = new Map(today.namespaces);
  for (const target of stack.namespaces) {
    const [live, mark] = [namespaces.get(target.name), namespaceObject(target, stack).metadata.labels?.[TARGET_LABEL]];
    if (live && mark) namespaces.set(target.name, { ...live, labels: { ...live.labels, [TARGET_LABEL]: mark } });
  }
  const effects = removalEffects(
    { ...today, namespaces, policies: [...today.policies, ...successors] },
    changed.map(({ old }) => old),
  );
  const wavering = effects.map((effect) =>
    note("overwritten", effect.policy.metadata, `Until the joins are in place: ${effectInWords(effect, "lost")}`),
  );
  return [...shared, ...wavering];
}
