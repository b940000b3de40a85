import type { NamespaceConfig, StackConfig } from "../config/schema.ts";
import type { Labels, PolicySpec } from "../kube/objects.ts";
import { TOWER_LABEL } from "./labels.ts";
import type { FleetSettings } from "./mode.ts";
import { type PortRange, parsePortRange } from "./ports.ts";
import { type Tenancy, tenancyModel, withProjects } from "./projects.ts";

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

export function stackModel(owner: string, config: StackConfig): Stack {
  const tenancy = tenancyModel(config);
  const namespaces = byName(withProjects(config.namespaces, tenancy)).map((namespace) =>
    namespaceModel(namespace, config.defaults),
  );
  return {
    owner,
    ...tenancy,
    ...{ cluster: config.cluster, enforcement: config.enforcement, hub: config.hub },
    platform: config.platform ?? "kubernetes",
    systemPeers: (config.systemPeers ?? []).map(withPortRanges),
    namespaces: withTowerLabels(namespaces),
    external: config.external ?? [],
    closeGates: config.closeGates ?? [],
    expect: (config.expect ?? []).map(withPortRanges),
    teardownTimeout: config.teardownTimeout ?? "10m",
    waivers: config.waivers ?? [],
    tower: config.tower && {
      ...config.tower,
      apiPath: config.tower.apiPath ?? "/api/v2/",
      timeout: config.tower.timeout ?? "10m",
      variables: config.tower.variables ?? { target_namespace: "{{into}}", source_namespace: "{{from}}" },
    },
  };
}

/** Gives both ends of each Tower join the label by which Tower's policies select them. */
function withTowerLabels(namespaces: Namespace[]): Namespace[] {
  const ends = new Set(
    namespaces.flatMap(({ name, joins }) =>
      joins.flatMap(({ to, strategy }) => (strategy === "tower" ? [name, to] : [])),
    ),
  );
  return namespaces.map((namespace) =>
    ends.has(namespace.name)
      ? { ...namespace, labels: { ...namespace.labels, [TOWER_LABEL]: namespace.name } }
      : namespace,
  );
}

function namespaceModel(config: NamespaceConfig & { name: string }, defaults: StackConfig["defaults"]): Namespace {
  const { name, lifetime, expires, ttl, handTo, project, adopt = false } = config;
  const egress = config.egress ?? defaults?.egress ?? "open";
  return {
    ...{ name, lifetime, expires, ttl, handTo, project, adopt },
    global: config.global ?? false,
    labels: config.labels ?? {},
    annotations: config.annotations ?? {},
    gates: byName(config.gates).map((gate) => ({
      ...withPortRanges(gate),
      deny: gate.deny ?? [],
      reachJoiners: gate.reachJoiners ?? false,
    })),
    joins: (config.joins ?? []).map(({ to, gate = DEFAULT_GATE, direction, strategy, pods }) => ({
      ...{ to, gate, pods },
      direction: direction ?? defaults?.direction ?? "outbound",
      strategy: strategy ?? defaults?.strategy ?? "native",
    })),
    expose: byName(config.expose).map(withPortRanges),
    egress:
      egress === "open" ? { kind: "open" } : { kind: "restricted", cidrs: egress === "restricted" ? [] : egress.cidrs },
    policies: config.policies ?? {},
    reclaim: config.reclaim ?? (lifetime === "long-lived" || adopt ? "retain" : "delete"),
    isReclaimWritten: config.reclaim !== undefined,
    isolate: config.isolate ?? true,
  };
}

/** A map as a list in name order, so that the order of keys in a file never changes a manifest. */
function byName<T>(map: Record<string, T> = {}): (T & { name: string })[] {
  return Object.entries(map)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => ({ ...value, name }));
}

function withPortRanges<T extends { ports?: string[] }>({ ports, ...rest }: T) {
  return { ...rest, ports: ports?.flatMap((port) => parsePortRange(port) ?? []) };
}
