import type { ResourceValidationPolicy, StackValidationPolicy } from "@pulumi/policy";
import type { NamespaceObject, NetworkPolicy } from "../src/kube/objects.ts";
import { CLAIM_TYPE } from "../src/pulumi/provider/types.ts";
import type { NamespaceRule, Rule } from "../src/rules/rule.ts";
import type { Finding } from "../src/stack/model/finding.ts";
import { ISOLATE } from "../src/stack/model/labels.ts";
import { ifKnown, isUnknownValue, plainNamespace, plainPolicy, UNKNOWN, type Written, writtenBy } from "./objects.ts";
import { isUnchangedInCluster, WAIVERS_PROPERTY, type Waived } from "./waived.ts";

/** The two ways in which a rule becomes a Pulumi policy: for each resource, or once for the whole stack. */

interface Waivable {
  readonly waivers?: unknown;
}

function described({ name, description, severity }: Rule, properties: object = {}) {
  const enforcementLevel = severity === "error" ? "mandatory" : "advisory";
  return {
    name,
    description,
    enforcementLevel,
    configSchema: { properties: { ...WAIVERS_PROPERTY, ...properties } },
  } as const;
}

function finding({ name: rule, severity }: Rule, namespace: string, name: string, message: string): Finding {
  return { rule, severity, namespace, name, message };
}

/** A policy that runs before each resource's step, and so blocks even when the preview is skipped. */
export function eachResource<Config extends object>(
  rule: Rule,
  waived: Waived,
  judge: (written: Written, config: Config) => string[],
  { properties, unwaivable }: { properties?: object; unwaivable?: (written: Written) => string[] } = {},
): ResourceValidationPolicy {
  return {
    ...described(rule, properties),
    async validateResource(resource, report) {
      const config = resource.getConfig<Config & Waivable>();
      try {
        for (const written of writtenBy(resource)) {
          const metadata = (key: "name" | "namespace") => ifKnown(() => written.object.metadata?.[key]) ?? UNKNOWN;
          for (const fault of unwaivable?.(written) ?? []) report(fault);
          for (const fault of judge(written, config)) {
            const found = finding(
              rule,
              metadata(written.kind === "Namespace" ? "name" : "namespace"),
              metadata("name"),
              fault,
            );
            const message = await waived.standing(found, config.waivers, resource.urn, () =>
              isUnchangedInCluster(written, resource),
            );
            if (message) report(message);
          }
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
export function wholeStack(rule: NamespaceRule, waived: Waived, scope: "declared" | "any"): StackValidationPolicy {
  return {
    ...described(rule),
    async validateStack({ resources, getConfig }, report) {
      // Only a namespace that nsjoin adopts, or a hub delivers, may say that it is not isolated yet.
      const adopted = new Set(
        resources.flatMap(({ type, props }) => (type === CLAIM_TYPE && props.adopt ? props.name : [])),
      );
      const declared: (NamespaceObject & { urn?: string; isUnchanged?: () => Promise<boolean> })[] = [];
      const policies: (NetworkPolicy & { urn: string })[] = [];
      for (const resource of resources) {
        for (const written of ifKnown(() => writtenBy(resource)) ?? []) {
          const { kind, isPatch, object } = written;
          if (isPatch) continue;
          if (kind === "Namespace") {
            const mayBeOpen = "byHub" in written || adopted.has(ifKnown(() => object.metadata?.name));
            const isUnchanged = () => isUnchangedInCluster(written, resource);
            declared.push({
              ...plainNamespace(object, [], mayBeOpen ? [ISOLATE] : []),
              urn: resource.urn,
              isUnchanged,
            });
          }
          // A policy that cannot be read has been refused already, and here counts as missing.
          else policies.push(...(ifKnown(() => [{ ...plainPolicy(object), urn: resource.urn }]) ?? []));
        }
      }
      const byNamespace = Map.groupBy(policies, ({ metadata }) => metadata.namespace);
      const mentioned: typeof declared = [...byNamespace.keys()].map((name) => ({
        apiVersion: "v1",
        kind: "Namespace",
        metadata: { name },
      }));
      for (const namespace of scope === "declared" ? declared : mentioned) {
        const own = byNamespace.get(namespace.metadata.name) ?? [];
        for (const { name, message: fault } of rule.check(namespace, own)) {
          const urn = own.find(({ metadata }) => metadata.name === name)?.urn ?? namespace.urn;
          const found = finding(rule, namespace.metadata.name, name, fault);
          const isUnchanged = namespace.isUnchanged ?? (async () => false);
          const message = await waived.standing(found, getConfig<Waivable>().waivers, urn, isUnchanged);
          if (message) report(message, urn);
        }
      }
    },
  };
}
