import { decompress } from "../../cluster/compact/compress.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import type { ClaimState, Login, OwnershipState, RepairState } from "./types.ts";

/**
 * The state that earlier releases saved, read as today's. Each result says whether it was saved in an earlier shape,
 * and the next `up` then updates the resource, which saves today's shape.
 */

type Migrated<State> = { readonly state: State; readonly isOutdated: boolean };

/** Format 1 has `onRelease` as values, and no `claim`: the namespace's annotation holds the resource's id. */
export type SavedClaim = Omit<ClaimState, "claim" | "onRelease"> & { claim?: string; onRelease: string | object };

export function migratedClaim(id: string, { claim, onRelease, ...rest }: SavedClaim): Migrated<ClaimState> {
  const text = typeof onRelease === "string" ? onRelease : JSON.stringify(onRelease);
  return { state: { ...rest, claim: claim ?? id, onRelease: text }, isOutdated: !claim };
}

/** Format 1 has the contents as values, and policies are the only ones. It names neither a cluster nor a claim. */
export type SavedRepair = RepairState | (Login & Contents);

interface AppliedRepair extends Login {
  readonly cluster?: string;
  readonly claim?: string;
  readonly contents: Contents;
}

export function migratedRepair(saved: SavedRepair): Migrated<AppliedRepair> {
  if ("contents" in saved)
    return { state: { ...saved, contents: decompress(saved.contents) }, isOutdated: !saved.claim };
  const { context, kubeconfig, namespace, policies } = saved;
  return { state: { context, kubeconfig, contents: { namespace, policies } }, isOutdated: true };
}

/** Format 2 has no identity, and none can be made up: a claim must bear only an identity that has been saved. */
export type SavedOwnership = Omit<OwnershipState, "identity"> & { identity?: string };
