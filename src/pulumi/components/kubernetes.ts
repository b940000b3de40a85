import type { ProviderArgs } from "@pulumi/kubernetes/provider.js";
import * as pulumi from "@pulumi/pulumi";
import type { KubeObject } from "../../kube/objects.ts";
import { forced } from "../provider/field-managers.ts";

export class NsjoinResource extends pulumi.CustomResource {}

/** Any object, as the resource that the Kubernetes SDK's class of its kind would register. */
export class KubernetesObject extends pulumi.CustomResource {
  declare readonly status: pulumi.Output<Record<string, string> | undefined>;

  constructor(
    name: string,
    object: KubeObject,
    options: pulumi.CustomResourceOptions,
    namespace?: pulumi.Input<string>,
  ) {
    const { apiVersion, kind, metadata } = forced(object);
    const type = `kubernetes:${apiVersion.includes("/") ? apiVersion : `core/${apiVersion}`}:${kind}`;
    // A replacement has the same name, so the usual order would write to the object and then delete it.
    const order = { deleteBeforeReplace: !options.retainOnDelete };
    super(
      type,
      name,
      { ...object, metadata: { ...metadata, ...(namespace && { namespace }) }, status: undefined },
      { ...options, ...order },
    );
  }
}

export function providerArgs(context: string): ProviderArgs {
  return {
    context: context || undefined,
    // Left out, it would copy $KUBECONFIG into the state, and later runs would look for that path.
    kubeconfig: "",
    // With one identifier for ever, no change here replaces a namespace. The claims notice a different cluster.
    clusterIdentifier: "nsjoin",
    enableServerSideApply: true,
    // The claim or the preflight has decided whose an object is by the time that the provider sees it.
    upsertExistingObjects: true,
    kubeClientSettings: { qps: 500, burst: 1000 },
  };
}
