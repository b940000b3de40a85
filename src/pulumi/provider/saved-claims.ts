import { loadHeld } from "../../cluster/compact/held-namespaces.ts";
import type { SavedState } from "../../cluster/run.ts";
import { CLAIM_TYPE, NAMESPACES_TYPE, OWNERSHIP_TYPE } from "./types.ts";

/** A resource as `pulumi stack export` prints it. */
interface SavedResource {
  readonly type: string;
  readonly id?: string;
  readonly outputs?: { readonly claim?: string; readonly held?: string; readonly identity?: string };
}

export function savedState(resources: readonly SavedResource[]): SavedState {
  const claims = resources.flatMap(({ type, id = "", outputs = {} }) => {
    if (type === CLAIM_TYPE) return [outputs.claim ?? id];
    if (type !== NAMESPACES_TYPE || !outputs.held) return [];
    return [id, ...Array.from(loadHeld(outputs.held).held.values(), ({ claim }) => claim)];
  });
  const identities = resources.flatMap(({ type, outputs }) => (type === OWNERSHIP_TYPE && outputs?.identity) || []);
  return { claims: new Set(claims), identities };
}
