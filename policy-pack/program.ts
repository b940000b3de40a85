import type { NetworkPolicy } from "../src/kube/objects.ts";
import { DEFAULT_SYSTEM_PEERS } from "../src/rules/no-allow-from.ts";
import type { RuleContext } from "../src/rules/rule.ts";
import { lifetimeOf } from "../src/stack/model/labels.ts";
import { nameFilter } from "../src/stack/model/name-filter.ts";
import type { Lifetime } from "../src/stack/model/stack.ts";
import { ifKnown, knownName, UNKNOWN } from "./known-values.ts";
import { claimsOf, type Resource, type Written } from "./written.ts";

/** What the pack's config says of a program's cluster and stack. */
export interface ClusterConfig extends Pick<RuleContext, "expect" | "hasTower"> {
  readonly longLived?: string[];
  readonly shortLived?: string[];
  readonly systemPeers?: string[];
}

/** What the pack has seen of a program so far. It sees a claim and a Namespace before the policies that depend on them. */
export class Program {
  readonly #claimed = new Set<string>();
  /** By URN. */
  readonly #inputs = new Map<string, Resource["props"]>();
  readonly #lifetimes = new Map<string, Lifetime>();
  readonly #policies = new Map<string, Map<string, NetworkPolicy>>();
  /** Pulumi hands over the same lists with every resource, and pack-config puts each long-lived name in one. */
  readonly #filters = new WeakMap<string[], (name: string) => boolean>();

  see(resource: Resource, objects: readonly Written[]): void {
    this.#inputs.set(resource.urn, resource.props);
    for (const { name } of claimsOf(resource)) this.#claimed.add(name);
    for (const { kind, how, object } of objects) {
      const name = kind === "Namespace" && how !== "patch" ? knownName(object) : UNKNOWN;
      // One program may make a name on two clusters, and then the stricter lifetime holds for both.
      if (name === UNKNOWN || this.#lifetimes.get(name) === "long-lived") continue;
      this.#lifetimes.set(name, ifKnown(() => lifetimeOf(object.metadata.labels)) ?? "long-lived");
    }
  }

  /** At the end of a run Pulumi shows outputs. A preview has none for a cluster that does not exist yet, so the inputs stand in. */
  withProperties({ type, urn, provider, props }: Resource): Resource {
    const isEmpty = Object.keys(props).length === 0;
    return { type, urn, provider, props: (isEmpty && this.#inputs.get(urn)) || props };
  }

  claims(namespace: string): boolean {
    return this.#claimed.has(namespace);
  }

  declares(namespace: string): boolean {
    return this.#lifetimes.has(namespace);
  }

  /** What surrounds a policy. The policy is remembered as a neighbour of those that come after it. */
  ruleContext(policy: NetworkPolicy, config: ClusterConfig): RuleContext {
    const { namespace, name } = policy.metadata;
    const neighbours = this.#policies.get(namespace) ?? new Map();
    this.#policies.set(namespace, neighbours.set(name, policy));
    return {
      lifetime: (name) => this.#lifetime(name, config),
      systemPeers: config.systemPeers ?? DEFAULT_SYSTEM_PEERS,
      expect: config.expect,
      hasTower: config.hasTower,
      neighbours: [...neighbours.values()],
    };
  }

  /** A namespace is short-lived only if something says so and nothing says otherwise. */
  #lifetime(name: string, { longLived, shortLived }: ClusterConfig): Lifetime {
    if (name === UNKNOWN || this.#lists(longLived, name)) return "long-lived";
    return this.#lifetimes.get(name) ?? (this.#lists(shortLived, name) ? "short-lived" : "long-lived");
  }

  #lists(globs: string[] | undefined, name: string): boolean {
    if (!globs) return false;
    const filter = this.#filters.get(globs) ?? nameFilter(globs);
    this.#filters.set(globs, filter);
    return filter(name);
  }
}
