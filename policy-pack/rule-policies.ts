import type {
  ReportViolation,
  ResourceValidation,
  ResourceValidationPolicy,
  StackValidationPolicy,
} from "@pulumi/policy";
import { NAMESPACES_TYPE } from "../src/pulumi/provider/types.ts";
import type { NamespaceRule, Rule } from "../src/rules/rule.ts";
import type { Finding } from "../src/stack/model/finding.ts";
import { isUnchangedInCluster } from "./cluster.ts";
import { isUnknownValue, knownName } from "./known-values.ts";
import { type StackContents, stackContents } from "./stack-contents.ts";
import { WAIVERS_PROPERTY, type Waived } from "./waived.ts";
import { type Resource, type Written, writtenBy } from "./written.ts";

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

export interface ResourceOptions {
  /** The schema of the policy's config, beside its waivers. */
  readonly properties?: object;
  /** Runs first, and returns the faults that no waiver excuses. */
  readonly unwaivable?: (resource: Resource, objects: readonly Written[]) => string[];
}

/** A policy that runs before each resource's step, and so blocks even when the preview is skipped. */
export function eachResource<Config extends object>(
  rule: Rule,
  waived: Waived,
  judge: (written: Written, config: Config) => string[],
  { properties, unwaivable }: ResourceOptions = {},
): ResourceValidationPolicy {
  return {
    ...described(rule, properties),
    validateResource: (resource, report) =>
      refusingUnknowns(report, async () => {
        const config = resource.getConfig<Config & Waivable>();
        const objects = await writtenBy(resource);
        for (const fault of unwaivable?.(resource, objects) ?? []) report(fault);
        for (const written of objects) {
          for (const fault of judge(written, config)) {
            const { kind, object } = written;
            const [namespace, name] = [
              knownName(object, kind === "Namespace" ? "name" : "namespace"),
              knownName(object),
            ];
            // Pulumi names only the resource, which may hold many objects.
            const place = objects.length > 1 && kind !== "Namespace" ? `${namespace}/${name}: ` : "";
            const found = finding(rule, namespace, name, place + fault);
            const isUnchanged = () => isUnchangedInCluster(written, resource);
            const message = await waived.standing(found, config.waivers, resource.urn, isUnchanged);
            if (message) report(message);
          }
        }
      }),
  };
}

/** A policy that needs all of a namespace's policies. It judges the namespaces that the program declares, or any. */
export function wholeStack(
  rule: NamespaceRule,
  waived: Waived,
  separateContents: (resources: readonly Resource[]) => Promise<StackContents>,
  scope: "declared" | "any",
): StackValidationPolicy & ResourceValidationPolicy {
  async function judge({ namespaces, policies }: StackContents, { waivers }: Waivable, report: ReportViolation) {
    const mentioned = (name: string): StackContents["namespaces"][number] => ({
      namespace: { apiVersion: "v1", kind: "Namespace", metadata: { name } },
      exists: async () => false,
    });
    for (const { namespace, urn: declaredBy, exists } of scope === "declared"
      ? namespaces
      : [...policies.keys()].map(mentioned)) {
      const own = policies.get(namespace.metadata.name) ?? [];
      for (const { name, message: fault } of rule.check(namespace, own)) {
        const policy = own.find(({ metadata }) => metadata.name === name);
        const urn = policy?.urn ?? declaredBy;
        const found = finding(
          rule,
          namespace.metadata.name,
          name,
          `${policy ? `${namespace.metadata.name}/${name}: ` : ""}${fault}`,
        );
        const message = await waived.standing(found, waivers, urn, exists);
        if (message) report(message, urn);
      }
    }
  }
  return {
    ...described(rule),
    validateStack: async ({ resources, getConfig }, report) =>
      judge(await separateContents(resources), getConfig(), report),
    // A compact resource holds whole namespaces, so they are judged before any is written.
    validateResource: onlyFor(NAMESPACES_TYPE, (resource, report) =>
      refusingUnknowns(report, async () => judge(await stackContents([resource]), resource.getConfig(), report)),
    ),
  };
}

/** The SDK then skips other resources without decoding their properties, which is most of what a pack costs. */
export function onlyFor(type: string, validate: ResourceValidation): ResourceValidation {
  return Object.assign<ResourceValidation, object>(
    (resource, report) => (resource.type === type ? validate(resource, report) : undefined),
    { __pulumiType: type },
  );
}

/** Left to the SDK, an unknown value would be a mere advisory. */
async function refusingUnknowns(report: ReportViolation, judge: () => Promise<void>): Promise<void> {
  try {
    await judge();
  } catch (error) {
    if (!isUnknownValue(error)) throw error;
    report(`It cannot be judged, so it is refused: the ${error.message}. Use a value that is known.`);
  }
}
