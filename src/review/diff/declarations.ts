import type { PolicySpec } from "../../kube/objects.ts";
import { policyName } from "../../reach/evaluator/openings.ts";
import { NO_GATE, type Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { KeyPath } from "../../stack/config/problem.ts";
import { isJoinPolicyName } from "../../stack/lifecycle/granted-contents.ts";
import { GLOBAL_LABEL, gateLabel, parseGateLabel } from "../../stack/model/labels.ts";
import * as names from "../../stack/model/names.ts";
import type { Join, Namespace, Stack } from "../../stack/model/stack.ts";
import type { AccessChange, PolicyUse } from "./access-change.ts";

/** A part of a config that lets a connection through at one time. */
export interface Part {
  readonly what: string;
  readonly owner?: LoadedStack;
  readonly path?: KeyPath;
  /** What the part says, to tell whether it has changed. */
  readonly value?: unknown;
  readonly reason?: string;
  /** A gate's policy, as `namespace/name`. The gate has changed only if that has. */
  readonly gatePolicy?: string;
}

/** The network at one time, with the stacks that declare it. A live cluster has no stacks. */
export class Declarations {
  readonly specs: ReadonlyMap<string, PolicySpec>;
  readonly #snapshot: Snapshot;
  readonly #namespaces: Map<string, { namespace: Namespace; owner: LoadedStack }>;

  constructor(snapshot: Snapshot, stacks: readonly LoadedStack[]) {
    this.#snapshot = snapshot;
    this.specs = new Map(snapshot.policies.map((policy) => [policyName(policy), policy.spec]));
    this.#namespaces = new Map(
      stacks.flatMap((owner) => owner.stack.namespaces.map((namespace) => [namespace.name, { namespace, owner }])),
    );
  }

  get hasStacks(): boolean {
    return this.#namespaces.size > 0;
  }

  /** The parts that stand behind one policy's share in a row. */
  parts({ from, to }: AccessChange, use: PolicyUse): Part[] {
    const { namespace: holder, type, policy } = use;
    const other = type === "Ingress" ? from : to;
    const declared = this.#namespaces.get(holder);
    if (policy === names.ALLOW_GLOBAL || (policy === names.RESTRICT_EGRESS && this.#isGlobal(other))) {
      return [
        this.#isGlobal(other)
          ? this.#key(other, "global", ["global"], true)
          : this.#key(holder, "default policies", [], true),
      ];
    }
    if (policy === undefined) {
      return [type === "Ingress" ? this.#key(holder, "isolate", ["isolate"], "open") : this.#egress(holder)];
    }
    if (policy.startsWith(names.GATE_PREFIX)) {
      const gate = declared?.namespace.gates.find(({ name }) => names.gatePolicyName(name) === policy);
      const name = gate?.name ?? policy.slice(names.GATE_PREFIX.length);
      const isJoined = this.#snapshot.namespaces.get(other)?.labels[gateLabel(holder, name)] !== undefined;
      return [
        ...(isJoined ? [this.join(other, holder, name)] : []),
        { ...this.#key(holder, `gate ${holder}/${name}`, ["gates", name], gate), gatePolicy: `${holder}/${policy}` },
      ];
    }
    const joined = [...this.#joins(holder, other, policy), ...this.#towerJoins(holder, policy)];
    if (joined.length > 0) return joined;
    return [
      (declared && this.#basePolicy(declared.namespace, declared.owner.stack, policy, other)) ?? {
        what: `policy ${policy}`,
      },
    ];
  }

  join(joiner: string, target: string, gate: string): Part {
    const join = this.#namespaces
      .get(joiner)
      ?.namespace.joins.find(
        (each) => each.to === target && gate === (each.strategy === "tower" ? NO_GATE : each.gate),
      );
    return join ? this.#joinPart(joiner, join) : { what: `join ${target}/${gate}` };
  }

  /** A join of the other time, if it is declared and in force at this time too. */
  sameJoin({ what, path = [] }: Part): Part | undefined {
    const [, joiner, key] = path;
    const joins = key === "joins" ? this.#namespaces.get(String(joiner))?.namespace.joins : [];
    const join = joins?.find(({ to, gate }) => what === `join ${to}/${gate}`);
    return join && this.#joinPart(String(joiner), join);
  }

  /** The line of a join that is declared and is not in force. */
  lapsedJoin(joiner: string, what: string): Part | undefined {
    const join = this.#namespaces
      .get(joiner)
      ?.namespace.lapsedJoins.find(({ to, gate }) => what === `join ${to}/${gate}`);
    return join && { ...this.#joinPart(joiner, join), what: `${what}, which expired at ${join.expires}` };
  }

  #joinPart(joiner: string, { index, reason, expires: _, ...join }: Join): Part {
    const what = `join ${join.to}/${join.gate}`;
    if (index === undefined) return { what, reason };
    return { ...this.#key(joiner, what, ["joins", index], join), reason };
  }

  /** The native joins of a joiner to which one of its policies belongs. Its labels name them, even in a cluster. */
  #joins(joiner: string, target: string, policy: string): Part[] {
    return Object.keys(this.#snapshot.namespaces.get(joiner)?.labels ?? {})
      .flatMap((key) => parseGateLabel(key) ?? [])
      .filter((join) => join.target === target && isJoinPolicyName(policy, join))
      .map(({ gate }) => this.join(joiner, target, gate));
  }

  /** Tower names a policy after the namespace that it admits, and either end may have declared the join. */
  #towerJoins(holder: string, policy: string): Part[] {
    const declaredBy = (joiner: string, target: string) =>
      (this.#namespaces.get(joiner)?.namespace.joins ?? [])
        .filter(({ to, strategy }) => to === target && strategy === "tower")
        .map((join) => this.#joinPart(joiner, join));
    const [, other] = /^allow-(?:from|to)-(.+)$/.exec(policy) ?? [];
    return other ? [...declaredBy(other, holder), ...declaredBy(holder, other)] : [];
  }

  #basePolicy(namespace: Namespace, stack: Stack, policy: string, other: string): Part | undefined {
    const { name } = namespace;
    if (Object.hasOwn(namespace.policies, policy)) {
      return this.#key(name, `policy ${policy}`, ["policies", policy], namespace.policies[policy]);
    }
    if (policy === names.ALLOW_SAME_NAMESPACE) return this.#key(name, "inside", ["inside"], namespace.inside);
    if (policy === names.RESTRICT_EGRESS || policy.startsWith(names.EGRESS_PREFIX)) return this.#egress(name);
    const exposure = namespace.expose.find((each) => names.exposePolicyName(each.name) === policy);
    if (exposure) return this.#key(name, `expose ${exposure.name}`, ["expose", exposure.name], exposure);
    if (policy === names.ALLOW_SYSTEM) {
      const isIt = ({ namespace, optIn }: Stack["systemPeers"][number]) => namespace === other && !optIn;
      const path = ["systemPeers", stack.systemPeers.findIndex(isIt)];
      return {
        what: `system peer ${other}`,
        owner: this.#namespaces.get(name)?.owner,
        path,
        value: stack.systemPeers.filter(isIt),
      };
    }
    const index = namespace.admit.findIndex(
      ({ peer, pods }) => names.admitPolicyName(peer.name, pods ?? {}) === policy,
    );
    const { peer } = namespace.admit[index] ?? {};
    const admissions = namespace.admit.filter((each) => each.peer === peer);
    return peer && this.#key(name, `admit ${peer.name}`, ["admit", index], admissions);
  }

  #egress(name: string): Part {
    const { namespace, owner } = this.#namespaces.get(name) ?? {};
    const part = this.#key(name, "egress", ["egress"], namespace?.egress);
    const isInherited = owner?.config.defaults?.egress && !owner.config.namespaces?.[name]?.egress;
    return isInherited ? { ...part, path: ["defaults", "egress"] } : part;
  }

  #key(namespace: string, what: string, path: KeyPath, value: unknown): Part {
    return { what, owner: this.#namespaces.get(namespace)?.owner, path: ["namespaces", namespace, ...path], value };
  }

  #isGlobal(name: string): boolean {
    return this.#snapshot.namespaces.get(name)?.labels[GLOBAL_LABEL] === "true";
  }

  /** Where a part stands now, if it is still declared and no longer lets the row's connections through. */
  stillDeclared({ what, path, gatePolicy }: Part): Part | undefined {
    const name = String(path?.[1]);
    if (!this.#namespaces.has(name)) return undefined;
    if (gatePolicy && this.specs.has(gatePolicy)) return this.#key(name, what, path?.slice(2) ?? [], undefined);
    if (what === "egress") return this.#egress(name);
    return what === "isolate" || what === "inside" ? this.#key(name, what, [what], undefined) : undefined;
  }
}
