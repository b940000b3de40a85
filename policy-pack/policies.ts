import type { Policies, ResourceValidationPolicy } from "@pulumi/policy";
import { NAMESPACES_TYPE } from "../src/pulumi/provider/types.ts";
import { egressKeepsDns } from "../src/rules/egress-keeps-dns.ts";
import { namespaceHasLifetime } from "../src/rules/namespace-rules.ts";
import { noAllowFromInLongLived } from "../src/rules/no-allow-from.ts";
import { NAMESPACE_RULES, POLICY_RULES } from "../src/rules/pack-rules.ts";
import type { PolicyRule } from "../src/rules/rule.ts";
import { plainNamespace, plainPolicy } from "./known-values.ts";
import { JUDGED_LABELS, overwriteFaults } from "./overwrites.ts";
import { type ClusterConfig, Program } from "./program.ts";
import { eachResource, onlyFor, type ResourceOptions, wholeStack } from "./rule-policies.ts";
import { type StackContents, stackContents } from "./stack-contents.ts";
import { Waived } from "./waived.ts";
import type { Resource, Written } from "./written.ts";

/** The pack's policies, for one run of one program. */
export function packPolicies(): Policies {
  const [program, waived] = [new Program(), new Waived()];
  let contents: Promise<StackContents> | undefined;
  // At the end of a run Pulumi shows a resource's outputs, and those of a compact resource hold no objects.
  const contentsOf = (resources: readonly Resource[]) =>
    (contents ??= stackContents(
      resources.filter(({ type }) => type !== NAMESPACES_TYPE).map((it) => program.withProperties(it)),
    ));
  return [
    ...POLICY_RULES.map((rule) => policyRule(rule, program, waived)),
    ...NAMESPACE_RULES.map((rule) =>
      rule === namespaceHasLifetime
        ? eachResource(rule, waived, lifetimeFaults)
        : wholeStack(rule, waived, contentsOf, rule === egressKeepsDns ? "any" : "declared"),
    ),
    helmReleases,
    waived.policy,
  ];
}

const names = (description: string) => ({ description, type: "array", items: { type: "string", minLength: 1 } });

const CLUSTER_PROPERTIES: Record<keyof ClusterConfig, object> = {
  longLived: names("Globs of namespaces that are long-lived, whatever a program says."),
  shortLived: names("Globs of namespaces that are short-lived, unless a program says otherwise."),
  systemPeers: names("Namespaces that a long-lived one may admit by name. Default: kube-system."),
  expect: {
    description: "What advice must not break, as `nsjoin pack-config` prints it.",
    type: "array",
    items: { type: "object" },
  },
  hasTower: { description: "Whether a join that advice offers must say that it is native.", type: "boolean" },
};

function policyRule(rule: PolicyRule, program: Program, waived: Waived): ResourceValidationPolicy {
  const isMain = rule === noAllowFromInLongLived;
  const judge = ({ kind, how, object }: Written, config: ClusterConfig) => {
    // Selecting by a name label is what a Tower join is, and its one waiver is of the main rule.
    if (kind !== "NetworkPolicy" || (how === "tower" && !isMain)) return [];
    const policy = plainPolicy(object);
    return rule.check(policy, program.ruleContext(policy, config));
  };
  const main: ResourceOptions = {
    properties: CLUSTER_PROPERTIES,
    unwaivable(resource, objects) {
      program.see(resource, objects);
      return objects.flatMap((written) => overwriteFaults(written, resource, program));
    },
  };
  return eachResource(rule, waived, judge, isMain ? main : {});
}

/** This rule needs no policies, so it can stop a Namespace before it is made. */
function lifetimeFaults({ kind, how, object }: Written): string[] {
  if (kind !== "Namespace" || how === "patch") return [];
  return namespaceHasLifetime.check(plainNamespace(object, JUDGED_LABELS), []).map(({ message }) => message);
}

const helmReleases: ResourceValidationPolicy = {
  name: "helm-release-is-unseen",
  description: "What a Helm Release installs is hidden from every policy pack.",
  enforcementLevel: "advisory",
  validateResource: onlyFor("kubernetes:helm.sh/v3:Release", (_release, report) =>
    report("Its NetworkPolicies cannot be judged. Those of a Chart can."),
  ),
};
