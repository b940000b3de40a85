import type { NetworkPolicy } from "../../kube/objects.ts";
import { namespacedName } from "../../kube/paths.ts";
import { neversOf } from "../../reach/nevers.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import type { Expectation } from "../../stack/model/stack.ts";
import { type AnyPolicy, fromNetworkPolicy } from "../any-policy.ts";
import { finding } from "../catalogue.ts";
import { Network } from "../network.ts";
import { type CorrectableFinding, checkedAgainst } from "./correction.ts";
import { deadRuleFindings } from "./dead-rules.ts";
import { splitPortFindings, strayDashFindings, switchedOffFindings } from "./layout.ts";
import { portFindings } from "./ports.ts";
import { selectorFindings } from "./selectors.ts";

/** The policies, in these namespaces or in all, that do not do what their authors meant. */
export function mistakeFindings(
  snapshot: Snapshot,
  namespaces?: readonly string[],
  expectations: readonly Expectation[] = [],
): Finding[] {
  const network = new Network(snapshot);
  const policies = [...snapshot.policies.map(fromNetworkPolicy), ...network.otherPolicies];
  const asked = policies.filter(({ metadata }) => namespaces?.includes(metadata.namespace) ?? true);
  return mistakesIn(asked, network, expectations);
}

export function mistakesIn(
  policies: readonly AnyPolicy[],
  network: Network,
  expectations: readonly Expectation[],
): Finding[] {
  const ignored = Map.groupBy(network.snapshot.ignoredFields, ({ namespace, name }) => `${namespace}/${name}`);
  const layoutMistakes = (policy: NetworkPolicy): CorrectableFinding[] => [
    ...(ignored.get(namespacedName(policy)) ?? []).map(({ path }) =>
      finding("ignored-field", policy.metadata, ignoredFieldMessage(path)),
    ),
    ...switchedOffFindings(policy),
    ...strayDashFindings(policy, network),
    ...fromNetworkPolicy(policy).rules.flatMap(splitPortFindings),
  ];
  const mistakesOf = (policy: AnyPolicy): CorrectableFinding[] => [
    ...(policy.plain ? layoutMistakes(policy.plain) : []),
    ...selectorFindings(policy, network),
    ...policy.rules.flatMap((rule) => [...portFindings(rule, network), ...deadRuleFindings(rule, network)]),
  ];
  const nevers = neversOf({ expect: expectations });
  return policies.flatMap((policy) =>
    mistakesOf(policy).map((mistake) => checkedAgainst(nevers, network.snapshot, policy, mistake)),
  );
}

function ignoredFieldMessage(path: string): string {
  const isLabel = /Selector(\.(?!match|podSelector$|namespaceSelector$)[^.[]+|\[".*"\])$/i.test(path);
  return isLabel
    ? `${path} is not under matchLabels, so it is dropped, and the selector matches everything without it.`
    : `${path} is no field of a NetworkPolicy, so it is dropped. Check its spelling and its indentation.`;
}
