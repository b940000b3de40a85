import type { LabelSelector, Labels, PolicySpec } from "../../kube/objects.ts";
import type { ContainerLimits, ResourceList } from "../../kube/resource-limits.ts";
import type { FleetSettings } from "./mode.ts";
import type { ParsedPort, PortRange } from "./ports.ts";
import type { Tenancy } from "./projects.ts";

/** A stack with every default filled in. An absent `pods` or `ports` means all of them. */
export interface Stack extends PolicySettings, Tenancy, FleetSettings {
  /** `project/stack`, as written on each namespace. */
  readonly owner: string;
  readonly namespaces: readonly Namespace[];
  readonly external: readonly string[];
  /** Gates, as `target/gate`, that may close although other stacks have joined them. */
  readonly closeGates: readonly string[];
  readonly expect: readonly Expectation[];
  readonly waivers: readonly Waiver[];
  readonly tower?: Tower;
  /** How long the deletion of one namespace may take, as a duration. */
  readonly teardownTimeout: string;
  /** Whether Pulumi sees one resource for each object, or few resources for many namespaces. */
  readonly resources: "separate" | "compact";
  /** Whether the next `up` is to leave the cluster's access as it is, and own nothing. */
  readonly eject: boolean;
  /** The marks that the cluster's targets bear, by name. Null for a target that has none yet. */
  readonly targetMarks?: ReadonlyMap<string, string | null>;
  /** Each profile as the long-lived namespace, of the same name, that has nothing else. */
  readonly profiles: readonly Namespace[];
}

/** What shapes the policies of every namespace in a stack. */
export interface PolicySettings {
  readonly platform: Platform;
  /** False if the default policies do not admit the platform's own peers. */
  readonly platformPeers?: boolean;
  readonly systemPeers: readonly SystemPeer[];
  /** DNS servers that are not the platform's DNS pods. */
  readonly dnsCidrs: readonly string[];
  /** Where the API server listens. While it is unknown, `egress.apiServer` opens nothing. */
  readonly apiServer?: EgressDestination;
}

export type Platform = "kubernetes" | "openshift";
export type Lifetime = "long-lived" | "short-lived";
export type Direction = "outbound" | "inbound" | "both";
export type Strategy = "native" | "tower";
export type Reclaim = "retain" | "delete";
export type Egress =
  | { readonly kind: "open" }
  | {
      readonly kind: "restricted";
      readonly cidrs: readonly string[];
      readonly to: readonly EgressDestination[];
      readonly apiServer: boolean;
    };

export interface Namespace {
  readonly name: string;
  readonly lifetime: Lifetime;
  /** Whom to ask about the namespace. */
  readonly contact?: string;
  readonly global: boolean;
  readonly labels: Labels;
  readonly annotations: Record<string, string>;
  readonly gates: readonly Gate[];
  /** The joins in force. */
  readonly joins: readonly Join[];
  /** The declared joins that are past their `expires`. */
  readonly lapsedJoins: readonly Join[];
  readonly admit: readonly Admission[];
  readonly inside: "open" | "closed";
  readonly quota?: ResourceList;
  readonly limits?: ContainerLimits;
  /** The names of its profiles, whose keys have been applied already. */
  readonly profiles: readonly string[];
  readonly expose: readonly Exposure[];
  readonly egress: Egress;
  readonly policies: Record<string, PolicySpec>;
  readonly expires?: string;
  readonly ttl?: string;
  readonly reclaim: Reclaim;
  /** Whether `reclaim` was written, and is not a default. */
  readonly isReclaimWritten?: boolean;
  readonly adopt: boolean | { readonly from: string };
  readonly isolate: boolean;
  /** With `isolate: false`, whether the namespace may lose the policies that it has. */
  readonly reopen: boolean;
  readonly handTo?: string;
  /** The project that the namespace belongs to. It is the first of `projects`. */
  readonly project?: string;
  /** Every project whose subjects get their role in the namespace. */
  readonly projects: readonly string[];
}

export interface PodsAndPorts {
  readonly pods?: LabelSelector;
  readonly ports?: readonly ParsedPort[];
}

export interface Gate extends PodsAndPorts {
  readonly name: string;
  readonly description?: string;
  /** The pods of a joiner that the gate admits. */
  readonly from?: LabelSelector;
  /** Patterns of the namespaces that may join. Absent if any may. */
  readonly allow?: readonly string[];
  /** Names and patterns. */
  readonly deny: readonly string[];
  readonly reachJoiners: boolean;
}

export interface Join extends PodsAndPorts {
  readonly to: string;
  readonly gate: string;
  readonly direction: Direction;
  /** Under restricted egress, the target's pods that the joiner may go out to. Absent for every pod. */
  readonly targetPods?: LabelSelector;
  readonly strategy: Strategy;
  readonly expires?: string;
  readonly reason?: string;
  /** Its index in the namespace's `joins` in the config. Absent for a join that no config declares. */
  readonly index?: number;
}

export interface Exposure extends PodsAndPorts {
  readonly name: string;
  readonly cidrs: readonly string[] | "anyone";
  readonly except?: readonly string[];
}

/** Address blocks that `pods` may go out to. */
export interface EgressDestination extends PodsAndPorts {
  readonly cidrs: readonly string[];
  readonly except?: readonly string[];
}

/** A namespace's choice to let an opt-in system peer reach its `pods`. */
export interface Admission extends PodsAndPorts {
  readonly peer: SystemPeer;
}

export interface SystemPeer extends PodsAndPorts {
  readonly name: string;
  readonly optIn: boolean;
  readonly namespace: string;
}

export interface Expectation {
  readonly from: string;
  readonly to: string;
  readonly reach: "never" | "always";
  readonly ports?: readonly PortRange[];
}

/** `rule`, `namespace` and `name` are globs. */
export interface Waiver {
  readonly rule: string;
  readonly namespace: string;
  readonly name?: string;
  readonly reason: string;
  readonly expires: string;
}

export interface Tower {
  readonly url: string;
  readonly apiPath: string;
  readonly organization?: string;
  readonly joinTemplate: string;
  readonly leaveTemplate?: string;
  readonly variables: Record<string, string>;
  readonly timeout: string;
}

export const DEFAULT_GATE = "default";
