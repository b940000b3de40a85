import type { Policies, ResourceValidationPolicy } from "@pulumi/policy";

import { namespaceHasDefaultPolicies, namespaceIsIsolated } from "../src/rules/default-policies.ts";
import { egressKeepsDns } from "../src/rules/egress-keeps-dns.ts";
import { noForgeableSelector } from "../src/rules/forgeable-selector.ts";
import { namespaceHasLifetime } from "../src/rules/lifetime.ts";
import { DEFAULT_SYSTEM_PEERS, noAllowFromInLongLived } from "../src/rules/no-allow-from.ts";
import { type LifetimeGlobs, Lifetimes } from "./lifetimes.ts";
import { plainNamespace, plainPolicy, type Written } from "./objects.ts";
import { overwriteFaults, TRUSTED_LABELS } from "./overwrites.ts";
import { eachResource, wholeStack } from "./scopes.ts";
import { Waived } from "./waived.ts";

/** The pack's policies, with a fresh memory of lifetimes and waived findings. */
export function packPolicies(): Policies {
  const waived = new Waived();
  return [
    allowFromPolicy(waived),
    // Selecting by name is what a Tower join is, and its one waiver is of the rule above.
    eachResource(noForgeableSelector, waived, (written) =>
      written.kind === "NetworkPolicy" && !written.byTower
        ? noForgeableSelector.check(plainPolicy(written.object))
        : [],
    ),
    eachResource(namespaceHasLifetime, waived, ({ kind, isPatch, object }) => {
      if (kind !== "Namespace" || isPatch) return [];
      const namespace = plainNamespace(object, TRUSTED_LABELS);
      return namespaceHasLifetime.check(namespace, []).map(({ message }) => message);
    }),
    wholeStack(namespaceHasDefaultPolicies, waived, "declared"),
    wholeStack(namespaceIsIsolated, waived, "declared"),
    wholeStack(egressKeepsDns, waived, "any"),
    helmReleases,
    waived.policy,
  ];
}

function allowFromPolicy(waived: Waived): ResourceValidationPolicy {
  const lifetimes = new Lifetimes();
  const judge = (written: Written, config: LifetimeGlobs & { systemPeers?: string[] }) => {
    if (written.kind === "Namespace") {
      if (!written.isPatch) lifetimes.see(written.object);
      return [];
    }
    const surroundings = {
      lifetime: (name: string) => lifetimes.of(name, config),
      systemPeers: config.systemPeers ?? DEFAULT_SYSTEM_PEERS,
    };
    return noAllowFromInLongLived.check(plainPolicy(written.object), surroundings);
  };
  const names = (description: string) => ({ description, type: "array", items: { type: "string", minLength: 1 } });
  const properties = {
    longLived: names("Globs of namespaces that are long-lived, whatever a program says."),
    shortLived: names("Globs of namespaces that are short-lived, unless a program says otherwise."),
    systemPeers: names("Namespaces that a long-lived one may admit by name. Default: kube-system."),
  };
  return eachResource(noAllowFromInLongLived, waived, judge, { properties, unwaivable: overwriteFaults });
}

const helmReleases: ResourceValidationPolicy = {
  name: "helm-release-is-unseen",
  description: "What a Helm Release installs is hidden from every policy pack.",
  enforcementLevel: "advisory",
  validateResource({ type }, report) {
    if (type === "kubernetes:helm.sh/v3:Release") report("Its NetworkPolicies cannot be judged. Those of a Chart can.");
  },
};
