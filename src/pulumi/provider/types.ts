import type { ClaimTerms, StackSettings } from "../../cluster/claiming/claim-terms.ts";
import type { PackedNamespaces } from "../../cluster/compact/packed-namespaces.ts";
import type { StackName } from "../../cluster/run.ts";
import type { PolicySpec } from "../../kube/objects.ts";
import type { Tower } from "../../stack/model/stack.ts";
import type { TowerRule } from "../../stack/model/tower-rules.ts";
import type { AdmissionObject } from "../../tenancy/guard/admission.ts";
import type { RoleHolders } from "../../tenancy/projects/excess-bindings.ts";

/** The resources of nsjoin's own provider. Their tokens and properties are saved in users' state. */

export const CLAIM_TYPE = "nsjoin:index:Claim";
export const REPAIR_TYPE = "nsjoin:index:Repair";
export const NAMESPACES_TYPE = "nsjoin:index:Namespaces";
export const OWNERSHIP_TYPE = "nsjoin:index:Ownership";
export const NOTICE_TYPE = "nsjoin:index:Notice";
export const REFUSAL_TYPE = "nsjoin:index:Refusal";
export const TOWER_RULE_TYPE = "nsjoin:index:TowerRule";
export const IN_FORCE_TYPE = "nsjoin:index:InForce";
export const PROJECT_MEMBERS_TYPE = "nsjoin:index:ProjectMembers";
export const PROJECT_HOLD_TYPE = "nsjoin:index:ProjectHold";

/** The provider's one function, whose argument `json` is an `Announcement`. */
export const ANNOUNCE_FUNCTION = "nsjoin:index:announce";

/** A secret, in the envelope that keeps it one when it goes back into the state. */
interface Secret {
  readonly value: string;
}

/** How to reach a cluster. */
export interface Login {
  readonly context: string;
  /** The text or the path of a kubeconfig. Without it, the kubeconfig is found as kubectl finds it. */
  readonly kubeconfig?: Secret;
}

export interface PinnedLogin extends Login {
  /** The UID of the cluster's kube-system, which is as near as a cluster comes to an identity. */
  readonly cluster: string;
}

export interface ClaimInputs extends Omit<ClaimTerms, "onRelease">, Login {
  /** JSON text, which Pulumi saves far more cheaply than nested values. */
  readonly onRelease: string;
}

export interface ClaimState extends ClaimInputs, PinnedLogin {
  readonly uid: string;
  readonly claim: string;
}

export interface RepairInputs extends Login {
  /** The namespace's `Contents`, as JSON text. */
  readonly declared: string;
}

export interface RepairState extends PinnedLogin {
  /** The `Contents` that were applied, compressed. */
  readonly contents: string;
  readonly claim?: string;
}

export interface NamespacesInputs extends PackedNamespaces, StackSettings, Login {
  /**
   * Set by a user's own program, which may yet fail with some of its namespaces still to declare. If any leave, the
   * resource is replaced, because Pulumi deletes the old one, and they with it, only once the program has succeeded.
   */
  readonly removesLast?: boolean;
}

export interface NamespacesState extends StackSettings, PinnedLogin {
  /** The namespaces that the resource holds, compressed. */
  readonly held: string;
  /** Those that the last refresh found changed by hand. */
  readonly drifted?: readonly string[];
}

export interface OwnershipInputs extends StackName, Login {}

export interface OwnershipState extends OwnershipInputs, PinnedLogin {
  readonly identity: string;
}

export interface TowerRuleInputs extends TowerRule, Login {
  readonly tower: Tower;
  /** Those of its two ends that the stack owns. */
  readonly ownEnds: readonly string[];
  readonly token?: Secret;
}

export interface TowerRuleState extends TowerRuleInputs {
  /** The policy as its job left it. */
  readonly spec: PolicySpec;
  /** The UID of the namespace that holds the policy. */
  readonly uid: string;
  readonly cluster: string;
}

export interface InForceInputs extends Login {
  readonly owner: string;
  readonly objects: readonly AdmissionObject[];
}

export interface InForceState extends InForceInputs {
  readonly cluster: string;
}

export interface ProjectMembersInputs extends RoleHolders, Login {}

export interface ProjectHoldInputs extends Login {
  /** `<cluster id>:<project id>`. */
  readonly membership: string;
}

export interface ProjectHoldState extends ProjectHoldInputs {
  readonly cluster: string;
}

/** `--replace` can have any resource replaced, so a `delete` must notice a successor. */
export interface ResourceType<Inputs, State> {
  /** Runs for each resource that the program registers and the run targets, in a preview too. */
  check?(inputs: Inputs, earlier: Inputs | undefined): Promise<void>;
  /** Runs in a refresh, and returns the state to save. */
  read?(id: string, state: State): Promise<State>;
  needsUpdate(id: string, state: State, inputs: Inputs): Promise<boolean | "replace">;
  create(inputs: Inputs): Promise<{ id: string; outs: State }>;
  update(id: string, inputs: Inputs, state: State, urn: string): Promise<State>;
  delete?(id: string, state: State, urn: string): Promise<void>;
}
