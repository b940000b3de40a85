import type { NetworkPolicy, PolicySpec } from "../../kube/objects.ts";
import { type PodsConfig, podSelectorOf } from "../../kube/selector.ts";
import { exposureName, type GateAccess, gateKey, gateName } from "../../reach/advice/names.ts";
import { type SelectionConfig, selectionKey } from "../../reach/advice/spelling.ts";
import type { JoinConfig } from "../../stack/config/network-schema.ts";
import type { NamespaceConfig } from "../../stack/config/schema.ts";
import {
  admitPolicyName,
  egressPolicyName,
  exposePolicyName,
  gatePolicyName,
  joinPolicyName,
  RESERVED_POLICY_NAMES,
} from "../../stack/model/names.ts";
import type { Direction } from "../../stack/model/stack.ts";
import type { Adopted } from "./adoption.ts";
import type { AllowedEnd } from "./allowances.ts";

export type GateDraft = GateAccess & {
  allow?: string[];
  deny?: string[];
  reachJoiners?: boolean;
};
export type JoinDraft = JoinConfig & { gate: string; direction: Direction };
type Exposure = NonNullable<NamespaceConfig["expose"]>[string];

/** The gates and joins that a namespace has already, as after an eject. They keep their names, which others rely on. */
export interface ExistingJoins {
  readonly gates: ReadonlyMap<string, GateDraft>;
  readonly joins: readonly JoinDraft[];
  /** The policies that those stand for. */
  readonly policies: readonly NetworkPolicy[];
}

/** One namespace's config, while it is being put together. */
export class NamespaceDraft {
  readonly name: string;
  readonly adopted: Adopted;
  /** The policies that the namespace holds today, by name. pulumi up overwrites any whose name the config uses. */
  readonly existing: ReadonlyMap<string, NetworkPolicy>;
  readonly gates = new Map<string, GateDraft>();
  /** By `target/gate`. */
  readonly joins = new Map<string, JoinDraft>();
  isolate: NamespaceConfig["isolate"];
  inside: NamespaceConfig["inside"];
  #egress: NamespaceConfig["egress"];
  readonly #gateNames = new Map<string, string>();
  readonly #admit = new Map<string, SelectionConfig & { peer: string }>();
  readonly #expose = new Map<string, [name: string, Exposure]>();
  readonly #raw = new Map<string, PolicySpec>();
  readonly #usedPolicyNames = new Set(RESERVED_POLICY_NAMES);

  constructor(name: string, adopted: Adopted, policies: readonly NetworkPolicy[]) {
    this.name = name;
    this.adopted = adopted;
    this.existing = new Map(policies.map((policy) => [policy.metadata.name, policy]));
  }

  /** Takes in the gates and joins that the namespace has already. */
  keep({ gates, joins }: ExistingJoins): void {
    for (const [name, gate] of gates) {
      if (!gate.allow && !gate.deny) this.#gateNames.set(gateKey(gate), name);
      this.gates.set(name, gate);
      this.#usedPolicyNames.add(gatePolicyName(name));
    }
    for (const { to, gate, direction, ...keys } of joins) this.join(to, gate, direction, keys);
  }

  /** Returns the name of the gate, which joiners with the same needs share. */
  openGate(gate: GateDraft): string {
    const key = gateKey(gate);
    const known = this.#gateNames.get(key);
    if (known) return known;
    const name = gateName(gate, (name) => this.isTaken(gatePolicyName(name)));
    this.#gateNames.set(key, name);
    this.gates.set(name, gate);
    this.#usedPolicyNames.add(gatePolicyName(name));
    return name;
  }

  join(to: string, gate: string, direction: Direction, selection: Partial<JoinConfig> = {}): void {
    const earlier = this.joins.get(`${to}/${gate}`);
    const merged = earlier && earlier.direction !== direction ? "both" : direction;
    this.joins.set(`${to}/${gate}`, { ...earlier, ...selection, to, gate, direction: merged });
    for (const prefix of ["allow-from", "allow-to"] as const)
      this.#usedPolicyNames.add(joinPolicyName(prefix, to, gate));
  }

  admit(peer: string, selection: SelectionConfig): void {
    this.#admit.set(`${peer} ${selectionKey(selection)}`, { peer, ...selection });
    this.#usedPolicyNames.add(admitPolicyName(peer, podSelectorOf(selection.pods ?? {})));
  }

  expose(end: AllowedEnd & { kind: "anyone" | "addresses" }, pods: PodsConfig | undefined, ports: string[]): void {
    const key = `${selectionKey({ pods, ports })} ${end.kind === "anyone" ? end.kind : blockGroup(end)}`;
    const [known, earlier] = this.#expose.get(key) ?? [];
    const exposure = { pods, ports, ...(end.kind === "anyone" ? { anyone: true } : withBlock(earlier?.cidrs, end)) };
    const name = known ?? exposureName(exposure, (name) => this.isTaken(exposePolicyName(name)));
    this.#expose.set(key, [name, exposure]);
    this.#usedPolicyNames.add(exposePolicyName(name));
  }

  restrictEgress(egress: Exclude<NamespaceConfig["egress"], "open" | undefined>): void {
    this.#egress = egress;
    for (const { pods } of egress === "restricted" ? [] : (egress.to ?? [])) {
      if (pods) this.#usedPolicyNames.add(egressPolicyName(podSelectorOf(pods)));
    }
  }

  get isEgressRestricted(): boolean {
    return this.#egress !== undefined;
  }

  /** Whether the config makes a policy of this name. Ask only after every key but `policies` has been set. */
  usesName(policy: string): boolean {
    return this.#usedPolicyNames.has(policy);
  }

  /** Whether the config, or the namespace as it is today, has a policy of this name. */
  isTaken(policy: string): boolean {
    return this.usesName(policy) || this.existing.has(policy);
  }

  addRaw(name: string, spec: PolicySpec): void {
    this.#raw.set(name, spec);
    this.#usedPolicyNames.add(name);
  }

  config(): NamespaceConfig {
    const inOrder = <Item>(map: Map<string, Item>) => [...map].sort(([a], [b]) => (a < b ? -1 : 1));
    const listOf = <Item>(map: Map<string, Item>) => (map.size > 0 ? inOrder(map).map(([, item]) => item) : undefined);
    const mapOf = <Item>(map: Map<string, Item>) => (map.size > 0 ? Object.fromEntries(inOrder(map)) : undefined);
    return {
      ...this.adopted,
      isolate: this.isolate,
      inside: this.inside,
      admit: listOf(this.#admit),
      gates: mapOf(this.gates),
      joins: listOf(this.joins),
      expose: mapOf(new Map(this.#expose.values())),
      egress: this.#egress,
      policies: mapOf(this.#raw) as NamespaceConfig["policies"],
    };
  }
}

type Block = { readonly cidr: string; readonly except?: string[] };

/** Blocks with the same text here can share one list of `cidrs`. An `except` would cut into every block of its list. */
export function blockGroup({ cidr, except }: Block): string {
  return except?.length ? `${cidr} ${except}` : "whole";
}

export function withBlock(cidrs: readonly string[] = [], { cidr, except }: Block) {
  return { cidrs: [...new Set([...cidrs, cidr])], except: except?.length ? except : undefined };
}
