import type { NamespaceObject } from "../../kube/objects.ts";
import { durationMs, expiryMs } from "../model/expiry.ts";
import { EXPIRES, isOwner, OWNER, TTL } from "../model/labels.ts";
import { lifetimeOf } from "../model/lifetime.ts";
import type { Lifetime } from "../model/stack.ts";

export interface ExpiredNamespace {
  readonly namespace: string;
  readonly owner: string;
  readonly lifetime: Lifetime;
  readonly expiredAt: string;
  /** The config entry to remove, unless the whole stack can be destroyed. */
  readonly remove?: string;
}

export interface Expired {
  readonly namespaces: ExpiredNamespace[];
  /** The owners whose every namespace is short-lived and expired. */
  readonly stacks: string[];
  /** Namespaces whose annotations cannot be read. They count as not expired. */
  readonly unreadable: string[];
}

/** The earlier of a namespace's `expires` and the end of its `ttl`: Infinity if it has neither, NaN if unreadable. */
export function deadline({ metadata: { annotations = {}, creationTimestamp = "" } }: NamespaceObject): number {
  const { [EXPIRES]: expires, [TTL]: ttl } = annotations;
  return Math.min(
    expires === undefined ? Infinity : expiryMs(expires),
    ttl === undefined ? Infinity : Date.parse(creationTimestamp) + (durationMs(ttl) ?? Number.NaN),
  );
}

export function findExpired(live: readonly NamespaceObject[], now: number): Expired {
  const owned = live.flatMap((object) => {
    const { name: namespace, labels, annotations } = object.metadata;
    const owner = annotations?.[OWNER];
    // The owner goes into commands, and anyone who may annotate a namespace can write it.
    return owner && isOwner(owner)
      ? [{ namespace, owner, lifetime: lifetimeOf(labels), deadline: deadline(object) }]
      : [];
  });
  const stacks = new Set(owned.map(({ owner }) => owner));
  for (const { owner, lifetime, deadline } of owned) {
    if (!(lifetime === "short-lived" && deadline <= now)) stacks.delete(owner);
  }
  return {
    namespaces: owned
      .filter(({ deadline }) => deadline <= now)
      .map(({ deadline, ...entry }) => ({
        ...entry,
        expiredAt: new Date(deadline).toISOString().replace(".000", ""),
        ...(!stacks.has(entry.owner) && { remove: `namespaces.${entry.namespace}` }),
      })),
    stacks: [...stacks].sort(),
    unreadable: owned.filter(({ deadline }) => Number.isNaN(deadline)).map(({ namespace }) => namespace),
  };
}
