import type { NamespaceObject } from "../src/kube/objects.ts";
import { nameFilter } from "../src/model/name-filter.ts";
import type { Lifetime } from "../src/model/stack.ts";
import { lifetimeOf } from "../src/rules/lifetime.ts";
import { ifKnown, UNKNOWN } from "./objects.ts";

export interface LifetimeGlobs {
  readonly longLived?: string[];
  readonly shortLived?: string[];
}

/** What the pack has learnt of lifetimes. It sees a Namespace before the policies that depend on it. */
export class Lifetimes {
  readonly #seen = new Map<string, Lifetime>();

  see(namespace: NamespaceObject): void {
    const name = ifKnown(() => namespace.metadata?.name);
    // One program may make a name on two clusters, and then the stricter lifetime holds for both.
    if (!name || this.#seen.get(name) === "long-lived") return;
    this.#seen.set(name, ifKnown(() => lifetimeOf(namespace.metadata.labels)) ?? "long-lived");
  }

  /** Short-lived only if something says so and nothing says otherwise. */
  of(name: string, { longLived = [], shortLived = [] }: LifetimeGlobs): Lifetime {
    if (name === UNKNOWN || nameFilter(longLived)(name)) return "long-lived";
    return this.#seen.get(name) ?? (nameFilter(shortLived)(name) ? "short-lived" : "long-lived");
  }
}
