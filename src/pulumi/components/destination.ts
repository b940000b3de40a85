import type * as pulumi from "@pulumi/pulumi";

/** What registering a resource needs to know about the cluster that the resource goes to. */
export interface Destination {
  readonly context: string;
  /** A secret: the text or the path of a kubeconfig. Absent if the machine's own kubeconfig is used. */
  readonly kubeconfig?: pulumi.Output<string>;
  readonly provider: pulumi.ProviderResource;
  readonly nsjoinProvider: pulumi.ProviderResource;
  readonly towerToken: pulumi.Output<string> | undefined;
  /** The last resource of each namespace, by the namespace's name. */
  readonly lastResources: ReadonlyMap<string, Promise<pulumi.Resource>>;
  /** The guard and the projects, which every namespace waits for. */
  readonly prerequisites: pulumi.Resource[];
  /** The name of the Pulumi resource for a live object. */
  resourceName(object: string): string;
}

/** The inputs by which each of nsjoin's own resources reaches its cluster. The provider cannot see its own config. */
export function loginOf({ context, kubeconfig }: Destination): pulumi.Inputs {
  return { context, kubeconfig };
}
