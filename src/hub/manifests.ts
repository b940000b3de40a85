import { Failure } from "../failure.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Finding } from "../stack/model/finding.ts";
import type { Hub } from "../stack/model/mode.ts";
import type { Stack } from "../stack/model/stack.ts";
import { guardManifests } from "../tenancy/guard/manifests.ts";
import { placementManifests } from "./placement.ts";
import { hubPolicies } from "./policies.ts";

/** Everything that a stack creates on its hub. */
export function hubManifests(stack: Stack, hub: Hub): KubeObject[] {
  // A hub writes only to the clusters that enforce, so a guard that arrives is one that denies.
  const policies = hubPolicies(stack, hub, guardManifests(stack, ["Deny"]));
  return [...policies, ...placementManifests(stack, hub, policies)];
}

/** What keeps a stack from fitting into a hub's objects. */
export function hubSizeFindings(stack: Stack): Finding[] {
  try {
    if (stack.hub) hubManifests(stack, stack.hub);
    return [];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return [{ rule: "hub-size", severity: "error", namespace: "", name: "", message: error.message, at: ["hub"] }];
  }
}
