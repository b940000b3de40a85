import type { NetworkPolicy, Peer } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues, requirements } from "../../kube/selector.ts";
import { namespaceKeys, peersOf, rulesInForce, rulesOf } from "../../reach/evaluator/openings.ts";
import { impliedNamespace, namespaceIn, type Snapshot, type SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import { missedNamespaceFindings } from "../../rules/audit/policy-findings.ts";
import { NamespaceDirectory, PERMANENT_NAMESPACES } from "../../rules/recognition/named-peers.ts";
import { foreignOwner } from "../../rules/recognition/other-owner.ts";
import { isPlatformNamespace, isPlatformPolicy } from "../../rules/recognition/platforms.ts";
import { policySpec } from "../../stack/config/policy-schema.ts";
import { DNS } from "../../stack/manifests/egress.ts";
import { GLOBAL_LABEL, TRUSTED_LABELS } from "../../stack/model/labels.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import type { Platform } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";
import {
  type Adopted,
  type AdoptionOptions,
  adopt,
  exclusion,
  isChangedByAdoption,
  isGroup,
  likelyLifetime,
  stackHolding,
} from "./adoption.ts";
import { type Allowance, allowanceReader, otherNamespace, selectsOnly } from "./allowances.ts";
import { admitsPlatformPeers, closedInside, isOpenShift, withRestrictedEgress } from "./defaults-in-force.ts";
import { existingJoins } from "./existing-joins.ts";
import { deadNames, familyNote, findFamilies } from "./families.ts";
import type { ExistingJoins } from "./namespace-draft.ts";
import { type Note, note } from "./notes.ts";
import { rawSpec } from "./raw-policy.ts";
import { findSystemPeers } from "./system-peers.ts";

/** What a cluster does today, read once, before any config is drafted. */
export interface Survey {
  readonly today: Snapshot;
  readonly directory: NamespaceDirectory;
  readonly platform: Platform;
  /** Whether the default policies admit the platform's own peers. */
  readonly platformPeers: boolean;
  /** The adopted namespaces that are a service's groups, and so stay out of the stack's files. */
  readonly groups: ReadonlySet<string>;
  /** The rules of stale policies that admitted groups which are gone. */
  readonly formerJoins: readonly Pick<Allowance, "policy" | "ports">[];
  readonly existing: ReadonlyMap<string, ExistingJoins>;
  /** Whether the default policies admit every namespace that a peer can select. */
  isTrusted(peer: Peer): boolean;
  /** In the order of their names. */
  readonly adopted: ReadonlyMap<string, Adopted>;
  /** The policies that the config takes in, with what it must allow in their place. */
  readonly allowances: ReadonlyMap<NetworkPolicy, readonly Allowance[]>;
  /** Those of them that also admit a namespace which cannot join yet, and so must stay in the cluster. */
  readonly stillNeeded: ReadonlySet<NetworkPolicy>;
  readonly systemPeers: ReadonlySet<string>;
  readonly closedInside: ReadonlySet<string>;
  readonly restrictedEgress: ReadonlySet<string>;
  readonly notes: readonly Note[];
}

export function surveyCluster(source: Snapshot, options: AdoptionOptions): Survey {
  const notes: Note[] = [];
  const adopted = new Map<string, Adopted>();
  const selectedKeys = new Set(source.policies.flatMap(peersOf).flatMap(namespaceKeys));
  const candidates = [...source.namespaces.values()].filter(
    (namespace) =>
      !exclusion(namespace, options) && !isGroup(namespace.name, options) && !options.isLongLived?.(namespace.name),
  );
  const dead = deadNames(source.policies, new NamespaceDirectory(source));
  const families = findFamilies(
    candidates.map(({ name }) => name),
    dead,
  );
  const familyOf = new Map(families.flatMap(({ glob, living }) => living.map((name) => [name, glob])));
  notes.push(...families.map(familyNote));
  for (const namespace of [...source.namespaces.values()].sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const why = exclusion(namespace, options);
    if (why) notes.push(note("left-out", { name: namespace.name }, why));
    else {
      const adoption = adopt(namespace, selectedKeys, options, familyOf.get(namespace.name));
      adopted.set(namespace.name, adoption.config);
      notes.push(...adoption.notes);
    }
  }
  const names = [...adopted.keys()];
  const platformPeers = admitsPlatformPeers(source, names);
  const platform = platformPeers || isOpenShift(source) ? "openshift" : "kubernetes";
  const today = withPlatformNamespaces(source, platform);
  const directory = new NamespaceDirectory(today);
  const trusted = Object.entries(TRUSTED_LABELS).filter(([key]) => platformPeers || key === GLOBAL_LABEL);
  const isTrusted = (peer: Peer) => trusted.some((label) => selectsOnly(peer, ...label));

  const read = allowanceReader(today.policies, directory);
  const allowances = new Map<NetworkPolicy, Allowance[]>();
  const policies = today.policies.filter(({ metadata }) => adopted.has(metadata.namespace));
  const order = ({ metadata }: NetworkPolicy) => `${metadata.namespace} ${metadata.name}`;
  const byNamespace = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
  const existing = new Map<string, ExistingJoins>();
  for (const name of names) {
    const object = today.namespaces.get(name)?.object;
    if (object) existing.set(name, existingJoins(object, byNamespace.get(name) ?? [], today));
  }
  for (const policy of policies.sort((a, b) => (order(a) < order(b) ? -1 : 1))) {
    if (existing.get(policy.metadata.namespace)?.policies.includes(policy)) {
      allowances.set(policy, []);
      continue;
    }
    const own = read(policy);
    const reason = reasonToLeave(policy, own, { today, directory, isTrusted });
    if (reason) notes.push(reason);
    else allowances.set(policy, own);
  }

  const lifetime = (name: string) =>
    adopted.get(name)?.lifetime ?? likelyLifetime(namespaceIn(today, name), options.isLongLived).lifetime;
  const systemPeers = findSystemPeers([...allowances.values()].flat(), today.namespaces, lifetime);

  // Prune leaves a stack's policies alone, so in the config such an allowance would outlive its namespace for good.
  const cannotJoin = (allowance: Allowance) => {
    const name = allowance.direction === "Ingress" ? otherNamespace(allowance) : undefined;
    return name === undefined || adopted.has(name) || systemPeers.has(name) ? [] : [namespaceIn(today, name)];
  };
  const stillNeeded = new Set<NetworkPolicy>();
  for (const [policy, own] of allowances) {
    const [outsider] = own.flatMap(cannotJoin);
    if (!outsider) continue;
    stillNeeded.add(policy);
    allowances.set(
      policy,
      own.filter((allowance) => cannotJoin(allowance).length === 0),
    );
    notes.push(note("left-in-place", policy.metadata, adviceOn(outsider, options)));
  }

  return {
    today,
    directory,
    platform,
    platformPeers,
    groups: new Set(names.filter((name) => isGroup(name, options))),
    formerJoins: policies
      .filter((policy) => directory.isStale(policy) && lifetime(policy.metadata.namespace) === "long-lived")
      .flatMap((policy) => rulesOf(policy, "Ingress").map((rule) => ({ policy, ...rule })))
      .filter(({ peers }) =>
        peers.some((peer) => !peer.podSelector && directory.dead(peer).some((name) => isGroup(name, options))),
      ),
    existing,
    isTrusted,
    adopted,
    allowances,
    stillNeeded,
    systemPeers,
    closedInside: closedInside(today, names),
    restrictedEgress: withRestrictedEgress(today, names, platform),
    notes,
  };
}

/** Files often leave out the platform's namespaces, and the proof would then be blind to traffic with them. */
function withPlatformNamespaces(source: Snapshot, platform: Platform): Snapshot {
  const named = source.policies
    .flatMap(peersOf)
    .flatMap((peer) => pinnedValues(peer.namespaceSelector, NAME_LABEL) ?? []);
  const implied = [...PERMANENT_NAMESPACES, DNS[platform].namespace, ...new Set(named)]
    .map(impliedNamespace)
    .filter((namespace) => PERMANENT_NAMESPACES.includes(namespace.name) || isPlatformNamespace(namespace));
  return {
    ...source,
    namespaces: new Map([...implied.map((each) => [each.name, each] as const), ...source.namespaces]),
  };
}

function adviceOn(outsider: SnapshotNamespace, options: AdoptionOptions): string {
  const admits = `It admits ${quote(outsider.name)}`;
  if (outsider.object?.metadata.deletionTimestamp) return `${admits}, which is being deleted. Prune it afterwards.`;
  const owner = stackHolding(outsider, options);
  return owner
    ? `${admits} of ${quote(owner)}. Declare a gate here, join it in that stack, and then prune.`
    : `${admits}, which is left out and so cannot join.`;
}

/** Why a policy stays in the cluster as it is, and out of the config. Undefined if the config takes it in. */
function reasonToLeave(
  policy: NetworkPolicy,
  allowances: readonly Allowance[],
  { today: { namespaces }, directory, isTrusted }: Pick<Survey, "today" | "directory" | "isTrusted">,
): Note | undefined {
  const { metadata } = policy;
  const leave = (message: string) => note("left-in-place", metadata, message);
  const [fault] = policySpec.safeParse(rawSpec(policy, allowances, directory).spec).error?.issues ?? [];
  if (fault) return leave(`Config cannot hold it. ${fault.message}`);
  // A policy with a default policy's name cannot stay, since pulumi up overwrites it.
  if (DEFAULT_POLICY_NAMES.includes(metadata.name)) return undefined;

  if (directory.isStale(policy)) return note("stale", metadata, "Every namespace that it names is gone.");
  if (isPlatformPolicy(policy) && !peersOf(policy).every(isTrusted)) return leave("It is the platform's own.");
  const owner = foreignOwner(policy);
  if (owner) return leave(`It belongs to ${owner}.`);
  if (metadata.deletionTimestamp) return leave("It is being deleted.");

  const unknown = peersOf(policy)
    .flatMap((peer) => directory.naming(peer) ?? [])
    .flatMap(({ key, names }) => (key === NAME_LABEL ? [] : names))
    .find((name) => namespaces.has(name) && !namespaces.get(name)?.object);
  if (unknown) return leave(`It names ${quote(unknown)}, whose labels the source lacks.`);
  const changing = allowances
    .flatMap(({ end, peer }) => (end.kind === "class" ? requirements(peer?.namespaceSelector) : []))
    .find(({ key }) => isChangedByAdoption(key));
  if (changing) return leave(`It selects namespaces by ${changing.key}, which nsjoin sets.`);

  if (allowances.length > 0 || rulesInForce(policy).length === 0 || peersOf(policy).every(isTrusted)) return undefined;
  const [missed] = missedNamespaceFindings(policy, directory);
  return leave(missed?.message ?? "No namespace has the labels that it selects, so it lets nobody through today.");
}
