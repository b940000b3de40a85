import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { policyTypes } from "../../kube/policy-spec.ts";
import { matches, NAME_LABEL, pinnedValues } from "../../kube/selector.ts";
import { append } from "../../multimap.ts";
import { rulesOf } from "../../reach/openings.ts";
import type { Snapshot, SnapshotNamespace } from "../../reach/snapshot.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { ALLOW_SYSTEM, DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";

/** The labels by which people name a namespace, the one that cannot be forged first. */
export const NAMING_LABELS = [NAME_LABEL, "name", "networking/name"];

/** Every cluster has these, whether or not a source lists them. */
const PERMANENT = ["default", "kube-system", "kube-public", "kube-node-lease"];

/** The namespaces that a peer names, and the label by which it does. */
export function naming({ namespaceSelector }: Peer): { key: string; names: string[] } | undefined {
  for (const key of NAMING_LABELS) {
    const names = pinnedValues(namespaceSelector, key);
    if (names?.length) return { key, names };
  }
  return undefined;
}

/** The rules that are in force, in both directions. */
export function rulesInForce(policy: NetworkPolicy) {
  return policyTypes(policy.spec).flatMap((type) => rulesOf(policy, type));
}

export function peersOf(policy: NetworkPolicy): Peer[] {
  return rulesInForce(policy).flatMap(({ peers }) => peers);
}

/** Whether a policy only lets in namespaces that it names, and perhaps its own: what a join was before gates. */
export function isOldStyle(policy: NetworkPolicy): boolean {
  const rules = rulesOf(policy, "Ingress");
  const isOwn = ({ namespaceSelector, podSelector }: Peer) => podSelector && !namespaceSelector;
  return (
    !DEFAULT_POLICY_NAMES.includes(policy.metadata.name) &&
    !policyTypes(policy.spec).includes("Egress") &&
    rules.some(({ peers }) => peers.some(naming)) &&
    rules.every(({ peers }) => peers.length > 0 && peers.every((peer) => naming(peer) ?? isOwn(peer)))
  );
}

/** A snapshot's namespaces, by every name that they go by. */
export class Directory {
  readonly #snapshot: Snapshot;
  readonly #called = new Map<string, SnapshotNamespace[]>();

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    for (const namespace of snapshot.namespaces.values()) {
      for (const name of new Set(NAMING_LABELS.flatMap((key) => namespace.labels[key] ?? []))) {
        append(this.#called, name, namespace);
      }
    }
  }

  /** The namespaces that a peer both names and selects. */
  members(peer: Peer): SnapshotNamespace[] {
    const called = naming(peer)?.names.flatMap((name) => this.#called.get(name) ?? []);
    return [...new Set(called)].filter(({ labels }) => matches(peer.namespaceSelector, labels));
  }

  /** The names in a peer that no namespace goes by. */
  dead(peer: Peer): string[] {
    const { key, names = [] } = naming(peer) ?? {};
    const { namespaces, external } = this.#snapshot;
    if (key === "networking/name") return [];
    const known = key === NAME_LABEL ? namespaces : this.#called;
    return names.filter((name) => !(known.has(name) || external.has(name) || PERMANENT.includes(name)));
  }

  /** The namespaces that a peer means, and does not select because they lack the label. */
  missed(peer: Peer): { namespace: SnapshotNamespace; key: string; name: string }[] {
    const { key = NAME_LABEL, names = [] } = naming(peer) ?? {};
    if (key === NAME_LABEL) return [];
    return names.flatMap((name) => {
      const called = this.#called.get(name) ?? [];
      const meant = called.some(({ labels }) => labels[key] === name) ? called.filter((n) => n.name === name) : called;
      return meant
        .filter(({ object, labels }) => object && labels[key] !== name)
        .map((namespace) => ({ namespace, key, name }));
    });
  }

  /** Whether every peer of a policy names only namespaces that are gone. */
  isStale(policy: NetworkPolicy): boolean {
    const { name } = policy.metadata;
    if (DEFAULT_POLICY_NAMES.includes(name) || (name === ALLOW_SYSTEM && isManaged(policy))) return false;
    const rules = rulesInForce(policy);
    const isDead = (peer: Peer) => this.dead(peer).length === naming(peer)?.names.length;
    return rules.length > 0 && rules.every(({ peers }) => peers.length > 0 && peers.every(isDead));
  }
}
