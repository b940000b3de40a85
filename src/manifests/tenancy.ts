import type { AdmissionObject } from "../guard/admission.ts";
import { guardManifests } from "../guard/manifests.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Stack } from "../model/stack.ts";
import { accountManifests, confinementManifests, memberBindings, rightsManifests } from "../projects/manifests.ts";
import { stackManifests } from "./stack.ts";

/** The guard, and the confinement of each `previews` project. */
export function admissionManifests(stack: Stack): AdmissionObject[] {
  return [...guardManifests(stack, ["Deny"]), ...confinementManifests(stack)];
}

/** Everything that a stack creates on its own cluster, with each restriction ahead of the rights that it restricts. */
export function clusterManifests(stack: Stack): KubeObject[] {
  return [
    ...admissionManifests(stack),
    ...stackManifests(stack),
    ...rightsManifests(stack),
    ...accountManifests(stack),
    ...stack.namespaces.flatMap((namespace) => memberBindings(namespace, stack)),
  ];
}
