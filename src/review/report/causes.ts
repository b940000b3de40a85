import type { Source } from "../../cluster/read/source.ts";
import type { NamespaceObject } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { NO_GATE, type Snapshot } from "../../reach/snapshot/snapshot.ts";
import { remembered } from "../../remembered.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import type { KeyPath, Place } from "../../stack/config/problem.ts";
import { recordedExpiry } from "../../stack/lifecycle/expired.ts";
import { joinedGates } from "../../stack/lifecycle/granted-contents.ts";
import { type GateName, grantKey, grantsInForce } from "../../stack/lifecycle/grants.ts";
import { type BaseKey, keyedBasePolicies } from "../../stack/manifests/base-policies.ts";
import { waitingForApiServer } from "../../stack/manifests/egress.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import { expiryMs } from "../../stack/model/expiry.ts";
import { advertisedGates, CONTACT, GLOBAL_LABEL, OWNER } from "../../stack/model/labels.ts";
import { gatePolicyName, joinPolicyName } from "../../stack/model/names.ts";
import type { Namespace } from "../../stack/model/stack.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";
import { printable } from "../../wording.ts";
import { type Cause, type Line, type NamespaceFacts, pairKey } from "./contents.ts";

/** How the places of a source become lines for a reader. One line is always one object. */
export interface LineFinder {
  inStack(place: Place): Line;
  /** The line of a Namespace, or of a policy in it, among the manifests. */
  inFiles(namespace: string, policy?: string): Line | undefined;
}

/** Leads from a snapshot's namespaces, gates, joins and policies back to the lines that make them. */
export class Causes {
  readonly #snapshot: Snapshot;
  readonly #stacks: readonly LoadedStack[];
  readonly #lines: LineFinder;
  readonly #now: number;
  readonly #waiting: ReadonlySet<string>;
  readonly #declared: Map<string, { namespace: Namespace; owner: LoadedStack }>;
  /** The file holds an object once, however many others refer to it. */
  readonly #joins = new Map<string, Cause>();

  constructor({ snapshot, stacks, applied }: Source, lines: LineFinder, now: number) {
    this.#snapshot = snapshot;
    this.#stacks = stacks;
    this.#lines = lines;
    this.#now = now;
    this.#waiting = new Set(applied.flatMap(waitingForApiServer));
    this.#declared = new Map(
      stacks.flatMap((owner) => owner.stack.namespaces.map((namespace) => [namespace.name, { namespace, owner }])),
    );
  }

  declared(name: string): Namespace | undefined {
    return this.#declared.get(name)?.namespace;
  }

  /** The line of a key of a namespace or, if no stack declares that, of its manifest or the given policy's. */
  line(namespace: string, path: KeyPath = [], policy?: string): Line | undefined {
    const { owner } = this.#declared.get(namespace) ?? {};
    return owner ? this.stackLine(owner, ["namespaces", namespace, ...path]) : this.#lines.inFiles(namespace, policy);
  }

  stackLine({ locate }: LoadedStack, path: KeyPath): Line {
    return this.#lines.inStack(locate(path));
  }

  facts(name: string): NamespaceFacts {
    const { labels, object } = this.#snapshot.namespaces.get(name) ?? {};
    const annotations = object?.metadata.annotations;
    const declared = this.declared(name);
    const where = this.line(name);
    const [contact, owner] = [declared?.contact ?? annotations?.[CONTACT], annotations?.[OWNER]];
    const cause = (what: string, key: string) => ({ what, where: this.line(name, [key]) });
    return {
      ...(contact && { contact: printable(contact) }),
      ...(owner && { owner: printable(owner) }),
      ...(where && { where }),
      ...(declared && { isDeclared: true }),
      ...(labels?.[GLOBAL_LABEL] === "true" && { global: cause(`${name} is global`, "global") }),
      ...(this.#waiting.has(name) && { apiServer: cause("egress.apiServer", "egress") }),
      ...(declared?.isolate === false && { unisolated: cause(`${name} has isolate: false`, "isolate") }),
    };
  }

  join(joiner: NamespaceObject, gate: GateName): Cause {
    return remembered(this.#joins, `${joiner.metadata.name} ${grantKey(gate)}`, () => this.#newJoin(joiner, gate));
  }

  #newJoin(joiner: NamespaceObject, { target, gate }: GateName): Cause {
    const { name } = joiner.metadata;
    const join = this.declared(name)?.joins.find((it) => it.to === target && it.gate === gate);
    const grant = grantsInForce(joiner, this.#now).find((it) => it.target === target && it.gate === gate);
    if (grant && !join) {
      const what = printable(`grant of ${target}/${gate} by ${grant.by}`);
      return { what, until: expiryMs(grant.until), reason: printable(grant.reason) };
    }
    const until = expiryMs(recordedExpiry(joiner, { target, gate }) ?? "");
    const where = this.line(name, ["joins", join?.index ?? 0]);
    return {
      what: `join to ${target}/${gate}`,
      ...(where && { where }),
      ...(until && { until }),
      ...(join?.reason && { reason: printable(join.reason) }),
    };
  }

  /** The causes that say more than a policy's own name does. */
  ofPolicies(): Map<string, Cause> {
    const causes = new Map<string, Cause>();
    for (const { metadata } of this.#snapshot.policies) {
      const { namespace: holder, name } = metadata;
      const where = this.#lines.inFiles(holder, name);
      if (where && where !== this.line(holder))
        causes.set(`${holder}/${name}`, { what: `policy "${name}"`, holder, where });
    }
    for (const policy of this.#snapshot.otherPolicies) {
      const [name = "", namespace = ""] = policy.name.split("/").reverse();
      const [what, where] = [`${policy.kind} ${policy.name}`, this.#lines.inFiles(namespace, name)];
      if (where) causes.set(what, { what, where });
    }
    const held = new Set(this.#snapshot.policies.map(namespacedName));
    for (const { name, object } of this.#snapshot.namespaces.values()) {
      for (const [policy, cause] of object ? [...this.#ofGatesAndJoins(object), ...this.#ofKeys(name)] : []) {
        if (held.has(`${name}/${policy}`)) causes.set(`${name}/${policy}`, cause);
      }
    }
    for (const { joiner, target, gate } of this.#snapshot.externalJoins) {
      const { object } = this.#snapshot.namespaces.get(joiner) ?? {};
      if (object && gate !== NO_GATE)
        causes.set(pairKey(joiner, `${target}/${gate}`), this.join(object, { target, gate }));
    }
    for (const owner of this.#stacks) {
      for (const { at, ...rule } of stackTowerRules(owner.stack)) {
        const cause = { what: "join through Tower", where: this.stackLine(owner, at) };
        causes.set(`${rule.into}/${towerPolicy(rule).metadata.name}`, cause);
      }
    }
    return causes;
  }

  /** By the owner's name: the system peers that each of its namespaces admits, in the order of their rules. */
  ofSystemPeers(): Map<string, Cause[]> {
    return new Map(
      this.#stacks.map((owner) => [
        owner.stack.owner,
        owner.stack.systemPeers.flatMap(({ name, optIn }, index) =>
          optIn ? [] : { what: `system peer ${name}`, where: this.stackLine(owner, ["systemPeers", index]) },
        ),
      ]),
    );
  }

  *#ofGatesAndJoins(namespace: NamespaceObject): Generator<[string, Cause]> {
    const { name, annotations } = namespace.metadata;
    for (const each of advertisedGates(annotations)) {
      const [policy, gate] = [gatePolicyName(each), `${name}/${each}`];
      yield [policy, { what: `gate ${gate}`, gate, where: this.line(name, ["gates", each], policy) }];
    }
    for (const gate of joinedGates({ namespace })) {
      for (const prefix of ["allow-from", "allow-to"] as const) {
        yield [joinPolicyName(prefix, gate.target, gate.gate), this.join(namespace, gate)];
      }
    }
  }

  *#ofKeys(holder: string): Generator<[string, Cause]> {
    const { namespace, owner } = this.#declared.get(holder) ?? {};
    if (!namespace || !owner) return;
    for (const { policy, key } of keyedBasePolicies(namespace, owner.stack)) {
      const what = keyInWords(key, namespace);
      if (!what) continue;
      const isInherited = key[0] === "egress" && !owner.config.namespaces?.[holder]?.egress;
      const where = isInherited ? this.stackLine(owner, ["defaults", "egress"]) : this.line(holder, key);
      yield [policy.metadata.name, { what, holder, where }];
    }
  }
}

/** Undefined for the policies that every namespace has, which the page words by itself. */
function keyInWords(key: BaseKey, { admit }: Namespace): string | undefined {
  if (key[0] === "policies") return `policy "${key[1]}"`;
  if (key[0] === "expose") return `expose ${key[1]}`;
  if (key[0] === "admit") return `admit ${admit[key[1]]?.peer.name}`;
  return key[0] === "egress" ? "restricted egress" : undefined;
}
