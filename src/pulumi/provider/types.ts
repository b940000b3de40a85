import type { NetworkPolicy, ObjectMeta, PolicySpec } from "../../kube/objects.ts";
import type { Contents } from "../../stack/lifecycle/drift.ts";
import type { Namespace, Reclaim, Tower } from "../../stack/model/stack.ts";
import type { TowerRule } from "../../stack/model/tower-rules.ts";
import type { AdmissionObject } from "../../tenancy/guard/admission.ts";

/** The resources of nsjoin's own provider. Their tokens and properties are saved in users' state. */

export const CLAIM_TYPE = "nsjoin:index:Claim";
export const REPAIR_TYPE = "nsjoin:index:Repair";

export const NAMESPACES_TYPE = "nsjoin:index:Namespaces";
export const TOWER_RULE_TYPE = "nsjoin:index:TowerRule";

export const IN_FORCE_TYPE = "nsjoin:index:InForce";
export const PROJECT_HOLD_TYPE = "nsjoin:index:ProjectHold";

export interface ClaimInputs {
  readonly context: string;
  readonly name: string;
  readonly owner: string;
  /** The Namespace's own labels and annotations, so that the claim acts ahead of any update to them. */
  readonly declared: Pick<ObjectMeta, "labels" | "annotations">;
  readonly reclaim: Reclaim;
  /** What a release leaves behind as declared, and the names of the policies that it deletes. */
  readonly onRelease: { readonly keep: readonly NetworkPolicy[]; readonly end: readonly string[] };
  readonly adopt: Namespace["adopt"];
  readonly handTo?: string;
  readonly teardownTimeout: string;
}

export interface ClaimState extends ClaimInputs {
  /** The UID of the namespace that was claimed. */
  readonly uid: string;
  /** The UID of its cluster's kube-system, which is as near as a cluster comes to an identity. */
  readonly cluster: string;
}

export interface RepairInputs extends Contents {
  readonly context: string;
}

export interface TowerRuleInputs extends TowerRule {
  readonly context: string;
  readonly tower: Tower;
  /** Those of its two ends that the stack owns. */
  readonly ownEnds: readonly string[];
  /** A secret, in the envelope that keeps it one when it goes back into the state. */
  readonly token?: { readonly value: string };
}

export interface TowerRuleState extends TowerRuleInputs {
  /** The policy as its job left it. */
  readonly spec: PolicySpec;
  /** The UID of the namespace that holds the policy. */
  readonly uid: string;
  readonly cluster: string;
}

export interface InForceInputs {
  readonly context: string;
  readonly owner: string;
  readonly objects: readonly AdmissionObject[];
}

export interface InForceState extends InForceInputs {
  readonly cluster: string;
}

export interface ProjectHoldInputs {
  readonly context: string;
  /** `<cluster id>:<project id>`. */
  readonly membership: string;
}

export interface ProjectHoldState extends ProjectHoldInputs {
  readonly cluster: string;
}

/** No resource of these types is ever replaced: a replacement would delete what it has just made. */
export interface ResourceType<Inputs, State> {
  needsUpdate(id: string, state: State, inputs: Inputs): Promise<boolean>;
  create(inputs: Inputs): Promise<{ id: string; outs: State }>;
  update(id: string, inputs: Inputs, state: State): Promise<State>;
  delete?(id: string, state: State, urn: string): Promise<void>;
}
