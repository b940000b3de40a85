import type { NamespaceObject } from "../../kube/objects.ts";
import { endsOnRelease } from "../../stack/lifecycle/drift.ts";
import { isOriginal, ownerOf } from "../../stack/lifecycle/ownership.ts";
import { OWNER, RECLAIM } from "../../stack/model/labels.ts";
import type { Reclaim } from "../../stack/model/stack.ts";
import { claimOn } from "../claiming/claim-id.ts";
import type { DeclaredNamespace } from "../declared-namespace.ts";
import { compress, decompress } from "./compress.ts";
import { type PackedNamespaces, packNamespaces, unpackNamespaces } from "./packed-namespaces.ts";

/** What the state records of one namespace. */
export interface HeldNamespace {
  /** The last declaration that was applied. */
  readonly declared: DeclaredNamespace;
  readonly uid: string;
  readonly claim: string;
}

export type HeldNamespaces = ReadonlyMap<string, HeldNamespace>;

interface Saved {
  readonly packed: PackedNamespaces;
  /** The UID and the claim of each namespace, by name. */
  readonly claims: Record<string, [uid: string, claim: string]>;
}

export function saveHeld(held: HeldNamespaces): string {
  const packed = packNamespaces(held.values().map(({ declared }) => declared));
  const claims = Object.fromEntries(held.entries().map(([name, { uid, claim }]) => [name, [uid, claim]]));
  return compress({ packed, claims });
}

export function loadHeld(text: string): { held: HeldNamespaces; packed: PackedNamespaces } {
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
export function withUnrecorded(
  held: HeldNamespaces,
  live: Iterable<NamespaceObject>,
  claim: string,
  owner: string,
): HeldNamespaces {
  const all = new Map(held);
  for (const namespace of live) {
    const { name } = namespace.metadata;
    if (claimOn(namespace) !== claim || ownerOf(namespace) !== owner || held.has(name)) continue;
    // The claim is an annotation, and so is on a copy too.
    if (isOriginal(namespace)) all.set(name, unrecorded(namespace, owner, "delete"));
  }
  return all;
}

/** Stands in for the record of a namespace that has none. With `delete`, its live `reclaim` decides what becomes of it. */
export function unrecorded(live: NamespaceObject, owner: string, reclaim: Reclaim): HeldNamespace {
  const { name, uid = "", annotations = {} } = live.metadata;
  const recorded = { [OWNER]: owner, [RECLAIM]: annotations[RECLAIM] === "delete" ? reclaim : "retain" };
  const namespace = { ...live, metadata: { name, labels: {}, annotations: recorded } };
  return {
    declared: { namespace, policies: [], limits: [], bindings: [], adopt: false },
    uid,
    claim: claimOn(live) ?? "",
  };
}

/**
 * What to record of a namespace whose change failed. The namespace is retained if either declaration says so. A release
 * would restore the policies that are recorded, so those that outlast a release are recorded as they are wanted.
 */
export function afterFailure(earlier: DeclaredNamespace | undefined, wanted: DeclaredNamespace): DeclaredNamespace {
  if (!earlier) return wanted;
  const staying = wanted.policies.filter((policy) => !endsOnRelease(policy));
  const names = new Set(staying.map(({ metadata }) => metadata.name));
  const ending = earlier.policies.filter((policy) => endsOnRelease(policy) && !names.has(policy.metadata.name));
  const recorded = { ...earlier, policies: [...staying, ...ending] };
  return wanted.namespace.metadata.annotations?.[RECLAIM] === "retain" ? retained(recorded) : recorded;
}

function retained(declared: DeclaredNamespace): DeclaredNamespace {
  const { metadata } = declared.namespace;
  const annotations = { ...metadata.annotations, [RECLAIM]: "retain" };
  return { ...declared, namespace: { ...declared.namespace, metadata: { ...metadata, annotations } } };
}
