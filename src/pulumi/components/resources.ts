import { Namespace as NamespaceResource } from "@pulumi/kubernetes/core/v1/namespace.js";
import { NetworkPolicy as PolicyResource } from "@pulumi/kubernetes/networking/v1/networkPolicy.js";
import * as pulumi from "@pulumi/pulumi";
import type { NetworkPolicy } from "../../kube/objects.ts";
import { allPolicies, namespaceManifests } from "../../stack/manifests/stack.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { TowerRule } from "../../stack/model/tower-rules.ts";
import { memberBindings } from "../../tenancy/projects/manifests.ts";
import type { CheckedStack } from "../checks/before-apply.ts";
import { CLAIM_TYPE, type ClaimInputs, REPAIR_TYPE, type RepairInputs, TOWER_RULE_TYPE } from "../provider/types.ts";
import { GATE_TYPE, JOIN_TYPE } from "./deferred.ts";
import type { Destination } from "./destination.ts";
import { forced, KubernetesObject, NsjoinResource } from "./kubernetes.ts";

/** The components that a namespace's resources appear under. */
export interface Parents {
  /** The namespace of a project's ServiceAccount has no component. */
  readonly namespace?: pulumi.Resource;
  readonly gates: ReadonlyMap<string, pulumi.Resource>;
  /** In the order of the namespace's joins. */
  readonly joins: readonly pulumi.Resource[];
}

/**
 * Registers what a namespace is made of: the claim, the Namespace, its policies and the repair, each after the one
 * before. Returns the last. The Kubernetes resources are deleted with the claim, so when the namespace leaves the stack
 * their provider deletes nothing, and the claim does it after checking whose the namespace is.
 */
export function registerResources(
  name: string,
  checked: CheckedStack,
  cluster: Destination,
  parents: Parents,
): pulumi.Resource {
  const { stack, namespaces } = checked;
  const model = namespaces.get(name);
  if (!model) throw new Error(`The namespace "${name}" was not checked.`);
  const { reclaim, adopt, handTo } = model;
  const { context } = cluster;
  const manifests = namespaceManifests(model, stack);
  const resourceName = cluster.resourceName(name);
  const own = { parent: parents.namespace, provider: cluster.nsjoinProvider };

  const { owner, teardownTimeout } = stack;
  const { name: _, ...declared } = manifests.namespace.metadata;
  const onRelease = {
    keep: reclaim === "retain" ? manifests.base.map(forced) : [],
    end: allPolicies({ ...manifests, base: [] }).map(({ metadata }) => metadata.name),
  };
  const claimInputs: ClaimInputs = {
    context,
    name,
    owner,
    declared,
    onRelease,
    reclaim,
    adopt,
    handTo,
    teardownTimeout,
  };
  const claim = new NsjoinResource(CLAIM_TYPE, resourceName, claimInputs, { ...own, dependsOn: cluster.prerequisites });

  // The claim is what retains. retainOnDelete makes a preview say so.
  const options = (parent: pulumi.Resource | undefined, after: pulumi.Resource, isRetained: boolean) => ({
    parent,
    provider: cluster.provider,
    dependsOn: after,
    deletedWith: claim,
    ...(isRetained && { retainOnDelete: true }),
  });
  const isHandedOver = handTo !== undefined;
  const isRetained = isHandedOver || reclaim === "retain";
  const object = forced(manifests.namespace);
  const namespace = new NamespaceResource(resourceName, object, options(parents.namespace, claim, isRetained));
  const register = (policies: NetworkPolicy[], parent: pulumi.Resource | undefined, retain: boolean) =>
    policies.map((policy) => {
      const args = { ...forced(policy), spec: { podSelector: {}, ...policy.spec } };
      const { name } = policy.metadata;
      const aliases =
        parent === parents.namespace
          ? Object.hasOwn(model.policies, name)
            ? underParts(parent)
            : []
          : [{ parent: parents.namespace }];
      return new PolicyResource(`${resourceName}/${name}`, args, { ...options(parent, namespace, retain), aliases });
    });
  const policies = [
    ...register(manifests.base, parents.namespace, isRetained),
    ...manifests.gates.flatMap(({ gate, policies }) => register(policies, parents.gates.get(gate.name), isHandedOver)),
    ...manifests.joins.flatMap(({ policies }, index) => register(policies, parents.joins[index], isHandedOver)),
  ];

  const bindings = memberBindings(model, stack).map(
    (binding) =>
      new KubernetesObject(
        `${resourceName}/${binding.metadata.name}`,
        binding,
        options(parents.namespace, namespace, isHandedOver),
      ),
  );

  const repairInputs: RepairInputs = { context, namespace: object, policies: allPolicies(manifests).map(forced) };
  return new NsjoinResource(REPAIR_TYPE, resourceName, repairInputs, {
    ...own,
    dependsOn: [claim, namespace, ...policies, ...bindings],
  });
}

/**
 * A raw policy may take the name of a gate's or a join's, and the reverse. Its parent's type is part of its URN, so
 * without an alias Pulumi would create the live policy under one URN and then delete it under the other.
 */
function underParts(namespace: pulumi.Resource | undefined): pulumi.Alias[] {
  return [GATE_TYPE, JOIN_TYPE].map((type) => ({ parent: pulumi.createUrn("any", type, namespace) }));
}

/** Registers one direction of a Tower join, after both of its ends, so that it is also deleted before either. */
export async function registerTowerRule(
  rule: TowerRule,
  { tower }: Stack,
  cluster: Destination,
  parent: pulumi.Resource,
) {
  const ownEnds = [rule.into, rule.from].filter((name) => cluster.lastResources.has(name));
  const dependsOn = await Promise.all(ownEnds.flatMap((name) => cluster.lastResources.get(name) ?? []));
  const inputs = { ...rule, context: cluster.context, tower, ownEnds, token: cluster.towerToken };
  const name = cluster.resourceName(`${rule.into}/${towerPolicy(rule).metadata.name}`);
  return new NsjoinResource(TOWER_RULE_TYPE, name, inputs, { parent, dependsOn, provider: cluster.nsjoinProvider });
}
