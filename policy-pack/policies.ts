import type { Policies, ResourceValidationPolicy, StackValidationPolicy } from "@pulumi/policy";
import type { NetworkPolicy } from "../src/kube/objects.ts";
import { GLOBAL_LABEL, ISOLATE, LIFETIME_LABEL } from "../src/model/labels.ts";
import { namespaceHasDefaultPolicies, namespaceIsIsolated } from "../src/rules/default-policies.ts";
import { egressKeepsDns } from "../src/rules/egress-keeps-dns.ts";
import { noForgeableSelector } from "../src/rules/forgeable-selector.ts";
import { namespaceHasLifetime } from "../src/rules/lifetime.ts";
import { DEFAULT_SYSTEM_PEERS, noAllowFromInLongLived } from "../src/rules/no-allow-from.ts";
import type { NamespaceRule, Rule } from "../src/rules/rule.ts";
import { type LifetimeGlobs, Lifetimes } from "./lifetimes.ts";
import { ifKnown, isUnknownValue, plainNamespace, plainPolicy, type Written, writtenBy } from "./objects.ts";
import { patchFaults } from "./patches.ts";

interface AllowFromConfig extends LifetimeGlobs {
  readonly systemPeers?: string[];
}

/** The pack's policies, with a fresh memory of lifetimes. */
export function packPolicies(): Policies {
  return [
    allowFromPolicy(new Lifetimes()),
    eachResource(noForgeableSelector, ({ kind, object }) =>
      kind === "NetworkPolicy" ? noForgeableSelector.check(plainPolicy(object)) : [],
    ),
    eachResource(namespaceHasLifetime, ({ kind, isPatch, object }) => {
      if (kind !== "Namespace" || isPatch) return [];
      const namespace = plainNamespace(object, [LIFETIME_LABEL, GLOBAL_LABEL]);
      return namespaceHasLifetime.check(namespace, []).map(({ message }) => message);
    }),
    wholeStack(namespaceHasDefaultPolicies, "declared"),
    wholeStack(namespaceIsIsolated, "declared"),
    wholeStack(egressKeepsDns, "any"),
  ];
}

function allowFromPolicy(lifetimes: Lifetimes): ResourceValidationPolicy {
  const policy = eachResource<AllowFromConfig>(noAllowFromInLongLived, (written, config) => {
    const faults = written.isPatch ? patchFaults(written) : [];
    if (written.kind === "Namespace") {
      if (!written.isPatch) lifetimes.see(written.object);
      return faults;
    }
    const surroundings = {
      lifetime: (name: string) => lifetimes.of(name, config),
      systemPeers: config.systemPeers ?? DEFAULT_SYSTEM_PEERS,
    };
    return [...faults, ...noAllowFromInLongLived.check(plainPolicy(written.object), surroundings)];
  });
  const names = (description: string) =>
    ({ description, type: "array", items: { type: "string", minLength: 1 } }) as const;
  const properties = {
    longLived: names("Globs of namespaces that are long-lived, whatever a program says."),
    shortLived: names("Globs of namespaces that are short-lived, unless a program says otherwise."),
    systemPeers: names("Namespaces that a long-lived one may admit by name. Default: kube-system."),
  };
  return { ...policy, configSchema: { properties } };
}

function described({ name, description, severity }: Rule) {
  return { name, description, enforcementLevel: severity === "error" ? "mandatory" : "advisory" } as const;
}

/** A policy that runs before each resource's step, and so blocks even when the preview is skipped. */
function eachResource<Config extends object>(
  rule: Rule,
  judge: (written: Written, config: Config) => string[],
): ResourceValidationPolicy {
  return {
    ...described(rule),
    validateResource(resource, report) {
      try {
        for (const message of writtenBy(resource).flatMap((written) => judge(written, resource.getConfig<Config>()))) {
          report(message);
        }
      } catch (error) {
        // Left to the SDK, an unknown value would be a mere advisory.
        if (!isUnknownValue(error)) throw error;
        report(`It cannot be judged, so it is refused: the ${error.message}. Use a value that is known.`);
      }
    },
  };
}

/** A policy that needs all of a namespace's policies. It judges the namespaces that the program declares, or any. */
function wholeStack(rule: NamespaceRule, scope: "declared" | "any"): StackValidationPolicy {
  return {
    ...described(rule),
    validateStack({ resources }, report) {
      const namespaces = [];
      const policies: (NetworkPolicy & { urn: string })[] = [];
      for (const resource of resources) {
        for (const { kind, isPatch, object } of ifKnown(() => writtenBy(resource)) ?? []) {
          if (isPatch) continue;
          if (kind === "Namespace") namespaces.push({ ...plainNamespace(object, [], [ISOLATE]), urn: resource.urn });
          // A policy that cannot be read has been refused already, and here counts as missing.
          else policies.push(...(ifKnown(() => [{ ...plainPolicy(object), urn: resource.urn }]) ?? []));
        }
      }
      const byNamespace = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
      const mentioned = [...byNamespace.keys()].map(
        (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name }, urn: undefined }) as const,
      );
      for (const namespace of scope === "declared" ? namespaces : mentioned) {
        const own = byNamespace.get(namespace.metadata.name) ?? [];
        for (const { name, message } of rule.check(namespace, own)) {
          report(message, own.find(({ metadata }) => metadata.name === name)?.urn ?? namespace.urn);
        }
      }
    },
  };
}
