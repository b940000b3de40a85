import type { Labels, PolicySpec } from "../../kube/objects.ts";
import type { FleetSettings } from "./mode.ts";
import type { PortRange } from "./ports.ts";
import type { Tenancy } from "./projects.ts";

/** A stack with every default filled in. An absent `pods` or `ports` means all of them. */
export interface Stack extends Settings, Tenancy, FleetSettings {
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
}

/** What shapes the policies of every namespace in a stack. */
export interface Settings {
  readonly platform: Platform;
  readonly systemPeers: readonly SystemPeer[];
}

export type Platform = "kubernetes" | "openshift";
export type Lifetime = "long-lived" | "short-lived";
export type Direction = "outbound" | "inbound" | "both";
export type Strategy = "native" | "tower";
export type Reclaim = "retain" | "delete";
export type Egress = { readonly kind: "open" } | { readonly kind: "restricted"; readonly cidrs: readonly string[] };

export interface Namespace {
  readonly name: string;
  readonly lifetime: Lifetime;
  readonly global: boolean;
  readonly labels: Labels;
  readonly annotations: Record<string, string>;
  readonly gates: readonly Gate[];
  readonly joins: readonly Join[];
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
  readonly handTo?: string;
  readonly project?: string;
}

export interface Selection {
  readonly pods?: Labels;
  readonly ports?: readonly PortRange[];
}

export interface Gate extends Selection {
  readonly name: string;
  readonly deny: readonly string[];
  readonly reachJoiners: boolean;
}

export interface Join {
  readonly to: string;
  readonly gate: string;
  readonly direction: Direction;
  readonly strategy: Strategy;
  readonly pods?: Labels;
}

export interface Exposure extends Selection {
  readonly name: string;
  readonly cidrs: readonly string[];
}

export interface SystemPeer extends Selection {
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
