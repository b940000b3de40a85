import { Failure } from "../../failure.ts";
import { namespacedName } from "../../kube/paths.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import { equal, NO_PORTS, type PortSet } from "../connections/ports.ts";
import { namespaceKeys, rulesOf } from "../evaluator/openings.ts";
import { namespaceKeysRead } from "../snapshot/ordered-policy.ts";
import { labelIn, type Snapshot } from "../snapshot/snapshot.ts";
import { type Explanation, judge } from "./explanation.ts";

/** The answer before `up`, where it is not the answer after `up`. */
export interface LiveDifference extends Pick<Explanation, "ports" | "unknown" | "asked"> {
  /** `absent`: one of the ends does not exist yet. */
  readonly outcome: Explanation["outcome"] | "absent";
  /** What `up` will change in the two namespaces. */
  readonly reasons: readonly string[];
  /** The whole of the live answer, if both ends exist and can be read. */
  readonly explanation?: Explanation;
}

/** `after` explains the question in `applied`, which is the stack laid over `live`. */
export function liveDifference(
  live: Snapshot,
  applied: Snapshot,
  after: Explanation,
  ports?: PortSet,
): LiveDifference | undefined {
  const names = [...new Set([after.ends.from.namespace, after.ends.to.namespace])].filter((name) => name !== undefined);
  const unread = names.filter((name) => live.external.has(name));
  if (unread.length > 0) {
    const reasons = unread.map((name) => `This login may not read the live policies of ${name}.`);
    return { outcome: "unknown", ports: NO_PORTS, unknown: NO_PORTS, reasons };
  }
  const missing = names.filter((name) => applied.namespaces.has(name) && !live.namespaces.has(name));
  const absent = { outcome: "absent", ports: NO_PORTS, unknown: NO_PORTS } as const;
  if (missing.length > 0)
    return { ...absent, reasons: missing.map((name) => `The namespace ${name} does not exist yet.`) };
  if (names.some((name) => applied.external.has(name))) return undefined;
  let now: Explanation;
  try {
    now = judge({ ...live, apiServer: applied.apiServer }, after.from, after.to, ports);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { ...absent, reasons: [error.message] };
  }
  if (equal(now.ports, after.ports) && equal(now.unknown, after.unknown)) return undefined;
  const reasons = [...labelChanges(live, applied, names), ...policyChanges(live, applied, [now, after])];
  return { outcome: now.outcome, ports: now.ports, unknown: now.unknown, asked: now.asked, reasons, explanation: now };
}

/** Only the labels that a policy of the two namespaces, or of another API, selects by. */
function labelChanges(live: Snapshot, applied: Snapshot, names: readonly string[]): string[] {
  const selected = [...live.policies, ...applied.policies]
    .filter(({ metadata }) => names.includes(metadata.namespace))
    .flatMap((policy) => [...rulesOf(policy, "Ingress"), ...rulesOf(policy, "Egress")])
    .flatMap(({ peers }) => peers.flatMap(namespaceKeys));
  const keys = [...new Set([...selected, ...namespaceKeysRead(applied.otherPolicies).keys()])];
  return names.flatMap((name) =>
    keys.flatMap((key) => {
      const [now, later] = [live, applied].map(({ namespaces }) => labelIn(namespaces.get(name), key));
      if (now === later) return [];
      if (now === undefined) return `${name} lacks the label ${key}=${later}.`;
      return `${name} has the label ${key}=${now}, which up ${later === undefined ? "removes" : `sets to ${later}`}.`;
    }),
  );
}

/** Only the policies that decide some of the traffic, now or after `up`. */
function policyChanges(live: Snapshot, applied: Snapshot, explanations: readonly Explanation[]): string[] {
  const deciding = explanations
    .flatMap(({ egress, ingress }) => [...(egress?.decidedBy ?? []), ...(ingress?.decidedBy ?? [])])
    .flatMap(({ rule }) => (rule?.kind === "NetworkPolicy" ? [rule.policy] : []));
  return [...new Set(deciding)].flatMap((name) => {
    const [now, later] = [live, applied].map(({ policies }) =>
      policies.find((policy) => namespacedName(policy) === name),
    );
    if (!now) return `The policy ${name} does not exist yet.`;
    if (!later) return `The policy ${name} exists, and up removes it.`;
    return sameSpec(now.spec, later.spec) ? [] : `The policy ${name} differs from the stack's.`;
  });
}
