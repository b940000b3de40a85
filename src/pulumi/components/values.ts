import type { RbacRule, Subject } from "../../kube/rbac.ts";

/** The labels that pick some pods. It must not be empty: leave the argument out to mean every pod. */
export type Pods = Readonly<Record<string, string>>;

/** `80`, `"8000-8010"` or `"53/UDP"`. */
export type Port = number | string;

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
