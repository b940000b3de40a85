import type { NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL } from "../../kube/selector.ts";
import type { Snapshot, SnapshotNamespace } from "../../reach/snapshot.ts";
import { missedNamespaceFindings } from "../../rules/audit/policy-findings.ts";
import { Directory, isOldStyle, naming, peersOf } from "../../rules/recognition/named-peers.ts";
import { otherOwner } from "../../rules/recognition/other-owner.ts";
import { isPlatformLabel, isPlatformNamespace, isPlatformPolicy } from "../../rules/recognition/platforms.ts";
import { policySpec } from "../../stack/config/policy-schema.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import { namespaceNameFault, reservedLabelFault } from "../../stack/config/values.ts";
import { GLOBAL_LABEL, isManaged, LIFETIME_LABEL, OWNER, RELEASED } from "../../stack/model/labels.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import { quote } from "../../wording.ts";
import { Entry, inboundPolicyName } from "./entry.ts";
import { type Grant, grantsOf } from "./grants.ts";
import { lifetimeFor } from "./lifetime.ts";
import { type Note, note } from "./notes.ts";
import { rawSpec } from "./raw-spec.ts";

export interface DraftOptions {
  readonly isLongLived?: (name: string) => boolean;
  /** Namespaces that another stack declares, with that stack's name. */
  readonly declared?: ReadonlyMap<string, string>;
}

/** Config for a cluster's namespaces, not yet proved. */
export class Draft {
  readonly notes: Note[] = [];
  /** The policies that the config takes the place of, once their namespace is isolated. */
  readonly replaced = new Set<NetworkPolicy>();
  readonly #entries = new Map<string, Entry>();
  readonly #directory: Directory;
  readonly #implied = new Set<string>();
  /** Namespaces whose end the config would not notice, each with what to do about a policy that admits it. */
  readonly #outsiders = new Map<string, string>();

  constructor(snapshot: Snapshot, options: DraftOptions) {
    this.#directory = new Directory(snapshot);
    const policies = Map.groupBy(snapshot.policies, ({ metadata }) => metadata.namespace);
    for (const namespace of [...snapshot.namespaces.values()].sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (!namespace.object) this.#implied.add(namespace.name);
      const advice = outsiderAdvice(namespace, options);
      if (advice) this.#outsiders.set(namespace.name, advice);
      const why = exclusion(namespace, options);
      if (why) this.notes.push(note("left-out", { name: namespace.name }, why));
      else this.#adopt(namespace, policies.get(namespace.name) ?? [], options);
    }
    const unexpressed = [...this.#entries.values()].flatMap((entry) =>
      (policies.get(entry.name) ?? []).flatMap((policy) => {
        const why = this.#express(policy, entry);
        return why ? [{ policy, entry, why }] : [];
      }),
    );
    for (const { policy, entry, why } of unexpressed) this.#keepRaw(policy, entry, why);
    this.#reviewIdleGates();
  }

  namespaces(): Map<string, NamespaceConfig> {
    return new Map([...this.#entries].map(([name, entry]) => [name, entry.config()]));
  }

  #adopt(namespace: SnapshotNamespace, policies: NetworkPolicy[], { isLongLived }: DraftOptions): void {
    const { name } = namespace;
    const { lifetime, guess } = lifetimeFor(namespace, isLongLived);
    if (guess) this.notes.push(note("guess", { name }, `${lifetime}, since ${guess}.`));
    const isGlobal = namespace.labels[GLOBAL_LABEL] === "true";
    const own = Object.entries(namespace.labels).filter(([key]) => !isPlatformLabel(key, namespace));
    for (const [key, value] of own.filter(([key]) => reservedLabelFault(key))) {
      if (key === LIFETIME_LABEL || (key === GLOBAL_LABEL && isGlobal)) continue;
      this.notes.push(note("review", { name }, `Its label ${key}=${value} is not imported: nsjoin reserves that key.`));
    }
    const labels = own.filter(([key]) => !reservedLabelFault(key));
    const rest = {
      ...(isGlobal && { global: true }),
      ...(labels.length > 0 && { labels: Object.fromEntries(labels) }),
    };
    this.#entries.set(name, new Entry(name, lifetime, policies, rest));
  }

  /** Deals with a policy, unless it has to be kept raw: then it says why. */
  #express(policy: NetworkPolicy, entry: Entry): string | undefined {
    const { metadata } = policy;
    const leave = (kind: Note["kind"], message: string) => void this.notes.push(note(kind, metadata, message));
    const owner = !isManaged(policy) && otherOwner(policy);
    if (DEFAULT_POLICY_NAMES.includes(metadata.name)) {
      return owner
        ? leave("review", `It belongs to ${owner}, and nsjoin would write it too. Stop one of them.`)
        : undefined;
    }
    if (this.#directory.isStale(policy)) return leave("stale", "Every namespace that it names is gone.");
    if (isPlatformPolicy(policy)) return leave("left-in-place", "It is the platform's own.");
    if (owner) return leave("left-in-place", `It belongs to ${owner}.`);
    if (metadata.deletionTimestamp) return leave("left-in-place", "It is being deleted.");
    const named = peersOf(policy).flatMap((peer) => naming(peer)?.names ?? []);
    const unknown = named.find((name) => this.#implied.has(name));
    if (unknown) return leave("left-in-place", `It names ${quote(unknown)}, whose labels the source lacks.`);
    // Prune leaves a stack's policies alone, so in the config this one would outlive the namespaces for good.
    const advice = this.#adviceIfOnlyForOutsiders(policy);
    if (advice) return leave("left-in-place", advice);

    this.#reviewNames(policy);
    const grants = grantsOf(policy, this.#directory);
    if (typeof grants === "string") return grants;
    if (grants.length === 0) return leave("left-in-place", "It admits no other namespace today.");
    const obstacle = this.#obstacle(policy, grants, entry);
    if (obstacle) return obstacle;
    for (const grant of grants) {
      const source = this.#entries.get(grant.from);
      if (!source) continue;
      if (isInbound(source, entry)) entry.join(source.name, source.openGate({}), "inbound", grant.pods);
      else source.join(entry.name, entry.openGate(grant), "outbound");
    }
    this.replaced.add(policy);
    return undefined;
  }

  #adviceIfOnlyForOutsiders(policy: NetworkPolicy): string | undefined {
    const peers = peersOf(policy);
    if (!isOldStyle(policy) || !peers.every(naming)) return undefined;
    const advice = peers.flatMap((peer) => this.#directory.members(peer)).map(({ name }) => this.#outsiders.get(name));
    return advice.every(Boolean) ? advice[0] : undefined;
  }

  #obstacle(policy: NetworkPolicy, grants: Grant[], entry: Entry): string | undefined {
    const admitsOwn = peersOf(policy).some(
      (peer) => !naming(peer) || this.#directory.members(peer).some(({ name }) => name === entry.name),
    );
    for (const { from, ports } of grants) {
      const source = this.#entries.get(from);
      if (!source) return `It admits ${quote(from)}, which is left out and so cannot join.`;
      if (!isInbound(source, entry)) continue;
      if (ports) return `It admits the long-lived ${quote(from)} on some ports, and an inbound join has no ports.`;
      const name = inboundPolicyName(source);
      const earlier = entry.joinOf(from, source.gateName({}));
      // Overwriting a policy that does more would cut the rest off until its own joins are in place.
      const overwritesMore =
        entry.existing.has(name) && (name !== policy.metadata.name || grants.length > 1 || admitsOwn);
      if (overwritesMore || (earlier && earlier.direction !== "outbound")) {
        return `An inbound join to ${quote(from)} needs the policy name ${name}, which also serves other traffic.`;
      }
    }
    return undefined;
  }

  /** Where a policy's names and the namespaces that it admits today are not the same. */
  #reviewNames(policy: NetworkPolicy): void {
    const messages = peersOf(policy).flatMap((peer) => {
      const { key = NAME_LABEL, names = [] } = naming(peer) ?? {};
      const [members, dead] = [this.#directory.members(peer), this.#directory.dead(peer)];
      const aliases = members.filter(({ name }) => !names.includes(name));
      const missed = this.#directory.missed(peer).map(({ name }) => name);
      const explained = new Set([...members.map(({ labels }) => labels[key]), ...dead, ...missed]);
      // A peer with a true name is copied as it is, whether or not it selects anything.
      const idle = key === NAME_LABEL ? [] : names.filter((name) => !explained.has(name));
      return [
        ...dead.map((name) => `It names ${quote(name)}, which is gone and is not imported.`),
        ...idle.map((name) => `Its peer for ${key}=${name} selects no namespace today, and is not imported.`),
        ...aliases.map(
          ({ name, labels }) => `${quote(name)} keeps the access that it gets by its label ${key}=${labels[key]}.`,
        ),
      ];
    });
    for (const { message } of missedNamespaceFindings(policy, this.#directory)) {
      messages.push(`${message} So it has no access today, and gets none.`);
    }
    for (const message of new Set(messages)) this.notes.push(note("review", policy.metadata, message));
  }

  #reviewIdleGates(): void {
    const joins = [...this.#entries.values()].flatMap((entry) => entry.config().joins ?? []);
    for (const own of Map.groupBy(joins, ({ to, gate }) => `${to} ${gate}`).values()) {
      const [first] = own;
      if (!first || own.some(({ direction }) => direction !== "inbound")) continue;
      const message = `Its gate ${first.gate} admits nobody today, and is there for inbound joins. Narrow its pods and ports.`;
      this.notes.push(note("review", { name: first.to }, message));
    }
  }

  #keepRaw(policy: NetworkPolicy, entry: Entry, why: string): void {
    const { metadata } = policy;
    const spec = rawSpec(policy, this.#directory);
    const [fault] = policySpec.safeParse(spec).error?.issues ?? [];
    if (fault) {
      this.notes.push(note("left-in-place", metadata, `Config cannot hold it. ${fault.message}`));
      return;
    }
    const name = entry.keepRaw(metadata.name, spec);
    const renamed = ` It is copied to ${name}, as nsjoin cannot take its name. Delete the original after pulumi up.`;
    this.notes.push(note("raw", metadata, why + (name === metadata.name ? "" : renamed)));
    this.replaced.add(policy);
  }
}

/** A long-lived namespace cannot join a short-lived one, so the short-lived one joins it, inbound. */
function isInbound(source: Entry, destination: Entry): boolean {
  return source.lifetime === "long-lived" && destination.lifetime === "short-lived";
}

function ownerOf({ name, object }: SnapshotNamespace, { declared }: DraftOptions): string | undefined {
  return object?.metadata.annotations?.[OWNER] ?? declared?.get(name);
}

function outsiderAdvice(namespace: SnapshotNamespace, options: DraftOptions): string | undefined {
  const admits = `It admits ${quote(namespace.name)}`;
  if (namespace.object?.metadata.deletionTimestamp) return `${admits}, which is being deleted. Prune it afterwards.`;
  const owner = ownerOf(namespace, options);
  return owner && `${admits} of ${quote(owner)}. Declare a gate here, join it in that stack, and then prune.`;
}

function exclusion(namespace: SnapshotNamespace, options: DraftOptions): string | undefined {
  const { name, object } = namespace;
  const [owner, lastOwner] = [ownerOf(namespace, options), object?.metadata.annotations?.[RELEASED]];
  if (owner) return `It belongs to ${quote(owner)}.`;
  if (lastOwner) return `It was released by ${quote(lastOwner)}. To take it, declare it with adopt: { from: … }.`;
  if (object?.metadata.deletionTimestamp) return "It is being deleted.";
  if (name === "default" || isPlatformNamespace(namespace)) return "It is the platform's own.";
  if (!object) return "The source lacks its Namespace, so the access that its labels give is not known.";
  const fault = namespaceNameFault(name);
  return fault ? `Its name ${fault}` : undefined;
}
