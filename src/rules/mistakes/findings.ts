import type { NetworkPolicy } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import type { Expectation } from "../../stack/model/stack.ts";
import { finding } from "../catalogue.ts";
import { Network } from "../network.ts";
import { checkedAgainst, type Mistake } from "./correction.ts";
import { KnownPods } from "./known-pods.ts";
import { splitPortFindings, strayDashFindings, switchedOffFindings } from "./layout.ts";
import { locatedRules } from "./located-rules.ts";
import { portFindings } from "./ports.ts";
import { selectorFindings } from "./selectors.ts";

/** The policies, in these namespaces or in all, that do not do what their authors meant. */
export function mistakeFindings(
  snapshot: Snapshot,
  namespaces?: readonly string[],
  expectations: readonly Expectation[] = [],
): Finding[] {
  const policies = snapshot.policies.filter(({ metadata }) => namespaces?.includes(metadata.namespace) ?? true);
  return mistakesIn(policies, new Network(snapshot), expectations);
}

export function mistakesIn(
  policies: readonly NetworkPolicy[],
  network: Network,
  expectations: readonly Expectation[],
): Finding[] {
  const known = new KnownPods(network);
  const ignored = Map.groupBy(network.snapshot.ignoredFields, ({ namespace, name }) => `${namespace}/${name}`);
  const mistakesOf = (policy: NetworkPolicy): Mistake[] => [
    ...(ignored.get(`${policy.metadata.namespace}/${policy.metadata.name}`) ?? []).map(({ path }) =>
      finding("ignored-field", policy.metadata, ignoredFieldMessage(path)),
    ),
    ...switchedOffFindings(policy),
    ...strayDashFindings(policy, network),
    ...locatedRules(policy).flatMap(splitPortFindings),
    ...selectorFindings(policy, network, known),
    ...locatedRules(policy).flatMap((rule) => portFindings(rule, network, known)),
  ];
  return policies.flatMap((policy) =>
    mistakesOf(policy).map((mistake) => checkedAgainst(expectations, network.snapshot, policy, mistake)),
  );
}

function ignoredFieldMessage(path: string): string {
  const isLabel = /Selector(\.(?!match|podSelector$|namespaceSelector$)[^.[]+|\[".*"\])$/i.test(path);
  return isLabel
    ? `${path} is not under matchLabels, so it is dropped, and the selector matches everything without it.`
    : `${path} is no field of a NetworkPolicy, so it is dropped. Check its spelling and its indentation.`;
}
