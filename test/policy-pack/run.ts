import { createRequire } from "node:module";
import type { ResourceValidationArgs, StackValidationArgs } from "@pulumi/policy";
import { packPolicies } from "../../policy-pack/policies.ts";
import type { KubeObject } from "../../src/kube/objects.ts";

/** The SDK publishes no types for these. */
export const { unknownCheckingProxy, unknownObjectValue, unknownStringValue } = createRequire(import.meta.url)(
  "@pulumi/policy/proxy.js",
);

export interface TestResource {
  readonly type: string;
  readonly props: object;
  /** What the end of the run shows. Default: `props`. */
  readonly outputs?: object;
  readonly provider?: { props: object };
}

/** The resource that Pulumi's Kubernetes SDK registers for an object. */
export function resourceOf(object: KubeObject, form: "" | "Patch" = ""): TestResource {
  const { apiVersion, kind } = object;
  return { type: `kubernetes:${apiVersion === "v1" ? "core/v1" : apiVersion}:${kind}${form}`, props: object };
}

/** Runs a fresh pack in the engine's order, behind the SDK's own proxy, and returns `policy: message` for each report. */
export async function violations(program: readonly TestResource[], config: Record<string, object> = {}) {
  const found: string[] = [];
  const resources = program.map((it, index) => ({ ...it, urn: `urn-${index}`, props: unknownCheckingProxy(it.props) }));
  const policies = packPolicies().map((policy) => ({
    policy,
    getConfig: () => config[policy.name] ?? {},
    report: (message: string) => void found.push(`${policy.name}: ${message}`),
  }));
  for (const resource of resources) {
    for (const { policy, getConfig, report } of policies) {
      const validations = "validateResource" in policy ? [policy.validateResource ?? []].flat() : [];
      for (const validate of validations) await validate({ ...resource, getConfig } as ResourceValidationArgs, report);
    }
  }
  const atEnd = resources.map((it) => ({ ...it, props: it.outputs ?? it.props }));
  for (const { policy, getConfig, report } of policies) {
    if ("validateStack" in policy)
      await policy.validateStack({ resources: atEnd, getConfig } as StackValidationArgs, report);
  }
  return found;
}
