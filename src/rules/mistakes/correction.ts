import type { NetworkPolicy } from "../../kube/objects.ts";
import { newlyBroken } from "../../reach/advice/proof.ts";
import { accessChanges } from "../../reach/change.ts";
import type { Never } from "../../reach/nevers.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { quote } from "../../wording.ts";
import type { AllowRule, AnyPolicy } from "../any-policy.ts";

/** A finding whose fix may open access. `corrected` is the policy as that fix would leave it. */
export interface CorrectableFinding extends Finding {
  readonly corrected?: NetworkPolicy;
}

/** A rule's policy, with other peers or ports in that rule. Undefined unless it is a NetworkPolicy. */
export function withRuleChanged(
  rule: AllowRule,
  change: Partial<Pick<AllowRule, "peers" | "ports">>,
): NetworkPolicy | undefined {
  const { type, index = 0, peers, ports } = { ...rule, ...change };
  const policy = rule.policy.plain;
  if (!policy) return undefined;
  const [field, peersField] = type === "Ingress" ? (["ingress", "from"] as const) : (["egress", "to"] as const);
  const rules: readonly object[] = policy.spec[field] ?? [];
  return { ...policy, spec: { ...policy.spec, [field]: rules.with(index, { [peersField]: peers, ports }) } };
}

/** The finding, with a warning if the evaluator shows that its fix would break a `never`. */
export function checkedAgainst(
  nevers: readonly Never[],
  snapshot: Snapshot,
  policy: AnyPolicy,
  { corrected, ...found }: CorrectableFinding,
): Finding {
  const before = corrected && partUnderNevers(snapshot, policy.metadata.namespace, nevers);
  if (!before) return found;
  const policies = before.policies.map((each) => (each === policy.plain ? corrected : each));
  const [broken] = newlyBroken(accessChanges(before, { ...before, policies }), nevers);
  if (!broken) return found;
  return {
    ...found,
    message: `${found.message} Do not apply the usual fix, which would break the expectation ${quote(broken.text)}.`,
  };
}

/** A namespace with those that a `never` keeps apart from it, which is far less to judge than a whole cluster. */
function partUnderNevers(snapshot: Snapshot, home: string, nevers: readonly Never[]): Snapshot | undefined {
  const others = nevers.flatMap(({ from, to }) => [...(from(home) ? [to] : []), ...(to(home) ? [from] : [])]);
  if (others.length === 0) return undefined;
  const namespaces = new Map(
    [...snapshot.namespaces].filter(([name]) => name === home || others.some((is) => is(name))),
  );
  return {
    ...snapshot,
    namespaces,
    policies: snapshot.policies.filter(({ metadata }) => namespaces.has(metadata.namespace)),
  };
}
