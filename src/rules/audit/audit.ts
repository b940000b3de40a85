import type { NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues } from "../../kube/selector.ts";
import { peersOf } from "../../reach/evaluator/openings.ts";
import { checkExpectations } from "../../reach/expectations.ts";
import { mayLack } from "../../reach/snapshot/gaps.ts";
import type { Snapshot, SnapshotNamespace } from "../../reach/snapshot/snapshot.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import { isUnownedPreview } from "../../stack/lifecycle/expired.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { isManaged, LIFETIME_LABEL, lifetimeOf, MANAGED, PART } from "../../stack/model/labels.ts";
import type { Expectation, Lifetime, Stack } from "../../stack/model/stack.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { type AnyPolicy, findingIn, fromNetworkPolicy } from "../any-policy.ts";
import { finding } from "../catalogue.ts";
import { forgeableFaults, noForgeableSelector } from "../forgeable-selector.ts";
import { mistakesIn } from "../mistakes/findings.ts";
import { shutOutFindings } from "../mistakes/shut-out.ts";
import { namespaceHasDefaultPolicies, namespaceHasLifetime } from "../namespace-rules.ts";
import { Network } from "../network.ts";
import { DEFAULT_SYSTEM_PEERS, otherApiAllowFromFaults } from "../no-allow-from.ts";
import { ruleFindings } from "../pack-rules.ts";
import { isOfSystemPeers, isSystemPeersName } from "../recognition/own-policies.ts";
import { isPlatformNamespace, isPlatformPolicy, isRancherPolicy } from "../recognition/platforms.ts";
import type { RuleContext } from "../rule.ts";
import { stackRuleContext } from "../stack-findings.ts";
import { applyWaivers } from "../waivers.ts";
import { cancelledPolicyFindings, isApplicationPolicy } from "./application-policies.ts";
import { defaultsJudge } from "./default-effects.ts";
import { groupFindings } from "./group-findings.ts";
import {
  admittedByTower,
  consentFindings,
  gateLabelFindings,
  leftoverJoinFindings,
  oneSidedFindings,
} from "./join-findings.ts";
import { lifecycleFindings } from "./lifecycle-findings.ts";
import {
  allowAllFindings,
  deadNameFindings,
  isStale,
  missedNamespaceFindings,
  openRuleFindings,
} from "./policy-findings.ts";
import { stackDifferences } from "./stack-differences.ts";
import { unusedAccessFindings } from "./unused-access.ts";

export interface AuditInput {
  /** What to judge: files or a cluster as they are or, without either, what the stacks would make. */
  readonly snapshot: Snapshot;
  /** Whether the snapshot is of files or a cluster, so that stacks can be held against it. */
  readonly observed: boolean;
  readonly stacks: readonly Stack[];
  readonly now: number;
  /** Tells the lifetime of a namespace that has neither the label nor a stack. Default: all are long-lived. */
  readonly isLongLived?: (name: string) => boolean;
  /** What only a live cluster can say. */
  readonly live?: LiveFacts;
  /** Recorded traffic, against which to find the access that nobody uses. */
  readonly recording?: Recording;
}

export interface LiveFacts {
  /** What holds each terminating namespace. */
  readonly blockers: ReadonlyMap<string, string>;
  /** Findings about the cluster as a whole. Their `namespace` is empty. */
  readonly findings: readonly Finding[];
}

/** Whether a namespace that the source lacks can be taken to be gone. A stack, or policies alone, cannot show that. */
export function listsNamespaces({ snapshot, observed }: Pick<AuditInput, "snapshot" | "observed">): boolean {
  return observed && snapshot.namespaces.values().some(({ object }) => object);
}

/** Tells the namespaces that a stack declares, or whose label says that they follow nsjoin's rules. */
export function adoptedIn({ snapshot, stacks }: Pick<AuditInput, "snapshot" | "stacks">): (name: string) => boolean {
  const declared = new Set(stacks.flatMap(({ namespaces }) => namespaces.map(({ name }) => name)));
  return (name) => declared.has(name) || snapshot.namespaces.get(name)?.labels[LIFETIME_LABEL] !== undefined;
}

/** Every finding, sorted, with the stacks' waivers applied. */
export function auditFindings(input: AuditInput): Finding[] {
  const findings = new Audit({ ...input, snapshot: withRenderedAsManaged(input.snapshot) }).findings();
  // Stacks share the project's expectations, and would each report them.
  const distinct = new Map(findings.map((f) => [[f.namespace, f.rule, f.name, f.message].join(" "), f]));
  const sorted = [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, found]) => found);
  return applyWaivers(
    sorted,
    input.stacks.flatMap(({ waivers }) => waivers),
    input.now,
  );
}

const TYPES = ["Ingress", "Egress"] as const;

class Audit {
  readonly #input: AuditInput;
  readonly #isComplete: boolean;
  readonly #isAdopted: (name: string) => boolean;
  readonly #network: Network;
  readonly #expect: Expectation[];
  readonly #judgeDefault: ReturnType<typeof defaultsJudge>;
  readonly #declared = new Map<string, Omit<RuleContext, "lifetime"> & { lifetime: Lifetime }>();
  /** `into from`, for each policy that a Tower join of a stack makes. */
  readonly #towerEnds = new Set<string>();

  constructor(input: AuditInput) {
    this.#input = input;
    this.#isComplete = listsNamespaces(input);
    this.#isAdopted = adoptedIn(input);
    this.#network = new Network(input.snapshot);
    this.#expect = input.stacks.flatMap(({ expect }) => expect);
    this.#judgeDefault = defaultsJudge(this.#network);
    for (const stack of input.stacks) {
      const shared = stackRuleContext(stack);
      for (const { name, lifetime } of stack.namespaces) this.#declared.set(name, { ...shared, lifetime });
      for (const { into, from } of stackTowerRules(stack)) this.#towerEnds.add(`${into} ${from}`);
    }
  }

  findings(): Finding[] {
    const { snapshot, stacks, now, live, recording } = this.#input;
    const network = this.#network;
    const own = [
      ...snapshot.policies.filter((policy) => !isPlatformPolicy(policy)).map(fromNetworkPolicy),
      ...network.otherPolicies,
    ];
    const isJudged = (it: SnapshotNamespace) => !isPlatformNamespace(it) && !it.object?.metadata.deletionTimestamp;
    // A stale policy is to be deleted, so whatever else is wrong with it would only be noise.
    const judged = own.filter((it) => isJudged(network.namespace(it.metadata.namespace)) && !this.#isStale(it));
    const judgedIn = Map.groupBy(judged, ({ metadata }) => metadata.namespace);
    return [
      ...(live?.findings ?? []).filter(
        ({ rule }) => rule !== "guard-missing" || !stacks.some((it) => it.acceptsNoGuard),
      ),
      ...(this.#isComplete ? own.flatMap((policy) => deadNameFindings(policy, network.directory)) : []),
      ...own.flatMap((it) => (it.rejection ? findingIn(it, "policy-rejected", `${it.rejection}.`) : [])),
      ...judged.flatMap((policy) => this.#policyFindings(policy)),
      ...[...snapshot.namespaces.values()]
        .filter(isJudged)
        .flatMap((namespace) => this.#namespaceFindings(namespace, judgedIn.get(namespace.name) ?? [])),
      ...mistakesIn(judged, network, this.#expect),
      ...groupFindings(snapshot, stacks, this.#limitKinds()),
      ...shutOutFindings(snapshot, network, judged),
      ...gateLabelFindings(network.evaluator, this.#isComplete),
      ...consentFindings(snapshot, stacks),
      ...lifecycleFindings(snapshot, now, live?.blockers),
      ...(recording ? unusedAccessFindings(snapshot, recording) : []),
      ...stacks.flatMap((stack) => this.#stackFindings(stack)),
    ];
  }

  #policyFindings(policy: AnyPolicy): Finding[] {
    const network = this.#network;
    const voiding = allowAllFindings(policy, network);
    const peers = policy.plain ? [] : policy.rules.flatMap(({ peers }) => peers);
    const anywhere = [
      ...voiding,
      ...missedNamespaceFindings(policy, network.directory),
      ...forgeableFaults(peers, network).map((message) => findingIn(policy, "no-forgeable-selector", message)),
    ];
    if (!policy.metadata.namespace) return anywhere;
    const namespace = network.namespace(policy.metadata.namespace);
    // Where a NetworkPolicy is bound by the rules for a long-lived namespace, those already refuse an open ingress.
    const isRefused = policy.plain && this.#isAdopted(namespace.name);
    const types = this.#lifetime(namespace) === "short-lived" ? TYPES : isRefused ? [] : (["Ingress"] as const);
    return [
      ...anywhere,
      ...(voiding.length === 0 ? openRuleFindings(policy, types, network) : []),
      ...oneSidedFindings(policy, network.evaluator, network.directory),
    ];
  }

  #namespaceFindings(namespace: SnapshotNamespace, all: readonly AnyPolicy[]): Finding[] {
    const policies = all.flatMap(({ plain }) => plain ?? []);
    const ruleContext = this.#ruleContext(namespace, policies);
    return [
      ...this.#ruleFindings(namespace, policies, ruleContext),
      ...all
        .filter(({ plain }) => !plain)
        .flatMap((policy) =>
          otherApiAllowFromFaults(policy, ruleContext).map((it) =>
            findingIn(policy, "no-allow-from-in-long-lived", it),
          ),
        ),
      ...cancelledPolicyFindings(policies),
      // A group's leftovers are reported with the rest of the group.
      ...(namespace.object && isUnownedPreview(namespace.object) ? [] : leftoverJoinFindings(namespace, this.#network)),
      ...this.#network
        .policiesIn(namespace.name)
        .filter((policy) => isRancherPolicy(policy) && policy.metadata.name === "np-default")
        .map(({ metadata }) =>
          finding("rancher-project-isolation", metadata, "It admits its whole project and the System project."),
        ),
    ];
  }

  #stackFindings(stack: Stack): Finding[] {
    const { snapshot, observed } = this.#input;
    const explained = (policy: NetworkPolicy) =>
      this.#isStale(fromNetworkPolicy(policy)) ||
      isPlatformPolicy(policy) ||
      this.#isOfTowerJoin(policy) ||
      isApplicationPolicy(policy);
    return [
      ...checkExpectations(snapshot, stack.expect).map(({ index: _, ...found }) => found),
      ...(observed ? stackDifferences(stack, this.#network, this.#limitKinds(), explained) : []),
    ];
  }

  /** A dump without a single object of a kind was most likely made without that kind. */
  #limitKinds(): string[] {
    const { snapshot, live } = this.#input;
    return (["ResourceQuota", "LimitRange"] as const).filter((kind) =>
      live ? !mayLack(snapshot, kind) : snapshot.limits.some((object) => object.kind === kind),
    );
  }

  #isOfTowerJoin(policy: NetworkPolicy): boolean {
    return this.#towerEnds.size > 0 && this.#towerEnds.has(`${policy.metadata.namespace} ${admittedByTower(policy)}`);
  }

  #isStale(policy: AnyPolicy): boolean {
    return this.#isComplete && isStale(policy, this.#network.directory);
  }

  #lifetime({ name, labels }: SnapshotNamespace): Lifetime {
    const assumed = this.#input.isLongLived?.(name) === false ? "short-lived" : "long-lived";
    return labels[LIFETIME_LABEL] ? lifetimeOf(labels) : (this.#declared.get(name)?.lifetime ?? assumed);
  }

  #ruleContext(namespace: SnapshotNamespace, policies: readonly NetworkPolicy[]): RuleContext {
    const declared = this.#declared.get(namespace.name);
    return {
      ...(declared ?? { systemPeers: [...DEFAULT_SYSTEM_PEERS, ...this.#managedSystemPeers(policies)] }),
      network: this.#network,
      listsNamespaces: this.#isComplete,
      expect: this.#expect,
      lifetime: () => this.#lifetime(namespace),
    };
  }

  #ruleFindings(namespace: SnapshotNamespace, policies: NetworkPolicy[], ruleContext: RuleContext): Finding[] {
    const { name, object } = namespace;
    const declared = this.#declared.get(name);
    const found = ruleFindings(
      object ?? { apiVersion: "v1", kind: "Namespace", metadata: { name } },
      policies,
      ruleContext,
    );
    const towers = new Set(policies.filter((it) => this.#isOfTowerJoin(it)).map(({ metadata }) => metadata.name));
    return found.flatMap((each) => {
      // A stack that chooses Tower has no say in how Tower selects.
      if (each.rule === noForgeableSelector.name && towers.has(each.name)) return [];
      if (each.rule !== namespaceHasLifetime.name && each.rule !== namespaceHasDefaultPolicies.name) return [each];
      // nsjoin cannot adopt `default`, and of a namespace that is only implied the source may show just a part.
      if (!object || name === "default") return [];
      const isOwn = declared || isManaged(object) || each.rule === namespaceHasLifetime.name;
      return isOwn ? [each] : this.#judgeDefault(namespace, each);
    });
  }

  /** Without its stack, a namespace's system peers are known only from the policies that nsjoin made for them. */
  #managedSystemPeers(policies: readonly NetworkPolicy[]): string[] {
    return policies
      .filter(isOfSystemPeers)
      .flatMap(peersOf)
      .flatMap(({ namespaceSelector }) => pinnedValues(namespaceSelector, NAME_LABEL) ?? [])
      .filter((name) => lifetimeOf(this.#network.namespace(name).labels) === "long-lived");
  }
}

/** Helm replaces the managed-by label of what `render --unowned` prints. This restores it on nsjoin's own policies. */
function withRenderedAsManaged(snapshot: Snapshot): Snapshot {
  const policies = snapshot.policies.map((policy) => {
    const { metadata } = policy;
    const home = snapshot.namespaces.get(metadata.namespace)?.object;
    const isOwn = isSystemPeersName(metadata.name) || metadata.annotations?.[PART] !== undefined;
    return home && isOwn && isUnownedPreview(home)
      ? { ...policy, metadata: { ...metadata, labels: { ...metadata.labels, ...MANAGED } } }
      : policy;
  });
  return policies.every((policy, index) => policy === snapshot.policies[index]) ? snapshot : { ...snapshot, policies };
}
