import type { NetworkPolicy } from "../../kube/objects.ts";
import type { Snapshot } from "../../reach/snapshot.ts";
import type { Finding } from "../../stack/model/finding.ts";
import { finding } from "../catalogue.ts";
import { Network } from "../network.ts";
import { KnownPods } from "./known-pods.ts";
import { strayDashFindings, switchedOffFindings } from "./layout.ts";
import { locatedRules } from "./located-rules.ts";
import { portFindings } from "./ports.ts";
import { selectorFindings } from "./selectors.ts";

/** The policies, in these namespaces or in all, that do not do what their authors meant. */
export function mistakeFindings(snapshot: Snapshot, namespaces?: readonly string[]): Finding[] {
  const policies = snapshot.policies.filter(({ metadata }) => namespaces?.includes(metadata.namespace) ?? true);
  return mistakesIn(policies, new Network(snapshot));
}

export function mistakesIn(policies: readonly NetworkPolicy[], network: Network): Finding[] {
  const known = new KnownPods(network);
  const ignored = Map.groupBy(network.snapshot.ignoredFields, ({ namespace, name }) => `${namespace}/${name}`);
  return policies.flatMap((policy) => [
    ...(ignored.get(`${policy.metadata.namespace}/${policy.metadata.name}`) ?? []).map(({ path }) =>
      finding("ignored-field", policy.metadata, ignoredFieldMessage(path)),
    ),
    ...switchedOffFindings(policy),
    ...strayDashFindings(policy, network),
    ...selectorFindings(policy, network, known),
    ...locatedRules(policy).flatMap((rule) => portFindings(rule, network, known)),
  ]);
}

function ignoredFieldMessage(path: string): string {
  const isLabel = /Selector(\.(?!match|podSelector$|namespaceSelector$)[^.[]+|\[".*"\])$/i.test(path);
  return isLabel
    ? `${path} is not under matchLabels, so it is dropped, and the selector matches everything without it.`
    : `${path} is no field of a NetworkPolicy, so it is dropped. Check its spelling and its indentation.`;
}
