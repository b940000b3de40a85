import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { matches, NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import { append } from "../../multimap.ts";
import { rulesInForce } from "../../reach/evaluator/openings.ts";
import { type Population, wholeNamespaces } from "../../reach/evaluator/population.ts";
import { mayLack } from "../../reach/snapshot/gaps.ts";
import { impliedNamespace, labelIn, type Snapshot, type SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { remembered } from "../../remembered.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import { isOfSystemPeers } from "./own-policies.ts";

/** Every cluster has these, whether or not a source lists them. */
export const PERMANENT_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

/** The namespaces that a peer names, and the label by which it does. */
interface Naming {
  readonly key: string;
  readonly names: string[];
}

/** What a peer names by the usual labels. `NamespaceDirectory.naming` also knows the labels of one cluster. */
export function naming(peer: Peer): Naming | undefined {
  return namingBy(NAMING_LABELS, peer);
}

function namingBy(keys: readonly string[], { namespaceSelector }: Peer): Naming | undefined {
  const asked = requirements(namespaceSelector);
  for (const key of keys.filter((key) => asked.some((it) => it.key === key))) {
    const names = pinnedValues(namespaceSelector, key);
    if (names?.length) return { key, names };
  }
  return undefined;
}

/** A namespace that nobody has made yet. No real namespace's name has a space. */
export const NEW_NAMESPACE = impliedNamespace("a new namespace");

/** Whether a peer would select a new namespace with no labels, so that it is about no namespace in particular. */
export function isOpenEnded({ namespaceSelector }: Peer): boolean {
  return namespaceSelector !== undefined && matches(namespaceSelector, NEW_NAMESPACE.labels);
}

/** A snapshot's namespaces, by every name that they go by. */
export class NamespaceDirectory {
  /** The labels that are used as names. */
  readonly namingLabels: readonly string[];
  readonly #snapshot: Snapshot;
  readonly #called = new Map<string, SnapshotNamespace[]>();
  readonly #selected = new Map<string, SnapshotNamespace[]>();
  readonly #namings = new Map<Peer, Naming | undefined>();
  #population: Population | undefined;

  /** Pass `namingLabels` with a snapshot that holds only a part of the cluster, since a part may suggest others. */
  constructor(snapshot: Snapshot, namingLabels: readonly string[] = namingLabelsOf(snapshot.namespaces.values())) {
    this.#snapshot = snapshot;
    this.namingLabels = namingLabels;
    for (const namespace of snapshot.namespaces.values()) {
      for (const name of new Set(namingLabels.flatMap((key) => labelIn(namespace, key) ?? []))) {
        append(this.#called, name, namespace);
      }
    }
  }

  has(name: string): boolean {
    return this.#snapshot.namespaces.has(name);
  }

  naming(peer: Peer): Naming | undefined {
    return remembered(this.#namings, peer, () => namingBy(this.namingLabels, peer));
  }

  /** The namespaces that a peer's `namespaceSelector` selects today, by whatever labels. */
  selected({ namespaceSelector }: Peer): readonly SnapshotNamespace[] {
    if (!namespaceSelector) return [];
    return remembered(this.#selected, JSON.stringify(namespaceSelector), () => {
      this.#population ??= wholeNamespaces(this.#snapshot.namespaces);
      return this.#population
        .members({ namespaces: requirements(namespaceSelector), pods: [] })
        .map((end) => end.namespace);
    });
  }

  /** The namespaces that a peer both names and selects. */
  members(peer: Peer): SnapshotNamespace[] {
    const called = this.naming(peer)?.names.flatMap((name) => this.#called.get(name) ?? []);
    return [...new Set(called)].filter(({ labels }) => matches(peer.namespaceSelector, labels));
  }

  /** The names in a peer that no namespace goes by, not even one that the source may lack. A variable is no name. */
  dead(peer: Peer): string[] {
    const { key, names = [] } = this.naming(peer) ?? {};
    const { namespaces, external } = this.#snapshot;
    if (key === "networking/name") return [];
    const known = key === NAME_LABEL ? namespaces : this.#called;
    return names
      .filter((name) => !(known.has(name) || external.has(name) || PERMANENT_NAMESPACES.includes(name)))
      .filter((name) => !/[${]/.test(name) && !mayLack(this.#snapshot, "Namespace", name));
  }

  /** The namespaces that a peer means, and does not select because they lack the label. */
  missed(peer: Peer): { namespace: SnapshotNamespace; key: string; name: string }[] {
    const { key = NAME_LABEL, names = [] } = this.naming(peer) ?? {};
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
    // A stack may list a system peer before the peer is installed.
    if (DEFAULT_POLICY_NAMES.includes(name) || isOfSystemPeers(policy)) return false;
    return this.allowsOnlyDead(rulesInForce(policy));
  }

  allowsOnlyDead(rules: readonly { readonly peers: readonly Peer[] }[]): boolean {
    const isDead = (peer: Peer) => this.dead(peer).length === this.naming(peer)?.names.length;
    return rules.length > 0 && rules.every(({ peers }) => peers.length > 0 && peers.every(isDead));
  }
}

/** The labels by which people name a namespace in any cluster. The first is the only one that cannot be forged. */
const NAMING_LABELS: readonly string[] = [NAME_LABEL, "name", "networking/name"];

const SAYS_NAMESPACE = /(^|[/._-])(namespace|ns)([._-]?name)?$/i;

/**
 * The labels that name a namespace in this cluster: the usual ones, and each label whose value is the bearer's own name
 * on more than two thirds of its bearers. One bearer could be chance, so it takes two unless the key says "namespace".
 */
function namingLabelsOf(namespaces: Iterable<SnapshotNamespace>): string[] {
  const counts = new Map<string, { bearers: number; selfNamed: number }>();
  for (const { name, labels } of namespaces) {
    for (const [key, value] of Object.entries(labels)) {
      const { bearers, selfNamed } = counts.get(key) ?? { bearers: 0, selfNamed: 0 };
      counts.set(key, { bearers: bearers + 1, selfNamed: selfNamed + Number(value === name) });
    }
  }
  const found = [...counts]
    .filter(([key, { selfNamed }]) => selfNamed >= (SAYS_NAMESPACE.test(key) ? 1 : 2))
    .filter(([, { bearers, selfNamed }]) => selfNamed * 3 > bearers * 2)
    .map(([key]) => key);
  return [...new Set([...NAMING_LABELS, ...found.sort()])];
}
