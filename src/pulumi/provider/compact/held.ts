import type { NamespaceObject } from "../../../kube/objects.ts";
import { OWNER, RECLAIM } from "../../../stack/model/labels.ts";
import { claimOn } from "../claim-id.ts";
import {
  type DeclaredNamespace,
  type PackedNamespaces,
  packNamespaces,
  unpackNamespaces,
} from "../packed-namespaces.ts";
import { compress, decompress } from "../saved-state.ts";

/** What the state records of one namespace. */
export interface HeldNamespace {
  /** The last declaration that was applied. */
  readonly declared: DeclaredNamespace;
  readonly uid: string;
  readonly claim: string;
}

export type Held = ReadonlyMap<string, HeldNamespace>;

interface Saved {
  readonly packed: PackedNamespaces;
  /** The UID and the claim of each namespace, by name. */
  readonly claims: Record<string, [uid: string, claim: string]>;
}

export function saveHeld(held: Held): string {
  const packed = packNamespaces(held.values().map(({ declared }) => declared));
  const claims = Object.fromEntries(held.entries().map(([name, { uid, claim }]) => [name, [uid, claim]]));
  return compress({ packed, claims });
}

export function loadHeld(text: string): { held: Held; packed: PackedNamespaces } {
  const { packed, claims } = decompress<Saved>(text);
  const entries = unpackNamespaces(packed).map((declared): [string, HeldNamespace] => {
    const [uid = "", claim = ""] = claims[nameOf(declared)] ?? [];
    return [nameOf(declared), { declared, uid, claim }];
  });
  return { held: new Map(entries), packed };
}

export function nameOf({ namespace }: DeclaredNamespace): string {
  return namespace.metadata.name;
}

/** Adds the namespaces that bear the resource's claim and are not in its state, because a killed update took them. */
export function withUnrecorded(held: Held, live: Iterable<NamespaceObject>, claim: string, owner: string): Held {
  const all = new Map(held);
  for (const namespace of live) {
    const { name, uid = "", annotations } = namespace.metadata;
    if (claimOn(namespace) !== claim || annotations?.[OWNER] !== owner || held.has(name)) continue;
    const metadata = { name, labels: {}, annotations: { [OWNER]: owner, [RECLAIM]: annotations[RECLAIM] ?? "retain" } };
    const declared = { namespace: { ...namespace, metadata }, policies: [], limits: [], bindings: [], adopt: false };
    all.set(name, { declared, uid, claim });
  }
  return all;
}

/** What to record of a namespace whose change failed. The namespace is retained if either declaration says so. */
export function afterFailure(earlier: DeclaredNamespace | undefined, wanted: DeclaredNamespace): DeclaredNamespace {
  if (!earlier) return wanted;
  const { metadata } = earlier.namespace;
  const isRetained = wanted.namespace.metadata.annotations?.[RECLAIM] === "retain";
  const annotations = { ...metadata.annotations, ...(isRetained && { [RECLAIM]: "retain" }) };
  return { ...earlier, namespace: { ...earlier.namespace, metadata: { ...metadata, annotations } } };
}
