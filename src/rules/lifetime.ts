import { LIFETIME_LABEL, lifetimeOf, TRUSTED_LABELS } from "../stack/model/labels.ts";
import { rule } from "./catalogue.ts";
import type { NamespaceRule } from "./rule.ts";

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
