import { Failure } from "../../failure.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { waitingForApiServer } from "../../stack/manifests/egress.ts";
import { OWNER, RECLAIM, RENDERED } from "../../stack/model/labels.ts";
import { ownProjects } from "../../stack/model/projects.ts";
import type { Namespace, Stack } from "../../stack/model/stack.ts";
import { clusterManifests } from "./cluster-manifests.ts";

/** A preview stack's objects for another tool to apply. No stack owns them, so only that tool or the sweep removes them. */
export function unownedManifests(stack: Stack): KubeObject[] {
  const faults = [
    ...(stack.hub || stack.guard || ownProjects(stack).length > 0
      ? ["A hub, the guard and projects belong in a stack that Pulumi applies."]
      : []),
    ...stack.namespaces.flatMap((namespace) =>
      namespaceFaults(namespace).map((fault) => `"${namespace.name}" ${fault}`),
    ),
    ...waitingForApiServer(stack).map(
      (name) =>
        `"${name}" has egress.apiServer, and only pulumi up asks the cluster for its addresses. Write nsjoin:apiServer.`,
    ),
  ];
  if (faults.length > 0) {
    throw new Failure([`${stack.owner} cannot be rendered without an owner:`, ...faults].join("\n  "));
  }
  return clusterManifests(stack).map((object) => {
    const { [OWNER]: _owner, [RECLAIM]: _reclaim, ...others } = object.metadata.annotations ?? {};
    const annotations = object.kind === "Namespace" ? { ...others, [RENDERED]: "true" } : others;
    const { annotations: _all, ...metadata } = object.metadata;
    return { ...object, metadata: { ...metadata, ...(Object.keys(annotations).length > 0 && { annotations }) } };
  });
}

function namespaceFaults({ lifetime, ttl, expires, adopt, handTo, reclaim, joins }: Namespace): string[] {
  if (lifetime === "long-lived") return ["is long-lived, and only a short-lived namespace can do without an owner."];
  return [
    !ttl && !expires && "has neither ttl nor expires, so no sweep would ever remove it. Add one.",
    (adopt || handTo || reclaim === "retain") && "has adopt, handTo or reclaim: retain, which need an owner.",
    joins.some(({ strategy }) => strategy === "tower") && "has a Tower join, which only pulumi up can make.",
  ].filter((fault) => typeof fault === "string");
}
