import { createHash } from "node:crypto";
import type { LabelSelector } from "../../kube/objects.ts";
import { requirements, selectorKey } from "../../kube/selector.ts";

/** The namespace of the sweep's CronJob. */
export const SWEEP_NAMESPACE = "nsjoin-system";

export const DEFAULT_DENY = "default-deny";
export const ALLOW_SAME_NAMESPACE = "allow-from-same-namespace";
export const ALLOW_GLOBAL = "allow-from-global-namespace";
export const DEFAULT_POLICY_NAMES = [DEFAULT_DENY, ALLOW_SAME_NAMESPACE, ALLOW_GLOBAL];
export const ALLOW_SYSTEM = "allow-from-system";
export const RESTRICT_EGRESS = "restrict-egress";
/** The names that nsjoin keeps for its own policies in every namespace. */
export const RESERVED_POLICY_NAMES = [...DEFAULT_POLICY_NAMES, ALLOW_SYSTEM, RESTRICT_EGRESS];
export const GATE_PREFIX = "gate-";
export const QUOTA_NAME = "nsjoin-quota";
export const LIMITS_NAME = "nsjoin-limits";
export const ADMIT_PREFIX = "admit-";
export const EGRESS_PREFIX = "egress-";
export const DRAIN_QUOTA = "nsjoin-drain";

/** Some network plugins accept a longer policy name and then do not enforce the policy. */
const MAX_LENGTH = 63;

/** Keeps a name within 63 characters. One that is cut ends in a hash of the whole, so it stays stable and distinct. */
export function fitName(name: string): string {
  return name.length <= MAX_LENGTH ? name : withHash(name, name, MAX_LENGTH);
}

/** `stem`, cut to leave room, followed by a hash of `identity`. */
export function withHash(stem: string, identity: string, maxLength: number): string {
  const hash = createHash("sha256").update(identity).digest("hex").slice(0, 10);
  return `${stem.slice(0, maxLength - hash.length - 1).replace(/[.-]+$/, "")}-${hash}`;
}

export function gatePolicyName(gate: string): string {
  return fitName(`${GATE_PREFIX}${gate}`);
}

export function exposePolicyName(exposure: string): string {
  return fitName(`expose-${exposure}`);
}

export function admitPolicyName(peer: string, pods: LabelSelector): string {
  const stem = `${ADMIT_PREFIX}${peer}`;
  return requirements(pods).length > 0 ? withHash(stem, `${peer} ${selectorKey(pods)}`, MAX_LENGTH) : fitName(stem);
}

export function egressPolicyName(pods: LabelSelector): string {
  const words = Object.values(pods.matchLabels ?? {})
    .toSorted()
    .join("-")
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return withHash(EGRESS_PREFIX + (words ?? ["pods"]).join("-"), selectorKey(pods), MAX_LENGTH);
}

/** Reads `target` or `target/gate`. */
export function splitGate(text: string): { to: string; gate?: string } {
  const [to = "", gate] = text.split("/");
  return gate === undefined ? { to } : { to, gate };
}

export function joinPolicyName(prefix: "allow-from" | "allow-to", target: string, gate: string): string {
  const short = `${prefix}-${target}`;
  // A target may be called `system`, and its policy must not take the place of the system peers'.
  return fitName(gate === "default" && short !== ALLOW_SYSTEM ? short : `${short}.${gate}`);
}

export const PROJECT_PREFIX = "nsjoin-project-";

/** The name of a project's ClusterRole, of its RoleBindings, and of the namespace that holds its ServiceAccount. */
export function projectObjectName(project: string): string {
  return `${PROJECT_PREFIX}${project}`;
}

/** An API group that no server serves. Rancher's project owners hold every verb on their namespaces, but none here. */
export const RIGHTS_GROUP = "nsjoin";

/** The namespaces that hold only nsjoin's own accounts and jobs. An eject deletes them, as any removal would. */
export function isNsjoinsOwn(namespace: string): boolean {
  return namespace.startsWith(PROJECT_PREFIX) || namespace === "nsjoin-system";
}
