import type * as pulumi from "@pulumi/pulumi";
import { Config, ProviderResource, secret } from "../sdk.ts";
import { KubernetesProvider } from "./kubernetes.ts";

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

interface DestinationOptions {
  readonly context: string;
  readonly kubeconfig?: pulumi.Output<string>;
  /** What the names of the cluster's resources start with. */
  readonly name?: string;
  /** Default: `name`, or else `cluster`. */
  readonly providerName?: string;
  readonly towerToken?: pulumi.Input<string>;
  readonly lastResources: Destination["lastResources"];
}

/** Registers the two providers that write nsjoin's resources to a cluster. */
export function createDestination(options: DestinationOptions): Destination {
  const { context, kubeconfig, name, providerName = name ?? "cluster", towerToken, lastResources } = options;
  const ownKubeconfig = kubeconfig ? { kubeconfig } : {};
  let kubernetes: KubernetesProvider | undefined;
  return {
    context,
    ...ownKubeconfig,
    // A compact stack may never need this provider, which takes over a second to start.
    get provider() {
      kubernetes ??= new KubernetesProvider(providerName, context, kubeconfig);
      return kubernetes;
    },
    // While a provider's config is unknown, the engine previews its resources without calling it.
    nsjoinProvider: new NsjoinProvider("nsjoin", providerName, ownKubeconfig),
    towerToken: towerToken ? secret(towerToken) : new Config("nsjoin").getSecret("towerToken"),
    lastResources,
    prerequisites: [],
    resourceName: (object) => (name ? `${name}/${object}` : object),
  };
}

class NsjoinProvider extends ProviderResource {}
