import type { NamespaceObject, NetworkPolicy } from "../kube/objects.ts";
import type { Finding } from "../stack/model/finding.ts";
import { egressKeepsDns } from "./egress-keeps-dns.ts";
import { noForgeableSelector } from "./forgeable-selector.ts";
import { namespaceHasDefaultPolicies, namespaceHasLifetime, namespaceIsIsolated } from "./namespace-rules.ts";
import { noAllowFromInLongLived } from "./no-allow-from.ts";
import type { NamespaceRule, PolicyRule, Rule, RuleContext } from "./rule.ts";

/** The rules that the policy pack applies too. `catalogue.ts` lists every rule. */

export const POLICY_RULES: readonly PolicyRule[] = [noAllowFromInLongLived, noForgeableSelector];

export const NAMESPACE_RULES: readonly NamespaceRule[] = [
  namespaceHasLifetime,
  namespaceHasDefaultPolicies,
  namespaceIsIsolated,
  egressKeepsDns,
];

/** What every rule finds in one namespace and its policies. */
export function ruleFindings(
  namespace: NamespaceObject,
  policies: readonly NetworkPolicy[],
  ruleContext: RuleContext,
): Finding[] {
  const found = ({ name: rule, severity }: Rule, name: string, message: string): Finding => ({
    rule,
    severity,
    namespace: namespace.metadata.name,
    name,
    message,
  });
  const withNeighbours = { ...ruleContext, neighbours: policies };
  return [
    ...NAMESPACE_RULES.flatMap((rule) =>
      rule.check(namespace, policies, ruleContext).map(({ name, message }) => found(rule, name, message)),
    ),
    ...POLICY_RULES.flatMap((rule) =>
      policies.flatMap((policy) =>
        rule.check(policy, withNeighbours).map((message) => found(rule, policy.metadata.name, message)),
      ),
    ),
  ];
}
