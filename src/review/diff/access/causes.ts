import { isDeepStrictEqual } from "node:util";
import type { NetworkPolicy } from "../../../kube/objects.ts";
import { namespacedName } from "../../../kube/paths.ts";
import { requirements } from "../../../kube/selector.ts";
import { NO_GATE, type Snapshot } from "../../../reach/snapshot/snapshot.ts";
import { remembered } from "../../../remembered.ts";
import type { LoadedStack } from "../../../stack/config/load.ts";
import type { KeyPath } from "../../../stack/config/problem.ts";
import { isJoinPolicyName } from "../../../stack/lifecycle/granted-contents.ts";
import { type BaseKey, keyedBasePolicies } from "../../../stack/manifests/base-policies.ts";
import { namespaceManifests } from "../../../stack/manifests/stack.ts";
import { towerPolicy } from "../../../stack/manifests/tower.ts";
import { CONTACT, GLOBAL_LABEL, gateLabel, PART, parseGateLabel } from "../../../stack/model/labels.ts";
import { ALLOW_GLOBAL, RESTRICT_EGRESS } from "../../../stack/model/names.ts";
import type { Join, Namespace, Stack } from "../../../stack/model/stack.ts";
import { towerRules } from "../../../stack/model/tower-rules.ts";
import { type AccessChange, type ChangeCause, type JoinChange, type PolicyUse, Where } from "../review.ts";

/** The network at one time, and the stacks that declare it. A live cluster has none. */
export interface DeclaredNetwork {
  readonly snapshot: Snapshot;
  readonly stacks: readonly LoadedStack[];
  /** The cluster's other stacks, which know whom to ask about an external target. */
  readonly beside?: readonly Stack[];
}

/** A part of a config that lets a connection through at one time. */
interface Part extends Pick<ChangeCause, "what" | "reason" | "expires"> {
  readonly owner?: LoadedStack;
  readonly path?: KeyPath;
  /** What the part says, to tell whether it has changed. */
  readonly value?: unknown;
  /** The namespace whose contact answers for the part. For a join, that is its target. */
  readonly keeper?: string;
  /** A gate's policy, as `namespace/name`. The gate has changed only if that has. */
  readonly gatePolicy?: string;
}

/** What makes a policy. */
type Origin = BaseKey | readonly ["gates", name: string] | readonly ["joins", Join];

/** Of the parts that let a row's connections through, before or after, those that differ. If none does, all of them. */
export function causesOf(change: AccessChange, earlier: Declarations, later: Declarations): ChangeCause[] {
  const byWhat = (declarations: Declarations, uses: readonly PolicyUse[]) =>
    new Map(uses.flatMap((use) => declarations.parts(change, use)).map((part) => [part.what, part]));
  const [was, is] = [byWhat(earlier, change.policies.before), byWhat(later, change.policies.after)];
  const all = [...new Set([...is.keys(), ...was.keys()])];
  // Open egress takes part in nearly every connection, so it is named as a cause only if there is no other.
  const telling = all.filter((what) => what !== "egress" || all.length === 1);
  const differs = (what: string) => {
    const [used, uses] = [was.get(what), is.get(what)];
    // A join can be declared both before and after the change, and let traffic through at only one of those times.
    const [old, current] = [used ?? (uses && earlier.sameJoin(uses)), uses ?? (used && later.sameJoin(used))];
    const { gatePolicy } = current ?? old ?? {};
    if (gatePolicy)
      return !isDeepStrictEqual(earlier.policies.get(gatePolicy)?.spec, later.policies.get(gatePolicy)?.spec);
    return !old || !current || (earlier.hasStacks && !isDeepStrictEqual(old.value, current.value));
  };
  // A join or a gate only ever admits, so one that comes closes nothing, and one that goes opens nothing.
  const mayCause = (what: string) =>
    !/^(join|gate) /.test(what) || change.kind === "unknown" || (change.kind === "opened" ? is : was).has(what);
  const changed = (was.size > 0 && is.size > 0 ? all : telling).filter(mayCause).filter(differs);
  return (changed.length > 0 ? changed : telling).flatMap((what) => {
    const gone = was.get(what);
    const present =
      is.get(what) ??
      (gone &&
        (later.stillDeclared(gone) ??
          later.sameJoin(gone) ??
          later.lapsedJoin(change.from, what) ??
          later.lapsedJoin(change.to, what)));
    return causeAt(present, gone, earlier, later);
  });
}

export function causesOfJoin(
  { joiner, target, gate, before, after }: JoinChange,
  earlier: Declarations,
  later: Declarations,
): ChangeCause[] {
  const gone = earlier.join(joiner, target, gate);
  return causeAt(
    after ? later.join(joiner, target, gate) : later.lapsedJoin(joiner, gone.what),
    before ? gone : undefined,
    earlier,
    later,
  );
}

function causeAt(
  present: Part | undefined,
  gone: Part | undefined,
  earlier: Declarations,
  later: Declarations,
): ChangeCause[] {
  const part = present ?? gone;
  if (!part) return [];
  const [is, was] = [present, gone].map((each) => each?.owner && each.path && Where.in(each.owner, each.path));
  const where = present ? is : was?.earlier();
  const { what, reason, expires, keeper = "" } = part;
  return [
    {
      // Only a declared namespace has an `isolate` key.
      what: what === "isolate" && !where ? "no ingress policy" : what,
      where,
      whereBefore: is && was,
      reason,
      expires: present && expires,
      contact: later.contact(keeper) ?? earlier.contact(keeper),
    },
  ];
}

/** Leads from the policies of a network back to the config that makes them. */
export class Declarations {
  /** By `namespace/name`. */
  readonly policies: ReadonlyMap<string, NetworkPolicy>;
  readonly #snapshot: Snapshot;
  readonly #namespaces: Map<string, { namespace: Namespace; owner: LoadedStack }>;
  readonly #contacts: Map<string, string | undefined>;
  readonly #origins = new Map<string, Map<string, Origin>>();
  readonly #towerJoins: Map<string, { joiner: string; join: Join }[]>;

  constructor({ snapshot, stacks, beside = [] }: DeclaredNetwork) {
    this.#snapshot = snapshot;
    this.policies = new Map(snapshot.policies.map((policy) => [namespacedName(policy), policy]));
    this.#namespaces = new Map(
      stacks.flatMap((owner) => owner.stack.namespaces.map((namespace) => [namespace.name, { namespace, owner }])),
    );
    const declared = stacks.flatMap(({ stack }) => stack.namespaces);
    const known = [...beside.flatMap(({ namespaces }) => namespaces), ...declared];
    this.#contacts = new Map(known.map(({ name, contact }) => [name, contact]));
    // Either end of a Tower join may have declared the policy that Tower puts into a namespace.
    const byTower = declared.flatMap(({ name: joiner, joins }) =>
      joins.flatMap((join) => towerRules(joiner, join).map((rule) => ({ joiner, join, rule }))),
    );
    this.#towerJoins = Map.groupBy(byTower, ({ rule }) => namespacedName(towerPolicy(rule)));
  }

  get hasStacks(): boolean {
    return this.#namespaces.size > 0;
  }

  contact(name: string): string | undefined {
    if (this.#contacts.has(name)) return this.#contacts.get(name);
    return this.#snapshot.namespaces.get(name)?.object?.metadata.annotations?.[CONTACT];
  }

  /** The parts that stand behind one policy's share in a row. */
  parts({ from, to }: AccessChange, { namespace: holder, type, policy }: PolicyUse): Part[] {
    const other = type === "Ingress" ? from : to;
    if (policy === undefined) {
      return [type === "Ingress" ? this.#key(holder, "isolate", ["isolate"], "open") : this.#egress(holder)];
    }
    if (policy === ALLOW_GLOBAL || policy === RESTRICT_EGRESS) {
      const isGlobal = this.#snapshot.namespaces.get(other)?.labels[GLOBAL_LABEL] === "true";
      if (isGlobal) return [this.#key(other, "global", ["global"], true)];
      if (policy === ALLOW_GLOBAL) return [this.#key(holder, "default policies", [], true)];
    }
    const origin = remembered(this.#origins, holder, () => this.#originsIn(holder)).get(policy);
    const gate = origin?.[0] === "gates" ? origin[1] : !origin && this.#liveGate(`${holder}/${policy}`);
    if (gate) {
      const isJoined = this.#snapshot.namespaces.get(other)?.labels[gateLabel(holder, gate)] !== undefined;
      return [
        ...(isJoined ? [this.join(other, holder, gate)] : []),
        { ...this.#key(holder, `gate ${holder}/${gate}`, ["gates", gate], gate), gatePolicy: `${holder}/${policy}` },
      ];
    }
    const parts = [
      ...(origin ? this.#declaredPart(holder, origin, other) : this.#liveJoins(holder, other, policy)),
      ...(this.#towerJoins.get(`${holder}/${policy}`) ?? []).map(({ joiner, join }) => this.#joinPart(joiner, join)),
    ];
    return parts.length > 0 ? parts : [{ what: `policy ${policy}`, keeper: holder }];
  }

  join(joiner: string, target: string, gate: string): Part {
    const join = this.#namespaces
      .get(joiner)
      ?.namespace.joins.find(
        (each) => each.to === target && gate === (each.strategy === "tower" ? NO_GATE : each.gate),
      );
    return join ? this.#joinPart(joiner, join) : { what: `join ${target}/${gate}`, keeper: target };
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
    return (
      join && { ...this.#joinPart(joiner, join), expires: undefined, what: `${what}, which expired at ${join.expires}` }
    );
  }

  /** Where a part stands now, if it is still declared and no longer lets the row's connections through. */
  stillDeclared({ what, path, gatePolicy }: Part): Part | undefined {
    const name = String(path?.[1]);
    if (!this.#namespaces.has(name)) return undefined;
    if (gatePolicy && this.policies.has(gatePolicy)) return this.#key(name, what, path?.slice(2) ?? [], undefined);
    if (what === "egress") return this.#egress(name);
    return what === "isolate" || what === "inside" ? this.#key(name, what, [what], undefined) : undefined;
  }

  #originsIn(name: string): Map<string, Origin> {
    const origins = new Map<string, Origin>();
    const { namespace, owner } = this.#namespaces.get(name) ?? {};
    if (!namespace || !owner) return origins;
    const { gates, joins } = namespaceManifests(namespace, owner.stack);
    for (const { policy, key } of keyedBasePolicies(namespace, owner.stack)) origins.set(policy.metadata.name, key);
    for (const { gate, policies } of gates)
      for (const it of policies) origins.set(it.metadata.name, ["gates", gate.name]);
    for (const { join, policies } of joins) for (const it of policies) origins.set(it.metadata.name, ["joins", join]);
    return origins;
  }

  #declaredPart(name: string, origin: Origin, other: string): Part[] {
    const { namespace, owner } = this.#namespaces.get(name) ?? {};
    if (!namespace || !owner) return [];
    switch (origin[0]) {
      case "joins":
        return [this.#joinPart(name, origin[1])];
      case "policies":
        return [this.#key(name, `policy ${origin[1]}`, origin, namespace.policies[origin[1]])];
      case "expose": {
        const exposure = namespace.expose.find((each) => each.name === origin[1]);
        return [this.#key(name, `expose ${origin[1]}`, origin, exposure)];
      }
      case "admit": {
        const { peer } = namespace.admit[origin[1]] ?? {};
        const admissions = namespace.admit.filter((each) => each.peer === peer);
        return [this.#key(name, `admit ${peer?.name}`, origin, admissions)];
      }
      case "systemPeers": {
        const { systemPeers } = owner.stack;
        const isIt = ({ namespace, optIn }: Stack["systemPeers"][number]) => namespace === other && !optIn;
        const path = ["systemPeers", systemPeers.findIndex(isIt)];
        return [{ what: `system peer ${other}`, owner, path, value: systemPeers.filter(isIt) }];
      }
      case "inside":
        return [this.#key(name, "inside", origin, namespace.inside)];
      case "egress":
        return [this.#egress(name)];
      default:
        return [];
    }
  }

  /** A gate that no config declares is known by the label that its policy asks of joiners. */
  #liveGate(policy: string): string | undefined {
    const { metadata, spec } = this.policies.get(policy) ?? {};
    if (metadata?.annotations?.[PART] !== "gate") return undefined;
    const asked = requirements(spec?.ingress?.[0]?.from?.[0]?.namespaceSelector);
    return asked.map(({ key }) => parseGateLabel(key)?.gate).find(Boolean);
  }

  /** A join that no config declares is known by its joiner's label. */
  #liveJoins(joiner: string, target: string, policy: string): Part[] {
    return Object.keys(this.#snapshot.namespaces.get(joiner)?.labels ?? {})
      .flatMap((key) => parseGateLabel(key) ?? [])
      .filter((join) => join.target === target && isJoinPolicyName(policy, join))
      .map(({ gate }) => this.join(joiner, target, gate));
  }

  #joinPart(joiner: string, { index, reason, expires, ...join }: Join): Part {
    const what = `join ${join.to}/${join.gate}`;
    const declared = index !== undefined && this.#key(joiner, what, ["joins", index], join);
    return { ...declared, what, reason, expires, keeper: join.to };
  }

  #egress(name: string): Part {
    const { namespace, owner } = this.#namespaces.get(name) ?? {};
    const part = this.#key(name, "egress", ["egress"], namespace?.egress ?? { kind: "open" });
    const isInherited = owner?.config.defaults?.egress && !owner.config.namespaces?.[name]?.egress;
    return isInherited ? { ...part, path: ["defaults", "egress"] } : part;
  }

  #key(name: string, what: string, path: KeyPath, value: unknown): Part {
    return { what, owner: this.#namespaces.get(name)?.owner, path: ["namespaces", name, ...path], value, keeper: name };
  }
}
