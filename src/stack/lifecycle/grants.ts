import type { NamespaceObject } from "../../kube/objects.ts";
import { DAY_MS, expiryMs } from "../model/expiry.ts";
import { gateLabel } from "../model/labels.ts";
import type { Join } from "../model/stack.ts";

/** Grants and revocations are recorded as JSON in annotations of the joiner, so they go when the joiner does. */

export const GRANT_DOMAIN = ".grant.nsjoin/";
export const REVOCATION_DOMAIN = ".revoked.nsjoin/";
/** The annotation that revokes every join of its namespace. */
export const ALL_REVOKED = "nsjoin/revoked";

/** Access for longer than this belongs in a stack file, where it is reviewed. */
export const MAX_GRANT_DAYS = 30;
/** How far the clock of whoever made a grant may be ahead. */
const CLOCK_SKEW_MS = 5 * 60_000;

export interface GateName {
  readonly target: string;
  readonly gate: string;
}

/** Who made a grant or a revocation, when and why. Times are ISO 8601 instants. */
interface Attribution {
  readonly by: string;
  readonly at: string;
  readonly reason: string;
}

export interface Grant extends GateName, Attribution {
  readonly joiner: string;
  readonly until: string;
}

/** A revocation without a target is of every join, and one without `until` lasts until it is lifted. */
export interface Revocation extends Partial<GateName>, Attribution {
  readonly joiner: string;
  readonly until?: string;
}

export function grantKey({ target, gate }: GateName): string {
  return `${target}${GRANT_DOMAIN}${gate}`;
}

export function revocationKey({ target, gate }: Partial<GateName>): string {
  return target ? `${target}${REVOCATION_DOMAIN}${gate}` : ALL_REVOKED;
}

export function isRecordKey(key: string): boolean {
  return key === ALL_REVOKED || key.includes(GRANT_DOMAIN) || key.includes(REVOCATION_DOMAIN);
}

export function recordValue({ by, at, reason, until }: Grant | Revocation): string {
  return JSON.stringify({ by, at, reason, until });
}

/** The record of a grant or a revocation. The sweep's pod runs this with no package at hand, so it uses no schema. */
function readRecord(text: string): (Attribution & { until?: string }) | undefined {
  const { by, at, reason, until } = recordFields(text);
  const isTime = (value: unknown): value is string =>
    typeof value === "string" && value.includes("T") && !Number.isNaN(expiryMs(value));
  if (typeof by !== "string" || typeof reason !== "string" || !isTime(at)) return undefined;
  if (until === undefined) return { by, at, reason };
  return isTime(until) ? { by, at, reason, until } : undefined;
}

const UNREADABLE: Attribution = { by: "unknown", at: "an unknown time", reason: "Its record cannot be read" };

/** The grants that a namespace records, ended or not. A record that cannot be read grants nothing. */
export function recordedGrants(joiner: NamespaceObject): Grant[] {
  return recordsUnder(GRANT_DOMAIN, joiner).flatMap(({ text, ...gate }) => {
    const record = readRecord(text);
    return record?.until ? [{ joiner: joiner.metadata.name, ...gate, ...record, until: record.until }] : [];
  });
}

/** The revocations that a namespace records, ended or not. A record that cannot be read still revokes. */
export function recordedRevocations(joiner: NamespaceObject): Revocation[] {
  const all = joiner.metadata.annotations?.[ALL_REVOKED];
  return [...(all === undefined ? [] : [{ text: all }]), ...recordsUnder(REVOCATION_DOMAIN, joiner)].map(
    ({ text, ...gate }) => ({
      joiner: joiner.metadata.name,
      ...gate,
      ...(readRecord(text) ?? UNREADABLE),
    }),
  );
}

export function revocationsInForce(joiner: NamespaceObject, now: number): Revocation[] {
  return recordedRevocations(joiner).filter(({ until }) => !hasPassed(until, now));
}

/**
 * A grant counts only while the joiner also bears the gate's label. Otherwise anyone who may annotate a namespace
 * could have the next `up` add a label that the guard would refuse them.
 */
export function grantsInForce(joiner: NamespaceObject, now: number): Grant[] {
  const revocations = revocationsInForce(joiner, now);
  return recordedGrants(joiner).filter(
    (grant) =>
      !hasEnded(grant, now) &&
      joiner.metadata.labels?.[gateLabel(grant.target, grant.gate)] === "outbound" &&
      !revocationOf(grant, revocations),
  );
}

/** A record that claims more than the longest grant was not written by `grant`, and counts as one that has run out. */
export function hasEnded({ at, until }: Grant, now: number): boolean {
  const start = Math.min(Date.parse(at), now + CLOCK_SKEW_MS);
  return hasPassed(until, now) || Date.parse(until) - start > MAX_GRANT_DAYS * DAY_MS;
}

export function revocationOf({ target, gate }: GateName, revocations: readonly Revocation[]): Revocation | undefined {
  return revocations.find(
    (revocation) => !revocation.target || (revocation.target === target && revocation.gate === gate),
  );
}

/** The join that a grant stands for. It has no `index`, because no config declares it. */
export function grantedJoin({ target, gate, until, reason }: Grant): Join {
  return { to: target, gate, direction: "outbound", strategy: "native", expires: until, reason };
}

/** A time as records and reports spell it, to the second. */
export function instant(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}

export function hasPassed(end: string | undefined, now: number): boolean {
  return end !== undefined && expiryMs(end) <= now;
}

export function describeGrant({ joiner, target, gate, until, by, reason }: Grant): string {
  return `${joiner} is granted ${target}/${gate} until ${until}, by ${by}: ${reason}`;
}

export function describeRevocation({ joiner, target, gate, until, by, reason }: Revocation): string {
  const joins = target ? `The join of ${joiner} to ${target}/${gate}` : `Every join of ${joiner}`;
  return `${joins} is revoked until ${until ?? "that is lifted"}, by ${by}: ${reason}`;
}

/** The annotations whose keys have the form `<target><domain><gate>`. */
export function recordsUnder(domain: string, { metadata }: NamespaceObject): (GateName & { text: string })[] {
  return Object.entries(metadata.annotations ?? {}).flatMap(([key, text]) => {
    const [target, gate] = key.split(domain);
    return target && gate ? [{ target, gate, text }] : [];
  });
}

/** The fields of an annotation that holds JSON. One that cannot be read has none. */
export function recordFields(text: string): Record<string, unknown> {
  return parseRecord({ parse: Object }, text) ?? {};
}

export function parseRecord<Shape>(schema: { parse(value: unknown): Shape }, text: string): Shape | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
