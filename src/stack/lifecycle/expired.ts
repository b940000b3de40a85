import type { NamespaceObject } from "../../kube/objects.ts";
import { durationMs, expiryMs } from "../model/expiry.ts";
import {
  EXPIRES,
  gateLabel,
  isOwner,
  JOIN_RECORD_DOMAIN,
  joinRecordKey,
  lifetimeOf,
  OWNER,
  RELEASED,
  RENDERED,
  TTL,
} from "../model/labels.ts";
import type { Lifetime } from "../model/stack.ts";
import { joinedGates } from "./granted-contents.ts";
import type { Grant } from "./grants.ts";
import {
  type GateName,
  grantKey,
  grantsInForce,
  hasEnded,
  hasPassed,
  instant,
  MAX_GRANT_DAYS,
  recordedGrants,
  recordedRevocations,
  recordFields,
  recordsUnder,
  revocationKey,
  revocationOf,
  revocationsInForce,
} from "./grants.ts";
import { mustBeKept, ownerOf } from "./ownership.ts";

interface ExpiredNamespace {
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
  /** The expired previews that no stack owns. Absent if there are none. */
  readonly unowned?: UnownedPreview[];
}

interface UnownedPreview {
  readonly namespace: string;
  readonly expiredAt: string;
  /** Whether its keep-namespace annotation keeps the sweep from deleting it. */
  readonly kept: boolean;
}

/** The earlier of a namespace's `expires` and the end of its `ttl`: Infinity if it has neither, NaN if unreadable. */
export function deadline({ metadata: { annotations = {}, creationTimestamp = "" } }: NamespaceObject): number {
  const { [EXPIRES]: expires, [TTL]: ttl } = annotations;
  return Math.min(
    expires === undefined ? Infinity : expiryMs(expires),
    ttl === undefined ? Infinity : Date.parse(creationTimestamp) + (durationMs(ttl) ?? Number.NaN),
  );
}

/** Whether a namespace is a preview that Helm or Argo CD applied from `render --unowned`, and no stack has taken. */
export function isUnownedPreview({ metadata: { labels, annotations = {} } }: NamespaceObject): boolean {
  const hasHadOwner = OWNER in annotations || RELEASED in annotations;
  return annotations[RENDERED] === "true" && lifetimeOf(labels) === "short-lived" && !hasHadOwner;
}

export function findExpired(live: readonly NamespaceObject[], now: number): Expired {
  const owned = live.flatMap((object) => {
    const { name: namespace, labels } = object.metadata;
    const owner = ownerOf(object);
    // The owner goes into commands, and anyone who may annotate a namespace can write it.
    return owner && isOwner(owner)
      ? [{ namespace, owner, lifetime: lifetimeOf(labels), deadline: deadline(object) }]
      : [];
  });
  const stacks = new Set(owned.map(({ owner }) => owner));
  for (const { owner, lifetime, deadline } of owned) {
    if (!(lifetime === "short-lived" && deadline <= now)) stacks.delete(owner);
  }
  const previews = live.filter((object) => isUnownedPreview(object) && !object.metadata.deletionTimestamp);
  const unowned = previews
    .filter((object) => deadline(object) <= now)
    .map((object) => ({
      namespace: object.metadata.name,
      expiredAt: instant(deadline(object)),
      kept: mustBeKept(object.metadata.annotations),
    }));
  return {
    namespaces: owned
      .filter(({ deadline }) => deadline <= now)
      .map(({ deadline, ...entry }) => ({
        ...entry,
        expiredAt: instant(deadline),
        ...(!stacks.has(entry.owner) && { remove: `namespaces.${entry.namespace}` }),
      })),
    stacks: [...stacks].sort(),
    unreadable: [
      ...owned.filter(({ deadline }) => Number.isNaN(deadline)).map(({ namespace }) => namespace),
      ...previews.filter((object) => Number.isNaN(deadline(object))).map(({ metadata }) => metadata.name),
    ],
    ...(unowned.length > 0 && { unowned }),
  };
}

/** A join or a grant that should have ended, and whose label or record is still on its joiner. */
export interface LapsedJoin extends GateName {
  readonly joiner: string;
  readonly why: string;
}

/** When a live join lapses, as its joiner records it. Undefined if the join has no end. */
export function recordedExpiry({ metadata }: NamespaceObject, { target, gate }: GateName): string | undefined {
  const { expires } = recordFields(metadata.annotations?.[joinRecordKey(target, gate)] ?? "{}");
  return typeof expires === "string" ? expires : undefined;
}

export function lapsedJoins(namespace: NamespaceObject, now: number): LapsedJoin[] {
  const revocations = revocationsInForce(namespace, now);
  const granted = new Set(grantsInForce(namespace, now).map(grantKey));
  const hasRecord = ({ target, gate }: GateName) => namespace.metadata.annotations?.[joinRecordKey(target, gate)];
  const labelled = joinedGates({ namespace });
  // A sweep that was killed has removed the label, and has left the record and perhaps a policy.
  const halfEnded = recordsUnder(JOIN_RECORD_DOMAIN, namespace)
    .map(({ target, gate }) => ({ target, gate }))
    .filter(({ target, gate }) => namespace.metadata.labels?.[gateLabel(target, gate)] === undefined);
  return [...labelled, ...halfEnded].flatMap((gate) => {
    const join = { joiner: namespace.metadata.name, ...gate };
    if (revocationOf(gate, revocations)) return { ...join, why: "it is revoked" };
    const expires = recordedExpiry(namespace, gate);
    if (granted.has(grantKey(gate))) return [];
    if (hasPassed(expires, now)) return { ...join, why: `it expired at ${expires}` };
    // A declared join has a record of its own, which a grant that was made before the join does not end.
    const isOverlong = (grant: Grant) =>
      grantKey(grant) === grantKey(gate) &&
      !hasPassed(grant.until, now) &&
      hasEnded(grant, now) &&
      (!hasRecord(gate) || grant.until === expires);
    return recordedGrants(namespace).some(isOverlong)
      ? { ...join, why: `its grant has no end within ${MAX_GRANT_DAYS} days` }
      : [];
  });
}

/** The annotations of the grants and revocations that have run out. */
export function lapsedRecordKeys(namespace: NamespaceObject, now: number): string[] {
  const isOver = ({ until }: { until?: string }) => hasPassed(until, now);
  return [
    ...recordedGrants(namespace)
      .filter((grant) => hasEnded(grant, now))
      .map(grantKey),
    ...recordedRevocations(namespace).filter(isOver).map(revocationKey),
  ];
}

export function describeLapsedJoin({ joiner, target, gate, why }: LapsedJoin): string {
  return `the join of ${joiner} to ${target}/${gate}, as ${why}`;
}
