import { sameSpec } from "../../kube/policy-spec.ts";
import { policyName } from "../../reach/evaluator/openings.ts";
import type { Caveat, Snapshot } from "../../reach/snapshot/snapshot.ts";
import type { LoadedStack } from "../../stack/config/load.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import { isManaged, OWNER } from "../../stack/model/labels.ts";
import { stackTowerRules } from "../../stack/model/tower-rules.ts";

/** The keys that steer a run and leave no object behind. */
const UNRECORDED_KEYS = ["waivers", "expect", "closeGates", "tower"] as const;

/** What a comparison with a cluster cannot show, because the cluster keeps no record of it. */
export function unrecordedCaveats(stacks: readonly LoadedStack[], cluster: Snapshot): Caveat[] {
  const caveats: Caveat[] = [
    {
      kind: "input",
      message: "The cluster keeps no record of these keys, so an edit of them is not shown. Compare with --base",
      subjects: UNRECORDED_KEYS.filter((key) => stacks.some(({ config }) => Object.keys(config[key] ?? {}).length > 0)),
    },
    {
      kind: "input",
      message: "No join declares these policies of Tower's. If an earlier Tower join made them, pulumi up removes them",
      subjects: undeclaredTowerPolicies(stacks, cluster),
    },
  ];
  return caveats.filter(({ subjects }) => subjects.length > 0);
}

function undeclaredTowerPolicies(stacks: readonly LoadedStack[], { namespaces, policies }: Snapshot): string[] {
  const owners = new Set(stacks.map(({ stack }) => stack.owner));
  const isOwned = (name: string) => owners.has(namespaces.get(name)?.object?.metadata.annotations?.[OWNER] ?? "");
  const declared = new Set(stacks.flatMap(({ stack }) => stackTowerRules(stack).map(towerPolicy).map(policyName)));
  return policies
    .filter((policy) => {
      const rule = { into: policy.metadata.namespace, from: policy.metadata.name.replace(/^allow-from-/, "") };
      return (
        !isManaged(policy) && [rule.into, rule.from].some(isOwned) && sameSpec(policy.spec, towerPolicy(rule).spec)
      );
    })
    .map(policyName)
    .filter((name) => !declared.has(name));
}
