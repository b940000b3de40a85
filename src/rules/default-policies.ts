import type { PolicySpec } from "../kube/objects.ts";
import { sameSpec } from "../kube/policy-spec.ts";
import { defaultSpecs } from "../stack/manifests/default-policies.ts";
import { INSIDE, ISOLATE } from "../stack/model/labels.ts";
import { ALLOW_GLOBAL, ALLOW_SAME_NAMESPACE, DEFAULT_POLICY_NAMES } from "../stack/model/names.ts";
import { rule } from "./catalogue.ts";
import type { NamespaceRule } from "./rule.ts";

const DEFAULTS = [
  ...Object.entries(defaultSpecs("kubernetes")),
  ...Object.entries(defaultSpecs("openshift")).filter(([name]) => name === ALLOW_GLOBAL),
];

/** By a spec's own JSON. A large cluster has thousands of copies of a few specs. */
const NAMES_BY_SPEC = new Map<string, string[]>();

/** Whether a spec is exactly that of a default policy, on either platform: the one called `name`, or any. */
export function isDefaultSpec(spec: PolicySpec, name?: string): boolean {
  const text = JSON.stringify(spec);
  const names =
    NAMES_BY_SPEC.get(text) ?? DEFAULTS.filter(([, wanted]) => sameSpec(spec, wanted)).map(([name]) => name);
  NAMES_BY_SPEC.set(text, names);
  return name === undefined ? names.length > 0 : names.includes(name);
}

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
