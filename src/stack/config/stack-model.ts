import type { Subject } from "../../kube/rbac.ts";
import { type PodsConfig, podSelectorOf } from "../../kube/selector.ts";
import { expiryMs } from "../model/expiry.ts";
import { overlap } from "../model/glob-overlap.ts";
import { POD_SECURITY, TOWER_LABEL } from "../model/labels.ts";
import { decideMode } from "../model/mode.ts";
import { projectObjectName, SWEEP_NAMESPACE } from "../model/names.ts";
import { parsePort, parsePortRange } from "../model/ports.ts";
import { accountProjects, type Project, type Tenancy } from "../model/projects.ts";
import { type Rancher, rancherUserId } from "../model/rancher-ids.ts";
import { DEFAULT_GATE, type Egress, type Join, type Namespace, type Stack, type SystemPeer } from "../model/stack.ts";
import type { NamespaceConfig, StackConfig } from "./schema.ts";

/** Turns a checked config into the model, by filling in every default. Joins lapse as of `now`. */
export function stackModel(owner: string, config: StackConfig, now = Date.now()): Stack {
  const tenancy = tenancyModel(config);
  const systemPeers = (config.systemPeers ?? []).map(({ name, optIn = false, ...peer }) => ({
    ...withSelection(peer),
    name: name ?? peer.namespace,
    optIn,
  }));
  const shared = { defaults: config.defaults, systemPeers, now };
  const namespaces = byName(withProjects(config.namespaces, tenancy)).map((namespace) =>
    namespaceModel(namespace, shared),
  );
  return {
    owner,
    ...tenancy,
    cluster: config.cluster,
    enforcement: config.enforcement,
    hub: config.hub,
    platform: config.platform ?? "kubernetes",
    platformPeers: config.platformPeers,
    systemPeers,
    dnsCidrs: config.dns?.cidrs ?? [],
    apiServer: config.apiServer && withSelection(config.apiServer),
    resources: config.resources ?? "separate",
    eject: config.eject ?? false,
    profiles: byName(config.profiles).map((profile) => namespaceModel({ lifetime: "long-lived", ...profile }, shared)),
    namespaces: withTowerLabels(namespaces),
    external: config.external ?? [],
    closeGates: config.closeGates ?? [],
    expect: (config.expect ?? []).map(({ ports, ...expectation }) => ({
      ...expectation,
      ports: ports?.flatMap((port) => parsePortRange(port) ?? []),
    })),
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

/** What a namespace's model takes from the rest of its stack. */
interface Shared {
  readonly defaults: StackConfig["defaults"];
  readonly systemPeers: readonly SystemPeer[];
  readonly now: number;
}

function namespaceModel(config: NamespaceConfig & { name: string }, { defaults, systemPeers, now }: Shared): Namespace {
  const { name, lifetime, expires, ttl, handTo, quota, limits, adopt = false } = config;
  const projects = [...new Set([config.project ?? []].flat())];
  const joins = (config.joins ?? []).map(
    (join, index): Join => ({
      ...withSelection(join),
      targetPods: join.targetPods && podSelectorOf(join.targetPods),
      gate: join.gate ?? DEFAULT_GATE,
      direction: join.direction ?? defaults?.direction ?? "outbound",
      strategy: join.strategy ?? defaults?.strategy ?? "native",
      index,
    }),
  );
  const hasLapsed = ({ expires }: Join) => expires !== undefined && expiryMs(expires) <= now;
  return {
    name,
    lifetime,
    contact: config.contact,
    expires,
    ttl,
    handTo,
    adopt,
    quota,
    limits,
    projects,
    project: projects[0],
    profiles: config.profile ?? [],
    global: config.global ?? false,
    labels: config.labels ?? {},
    annotations: config.annotations ?? {},
    gates: byName(config.gates).map((gate) => ({
      ...withSelection(gate),
      from: gate.from && podSelectorOf(gate.from),
      deny: gate.deny ?? [],
      reachJoiners: gate.reachJoiners ?? false,
    })),
    joins: joins.filter((join) => !hasLapsed(join)),
    lapsedJoins: joins.filter(hasLapsed),
    admit: (config.admit ?? []).flatMap((admission) => {
      const peer = systemPeers.find(({ name, optIn }) => optIn && name === admission.peer);
      return peer ? { ...withSelection(admission), peer } : [];
    }),
    expose: byName(config.expose).map(({ anyone: _, cidrs, ...exposure }) => ({
      ...withSelection(exposure),
      cidrs: cidrs ?? "anyone",
    })),
    inside: config.inside ?? "open",
    egress: egressModel(config.egress ?? defaults?.egress ?? "open"),
    policies: config.policies ?? {},
    reclaim: config.reclaim ?? (lifetime === "long-lived" || adopt ? "retain" : "delete"),
    isReclaimWritten: config.reclaim !== undefined,
    isolate: config.isolate ?? true,
    reopen: config.reopen ?? false,
  };
}

function egressModel(egress: NonNullable<NamespaceConfig["egress"]>): Egress {
  if (egress === "open") return { kind: "open" };
  const { cidrs = [], to = [], apiServer = false } = egress === "restricted" ? {} : egress;
  return { kind: "restricted", cidrs, to: to.map(withSelection), apiServer };
}

/** A map as a list in name order, so that the order of keys in a file never changes a manifest. */
function byName<T>(map: Record<string, T> = {}): (T & { name: string })[] {
  return Object.entries(map)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => ({ ...value, name }));
}

function withSelection<T extends { pods?: PodsConfig; ports?: string[] }>({ pods, ports, ...rest }: T) {
  return { ...rest, pods: pods && podSelectorOf(pods), ports: ports?.flatMap((port) => parsePort(port) ?? []) };
}

function tenancyModel(config: StackConfig): Tenancy {
  const { guard, sweep = true, projects = {}, namespaces = {}, rancher, hub } = config;
  const named = Object.values(namespaces).flatMap(({ project }) => project ?? []);
  const declared = new Map(Object.entries(projects));
  const { admins, exempt } = typeof guard === "object" ? guard : {};
  return {
    guard: guard ? { admins: callers(admins), exempt: callers(exempt) } : undefined,
    acceptsNoGuard: guard === false,
    sweep:
      guard && sweep && !hub && decideMode(config).mode !== "off"
        ? { every: "5m", ...(sweep !== true && sweep) }
        : undefined,
    rancher,
    projects: [...new Set([...declared.keys(), ...named])].sort().map((name) => {
      const { role, subjects, joins = [], ...lists } = declared.get(name) ?? { role: "external" as const };
      return {
        name,
        ...roleModel(role),
        enforceJoins: false,
        explain: false,
        namespaces: [],
        labels: [],
        annotations: [],
        ...lists,
        subjects: subjects ?? [ownIdentity(name, rancher)],
        hasOwnIdentity: !subjects,
        joins: joins.map((join) => join.split("/")).map(([to = "", gate = "default"]) => ({ to, gate })),
      };
    }),
  };
}

function roleModel(role: NonNullable<StackConfig["projects"]>[string]["role"]): Pick<Project, "role" | "clusterRole"> {
  if (typeof role === "string" || Array.isArray(role)) return { role };
  return { role: role.external ? "external" : [], clusterRole: role.clusterRole };
}

function callers(entries: readonly (string | Subject)[] = []): Subject[] {
  return entries.flatMap((entry) =>
    typeof entry === "string" ? (["User", "Group"] as const).map((kind) => ({ kind, name: entry })) : entry,
  );
}

function ownIdentity(project: string, rancher: Rancher | undefined): Subject {
  return rancher
    ? { kind: "User", name: rancherUserId(rancher, project) }
    : { kind: "ServiceAccount", namespace: projectObjectName(project), name: project };
}

/**
 * A stack's namespaces with their projects filled in, and one more for each project's ServiceAccount and for the
 * sweep's: whoever can run a pod beside a ServiceAccount can use it.
 */
function withProjects(namespaces: StackConfig["namespaces"] = {}, tenancy: Tenancy): Record<string, NamespaceConfig> {
  const byPattern = (name: string) =>
    tenancy.projects.find((project) => project.namespaces.some((glob) => overlap(glob, name)))?.name;
  // A standby stack takes nsjoin's own restored namespaces from the same stack as its others.
  const adopt = Object.values(namespaces).find(({ adopt }) => typeof adopt === "object")?.adopt;
  const home: NamespaceConfig = { lifetime: "long-lived", reclaim: "delete", egress: "open", adopt };
  return Object.fromEntries([
    ...Object.entries(namespaces).map(([name, entry]) => [
      name,
      { ...entry, project: [entry.project ?? []].flat().length > 0 ? entry.project : byPattern(name) },
    ]),
    ...accountProjects(tenancy).map(({ name }) => [projectObjectName(name), home]),
    ...(tenancy.sweep ? [[SWEEP_NAMESPACE, { ...home, labels: { [`${POD_SECURITY}enforce`]: "restricted" } }]] : []),
  ]);
}
