import type { KubeObject, Labels } from "../../kube/objects.ts";
import type { Lifetime } from "./stack.ts";

/** The labels and annotations that nsjoin writes or trusts. They are part of its interface. */

export const LIFETIME_LABEL = "nsjoin/lifetime";
export const PROJECT_LABEL = "nsjoin/project";
export const GLOBAL_LABEL = "system-network-namespace";
/** On a namespace that has a gate. A join's policies select their target by this mark as well as by its name. */
export const TARGET_LABEL = "nsjoin/target";
/** The label by which Tower's policies select a namespace. */
export const TOWER_LABEL = "name";
/** The prefix of the labels that Pod Security reads. */
export const POD_SECURITY = "pod-security.kubernetes.io/";
export const MANAGED_BY_LABEL = "app.kubernetes.io/managed-by";
export const MANAGED = { [MANAGED_BY_LABEL]: "nsjoin" };

/** The namespace labels that OpenShift gives its router, monitoring and host network. Two are empty on purpose. */
export const OPENSHIFT_PEER_LABELS = {
  "policy-group.network.openshift.io/ingress": "",
  "network.openshift.io/policy-group": "monitoring",
  "policy-group.network.openshift.io/host-network": "",
};

/** The labels whose bearer every namespace's default policies admit, each with the value that they look for. */
export const TRUSTED_LABELS: Readonly<Record<string, string>> = { [GLOBAL_LABEL]: "true", ...OPENSHIFT_PEER_LABELS };

/** `project/stack`. */
export const OWNER = "nsjoin/owner";
/** The last owner of a namespace that was retained. */
export const RELEASED = "nsjoin/released";
/** The id of the claim resource that last took the namespace. Any other claim on it has been superseded. */
export const CLAIM = "nsjoin/claim";
/** `name/uid` of the object that was claimed, so that a copy is known for one. A new namespace has only the name at first. */
export const ORIGINAL = "nsjoin/original";
/** Whom to ask about the namespace. */
export const CONTACT = "nsjoin/contact";
/** Present while a quota keeps pods out of a namespace that is to be deleted. */
export const DRAINING = "nsjoin/draining";
/** The stack that may take the namespace from its owner. */
export const HAND_TO = "nsjoin/hand-to";
/** The names of a target's gates, joined by commas. */
export const GATES = "nsjoin/gates";
/** Who may join each of a target's gates, as JSON. It is how other stacks learn of `allow`. */
export const CONSENT = "nsjoin/consent";
/** A label, "true" on a target that has the annotation above. The guard can find such targets only by a label. */
export const CONSENT_LABEL = "nsjoin/has-consent";
/** "true" on a namespace from `render --unowned`, which another tool applies and no stack owns. */
export const RENDERED = "nsjoin/rendered";
/** "closed" on a namespace that is declared to have no `allow-from-same-namespace`. */
export const INSIDE = "nsjoin/inside";
/** What leaving its stack does to the namespace. A deletion needs both this and the state to say `delete`. */
export const RECLAIM = "nsjoin/reclaim";
/** "true" while the namespace is declared with `adopt`, which is what makes `retain` its default. */
export const ADOPTED = "nsjoin/adopted";
export const EXPIRES = "nsjoin/expires";
export const TTL = "nsjoin/ttl";
/** "false" on an adopted namespace that has no policies yet. */
export const ISOLATE = "nsjoin/isolate";
/** `gate` or `join`, on the policies that end when their namespace is released. */
export const PART = "nsjoin/part";
export const KEEP_NAMESPACE = "kargo.akuity.io/keep-namespace";

export const GATE_DOMAIN = ".gate.nsjoin/";

export function gateLabel(target: string, gate: string): string {
  return `${target}${GATE_DOMAIN}${gate}`;
}

export function parseGateLabel(key: string): { target: string; gate: string } | undefined {
  const [target, gate] = key.split(GATE_DOMAIN);
  return target && gate ? { target, gate } : undefined;
}

export const JOIN_RECORD_DOMAIN = ".join.nsjoin/";

/** The annotation in which a joiner records a join, as JSON with its `expires` and `reason` if it has those. */
export function joinRecordKey(target: string, gate: string): string {
  return `${target}${JOIN_RECORD_DOMAIN}${gate}`;
}

/** Whether a label lets its namespace into others: a join's label, or a trusted one. */
export function grantsAccess(key: string): boolean {
  return Object.hasOwn(TRUSTED_LABELS, key) || parseGateLabel(key) !== undefined;
}

export function advertisedGates(annotations: Record<string, string> | undefined): string[] {
  return annotations?.[GATES]?.split(",").filter(Boolean) ?? [];
}

export function isOwner(text: string): boolean {
  return /^[\w.-]+\/\w[\w.-]*$/.test(text);
}

export function isManaged({ metadata }: KubeObject): boolean {
  return metadata.labels?.[MANAGED_BY_LABEL] === MANAGED[MANAGED_BY_LABEL];
}

/** A namespace that is not known to be short-lived is long-lived. */
export function lifetimeOf(labels: Labels | undefined): Lifetime {
  return labels?.[LIFETIME_LABEL] === "short-lived" ? "short-lived" : "long-lived";
}

/** The keys of labels and annotations that are under nsjoin's own prefixes. */
export const NSJOIN_KEY = /^([^/]*\.)?nsjoin\//;
