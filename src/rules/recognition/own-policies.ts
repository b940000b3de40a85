import type { NetworkPolicy } from "../../kube/objects.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { ADMIT_PREFIX, ALLOW_SYSTEM } from "../../stack/model/names.ts";

/** Whether a policy is one that nsjoin makes for a stack's system peers. */
export function isOfSystemPeers(policy: NetworkPolicy): boolean {
  return isManaged(policy) && isSystemPeersName(policy.metadata.name);
}

export function isSystemPeersName(name: string): boolean {
  return name === ALLOW_SYSTEM || name.startsWith(ADMIT_PREFIX);
}
