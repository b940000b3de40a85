import type { NetworkPolicy, PolicySpec } from "../../kube/objects.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import { remembered } from "../../remembered.ts";
import { defaultSpecs } from "../../stack/manifests/default-policies.ts";
import { isManaged } from "../../stack/model/labels.ts";
import { ADMIT_PREFIX, ALLOW_GLOBAL, ALLOW_SYSTEM } from "../../stack/model/names.ts";

/** Whether a policy is one that nsjoin makes for a stack's system peers. */
export function isOfSystemPeers(policy: NetworkPolicy): boolean {
  return isManaged(policy) && isSystemPeersName(policy.metadata.name);
}

export function isSystemPeersName(name: string): boolean {
  return name === ALLOW_SYSTEM || name.startsWith(ADMIT_PREFIX);
}

const DEFAULTS = [
  ...Object.entries(defaultSpecs("kubernetes")),
  ...Object.entries(defaultSpecs("openshift")).filter(([name]) => name === ALLOW_GLOBAL),
];

/** By a spec's own JSON. A large cluster has thousands of copies of a few specs. */
const NAMES_BY_SPEC = new Map<string, string[]>();

/** Whether a spec is exactly that of a default policy, on either platform: the one called `name`, or any. */
export function isDefaultSpec(spec: PolicySpec, name?: string): boolean {
  const names = remembered(NAMES_BY_SPEC, JSON.stringify(spec), () =>
    DEFAULTS.filter(([, wanted]) => sameSpec(spec, wanted)).map(([name]) => name),
  );
  return name === undefined ? names.length > 0 : names.includes(name);
}
