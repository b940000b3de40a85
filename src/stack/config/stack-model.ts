import { TOWER_LABEL } from "../model/labels.ts";
import { parsePortRange } from "../model/ports.ts";
import { DEFAULT_GATE, type Namespace, type Stack } from "../model/stack.ts";
import type { NamespaceConfig, StackConfig } from "./schema.ts";
import { tenancyModel, withProjects } from "./tenancy-model.ts";

/** Turns a checked config into the model, by filling in every default. */
export function stackModel(owner: string, config: StackConfig): Stack {
  const tenancy = tenancyModel(config);
  const namespaces = byName(withProjects(config.namespaces, tenancy)).map((namespace) =>
    namespaceModel(namespace, config.defaults),
  );
  return {
    owner,
    ...tenancy,
    cluster: config.cluster,
    enforcement: config.enforcement,
    hub: config.hub,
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
    name,
    lifetime,
    expires,
    ttl,
    handTo,
    project,
    adopt,
    global: config.global ?? false,
    labels: config.labels ?? {},
    annotations: config.annotations ?? {},
    gates: byName(config.gates).map((gate) => ({
      ...withPortRanges(gate),
      deny: gate.deny ?? [],
      reachJoiners: gate.reachJoiners ?? false,
    })),
    joins: (config.joins ?? []).map(({ to, gate = DEFAULT_GATE, direction, strategy, pods }) => ({
      to,
      gate,
      pods,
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
