import type { LabelSelector } from "../../kube/objects.ts";
import type { RbacRule, Subject } from "../../kube/rbac.ts";

/** The labels, or the whole selector, that pick some pods. It must not be empty: leave the argument out to mean every pod. */
export type Pods = Readonly<Record<string, string>> | LabelSelector;

/** `80`, `"8000-8010"`, `"53/UDP"` or the name of a container's port. */
export type Port = number | string;

/** Some of a namespace's pods, on some ports. */
export interface SelectionArgs {
  /** Default: every pod. */
  readonly pods?: Pods;
  /** Default: every port. */
  readonly ports?: readonly Port[];
}

/** A way in from address blocks, or from anyone. */
export interface ExposureArgs extends SelectionArgs {
  readonly ports: readonly Port[];
  /** The address blocks to admit. Give either this or `anyone`. */
  readonly cidrs?: readonly string[];
  /** Smaller blocks inside `cidrs` to leave out. Default: none. */
  readonly except?: readonly string[];
  /** Admits every source: any pod and any address. Default: false. */
  readonly anyone?: boolean;
}

/** Restricted egress, and the ways out that it adds. */
export interface EgressArgs {
  /** Address blocks that every pod may reach on every port. Default: none. */
  readonly cidrs?: readonly string[];
  /** Address blocks that some pods may reach on some ports. Default: none. */
  readonly to?: readonly (SelectionArgs & { readonly cidrs: readonly string[]; readonly except?: readonly string[] })[];
  /** Lets every pod reach the Kubernetes API server. Default: false. */
  readonly apiServer?: boolean;
}

/** Text alone stands for the user and the group of that name. */
export interface GuardArgs {
  /** Who may set trusted labels, lifetimes and owners, beside those who may delete the guard. Default: nobody else. */
  readonly admins?: readonly (string | Subject)[];
  /** Controllers that the guard never judges. Default: only the namespace controller. */
  readonly exempt?: readonly (string | Subject)[];
}

export interface ProjectArgs {
  /** A preset or RBAC rules. `external` stands for a project that another stack declares. */
  readonly role: "monitoring" | "deploy" | "previews" | "review" | "external" | readonly RbacRule[];
  /** Who holds the role. Default: one ServiceAccount or, with Rancher, one Rancher user. */
  readonly subjects?: readonly Subject[];
  /** Patterns, with `*` and `?`, of the project's namespaces. Default: none. */
  readonly namespaces?: readonly string[];
  /** The gates that it may join, as `target/gate`. Default: none. */
  readonly joins?: readonly string[];
  /** Label keys that `previews` may set. Default: only nsjoin's own. */
  readonly labels?: readonly string[];
  /** Annotation keys that `previews` may set. Default: only nsjoin's own. */
  readonly annotations?: readonly string[];
}
