import type { NetworkPolicy, PolicySpec } from "../../kube/objects.ts";
import { policyPath } from "../../kube/paths.ts";
import { sameSpec } from "../../kube/policy-spec.ts";
import type { Client } from "../../sources/cluster/client.ts";

/** Makes a policy exactly as declared. An apply alone would leave a rule list that the declaration does not have. */
export async function restorePolicy(client: Client, policy: NetworkPolicy): Promise<void> {
  const { spec } = await client.apply(policyPath(policy.metadata), policy);
  if (!sameSpec(spec, policy.spec)) await replaceSpec(client, policy, policy.spec);
}

export async function replaceSpec(client: Client, { metadata }: NetworkPolicy, spec: PolicySpec): Promise<void> {
  await client.patch(policyPath(metadata), [{ op: "replace", path: "/spec", value: spec }]);
}
