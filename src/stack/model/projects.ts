import type { RbacRule, Subject } from "../../kube/rbac.ts";
import type { Rancher } from "./rancher-ids.ts";

type Preset = "monitoring" | "deploy" | "previews" | "review";

export interface Project {
  readonly name: string;
  /** `external` if another stack declares the project, and this one only gives it namespaces. */
  readonly role: Preset | "external" | readonly RbacRule[];
  /** The existing ClusterRole that its subjects hold in its namespaces, in place of rules. */
  readonly clusterRole?: string;
  readonly subjects: readonly Subject[];
  /** Whether its one subject is the ServiceAccount or Rancher user that nsjoin makes for it. */
  readonly hasOwnIdentity: boolean;
  readonly namespaces: readonly string[];
  readonly joins: readonly { readonly to: string; readonly gate: string }[];
  /** Whether a namespace's join that `joins` does not list is an error, and not a warning. */
  readonly enforceJoins: boolean;
  /** Whether its subjects may read every namespace and network policy, as `nsjoin explain` does. */
  readonly explain: boolean;
  /** The name of the profile that a `previews` project requires of its namespaces. */
  readonly profile?: string;
  readonly labels: readonly string[];
  readonly annotations: readonly string[];
}

export interface Guard {
  readonly admins: readonly Subject[];
  readonly exempt: readonly Subject[];
}

/** The CronJob that ends lapsed joins and grants. */
interface Sweep {
  /** A duration of whole minutes that divides an hour, or of whole hours that divides a day. */
  readonly every: string;
  /** Absent for the stock image. */
  readonly image?: string;
}

/** Who may do what on a stack's cluster. */
export interface Tenancy {
  readonly guard?: Guard;
  /** Whether the stack says `guard: false`, and so accepts a cluster that no stack guards. */
  readonly acceptsNoGuard: boolean;
  /** Present if the stack has the guard, unless it says `sweep: false`. */
  readonly sweep?: Sweep;
  readonly projects: readonly Project[];
  readonly rancher?: Rancher;
}

/** The projects that a stack declares, and so creates. */
export function ownProjects({ projects }: Tenancy): Project[] {
  return projects.filter(({ role }) => role !== "external");
}

/** The projects for which a stack makes a ServiceAccount. */
export function accountProjects(tenancy: Tenancy): Project[] {
  return tenancy.rancher ? [] : ownProjects(tenancy).filter(({ hasOwnIdentity }) => hasOwnIdentity);
}
