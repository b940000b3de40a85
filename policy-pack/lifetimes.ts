import type { NamespaceObject } from "../src/kube/objects.ts";
import { lifetimeOf } from "../src/stack/model/lifetime.ts";
import { nameFilter } from "../src/stack/model/name-filter.ts";
import type { Lifetime } from "../src/stack/model/stack.ts";
import { ifKnown, UNKNOWN } from "./objects.ts";

export interface LifetimeGlobs {
  readonly longLived?: string[];
  readonly shortLived?: string[];
}

/** What the pack has learnt of lifetimes. It sees a Namespace before the policies that depend on it. */
export class Lifetimes {
  readonly #seen = new Map<string, Lifetime>();
  /** Pulumi hands over the same lists with every resource, and pack-config puts each long-lived name in one. */
  readonly #filters = new WeakMap<string[], (name: string) => boolean>();

  see(namespace: NamespaceObject): void {
    const name = ifKnown(() => namespace.metadata?.name);
    // One program may make a name on two clusters, and then the stricter lifetime holds for both.
    if (!name || this.#seen.get(name) === "long-lived") return;
    this.#seen.set(name, ifKnown(() => lifetimeOf(namespace.metadata.labels)) ?? "long-lived");
  }

  /** Short-lived only if something says so and nothing says otherwise. */
  of(name: string, { longLived, shortLived }: LifetimeGlobs): Lifetime {
    if (name === UNKNOWN || this.#lists(longLived, name)) return "long-lived";
    return this.#seen.get(name) ?? (this.#lists(shortLived, name) ? "short-lived" : "long-lived");
  }

  #lists(globs: string[] | undefined, name: string): boolean {
    if (!globs) return false;
    const filter = this.#filters.get(globs) ?? nameFilter(globs);
    this.#filters.set(globs, filter);
    return filter(name);
  }
}
