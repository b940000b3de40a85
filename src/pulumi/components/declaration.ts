import type * as pulumi from "@pulumi/pulumi";
import { quote } from "../../wording.ts";
import { isProtected, resourceType } from "../sdk.ts";
import { hasPendingEntries, plainEntries, resolveEntries } from "./inputs.ts";
import { refuseProgram } from "./stopping.ts";

interface Part {
  readonly keys: object;
  readonly component: pulumi.Resource;
}

interface Metadata {
  readonly labels?: unknown;
  readonly annotations?: unknown;
}

/** A namespace as its components declare it. Its gates and joins are added until its cluster's check begins. */
export class Declaration {
  readonly name: string;
  readonly namespace: pulumi.Resource;
  readonly gates = new Map<string, Part>();
  /** By `target/gate`. `target` is set if the program declares the target too. */
  readonly joins = new Map<string, Part & { readonly target?: Declaration }>();
  /** Kubernetes providers that its components were given beside its cluster, and that must lead to the same one. */
  readonly providers = new Set<pulumi.ProviderResource>();
  #hasOptions = false;
  /** Resolves to the resource that comes after the namespace's policies. Like `complete`, it stays open if the check fails. */
  readonly last = Promise.withResolvers<pulumi.Resource>();
  /** Resolves when its Tower joins have been registered too. */
  readonly complete = Promise.withResolvers<void>();
  isSealed = false;
  readonly #keys: Metadata;
  #metadata: Metadata;

  constructor(name: string, keys: Metadata, namespace: pulumi.Resource) {
    this.name = name;
    this.namespace = namespace;
    this.#keys = keys;
    this.#metadata = { labels: plainEntries(keys.labels), annotations: plainEntries(keys.annotations) };
  }

  addGate(name: string, gate: Part): void {
    this.#assertNew(`The gate ${this.name}/${name}`, this.gates.has(name));
    this.gates.set(name, gate);
  }

  addJoin(gate: string, join: Part & { readonly target?: Declaration }): void {
    const advice = " For two-way traffic, make one Join with direction: both.";
    this.#assertNew(`The join of ${quote(this.name)} to ${gate}`, this.joins.has(gate), advice);
    this.joins.set(gate, join);
  }

  /** Notes the resource options of one of its components. `isProviderUsed` says that their provider chose the cluster. */
  addOptions(options: pulumi.ComponentResourceOptions = {}, isProviderUsed = false): void {
    const { parent, aliases, provider, providers = [], ...others } = options;
    const given: pulumi.ProviderResource[] = [...Object.values(providers), ...(provider ? [provider] : [])];
    const kubernetes = given.findLast((each) => resourceType(each) === "pulumi:providers:kubernetes");
    if (kubernetes && !isProviderUsed) this.providers.add(kubernetes);
    this.#hasOptions ||= Object.values(others).some(Boolean);
  }

  components(): pulumi.Resource[] {
    return [this.namespace, ...[...this.gates.values(), ...this.joins.values()].map(({ component }) => component)];
  }

  /**
   * Whether it can share one resource with other namespaces. It cannot if it waits for something, which may in turn wait
   * for one of them, or if it has a resource option, such as `protect`, that must hold for it alone.
   */
  isPlain(): boolean {
    const hasOutputs = [this.#keys.labels, this.#keys.annotations].some(hasPendingEntries);
    return !hasOutputs && this.providers.size === 0 && !this.#hasOptions && !isProtected(this.namespace);
  }

  /** Waits for the labels and annotations that are Outputs. Until then, `entry` leaves them out. */
  async resolveOutputs(): Promise<void> {
    const owner = `The namespace ${quote(this.name)}`;
    const [labels, annotations] = await Promise.all([
      resolveEntries(owner, "labels", this.#keys.labels),
      resolveEntries(owner, "annotations", this.#keys.annotations),
    ]);
    this.#metadata = { labels, annotations };
  }

  /** The namespace as a stack file would have it. */
  entry(): object {
    return {
      ...this.#keys,
      ...this.#metadata,
      ...(this.gates.size > 0 && {
        gates: Object.fromEntries([...this.gates].map(([name, { keys }]) => [name, keys])),
      }),
      ...(this.joins.size > 0 && { joins: [...this.joins.values()].map(({ keys }) => keys) }),
    };
  }

  #assertNew(what: string, isDeclared: boolean, advice = ""): void {
    if (this.isSealed) throw tooLate(what);
    if (isDeclared) throw refuseProgram(`${what} is declared twice.${advice}`);
  }
}

export function tooLate(what: string): Error {
  return refuseProgram(
    `${what} comes too late. Declare all of a cluster's namespaces, gates and joins together, with no await or apply between them.`,
  );
}
