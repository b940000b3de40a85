import { INSIDE, ISOLATE, LIFETIME_LABEL, lifetimeOf, TRUSTED_LABELS } from "../stack/model/labels.ts";
import { ALLOW_SAME_NAMESPACE, DEFAULT_POLICY_NAMES } from "../stack/model/names.ts";
import { rule } from "./catalogue.ts";
import { isDefaultSpec } from "./recognition/own-policies.ts";
import type { NamespaceRule } from "./rule.ts";

export const namespaceHasDefaultPolicies: NamespaceRule = {
  ...rule("namespace-has-default-policies"),
  check({ metadata }, policies) {
    if (metadata.annotations?.[ISOLATE] === "false") return [];
    const isClosedInside = metadata.annotations?.[INSIDE] === "closed";
    return DEFAULT_POLICY_NAMES.flatMap((name) => {
      const spec = policies.find((policy) => policy.metadata.name === name)?.spec;
      if (spec ? isDefaultSpec(spec, name) : name === ALLOW_SAME_NAMESPACE && isClosedInside) return [];
      const fault = spec ? `has an altered ${name}` : `lacks the policy ${name}`;
      return [{ name, message: `"${metadata.name}" ${fault}. nsjoin's Namespace component makes all three.` }];
    });
  },
};

export const namespaceIsIsolated: NamespaceRule = {
  ...rule("namespace-is-isolated"),
  check: ({ metadata: { name, annotations } }) =>
    annotations?.[ISOLATE] === "false"
      ? [{ name, message: `"${name}" has none of nsjoin's policies yet. Remove isolate: false to close it.` }]
      : [],
};

export const namespaceHasLifetime: NamespaceRule = {
  ...rule("namespace-has-lifetime"),
  check({ metadata: { name, labels } }) {
    const lifetime = lifetimeOf(labels);
    if (labels?.[LIFETIME_LABEL] !== lifetime) {
      return [{ name, message: `"${name}" needs the label ${LIFETIME_LABEL}: long-lived or short-lived.` }];
    }
    return Object.entries(TRUSTED_LABELS)
      .filter(([key, value]) => lifetime === "short-lived" && labels[key] === value)
      .map(([key]) => ({
        name,
        message: `"${name}" is short-lived, and only a long-lived namespace may carry ${key}, which reaches every other.`,
      }));
  },
};
