import type { NetworkPolicy } from "../../kube/objects.ts";
import { NAME_LABEL, pinnedValues } from "../../kube/selector.ts";
import { Evaluator } from "../../reach/evaluator.ts";
import { checkExpectations } from "../../reach/expectations.ts";
import type { Snapshot, SnapshotNamespace } from "../../reach/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { isManaged, LIFETIME_LABEL } from "../../stack/model/labels.ts";
import { lifetimeOf } from "../../stack/model/lifetime.ts";
import { ALLOW_SYSTEM } from "../../stack/model/names.ts";
import type { Lifetime, Stack } from "../../stack/model/stack.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { ruleFindings } from "../all.ts";
import { finding } from "../catalogue.ts";
import { namespaceHasDefaultPolicies } from "../default-policies.ts";
import { noForgeableSelector } from "../forgeable-selector.ts";
import { namespaceHasLifetime } from "../lifetime.ts";
import { DEFAULT_SYSTEM_PEERS } from "../no-allow-from.ts";
import { Directory, peersOf } from "../recognition/named-peers.ts";
import { isPlatformNamespace, isPlatformPolicy, isRancherPolicy } from "../recognition/platforms.ts";
import { trustedPeers } from "../stack-findings.ts";
import { applyWaivers } from "../waivers.ts";
import { gateLabelFindings, oneSidedFindings, towerJoiner } from "./join-findings.ts";
import { lifecycleFindings } from "./lifecycle-findings.ts";
import { allowAllFindings, deadNameFindings, missedNamespaceFindings, splitPeerFindings } from "./policy-findings.ts";
import { stackDifferences } from "./undeclared.ts";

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

/** Every finding, sorted, with the stacks' waivers applied. */
export function auditFindings(input: AuditInput): Finding[] {
  const { snapshot, stacks, now, live } = input;
  const audit = new Audit(input);
  const findings = [
    ...(live?.findings ?? []),
    ...[...snapshot.namespaces.values()].flatMap((namespace) => audit.namespaceFindings(namespace)),
    ...audit.joinFindings(),
    ...lifecycleFindings(snapshot, now, live?.blockers),
    ...stacks.flatMap((stack) => audit.stackFindings(stack)),
  ];
  // Stacks share the project's expectations, and would each report them.
  const distinct = new Map(findings.map((f) => [[f.namespace, f.rule, f.name, f.message].join(" "), f]));
  const sorted = [...distinct].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, found]) => found);
  return applyWaivers(
    sorted,
    stacks.flatMap(({ waivers }) => waivers),
    now,
  );
}

class Audit {
  readonly #input: AuditInput;
  readonly #isComplete: boolean;
  readonly #evaluator: Evaluator;
  readonly #directory: Directory;
  readonly #policies: Map<string, NetworkPolicy[]>;
  readonly #declared = new Map<string, { lifetime: Lifetime; systemPeers: string[] }>();
  /** `into from`, for each policy that a Tower join of a stack makes. */
  readonly #towerEnds = new Set<string>();

  constructor(input: AuditInput) {
    this.#input = input;
    this.#isComplete = listsNamespaces(input);
    this.#evaluator = new Evaluator(input.snapshot);
    this.#directory = new Directory(input.snapshot);
    this.#policies = Map.groupBy(input.snapshot.policies, ({ metadata }) => metadata.namespace);
    for (const stack of input.stacks) {
      const systemPeers = trustedPeers(stack);
      for (const { name, lifetime } of stack.namespaces) this.#declared.set(name, { lifetime, systemPeers });
      for (const { into, from } of stackTowerRules(stack)) this.#towerEnds.add(`${into} ${from}`);
    }
  }

  namespaceFindings(namespace: SnapshotNamespace): Finding[] {
    const all = this.#policies.get(namespace.name) ?? [];
    const own = all.filter((policy) => !isPlatformPolicy(policy));
    const dead = this.#isComplete ? own.flatMap((policy) => deadNameFindings(policy, this.#directory)) : [];
    if (isPlatformNamespace(namespace) || namespace.object?.metadata.deletionTimestamp) return dead;
    // A stale policy is to be deleted, so whatever else is wrong with it would only be noise.
    const judged = own.filter((policy) => !this.#isStale(policy));
    const projectWide = all.filter((policy) => isRancherPolicy(policy) && policy.metadata.name === "np-default");
    return [
      ...dead,
      ...this.#ruleFindings(namespace, judged),
      ...allowAllFindings(judged),
      ...judged.flatMap((policy) => [
        ...missedNamespaceFindings(policy, this.#directory),
        ...splitPeerFindings(policy),
        ...oneSidedFindings(policy, this.#evaluator, this.#directory),
      ]),
      ...projectWide.map(({ metadata }) =>
        finding("rancher-project-isolation", metadata, "It admits its whole project and the System project."),
      ),
    ];
  }

  joinFindings(): Finding[] {
    return gateLabelFindings(this.#evaluator, this.#isComplete);
  }

  stackFindings(stack: Stack): Finding[] {
    const { snapshot, observed } = this.#input;
    const explained = (policy: NetworkPolicy) =>
      this.#isStale(policy) || isPlatformPolicy(policy) || this.#isOfTowerJoin(policy);
    return [
      ...checkExpectations(snapshot, stack.expect).map(({ index: _, ...found }) => found),
      ...(observed ? stackDifferences(stack, snapshot, (name) => this.#policies.get(name) ?? [], explained) : []),
    ];
  }

  #isOfTowerJoin(policy: NetworkPolicy): boolean {
    return this.#towerEnds.has(`${policy.metadata.namespace} ${towerJoiner(policy)}`);
  }

  #isStale(policy: NetworkPolicy): boolean {
    return this.#isComplete && this.#directory.isStale(policy);
  }

  #ruleFindings({ name, labels, object }: SnapshotNamespace, policies: NetworkPolicy[]): Finding[] {
    const declared = this.#declared.get(name);
    const assumed = this.#input.isLongLived?.(name) === false ? "short-lived" : "long-lived";
    const lifetime = labels[LIFETIME_LABEL] ? lifetimeOf(labels) : (declared?.lifetime ?? assumed);
    const systemPeers = declared?.systemPeers ?? [...DEFAULT_SYSTEM_PEERS, ...managedSystemPeers(policies)];
    const found = ruleFindings(object ?? { apiVersion: "v1", kind: "Namespace", metadata: { name } }, policies, {
      lifetime: () => lifetime,
      systemPeers,
    });
    // nsjoin cannot adopt `default`, and of a namespace that is only implied the source may show just a part.
    const excused = [namespaceHasLifetime.name, namespaceHasDefaultPolicies.name];
    const isWhole = object && name !== "default";
    // A stack that chooses Tower has no say in how Tower selects.
    const towers = new Set(
      policies.filter((policy) => this.#isOfTowerJoin(policy)).map(({ metadata }) => metadata.name),
    );
    return found
      .filter(({ rule }) => isWhole || !excused.includes(rule))
      .filter(({ rule, name }) => !(rule === noForgeableSelector.name && towers.has(name)));
  }
}

/** Without its stack, a namespace's system peers are known only from the policy that nsjoin made for them. */
function managedSystemPeers(policies: readonly NetworkPolicy[]): string[] {
  return policies
    .filter((policy) => policy.metadata.name === ALLOW_SYSTEM && isManaged(policy))
    .flatMap(peersOf)
    .flatMap(({ namespaceSelector }) => pinnedValues(namespaceSelector, NAME_LABEL) ?? []);
}
