import type * as pulumi from "@pulumi/pulumi";
import type { CheckedStack } from "../../cluster/checks/checked-stack.ts";
import { forced } from "../../cluster/claiming/field-managers.ts";
import { ownProjects } from "../../stack/model/projects.ts";
import type { Stack } from "../../stack/model/stack.ts";
import { admissionManifests } from "../../tenancy/projects/cluster-manifests.ts";
import { accountManifests, rightsManifests } from "../../tenancy/projects/manifests.ts";
import { rancherProjects } from "../../tenancy/rancher/manifests.ts";
import { IN_FORCE_TYPE, PROJECT_HOLD_TYPE, PROJECT_MEMBERS_TYPE } from "../provider/types.ts";
import { type Destination, loginOf } from "./destination.ts";
import { KubernetesObject, KubernetesProvider, NsjoinResource } from "./kubernetes.ts";
import { registerResources } from "./resources.ts";

/**
 * Registers a stack's guard and projects, and returns what its namespaces wait for. Rights depend on the admission
 * policies being in force, so they are granted after those are, and revoked before those are deleted or replaced.
 */
export function registerTenancy(stack: Stack, cluster: Destination): pulumi.Resource[] {
  const { policies, inForce } = registerAdmission(stack, cluster);
  const register = (kind: string, options: pulumi.CustomResourceOptions) =>
    rightsManifests(stack)
      .filter((object) => object.kind === kind)
      .map(
        (it) =>
          new KubernetesObject(cluster.resourceName(it.metadata.name), it, { ...options, provider: cluster.provider }),
      );
  const admission = [...policies, ...inForce];
  // A project's members are deleted after its ClusterRole, whose absence tells them that the project has really gone.
  const roles = register("ClusterRole", { dependsOn: [...admission, ...registerMembers(stack, cluster)] });
  // The bindings depend on the policies directly, because InForce stays when one project of several leaves.
  register("ClusterRoleBinding", { dependsOn: [...admission, ...roles], replaceWith: policies });
  return [...inForce, ...roles, ...registerRancher(stack, cluster, inForce)];
}

/** Registers nsjoin's own namespaces, which hold the projects' ServiceAccounts and the sweep. */
export function registerAccounts(checked: CheckedStack, cluster: Destination): void {
  const byNamespace = Map.groupBy(accountManifests(checked.stack), ({ metadata }) => metadata.namespace ?? "");
  for (const [namespace, objects] of byNamespace) {
    const dependsOn = registerResources(namespace, checked, cluster, { gates: new Map(), joins: [] });
    for (const object of objects) {
      const options = { provider: cluster.provider, dependsOn };
      new KubernetesObject(cluster.resourceName(`${namespace}/${object.metadata.name}`), object, options);
    }
  }
}

function registerMembers(stack: Stack, cluster: Destination): pulumi.Resource[] {
  return ownProjects(stack)
    .filter(({ role }) => role !== "review")
    .map(({ name, subjects, clusterRole }) => {
      const inputs = { ...loginOf(cluster), owner: stack.owner, name, subjects, clusterRole };
      const options = { provider: cluster.nsjoinProvider };
      return new NsjoinResource(PROJECT_MEMBERS_TYPE, cluster.resourceName(`${name}/members`), inputs, options);
    });
}

function registerAdmission(stack: Stack, cluster: Destination): Record<"policies" | "inForce", pulumi.Resource[]> {
  const objects = admissionManifests(stack);
  if (objects.length === 0) return { policies: [], inForce: [] };
  const policies: pulumi.Resource[] = [];
  for (const object of objects) {
    // They go one at a time, because only the first of several replacements waits for the rights to be revoked.
    const options = { provider: cluster.provider, dependsOn: policies.slice(-1) };
    policies.push(new KubernetesObject(cluster.resourceName(object.metadata.name), object, options));
  }
  const inputs = { ...loginOf(cluster), owner: stack.owner, objects: objects.map(forced) };
  const options = { provider: cluster.nsjoinProvider, dependsOn: policies, replaceWith: policies };
  return { policies, inForce: [new NsjoinResource(IN_FORCE_TYPE, cluster.resourceName("admission"), inputs, options)] };
}

function registerRancher(stack: Stack, cluster: Destination, inForce: pulumi.Resource[]): pulumi.Resource[] {
  const projects = rancherProjects(stack);
  if (!stack.rancher || projects.length === 0) return [];
  const provider = new KubernetesProvider(cluster.resourceName("rancher"), stack.rancher.context);
  return projects.map(({ membership, project, global, bindings }) => {
    const name = cluster.resourceName(membership.replace(":", "/"));
    const withStatus = { ...project, status: undefined };
    const resource = new KubernetesObject(name, withStatus, { provider });
    const others = global.map((it) => new KubernetesObject(cluster.resourceName(it.metadata.name), it, { provider }));
    // Projects that were made before Rancher 2.9.9, 2.10.5 and 2.11.1 have no such field.
    const namespace = resource.status.apply((status) => status?.backingNamespace ?? project.metadata.name);
    for (const binding of bindings) {
      // Rancher deletes a project's bindings with the project.
      const options = { provider, dependsOn: [resource, ...others, ...inForce], replaceWith: [resource] };
      new KubernetesObject(`${name}/${binding.metadata.name}`, binding, options, { namespace });
    }
    const inputs = { ...loginOf(cluster), membership };
    return new NsjoinResource(PROJECT_HOLD_TYPE, name, inputs, {
      provider: cluster.nsjoinProvider,
      dependsOn: resource,
      replaceWith: [resource],
    });
  });
}
