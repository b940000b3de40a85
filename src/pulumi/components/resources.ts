import type * as pulumi from "@pulumi/pulumi";
import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { claimTerms } from "../../cluster/claiming/claim-terms.ts";
import { forcedContents } from "../../cluster/claiming/field-managers.ts";
import { declaredNamespace } from "../../cluster/declared-namespace.ts";
import { CONFIG_RECORD_TYPE, type ConfigRecord } from "../../sources/pulumi-preview.ts";
import { fateOnLeaving } from "../../stack/lifecycle/leaving.ts";
import { namespaceManifests } from "../../stack/manifests/stack.ts";
import { towerPolicy } from "../../stack/manifests/tower.ts";
import type { Stack } from "../../stack/model/stack.ts";
import type { TowerRule } from "../../stack/model/tower-rules.ts";
import { CLAIM_TYPE, NOTICE_TYPE, OWNERSHIP_TYPE, REPAIR_TYPE, TOWER_RULE_TYPE } from "../provider/types.ts";
import { ComponentResource, createUrn, isDryRun } from "../sdk.ts";
import { GATE_TYPE, JOIN_TYPE } from "./deferred.ts";
import { type Destination, loginOf } from "./destination.ts";
import { KubernetesObject, NsjoinResource } from "./kubernetes.ts";
import { stackSettings } from "./program-run.ts";

/** The components that a namespace's resources appear under. */
interface Parents {
  /** The namespace of a project's ServiceAccount has no component. */
  readonly namespace?: pulumi.Resource;
  readonly gates: ReadonlyMap<string, pulumi.Resource>;
  /** In the order of the namespace's joins. */
  readonly joins: readonly pulumi.Resource[];
}

/**
 * Registers a namespace in the separate form: the claim, the Namespace, the objects in it and the repair, each after the
 * one before. Returns the last. The Kubernetes provider deletes without asking whose an object is, and deletes what it
 * has just replaced. Its resources are therefore all retained, and the claim and the repair do the deleting.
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
  const manifests = namespaceManifests(model, stack);
  const declared = declaredNamespace(model, manifests, stack);
  const resourceName = cluster.resourceName(name);
  const own = { parent: parents.namespace, provider: cluster.nsjoinProvider };
  // Only the claim and the Namespace inherit `protect`, because an ordinary edit can remove any of the others.
  const removable = { protect: false };

  const terms = claimTerms(declared, stackSettings(stack));
  const claimInputs = { ...loginOf(cluster), ...terms, onRelease: JSON.stringify(terms.onRelease) };
  const claim = new NsjoinResource(CLAIM_TYPE, resourceName, claimInputs, {
    ...own,
    dependsOn: cluster.prerequisites,
  });

  // A preview says "retain" of the Namespace whatever becomes of it, so this line says when it would be deleted. It sits
  // between the two, so that Pulumi cannot delete the claim without it, and keeps it whenever it keeps the Namespace.
  const sentence = `deleting the Claim deletes ${resourceName} and everything in it`;
  const isDeleted = fateOnLeaving(declared.namespace).action === "deleted";
  const notices = isDeleted
    ? [new NsjoinResource(NOTICE_TYPE, sentence, {}, { ...own, ...removable, dependsOn: claim })]
    : [];

  const { adopt: _, ...contents } = forcedContents(declared);
  const retained = { parent: parents.namespace, provider: cluster.provider, retainOnDelete: true };
  const namespace = new KubernetesObject(
    resourceName,
    declared.namespace,
    { ...retained, dependsOn: [claim, ...notices] },
    { generateName: vetoIfMissing(name, claim, checked) },
  );
  const inside = { ...retained, ...removable, dependsOn: namespace };
  const policiesByParent = [
    [parents.namespace, manifests.base] as const,
    ...manifests.gates.map(({ gate, policies }) => [parents.gates.get(gate.name), policies] as const),
    ...manifests.joins.map(({ policies }, index) => [parents.joins[index], policies] as const),
  ];
  const objects: pulumi.Resource[] = [];
  // The state holds the call stack that made each resource, so callbacks in place of these loops would swell it.
  for (const [parent, policies] of policiesByParent) {
    for (const policy of policies) {
      const object = { ...policy, spec: { podSelector: {}, ...policy.spec } };
      const { name } = policy.metadata;
      const ofRawPolicy = Object.hasOwn(model.policies, name) ? underParts(parent) : [];
      const aliases = parent === parents.namespace ? ofRawPolicy : [{ parent: parents.namespace }];
      objects.push(new KubernetesObject(`${resourceName}/${name}`, object, { ...inside, parent, aliases }));
    }
  }
  for (const object of [...declared.limits, ...declared.bindings]) {
    objects.push(new KubernetesObject(`${resourceName}/${object.metadata.name}`, object, inside));
  }

  return new NsjoinResource(
    REPAIR_TYPE,
    resourceName,
    { ...loginOf(cluster), declared: JSON.stringify(contents) },
    { ...own, ...removable, dependsOn: [claim, namespace, ...objects] },
  );
}

/**
 * If someone has deleted a namespace and `--target` leaves its claim out, the Kubernetes provider would create it with no
 * policies. Only then is this an invalid `generateName`, which the API server refuses and quotes to the user. An error
 * thrown here would also stop the runs that do not target the Namespace.
 */
function vetoIfMissing(name: string, claim: pulumi.Resource, checked: CheckedStack) {
  if (isDryRun()) return undefined;
  const advice = `Only its Claim may create ${name}. Run a plain pulumi up.`;
  return new Promise((done) => claim.urn.apply(done)).then(async () =>
    (await checked.isStillMissing(name)) ? advice : undefined,
  );
}

/**
 * A raw policy may take the name of a gate's or a join's, and the reverse. Its parent's type is part of its URN, so
 * without an alias a preview would show the one policy as created under one URN and deleted under the other.
 */
function underParts(namespace: pulumi.Resource | undefined): pulumi.Alias[] {
  return [GATE_TYPE, JOIN_TYPE].map((type) => ({ parent: createUrn("any", type, namespace) }));
}

/** Registers what comes after the announcement and before all of a stack's namespaces, and is deleted after them. */
export function registerOwnership(stack: Stack, destination: Destination, announced?: Promise<void>): pulumi.Resource {
  const { owner, organization } = stackSettings(stack);
  const inputs = { ...loginOf(destination), owner, organization };
  return new NsjoinResource(OWNERSHIP_TYPE, destination.resourceName("stack"), inputs, {
    provider: destination.nsjoinProvider,
    dependsOn: announced?.then<pulumi.Resource[]>(() => []),
  });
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
  const inputs = { ...rule, ...loginOf(cluster), tower, ownEnds, token: cluster.towerToken };
  const name = cluster.resourceName(`${rule.into}/${towerPolicy(rule).metadata.name}`);
  return new NsjoinResource(TOWER_RULE_TYPE, name, inputs, { parent, dependsOn, provider: cluster.nsjoinProvider });
}

/**
 * Saves a cluster's checked config in the state, where `pulumi preview --json` shows it beside the next one. It comes
 * after the namespaces, so that a run which fails leaves the earlier config on record.
 */
export function registerConfigRecord(name: string, record: ConfigRecord, dependsOn: pulumi.Resource[]): void {
  new ComponentResource(CONFIG_RECORD_TYPE, name, record, { dependsOn });
}
